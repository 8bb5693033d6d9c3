"""Masks of every kind, to and from files."""

import shutil
from dataclasses import replace

import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

from aortaflow.core.errors import InputError, WhichLabel
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.core.notices import Notice
from aortaflow.io.dicom_seg import IDENTITY_KEYWORDS, write_dicom_seg
from aortaflow.io.masks import MASK_EXTENSIONS, read_mask, write_mask
from support import dicom_writers as dicom
from support import volume_writers as volumes
from support.scan import make_scan

SCAN = make_scan()
FRAMES = SCAN.magnitude > 400
VOXELS = FRAMES[0]
SPACE = "domain domain domain"


def grid_of(scan, handedness=1):
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([*scan.steps, scan.origin]) * [[-1], [-1], [1]] * [1, 1, handedness, 1]
    return Grid(scan.magnitude.shape[1:], matrix)


MASK = Mask(
    grid=grid_of(SCAN),
    voxels=VOXELS,
    frame=0,
    method="unet",
    notices=(Notice("bulge", 'Look | "here":\\n\né'),),
)


@pytest.mark.parametrize("handedness", [1, -1])
@pytest.mark.parametrize("extension", [*MASK_EXTENSIONS, ".NII.GZ", ".MHA"])
def test_written_masks_read_back(tmp_path, extension, handedness):
    mask, path = replace(MASK, grid=grid_of(SCAN, handedness)), tmp_path / "é 大動脈" / f"Aorta{extension}"
    write_mask(mask, path)
    back = read_mask(path)
    assert back.grid.matches(mask.grid)
    assert np.array_equal(back.voxels, VOXELS)
    if "nrrd" in extension:
        assert (back.frame, back.method, back.edited, back.warnings) == (0, "unet", False, mask.warnings)
    assert [each.name for each in path.parent.iterdir()] == [path.name]


def test_other_readers_agree_on_what_is_written(tmp_path):
    for name in ("a.nii.gz", "a.seg.nrrd"):
        write_mask(MASK, tmp_path / name)
        image = sitk.ReadImage(str(tmp_path / name))
        assert np.array_equal(sitk.GetArrayFromImage(image), VOXELS)
        far = SCAN.origin + np.array([5, 6, 3]) @ SCAN.steps
        np.testing.assert_allclose(image.TransformIndexToPhysicalPoint((5, 6, 3)), far, atol=1e-3)


def test_a_nifti_with_only_a_qform(tmp_path):
    grid = grid_of(SCAN, -1)
    image = nibabel.Nifti1Image(VOXELS.T.astype(">i2"), None, nibabel.Nifti1Header(endianness=">"))
    image.set_qform(grid.ijk_to_ras, code=1)
    nibabel.save(image, tmp_path / "a.nii")
    mask = read_mask(tmp_path / "a.nii")
    assert mask.grid.matches(grid)
    assert np.array_equal(mask.voxels, VOXELS)


def test_a_moving_mask(tmp_path):
    path = tmp_path / "a.seq.nrrd"
    write_mask(replace(MASK, voxels=FRAMES[2], frame=2, every_frame=FRAMES), path, times_ms=SCAN.times)
    back = read_mask(path)
    assert (back.frame, back.edited) == (2, False)
    assert np.array_equal(back.every_frame, FRAMES)
    assert np.array_equal(back.voxels, FRAMES[2])
    assert nrrd.read_header(str(path))["axis 3 index values"] == "20 230 440 650"
    foreign = read_mask(volumes.save_nifti(tmp_path / "b.nii", SCAN, FRAMES.astype("u1")))
    assert foreign.frame is None
    assert np.array_equal(foreign.voxels, FRAMES.sum(axis=0) >= 2)


@pytest.mark.parametrize("name", ["a.nrrd", "a.seg.nrrd"])
def test_a_mask_changed_elsewhere_counts_as_edited(tmp_path, name):
    write_mask(MASK, tmp_path / name)
    values, header = nrrd.read(str(tmp_path / name))
    values[2, 2, 2] ^= 1
    nrrd.write(str(tmp_path / name), values, header)
    assert read_mask(tmp_path / name).edited


