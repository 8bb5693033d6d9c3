"""However an archive or an anonymiser cuts a study, it reads as the same exam, or the cause is named."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid

from aortaflow.core.errors import InputError, WhichFrameStep, WhichSeries
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.reading import list_acquisitions, read_exam
from support import dicom_writers as dicom
from support.scan import assert_reads_as, make_scan

SHAPE = (2, 3, 4, 3)
SCAN, OTHER = make_scan(shape=SHAPE), make_scan(shape=SHAPE, seed=9)
PER_SERIES = 6
IN_STEPS = ReadParameters(frame_step_ms=420)


def saved(images, folder):
    dicom.save(images, folder, name="{count}")
    return folder


def place(image):
    """Frame and slice."""
    return divmod(image.InstanceNumber - 1, SHAPE[1])


def timed(images, minute):
    """Each series a second after the one before."""
    first = min(image.SeriesNumber for image in images)
    for image in images:
        image.SeriesTime = f"12{minute:02}{image.SeriesNumber - first:02}"
    return images


def magnitude_last(images):
    for image in images[:PER_SERIES]:
        image.SeriesNumber += 4
    return images


CUTS = {
    "as it was": lambda image: (image.SeriesNumber,),
    "by slice": lambda image: (image.SeriesNumber, place(image)[1]),
    "by frame": lambda image: (image.SeriesNumber, place(image)[0]),
    "by image": lambda image: (image.SeriesNumber, image.InstanceNumber),
    "unevenly": lambda image: (image.SeriesNumber, image.InstanceNumber % 4 == 0),
    "by scan": lambda image: (image.SeriesNumber // 10,),
}
BLANKED = ("SeriesTime", "AcquisitionNumber", "SeriesDescription", "FrameOfReferenceUID", "TriggerTime")
HARMS = (*BLANKED, "private tags", "frame of reference per series", "acquisition per series")


@settings(max_examples=40)
@given(
    st.sampled_from(["siemens", "philips", "ge"]),
    st.booleans(),
    st.sampled_from(list(CUTS)),
    st.sampled_from(["in order", "shuffled", "all alike"]),
    st.sets(st.sampled_from(HARMS), max_size=3),
    st.integers(0, 999),
)
def test_a_study_cut_renumbered_shuffled_and_anonymised(
    tmp_path_factory, maker, twice, cut, numbers, harms, seed
):
    random, scans = np.random.default_rng(seed), [SCAN, OTHER][: 1 + twice]
    images = []
    for index, scan in enumerate(scans, 1):
        images += timed(dicom.WRITERS[maker](scan, 10 * index, acquisition=index), 10 * index)
    parts = sorted({CUTS[cut](image) for image in images})
    order = {"in order": range(len(parts)), "shuffled": random.permutation(len(parts))}.get(numbers)
    for image in images:
        part = parts.index(CUTS[cut](image))
        image.SeriesInstanceUID, image.SeriesNumber = (
            f"1.2.{part}",
            1 if order is None else int(order[part]) + 1,
        )
        image.update(dict.fromkeys(harms.intersection(BLANKED), ""))
        if "private tags" in harms:
            image.remove_private_tags()
        if "frame of reference per series" in harms:
            image.FrameOfReferenceUID = f"1.3.{part}"
        if "acquisition per series" in harms:
            image.AcquisitionNumber = part
    folder = saved(
        [images[index] for index in random.permutation(len(images))], tmp_path_factory.mktemp("cut")
    )

    # What no reader could make up for, and the words that must then name it.
    causes = []
    if "private tags" in harms and (maker == "ge" or (maker == "philips" and "SeriesDescription" in harms)):
        causes += ["do not say which", "not stated", "two images", "no 4D flow", "none is whole"]
    if "TriggerTime" in harms and (cut not in ("as it was", "by slice", "by scan") or causes):
        causes += ["TriggerTime"]
    numbered = maker != "ge" and not harms & {"AcquisitionNumber", "acquisition per series"}
    if twice and "SeriesTime" in harms and not numbered:
        causes += ["nothing tells", "nothing in the headers tells", "do not tell", "fits another scan"]
    try:
        choices = range(1, len(scans) + 1)
        exams = [read_exam(folder, ReadParameters(acquisition=n, frame_step_ms=420)) for n in choices]
    except InputError as error:
        assert any(cause in str(error) for cause in causes), error
        return
    if numbers == "shuffled" and all(exam.has_notice("scans_by_number") for exam in exams):
        return  # all that was left to go by is a lie, which the notice warns of
    exams.sort(key=lambda exam: exam.magnitude.sum())
    for exam, scan in zip(exams, sorted(scans, key=lambda scan: scan.magnitude.sum()), strict=True):
        assert_reads_as(exam, scan, timed="TriggerTime" not in harms)


@pytest.mark.parametrize("clue", ["times", "numbers", "scan identifier", "acquisition times"])
def test_magnitudes_numbered_after_their_velocities(tmp_path, clue):
    images = []
    for index, scan in enumerate((SCAN, OTHER)):
        own = magnitude_last(dicom.siemens(scan, 92 + 4 * index, SeriesTime=""))
        for image in timed(own, 10 + 15 * index) if clue == "times" else own:
            if clue == "scan identifier":
                image.private_block(0x0021, "SIEMENS MR SDS 01", create=True).add_new(
                    0x60, "DT", f"202{index}"
                )
            if clue == "acquisition times":
                image.AcquisitionTime = f"12{index}000.{image.InstanceNumber}"
            if clue not in ("times", "numbers"):
                image.SeriesNumber, image.SeriesInstanceUID = 1, "1.2.3"
        images += own
    for number, scan in enumerate((SCAN, OTHER), 1):
        exam = read_exam(saved(images, tmp_path), ReadParameters(acquisition=number))
        assert_reads_as(exam, scan)
        assert exam.has_notice("scans_by_number") == (clue == "numbers")


def test_magnitudes_that_are_not_numbered_alike_in_each_scan_are_asked_for(tmp_path):
    second = magnitude_last(dicom.siemens(OTHER, 14, SeriesTime=""))
    saved(dicom.siemens(SCAN, SeriesTime="") + second, tmp_path)
    with pytest.raises(WhichSeries, match=r"could be series 11 .* or series 18"):
        read_exam(tmp_path, ReadParameters(acquisition=1))
    assert read_exam(tmp_path, ReadParameters(series="18,15,16,17")).warnings == ()


@pytest.mark.parametrize("maker", ["siemens", "philips", "ge"])
def test_series_that_were_anonymised_one_by_one(tmp_path, maker):
    images = dicom.WRITERS[maker](SCAN)
    for image in images:
        image.StudyInstanceUID = image.FrameOfReferenceUID = f"1.2.{9999 - image.SeriesNumber}"
    assert_reads_as(read_exam(saved(images, tmp_path)), SCAN)
    for image in images[-PER_SERIES:]:
        image.StudyDate = "20210101"
    with pytest.raises(InputError):
        read_exam(saved(images, tmp_path))


def test_slices_that_have_lost_their_directions_say_so(tmp_path):
    images = dicom.philips(SCAN, SeriesDescription="flow")
    for image in images:
        image.remove_private_tags()
        image.SeriesNumber += 10 * place(image)[1]
        image.SeriesInstanceUID = f"1.2.{image.SeriesNumber}"
    with pytest.raises(InputError, match="none states its direction"):
        read_exam(saved(images, tmp_path))


@pytest.mark.parametrize("second", [10, 15])
def test_two_magnitudes_that_could_belong(tmp_path, second):
    saved(dicom.siemens(SCAN) + dicom.siemens(OTHER, second)[:PER_SERIES], tmp_path)
    with pytest.raises(WhichSeries, match=r"could be series 1[01] .* or series 1[15]"):
        read_exam(tmp_path)
    assert_reads_as(read_exam(tmp_path, ReadParameters(series="11,12,13,14")), SCAN)


@pytest.mark.parametrize(("times", "cause"), [(True, "15 min apart"), (False, "fits another scan too")])
def test_a_lost_magnitude_is_not_borrowed(tmp_path, times, cause):
    first = magnitude_last(dicom.siemens(SCAN, 92, SeriesTime="121000" * times))
    saved(first + dicom.siemens(OTHER, 96, SeriesTime="122500" * times)[PER_SERIES:], tmp_path)
    with pytest.raises(WhichSeries, match=cause):
        read_exam(tmp_path, ReadParameters(acquisition=2))


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"SeriesTime": "124000"}, "by its time"),
        ({"FrameOfReferenceUID": "1.2.7"}, "by its frame of reference"),
        ({"study": "1.2.9"}, "Study Instance UID"),
    ],
)
def test_a_direction_of_another_scan_is_not_borrowed(tmp_path, tags, cause):
    saved(dicom.siemens(SCAN)[:-PER_SERIES] + dicom.siemens(OTHER, **tags)[-PER_SERIES:], tmp_path)
    with pytest.raises(InputError, match=rf"direction is missing \(FH\).*series 14 .*{cause}"):
        read_exam(tmp_path)


def test_a_scan_written_over_midnight(tmp_path):
    images = dicom.siemens(SCAN)
    for image in images:
        image.SeriesTime = "235959" if image.SeriesNumber < 14 else "000001"
    assert_reads_as(read_exam(saved(images, tmp_path)), SCAN)


def test_two_scans_in_an_interoperability_export_without_times(tmp_path):
    images = dicom.siemens(SCAN, SeriesTime="") + dicom.siemens(OTHER, 15, SeriesTime="")
    for image in images:
        image.SeriesNumber = 1000 * image.SeriesNumber + place(image)[1] + 1
        image.SeriesInstanceUID = f"1.2.{image.SeriesNumber}"
    assert_reads_as(read_exam(saved(images, tmp_path), ReadParameters(acquisition=2)), OTHER)
    assert_reads_as(read_exam(tmp_path, ReadParameters(series="11001,12001,13001,14001")), SCAN)


def test_two_scans_cut_by_frames_with_nothing_to_tell_them_apart(tmp_path):
    images = dicom.siemens(SCAN) + dicom.siemens(OTHER)
    for index, image in enumerate(images):
        image.SeriesNumber, image.SeriesInstanceUID = 1 + index // SHAPE[1], f"1.2.{index // SHAPE[1]}"
    with pytest.raises(InputError, match=r"only:\n.*several scans, and nothing tells which belong together"):
        read_exam(saved(images, tmp_path))


def test_a_lost_image_is_named_in_an_export_by_slices(tmp_path):
    images = dicom.siemens(make_scan(shape=(3, 3, 4, 3)))
    for image in images:
        image.SeriesNumber = 1000 * image.SeriesNumber + place(image)[1] + 1
    del images[9 + 4]
    with pytest.raises(InputError, match=r"missing from series 12001 .*slice 1, frame 1"):
        read_exam(saved(images, tmp_path))


def test_2d_flow_at_three_levels_is_no_exam(tmp_path):
    images = dicom.siemens(SCAN, MRAcquisitionType="2D")
    for image in images:
        image.SeriesNumber += 10 * place(image)[1]
    assert list_acquisitions(saved(images, tmp_path)) == []


@pytest.mark.parametrize("fastest", ["slice", "frame"])
def test_without_trigger_times(tmp_path, fastest):
    images = dicom.siemens(SCAN)
    for image in images:
        del image.TriggerTime
        if fastest == "frame":
            image.InstanceNumber = 1 + place(image)[0] + SHAPE[0] * place(image)[1]
    with pytest.raises(WhichFrameStep, match="TriggerTime"):
        read_exam(saved(images[::-1], tmp_path))
    exam = read_exam(tmp_path, IN_STEPS)
    assert_reads_as(exam, SCAN, timed=False)
    assert (exam.times_ms.tolist(), exam.rr_ms) == ([0, 420], 840)
    images[7].InstanceNumber = 77
    with pytest.raises(InputError, match=r"TriggerTime.*order of the frames is unknown"):
        read_exam(saved(images, tmp_path), IN_STEPS)


def test_enhanced_frames_without_times(tmp_path):
    files = dicom.siemens_xa(SCAN)
    for dataset in files:
        for groups in dataset.PerFrameFunctionalGroupsSequence:
            late = groups.pop("CardiacSynchronizationSequence")[0].NominalCardiacTriggerDelayTime > 100
            groups.FrameContentSequence = [dicom.item(TemporalPositionIndex=1 + int(late))]
    assert_reads_as(read_exam(saved(files, tmp_path), IN_STEPS), SCAN, timed=False)


def angiogram(series, origin="DERIVED"):
    files = dicom.siemens_xa(OTHER)[: SHAPE[1]]
    for dataset in files:
        dataset.SeriesNumber, dataset.SeriesInstanceUID = series, uid.generate_uid(entropy_srcs=[str(series)])
        for groups in dataset.PerFrameFunctionalGroupsSequence:
            groups.MRImageFrameTypeSequence[0].FrameType = [origin, "PRIMARY", "ANGIO", "NONE"]
    return files


@pytest.mark.parametrize("origin", ["DERIVED", "ORIGINAL"])
def test_an_angiogram_beside_the_magnitude(tmp_path, origin):
    files = dicom.siemens_xa(SCAN)
    for dataset in files[: SHAPE[1]]:
        dataset.SeriesNumber = 20
    exam = read_exam(saved(files + angiogram(21, origin), tmp_path))
    assert_reads_as(exam, SCAN)
    assert exam.warnings == ()


def test_an_angiogram_in_place_of_the_magnitude(tmp_path):
    velocities = dicom.siemens_xa(OTHER)[SHAPE[1] :]
    with pytest.raises(WhichSeries, match=r"series 21 .* is an angiogram"):
        read_exam(saved(velocities + angiogram(21), tmp_path))
    assert_reads_as(read_exam(tmp_path, ReadParameters(series="21,22,23,24")), OTHER)
    assert read_exam(saved(velocities + angiogram(21, "ORIGINAL"), tmp_path)).has_notice(
        "angiogram_magnitude"
    )
