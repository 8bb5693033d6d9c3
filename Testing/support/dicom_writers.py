"""A Scan as each maker's DICOM. Each writer returns datasets, so that a test can spoil them before saving."""

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from support.scan import AXES

STUDY = "1.2.826.0.1.3680043.8.498.1"


def item(**values):
    dataset = Dataset()
    dataset.update(values)
    return dataset


def decimal(values):
    return [f"{value:.6f}" for value in values]


def header(scan, maker, series, pixels, *, study=STUDY, patient="Doe^Jane", acquisition=1, **tags):
    signed = pixels.dtype == np.int16
    dataset = item(
        SOPClassUID=uid.MRImageStorage,
        SOPInstanceUID=uid.generate_uid(),
        Modality="MR",
        Manufacturer=maker,
        PatientName=patient,
        PatientID="ID-4711",
        PatientBirthDate="19600203",
        PatientSex="F",
        PatientPosition="HFS",
        AccessionNumber="ACC-0815",
        StudyID="7",
        StudyDate="20200101",
        StudyTime="120000",
        SeriesTime=f"12{acquisition:02}00",
        StudyInstanceUID=study,
        FrameOfReferenceUID=f"{study}.1",
        SeriesInstanceUID=f"{study}.2.{series}",
        SeriesNumber=series,
        AcquisitionNumber=acquisition,
        SeriesDescription="4dflow",
        ProtocolName="4dflow",
        MRAcquisitionType="3D",
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        Rows=pixels.shape[-2],
        Columns=pixels.shape[-1],
        BitsAllocated=16,
        BitsStored=16 if signed else 12,
        HighBit=15 if signed else 11,
        PixelRepresentation=int(signed),
        PixelData=pixels.tobytes(),
    )
    dataset.update(tags)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def classic(scan, maker, series, pixels, private=(), **tags):
    """One dataset per image, slices running fastest. `private` holds (group, creator, offset, VR, value)."""
    images = []
    for frame, index in np.ndindex(pixels.shape[:2]):
        dataset = header(scan, maker, series, pixels[frame, index], **tags)
        dataset.update(
            {
                "InstanceNumber": len(images) + 1,
                "ImagePositionPatient": decimal(scan.position(index)),
                "ImageOrientationPatient": decimal([*scan.row, *scan.column]),
                "PixelSpacing": decimal(scan.spacing[1::-1]),
                "SliceThickness": scan.spacing[2],
                "TriggerTime": f"{scan.times[frame]:.2f}",
                "CardiacNumberOfImages": len(pixels),
            }
        )
        for group, creator, offset, vr, value in private:
            dataset.private_block(group, creator, create=True).add_new(offset, vr, value)
        images.append(dataset)
    return images


def phase(speed, venc):
    return np.clip(np.round(speed / venc * 2048 + 2048), 0, 4095).astype(np.uint16)


def siemens_axes(scan):
    """Code and positive direction, in the order RL, AP, FH."""
    r, c, n = scan.row, scan.column, scan.normal
    return {
        "sagittal": (("in", -n), ("ap", r), ("fh", -c)),
        "coronal": (("rl", r), ("in", n), ("fh", -c)),
        "axial": (("rl", r), ("ap", c), ("in", n)),
    }[scan.slab]


def siemens(scan, first=11, **tags):
    tags = {"NominalInterval": scan.rr, **tags}
    magnitude = {"ImageType": ["ORIGINAL", "PRIMARY", "M", "RETRO"], "SequenceName": "*fl3d1r3", **tags}
    images = classic(scan, "SIEMENS", first, scan.magnitude.astype(np.uint16), **magnitude)
    for number, ((code, direction), venc) in enumerate(zip(siemens_axes(scan), scan.venc, strict=True), 1):
        words = f"v{venc}_through" if code == "in" else f"v{venc}_inplane_{code}"
        velocity = {
            "ImageType": ["DERIVED", "PRIMARY", "P", "RETRO"],
            "SequenceName": f"fl3d1_v{venc}{code}",
            "SeriesDescription": "4dflow_P",
            "RescaleSlope": 2,
            "RescaleIntercept": -4096,
            **tags,
        }
        private = [(0x0051, "SIEMENS MR HEADER", 0x14, "SH", words)]
        images += classic(
            scan, "SIEMENS", first + number, phase(scan.along(direction), venc), private, **velocity
        )
    return images