@pytest.mark.parametrize(
    "values",
    [VOXELS * 255, VOXELS * 1.0, VOXELS * 7.0, np.where(VOXELS, 0.8, 0.3), np.where(VOXELS, 1.02, -0.01)],
    ids=["0/255", "float", "one label", "probability", "resampled"],
)
def test_one_structure_in_any_coding(tmp_path, values):
    mask = read_mask(volumes.save_nrrd(tmp_path / "a.nrrd", SCAN, values, SPACE))
    assert np.array_equal(mask.voxels, VOXELS)
    assert (mask.frame, mask.method, mask.edited) == (None, "", False)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (VOXELS * 0, "empty"),
        (np.where(VOXELS, np.nan, 0), "NaN"),
        (SCAN.velocity[0, ..., 0], "not a mask"),
        (VOXELS * 0.2, "not a mask"),
    ],
)
def test_what_is_no_mask(tmp_path, values, message):
    with pytest.raises(InputError, match=message):
        read_mask(volumes.save_nrrd(tmp_path / "a.nrrd", SCAN, values, SPACE))


def test_several_labels_are_never_merged_unasked(tmp_path):
    labels = (SCAN.magnitude[0] % 3 * 26).astype("u1")
    path = volumes.save_nifti(tmp_path / "a.nii.gz", SCAN, labels)
    for label in (None, 5):
        with pytest.raises(WhichLabel) as asked:
            read_mask(path, label=label)
        assert list(asked.value.choices) == ["26", "52"]
    assert np.array_equal(read_mask(path, label=52).voxels, labels == 52)
    assert np.array_equal(read_mask(path, label="26+52").voxels, labels > 0)


def test_layered_segments_by_name_or_value(tmp_path):
    layers = np.stack([SCAN.magnitude[0] % 3, FRAMES[1]], axis=-1).astype("u1")
    fields = {}
    for number, facts in enumerate([("Aorta", 1, 0), ("Vein", 2, 0), ("Wall", 1, 1), ("Unused", 3, 0)]):
        keys = (f"Segment{number}_{key}" for key in ("ID", "Name", "LabelValue", "Layer"))
        fields.update(zip(keys, map(str, (number, *facts)), strict=True))
    path = volumes.save_nrrd(tmp_path / "a.seg.nrrd", SCAN, layers, f"list {SPACE}", **fields)
    for label in ("1", "Unused"):
        with pytest.raises(WhichLabel) as asked:
            read_mask(path, label=label)
        assert list(asked.value.choices) == ["Aorta", "Vein", "Wall"]
    for label, expected in (
        (None, layers[..., 0] == 1),
        ("aorta", layers[..., 0] == 1),
        (2, layers[..., 0] == 2),
        ("Wall", FRAMES[1]),
    ):
        mask = read_mask(path, label=label)
        assert np.array_equal(mask.voxels, expected)
        assert mask.every_frame is None


def test_a_mask_never_replaces_an_input_or_takes_a_strange_name(tmp_path):
    path = tmp_path / "a.nrrd"
    path.write_text("an input")
    with pytest.raises(InputError, match="is an input"):
        write_mask(MASK, path, inputs=[path])
    with pytest.raises(InputError, match="must end in"):
        write_mask(MASK, tmp_path / "a.png")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["an input"]


@given(st.sampled_from(MASK_EXTENSIONS), st.floats(0, 0.95))
def test_a_truncated_mask_is_refused(tmp_path_factory, extension, share):
    path = tmp_path_factory.mktemp("cut") / f"a{extension}"
    write_mask(MASK, path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="Cannot read"):
        read_mask(path)


@pytest.mark.parametrize("maker", ["siemens", "siemens_xa", "philips_enhanced"])
def test_dicom_seg_lies_on_the_images_of_its_frame(tmp_path, maker):
    pytest.importorskip("highdicom")
    sources = {each.SOPInstanceUID: each for each in dicom.WRITERS[maker](SCAN)}
    dicom.save(sources.values(), tmp_path / "exam")
    write_dicom_seg(replace(MASK, frame=2), tmp_path / "exam", tmp_path / "seg.dcm")
    written = pydicom.dcmread(tmp_path / "seg.dcm")
    assert written.SegmentSequence[0].SegmentedPropertyTypeCodeSequence[0].CodeValue == "15825003"
    assert written.NumberOfFrames == 4
    for pixels, groups in zip(written.pixel_array, written.PerFrameFunctionalGroupsSequence, strict=True):
        position = groups.PlanePositionSequence[0].ImagePositionPatient
        index = round((np.array(position) - SCAN.origin) @ SCAN.normal / SCAN.spacing[2])
        np.testing.assert_allclose(position, SCAN.position(index), atol=1e-4)
        assert np.array_equal(pixels, VOXELS[index])
        reference = groups.DerivationImageSequence[0].SourceImageSequence[0]
        source = sources[reference.ReferencedSOPInstanceUID]
        image = source.pixel_array.reshape(-1, 7, 6)[reference.get("ReferencedFrameNumber", 1) - 1]
        assert np.array_equal(image, SCAN.magnitude[2, index])
    shared = written.SharedFunctionalGroupsSequence[0]
    orientation = shared.PlaneOrientationSequence[0].ImageOrientationPatient
    np.testing.assert_allclose(orientation, [*SCAN.row, *SCAN.column], atol=1e-4)
    np.testing.assert_allclose(shared.PixelMeasuresSequence[0].PixelSpacing, (2.25, 2), atol=1e-4)


