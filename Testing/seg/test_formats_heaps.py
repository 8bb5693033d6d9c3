"""What people really bring gives the clean result, or a choice."""

import pickle
import shutil
import zipfile

import numpy as np
import pytest
from pydicom import uid

from aortaflow.core.errors import InputError, WhichAcquisition, WhichSeries, WhichVenc
from aortaflow.core.mask import Mask
from aortaflow.io.masks import write_mask
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.reading import list_acquisitions, read_exam, read_exam_and_files
from support import dicom_writers as dicom
from support import volume_writers as volumes
from support.scan import assert_reads_as, make_scan

SCAN = make_scan(shape=(3, 3, 5, 4))


def zip_of(folder, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.rglob("*")):
            archive.write(file, file.relative_to(folder))
    return path


def rest_of_the_study():
    localiser = dicom.siemens(make_scan("axial", shape=(1, 3, 8, 8)), first=1)[:3]
    flow_2d = dicom.siemens(make_scan("axial", shape=(5, 1, 8, 8)), first=3, MRAcquisitionType="2D")
    flow_slices = dicom.siemens(make_scan("axial", shape=(2, 3, 6, 6)), first=7, MRAcquisitionType="2D")[:12]
    difference = dicom.siemens(make_scan(shape=(3, 3, 5, 4), seed=5), first=15)[:9]
    for image in difference:
        image.ImageType = ["DERIVED", "PRIMARY", "MAG", "RETRO"]
    report = dicom.header(SCAN, "SIEMENS", 99, np.zeros((2, 2), np.uint16), SOPClassUID=uid.EnhancedSRStorage)
    del report.PixelData
    screenshot = dicom.header(SCAN, "SIEMENS", 98, np.zeros((2, 2), np.uint16))
    return [*localiser, *flow_2d, *flow_slices, *difference, report, screenshot]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("heap") / "Hôpital 検査 1"
    images = dicom.siemens(SCAN) + rest_of_the_study()
    images = [images[index] for index in np.random.default_rng(1).permutation(len(images))]
    dicom.save(images, folder / "DICOM", name="ST1/SE{series}/{count}.DCM")
    shutil.copytree(folder / "DICOM/ST1/SE12", folder / "again")
    for name in ("DICOMDIR", "viewer/run.exe", "report.pdf", "__MACOSX/._0.DCM", "DICOM/._1.nii.gz", "empty"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(b"" if name == "empty" else bytes(range(256)))
    return folder


@pytest.mark.parametrize("way", ["folder", "zip", "zip in zip", "DICOMDIR", "image", "files", "text"])
def test_a_whole_study_by_any_way_in(study, tmp_path, way):
    (tmp_path / "outer").mkdir()
    inner = zip_of(study, tmp_path / "outer/STUDY.ZIP")
    source = {
        "folder": study,
        "zip": inner,
        "zip in zip": zip_of(tmp_path / "outer", tmp_path / "download"),
        "DICOMDIR": study / "DICOMDIR",
        "image": next((study / "DICOM/ST1/SE13").iterdir()),
        "files": list((study / "DICOM").rglob("*.DCM")),
        "text": str(study),
    }[way]
    reports = []
    exam = read_exam(source, progress=lambda stage, done: reports.append(done))
    assert_reads_as(exam, SCAN)
    assert exam.warnings == ()
    assert reports[-1] == pytest.approx(1)
    assert way == "image" or reports == sorted(reports)


def test_reading_writes_nothing_and_follows_no_loop(tmp_path):
    paths = dicom.save(dicom.siemens(SCAN), tmp_path, name="{count}")
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "knot").symlink_to(tmp_path / "knot")
    before = sorted(tmp_path.iterdir()), tmp_path.stat().st_mtime_ns
    exam, files = read_exam_and_files(paths[5])
    assert_reads_as(exam, SCAN)
    assert sorted(files) == sorted(list_acquisitions(tmp_path)[0].files) == sorted(paths)
    assert (sorted(tmp_path.iterdir()), tmp_path.stat().st_mtime_ns) == before


def test_all_directions_in_one_series(tmp_path):
    dicom.save(dicom.siemens(SCAN, SeriesNumber=4, SeriesInstanceUID="1.2.3"), tmp_path)
    assert_reads_as(read_exam(tmp_path), SCAN)