def philips_pixels(speed, venc):
    slope = float(f"{2 * venc / 4095:.10f}")
    return np.round((speed + venc) / slope).astype(np.uint16), slope


def along_slab(scan, axis):
    """The velocity along the slab's axis that Philips calls RL, AP or FH."""
    return scan.along(siemens_axes(scan)[axis][1])


def philips(scan, first=301, **tags):
    """A series per direction, each with a magnitude, an angiogram and a velocity."""
    images = []
    for axis, venc in enumerate(scan.venc):
        velocity, slope = philips_pixels(along_slab(scan, axis), venc)
        for words, pixels, rescale in (
            (["M_FFE", "M", "FFE"], scan.magnitude.astype(np.uint16), (1, 0)),
            (["M_PCA", "M", "PCA"], velocity // 7, (1, 0)),
            (["VELOCITY MAP", "P", "PCA"], velocity, (slope, -venc)),
        ):
            private = [
                (0x2001, "Philips Imaging DD 001", 0x1A, "FL", (venc * np.eye(3)[axis]).tolist()),
                (0x2005, "Philips MR Imaging DD 001", 0x0E, "FL", 0.651),
                (0x2005, "Philips MR Imaging DD 001", 0x11, "CS", words[1]),
                (0x2005, "Philips MR Imaging DD 001", 0x6E, "CS", words[2]),
            ]
            own = {
                "ImageType": ["ORIGINAL", "PRIMARY", *words],
                "SeriesDescription": f"4dflow {AXES[axis]}",
                "HeartRate": round(60000 / scan.rr),
                "RescaleSlope": rescale[0],
                "RescaleIntercept": rescale[1],
                **tags,
            }
            images += classic(scan, "Philips Medical Systems", first + axis, pixels, private, **own)
    return images


def ge(scan, first=700, scale=1.0, **tags):
    """`scale` is pixel units per mm/s."""
    images = []
    tags = {"ImageType": ["ORIGINAL", "PRIMARY", "OTHER"], "HeartRate": round(60000 / scan.rr), **tags}
    for number, flag in enumerate((2, 3, 4, 5)):
        pixels = np.round(10 * scale * scan.velocity[..., number - 1]) if number else scan.magnitude
        venc = 10 * scan.venc[number - 1]
        private = [
            (0x0019, "GEMS_ACQU_01", 0xCC, "SS", venc),
            (0x0019, "GEMS_ACQU_01", 0xE2, "DS", f"{scale * venc / np.pi:.4f}"),
            (0x0043, "GEMS_PARM_01", 0x30, "SS", flag),
        ]
        images += classic(
            scan, "GE MEDICAL SYSTEMS", first + number, pixels.astype(np.int16), private, **tags
        )
    return images


def uih(scan, first=801):
    tags = {"SequenceName": "gre_fq", "NominalInterval": scan.rr}
    magnitude = scan.magnitude.astype(np.uint16)
    images = classic(scan, "UIH", first, magnitude, ImageType=["ORIGINAL", "PRIMARY", "M"], **tags)
    for number, ((_, direction), venc) in enumerate(zip(siemens_axes(scan), scan.venc, strict=True), 1):
        pixels, slope = philips_pixels(scan.along(-direction), venc)
        own = {"VelocityEncodingDirection": (-direction).tolist(), "VelocityEncodingMaximumValue": venc}
        images += classic(
            scan, "UIH", first + number, pixels, RescaleSlope=slope, RescaleIntercept=-venc, **own, **tags
        )
    return images


def frame_groups(scan, frame, index, direction=None, venc=None, rescale=(1, 0)):
    component = "MAGNITUDE" if direction is None else "PHASE"
    groups = item(
        PlanePositionSequence=[item(ImagePositionPatient=decimal(scan.position(index)))],
        CardiacSynchronizationSequence=[item(NominalCardiacTriggerDelayTime=scan.times[frame])],
        MRImageFrameTypeSequence=[
            item(FrameType=["ORIGINAL", "PRIMARY", "FLOW_ENCODED", "NONE"], ComplexImageComponent=component)
        ],
        PixelValueTransformationSequence=[
            item(RescaleSlope=rescale[0], RescaleIntercept=rescale[1], RescaleType="US")
        ],
    )
    if direction is not None:
        groups.MRVelocityEncodingSequence = [
            item(
                VelocityEncodingDirection=list(map(float, direction)),
                VelocityEncodingMinimumValue=0.0,
                VelocityEncodingMaximumValue=venc,
            )
        ]
    return groups


def enhanced(scan, maker, series, frames):
    """`frames` holds (pixels, functional groups), and is shuffled."""
    frames = [frames[index] for index in np.random.default_rng(series).permutation(len(frames))]
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=decimal([*scan.row, *scan.column]))],
        PixelMeasuresSequence=[
            item(PixelSpacing=decimal(scan.spacing[1::-1]), SliceThickness=scan.spacing[2])
        ],
    )
    return header(
        scan,
        maker,
        series,
        np.array([pixels for pixels, _ in frames], np.uint16),
        SOPClassUID=uid.EnhancedMRImageStorage,
        ImageType=["ORIGINAL", "PRIMARY", "FLOW_ENCODED", "MIXED"],
        NumberOfFrames=len(frames),
        CardiacRRIntervalSpecified=scan.rr,
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=[groups for _, groups in frames],
    )