def test_dicom_seg_lists_each_image_under_its_own_series(tmp_path):
    pytest.importorskip("highdicom")
    sources = {each.SOPInstanceUID: each for each in dicom.siemens(SCAN)}
    for each in sources.values():
        each.SeriesInstanceUID += f".{each.InstanceNumber % 4}"
    dicom.save(sources.values(), tmp_path / "exam")
    write_dicom_seg(MASK, tmp_path / "exam", tmp_path / "seg.dcm")
    listed = pydicom.dcmread(tmp_path / "seg.dcm").ReferencedSeriesSequence
    assert len(listed) == 4
    for series in listed:
        (image,) = series.ReferencedInstanceSequence
        assert sources[image.ReferencedSOPInstanceUID].SeriesInstanceUID == series.SeriesInstanceUID


def test_dicom_seg_is_anonymous_unless_asked(tmp_path):
    pytest.importorskip("highdicom")
    images = dicom.siemens(SCAN, patient="Müller^Zoë", SpecificCharacterSet="ISO_IR 100")
    dicom.save(images, tmp_path / "exam")
    write_dicom_seg(MASK, tmp_path / "exam", tmp_path / "seg.dcm")
    text = str(pydicom.dcmread(tmp_path / "seg.dcm"))
    assert not any(word in text for word in ("ller", "ID-4711", "'19600203", "'20200101", "ACC-0815"))
    write_dicom_seg(MASK, tmp_path / "exam", tmp_path / "seg.dcm", identify=True)
    written = pydicom.dcmread(tmp_path / "seg.dcm")
    assert (written.PatientName, written.PatientID, written.StudyDate) == (
        "Müller^Zoë",
        "ID-4711",
        "20200101",
    )
    with pytest.raises(InputError, match="opened from DICOM"):
        write_dicom_seg(MASK, volumes.sequences(SCAN, tmp_path / "sequences"), tmp_path / "seg.dcm")


def test_label_names_in_a_nifti_extension(tmp_path):
    """As TotalSegmentator writes them."""
    labels = (SCAN.magnitude[0] % 3 * 26).astype("u1")
    entries = "".join(
        f'<Label Key="{value}" Red="1" Green="0" Blue="0" Alpha="1"><![CDATA[{name}]]></Label>\n'
        for value, name in ((1, "spleen"), (26, "vena cava"), (52, "aorta"))
    )
    xml = f"<CaretExtension><VolumeInformation><LabelTable>{entries}</LabelTable></VolumeInformation>"
    image = nibabel.Nifti1Image(labels.T, MASK.grid.ijk_to_ras)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, xml.encode()))
    nibabel.save(image, path := tmp_path / "a.nii.gz")
    assert np.array_equal(read_mask(path).voxels, labels == 52)
    assert np.array_equal(read_mask(path, label="Vena Cava").voxels, labels == 26)
    image.dataobj[labels.T == 52] = 0
    nibabel.save(image, path)
    with pytest.raises(WhichLabel):
        read_mask(path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tsv", "index\tname\tcolor\n1\tvena cava\t#fff\n2\tAorta\t#f00\n"),
        ("a.ctbl", "# Color table\n0 Background 0 0 0 0\n1 vena_cava 0 0 255 255\n2 Aorta 255 0 0 255\n"),
        (
            "a.txt",
            '# ITK-SnAP\n    1     0    0  255   0.5  1  1    "vena cava"\n    2 255 0 0 1 1 1 "Aorta"\n',
        ),
    ],
)
def test_label_names_in_a_table_beside_it(tmp_path, name, text):
    labels = (SCAN.magnitude[0] % 3).astype("u1")
    (tmp_path / name).write_text(text)
    assert np.array_equal(read_mask(volumes.save_nifti(tmp_path / "a.nii", SCAN, labels)).voxels, labels == 2)