def test_magnitudes_are_averaged(tmp_path):
    images = dicom.philips(SCAN)
    for image in images:
        if "M_FFE" in image.ImageType:
            image.RescaleSlope = {301: 0.5, 302: 1, 303: 1.5}[image.SeriesNumber]
    dicom.save(images, tmp_path)
    assert_reads_as(read_exam(tmp_path), SCAN)


def test_a_magnitude_left_from_an_earlier_try_is_not_averaged_in(tmp_path):
    earlier = dicom.siemens(make_scan(shape=(3, 3, 5, 4), seed=3), first=5, SeriesTime="114000")[:9]
    dicom.save(earlier + dicom.siemens(SCAN), tmp_path)
    assert_reads_as(read_exam(tmp_path), SCAN)


def test_each_direction_numbered_as_a_scan_of_its_own(tmp_path):
    images = dicom.philips(SCAN)
    for image in images:
        image.AcquisitionNumber = image.SeriesNumber
    dicom.save(images, tmp_path)
    assert_reads_as(read_exam(tmp_path), SCAN)


@pytest.mark.parametrize("maker", ["siemens", "philips", "ge"])
@pytest.mark.parametrize("harm", ["no maker", "no creators", "moved blocks"])
def test_sloppy_headers(tmp_path, maker, harm):
    images = dicom.WRITERS[maker](SCAN)
    for image in images:
        image.SeriesDescription, image.SequenceName = "flow", ""
        if harm == "no maker":
            image.Manufacturer = ""
        for element in [] if harm == "no maker" else [each for each in image if each.is_private]:
            del image[element.tag]
            creator = element.tag.is_private_creator
            if harm == "moved blocks":
                image.add_new(element.tag + (0x21 if creator else 0x2100), element.VR, element.value)
                image.add_new((element.tag.group, 0x10), "LO", "SOMEONE ELSE")
            elif not creator:
                image[element.tag] = element
    dicom.save(images, tmp_path, uid.ImplicitVRLittleEndian)
    assert_reads_as(read_exam(tmp_path), SCAN)


def stripped(images, **tags):
    for image in images:
        image.remove_private_tags()
        image.update(tags)
    return images


@pytest.mark.parametrize("maker", ["siemens", "philips", "siemens_xa"])
def test_stripped_private_tags(tmp_path, maker):
    dicom.save(stripped(dicom.WRITERS[maker](SCAN)), tmp_path)
    exam = read_exam(tmp_path)
    assert_reads_as(exam, SCAN)
    assert exam.venc_mm_s.tolist() == [1500] * 3


def test_stripped_ge_asks_and_takes_the_answer(tmp_path):
    dicom.save(stripped(dicom.ge(SCAN)), tmp_path)
    assert [each.identified for each in list_acquisitions(tmp_path)] == [False]
    with pytest.raises(WhichSeries, match="do not say which series"):
        read_exam(tmp_path)
    with pytest.raises(WhichSeries, match="no series 7"):
        read_exam(tmp_path, ReadParameters(series="7,701,702,703"))
    exam = read_exam(tmp_path, ReadParameters(series="700,701,702,703", venc="150"))
    assert_reads_as(exam, SCAN)
    assert (exam.venc_mm_s.tolist(), exam.warnings) == ([1500] * 3, ())


def test_siemens_without_any_names_asks_twice(tmp_path):
    dicom.save(stripped(dicom.siemens(SCAN), SequenceName=""), tmp_path)
    with pytest.raises(WhichSeries, match=r"direction of the velocity in series 12"):
        read_exam(tmp_path)
    with pytest.raises(WhichVenc, match="series 12"):
        read_exam(tmp_path, ReadParameters(series="11,12,13,14"))
    assert_reads_as(read_exam(tmp_path, ReadParameters(series="11,12,13,14", venc="150")), SCAN)


def test_a_given_venc_does_not_rescale_an_exam_that_states_its_own(tmp_path):
    dicom.save(dicom.siemens(SCAN), tmp_path)
    exam = read_exam(tmp_path, ReadParameters(venc="200"))
    assert_reads_as(exam, SCAN)
    assert "150, 150, 150 cm/s" in exam.warnings[0]