def siemens_xa(scan):
    """One file per slice."""
    stacks = [(scan.magnitude, ())] + [
        (phase(scan.along(direction), venc), (direction, venc, (2, -4096)))
        for (_, direction), venc in zip(siemens_axes(scan), scan.venc, strict=True)
    ]
    frames, slices = scan.magnitude.shape[:2]
    return [
        enhanced(
            scan,
            "Siemens Healthineers",
            series,
            [(pixels[t, k], frame_groups(scan, t, k, *encoding)) for t in range(frames)],
        )
        for series, (pixels, encoding) in enumerate(stacks, 21)
        for k in range(slices)
    ]


def philips_enhanced(scan):
    """One file per direction, mixing magnitude, angiogram and velocity."""
    files = []
    for axis, venc in enumerate(scan.venc):
        velocity, slope = philips_pixels(along_slab(scan, axis), venc)
        frames = []
        for t, k in np.ndindex(velocity.shape[:2]):
            for words, pixels, encoding in (
                (("M", "FFE"), scan.magnitude, ()),
                (("M", "PCA"), velocity // 7, ()),
                (("P", "PCA"), velocity, (np.eye(3)[axis], venc, (slope, -venc))),
            ):
                groups, private = (
                    frame_groups(scan, t, k, *encoding),
                    item(RescaleSlope=9, SOPClassUID=uid.MRImageStorage),
                )
                block = private.private_block(0x2005, "Philips MR Imaging DD 001", create=True)
                block.add_new(0x11, "CS", words[0])
                block.add_new(0x6E, "CS", words[1])
                groups.add_new(0x20050014, "LO", "Philips MR Imaging DD 005")
                groups.add_new(0x2005140F, "SQ", [private])
                groups[0x2005140F].is_undefined_length = True
                frames.append((pixels[t, k], groups))
        files.append(enhanced(scan, "Philips", 401 + axis, frames))
    return files


def standard_enhanced(scan):
    """An unknown maker: skewed and reversed directions, mapped to m/s beside a useless rescale."""
    directions = np.array([(-1, 0.2, 0), (0.1, 1, 0.3), (0, -0.2, -1)])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    frames = []
    for t, k in np.ndindex(scan.magnitude.shape[:2]):
        frames.append((scan.magnitude[t, k], frame_groups(scan, t, k)))
        for direction, venc in zip(directions, scan.venc, strict=True):
            groups = frame_groups(scan, t, k, direction, venc, (3, -7))
            groups.RealWorldValueMappingSequence = [
                item(
                    RealWorldValueSlope=venc / 204800,
                    RealWorldValueIntercept=-venc / 100,
                    MeasurementUnitsCodeSequence=[item(CodeValue="m/s", CodingSchemeDesignator="UCUM")],
                )
            ]
            frames.append((phase(scan.velocity[t, k] @ direction, venc), groups))
    return [enhanced(scan, "Acme", 5, frames)]


def save(datasets, folder, syntax=None, name="SE{series}/IM{count:04}"):
    """Returns the paths, in the order of the datasets."""
    paths = []
    for count, dataset in enumerate(datasets):
        paths.append(folder / name.format(series=dataset.SeriesNumber, count=count))
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        if syntax:
            dataset.file_meta.TransferSyntaxUID = syntax
        pydicom.dcmwrite(paths[-1], dataset, enforce_file_format=True)
    return paths


WRITERS = {
    writer.__name__: writer
    for writer in (siemens, philips, ge, uih, siemens_xa, philips_enhanced, standard_enhanced)
}