def label_images(labels, syntax=pydicom.uid.ExplicitVRLittleEndian):
    """Classic images of [frame, slice, row, column], shuffled."""
    images, study, series = [], pydicom.uid.generate_uid(), pydicom.uid.generate_uid()
    for frame, index in np.ndindex(labels.shape[:2]):
        image = pydicom.Dataset()
        image.file_meta = pydicom.FileMetaDataset()
        image.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
        image.SOPClassUID, image.SOPInstanceUID = pydicom.uid.MRImageStorage, pydicom.uid.generate_uid()
        image.StudyInstanceUID, image.SeriesInstanceUID, image.FrameOfReferenceUID = study, series, study
        for keyword in IDENTITY_KEYWORDS:
            setattr(image, keyword, "")
        image.Modality, image.TriggerTime = "MR", 100 * frame + index * (len(labels) == 1)
        image.ImagePositionPatient = SCAN.position(index).round(4).tolist()
        image.ImageOrientationPatient = np.round([*SCAN.row, *SCAN.column], 6).tolist()
        image.PixelSpacing, image.SliceThickness = list(SCAN.spacing[1::-1]), SCAN.spacing[2]
        image.set_pixel_data(labels[frame, index].astype("u2"), "MONOCHROME2", 16)
        if syntax.is_compressed:
            image.compress(syntax)
        images.append(image)
    return images


def save_images(images, folder):
    folder.mkdir()
    for number, image in zip(np.random.default_rng(0).permutation(len(images)), images, strict=True):
        image.save_as(folder / f"IM{number}", enforce_file_format=True)
    return folder


@pytest.mark.parametrize("syntax", [pydicom.uid.ExplicitVRLittleEndian, pydicom.uid.RLELossless])
def test_a_folder_of_dicom_images_as_a_mask(tmp_path, syntax):
    folder = save_images(label_images(VOXELS[None] * 255, syntax), tmp_path / "mask")
    (folder / "notes.txt").write_text("not DICOM")
    for source in (folder, folder / "IM2", shutil.make_archive(tmp_path / "packed", "zip", folder)):
        mask = read_mask(source)
        assert mask.grid.matches(MASK.grid)
        assert np.array_equal(mask.voxels, VOXELS)
    moving = read_mask(save_images(label_images(FRAMES, syntax), tmp_path / "moving"))
    assert np.array_equal(moving.every_frame, FRAMES)


def test_dicom_images_that_are_no_whole_mask(tmp_path):
    images = label_images(VOXELS[None])
    for name, chosen, message in (
        ("gap", images[:1] + images[2:], "slice 1, frame 0 is missing"),
        ("two", images + label_images(~VOXELS[None]), "several images for one slice"),
        ("anatomy", label_images(SCAN.magnitude), "not a mask"),
        ("one", images[:1], "single slice"),
        ("nothing", [], "no DICOM"),
    ):
        with pytest.raises(InputError, match=message):
            read_mask(save_images(chosen, tmp_path / name))


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
@pytest.mark.parametrize("empty_slices", [[0], [1], [1, 2], [0, 1, 3]])
def test_a_dicom_segmentation_from_elsewhere(tmp_path, kind, empty_slices):
    highdicom = pytest.importorskip("highdicom")
    labels = (SCAN.magnitude[0] % 3).astype("u1")
    labels[empty_slices] = 0
    layers = np.stack([labels == 1, labels == 2], axis=-1)
    code = highdicom.sr.CodedConcept("85756007", "SCT", "Tissue")
    images = label_images(SCAN.magnitude[:1])
    folder = save_images(images, tmp_path / "study")
    highdicom.seg.Segmentation(
        images,
        np.where(layers, 0.7, 0.3 * labels.any(axis=(1, 2))[:, None, None, None])
        if kind == "FRACTIONAL"
        else labels,
        kind,
        [
            highdicom.seg.SegmentDescription(number, name, code, code, "MANUAL")
            for number, name in enumerate(["Vein", "Aorta"], 1)
        ],
        *(pydicom.uid.generate_uid(), 1, pydicom.uid.generate_uid(), 1, "a", "b", "c", "d"),
    ).save_as(folder / "seg")
    for source, label, value in ((folder, None, 2), (folder / "seg", "vein", 1)):
        mask = read_mask(source, label=label)
        assert MASK.grid.box_of(mask.grid) is not None
        assert np.array_equal(mask.on(MASK.grid).voxels, labels == value)
    (folder / "seg").write_bytes((folder / "seg").read_bytes()[:-6])
    with pytest.raises(InputError, match="Cannot read seg"):
        read_mask(folder / "seg")