@pytest.mark.parametrize(
    ("maker", "second"),
    [
        ("siemens", {"first": 21, "acquisition": 2}),
        ("siemens", {"first": 21, "SeriesTime": "124000"}),
        ("siemens", {"first": 15}),
        ("siemens", {"study": "1.2.9", "patient": "Roe^Richard"}),
        ("philips", {"first": 401, "acquisition": 2}),
        ("ge", {"first": 800, "SeriesTime": "124000"}),
    ],
    ids=str,
)
def test_two_acquisitions_are_listed_and_never_mixed(tmp_path, maker, second):
    other = make_scan(shape=(3, 3, 5, 4), seed=9)
    dicom.save(dicom.WRITERS[maker](SCAN) + dicom.WRITERS[maker](other, **second), tmp_path, name="{count}")
    with pytest.raises(WhichAcquisition) as asked:
        read_exam(tmp_path)
    question = pickle.loads(pickle.dumps(asked.value))
    assert (question.parameter, list(question.choices), str(question)) == (
        "acquisition",
        ["1", "2"],
        str(asked.value),
    )
    assert ("patient 2" in str(question)) == ("patient" in second)
    assert not any(word in str(question) for word in ("Doe", "Roe", "4711"))
    for listed, scan in zip(list_acquisitions(tmp_path), (SCAN, other), strict=True):
        assert_reads_as(read_exam(tmp_path, ReadParameters(acquisition=listed.number)), scan)
        assert_reads_as(read_exam(listed.files), scan)
    assert_reads_as(read_exam(listed.files[0]), other)


@pytest.mark.parametrize("second", [{"acquisition": 2}, {"study": "1.2.9"}], ids=str)
def test_a_missing_direction_is_not_borrowed_from_another_acquisition(tmp_path, second):
    first = [each for each in dicom.siemens(SCAN) if each.SeriesNumber != 14]
    other = [each for each in dicom.siemens(SCAN.reversed(), 21, **second) if each.SeriesNumber == 24]
    dicom.save(first + other, tmp_path)
    assert [each.complete for each in list_acquisitions(tmp_path)] == [False, False]
    with pytest.raises(InputError, match=r"direction is missing \(FH\)"):
        read_exam(tmp_path, ReadParameters(acquisition=1))


@pytest.mark.parametrize("way", ["", "VELOCITY.SEQ.NRRD", "magnitude.seq.nrrd", "zip"])
def test_sequences_among_masks_and_results(tmp_path, way):
    folder = volumes.sequences(SCAN, tmp_path / "exam")
    (folder / "velocity.seq.nrrd").rename(folder / "VELOCITY.SEQ.NRRD")
    grid = read_exam(folder).grid
    moving = np.ones((3, *grid.shape), bool)
    for name in ("truth.nii.gz", "out/aorta.seg.nrrd", "a.seq.nrrd", "b.seq.nrrd", "c.seq.nrrd"):
        write_mask(Mask(grid=grid, voxels=moving[0], every_frame=moving), folder / name)
    (folder / "out/results.json").write_text("{}")
    source = zip_of(folder, tmp_path / "exam.zip") if way == "zip" else folder / way
    assert_reads_as(read_exam(source), SCAN)


def test_two_plain_exams_in_one_folder(tmp_path):
    for name, scan in (("p1", SCAN), ("p2", SCAN.reversed())):
        volumes.plain(scan, tmp_path, names=[f"{name}_{role}" for role in ("mag", "RL", "AP", "FH")])
    assert len(list_acquisitions(tmp_path)) == 2
    exam = read_exam(tmp_path / "p2_mag.nii.gz", ReadParameters(velocity_unit="cm/s"))
    assert_reads_as(exam, SCAN.reversed(), timed=False)


@pytest.mark.parametrize(
    ("tags", "rr_ms", "warning"),
    [
        ({"NominalInterval": 0, "HeartRate": 60}, 1000, ""),
        ({"NominalInterval": 0, "ImageComments": "RR 950 +/- 20; 9 heartbeats"}, 950, ""),
        ({"NominalInterval": None}, 840, "too short if gating was prospective"),
        ({"NominalInterval": 300}, 840, "does not fit the frames"),
    ],
)
def test_the_rr_interval(tmp_path, tags, rr_ms, warning):
    dicom.save(dicom.siemens(SCAN, **tags), tmp_path)
    exam = read_exam(tmp_path)
    assert exam.rr_ms == pytest.approx(rr_ms)
    assert warning in " ".join(exam.warnings) if warning else not exam.warnings
    with pytest.raises(InputError, match="shorter than the frames"):
        read_exam(tmp_path, ReadParameters(rr_ms=400))
