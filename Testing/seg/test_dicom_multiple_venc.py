"""Several VENCs of one scan make one exam, with the range of the highest and the noise of the lowest."""

from dataclasses import replace

import numpy as np
import pytest

from aortaflow.core.errors import WhichAcquisition
from aortaflow.core.exam import Exam
from aortaflow.core.grid import Grid
from aortaflow.io.multiple_venc import combine, unwrap_by
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.reading import list_acquisitions, read_exam
from aortaflow.io.sequences import write_sequences
from support import dicom_writers as dicom
from support.scan import assert_reads_as, make_scan

SCAN = make_scan(shape=(2, 3, 8, 6), venc=(300,) * 3)
PER_SERIES = 6


def wrapped(values, venc):
    return (values + venc) % (2 * venc) - venc


def scanned(venc, scan=SCAN, noise=0.0):
    """The scan at another VENC. `noise` is a share of it."""
    slab, venc = np.array([direction for _, direction in dicom.siemens_axes(scan)]), np.resize(venc, 3)
    errors = np.random.default_rng(venc).normal(0, noise * venc, scan.velocity.shape)
    along = np.clip(wrapped(scan.velocity @ slab.T + errors, venc), -venc, venc * 0.9995)
    return replace(scan, velocity=along @ slab, venc=tuple(venc.tolist()))


def saved(images, folder):
    dicom.save(images, folder, name="{count}")
    return folder


@pytest.mark.parametrize("layout", ["one magnitude", "interleaved", "a magnitude each", "one series"])
@pytest.mark.parametrize("low", [70, (70, 100, 60)], ids=str)
def test_dual_venc_opens_as_one_exam_or_each_alone(tmp_path, layout, low):
    images = (
        dicom.siemens(SCAN) + dicom.siemens(scanned(low), 21)[PER_SERIES * (layout != "a magnitude each") :]
    )
    for image in images:
        if layout == "interleaved":
            image.SeriesNumber = 2 * (image.SeriesNumber % 10) + image.SeriesNumber // 20
        if layout == "one series":
            image.SeriesNumber, image.SeriesInstanceUID = 4, "1.2.3"
    exam = read_exam(saved(images, tmp_path))
    assert_reads_as(exam, SCAN)
    assert exam.venc_mm_s.tolist() == [3000] * 3
    assert [each.part for each in list_acquisitions(tmp_path)] == [True, True, False]
    alone = [read_exam(tmp_path, ReadParameters(acquisition=number)) for number in (1, 2)]
    for each, scan in zip(
        sorted(alone, key=lambda each: each.venc_mm_s[0]), (scanned(low), SCAN), strict=True
    ):
        assert_reads_as(each, scan)


def test_three_vencs_have_the_noise_of_the_lowest_and_survive_conversion(tmp_path):
    images = [
        image
        for first, venc in ((11, 130), (21, 300), (31, 50))
        for image in dicom.philips(scanned(venc, noise=0.04), first)
    ]
    exam = read_exam(saved(images, tmp_path / "dicom"))
    assert np.std(exam.velocity / 10 - SCAN.velocity * (-1, -1, 1)) == pytest.approx(0.04 * 50, rel=0.1)
    write_sequences(exam, tmp_path / "converted")
    again = read_exam(tmp_path / "converted")
    np.testing.assert_array_equal(again.velocity, exam.velocity)
    assert (again.venc_mm_s.tolist(), again.has_notice("multiple_venc")) == ([3000] * 3, True)


@pytest.mark.parametrize(
    ("tags", "lost"),
    [({"SeriesTime": "122000"}, 0), ({"SeriesTime": "122000"}, 1), ({"AcquisitionNumber": 2}, 0)],
    ids=str,
)
def test_two_scans_at_different_vencs_stay_two(tmp_path, tags, lost):
    saved(dicom.siemens(SCAN) + dicom.siemens(scanned(70), 15, **tags)[lost * PER_SERIES :], tmp_path)
    with pytest.raises(WhichAcquisition, match="There are 2 acquisitions"):
        read_exam(tmp_path)


def test_vencs_that_show_different_flows_are_not_combined(tmp_path):
    saved(dicom.siemens(SCAN) + dicom.siemens(scanned(70, SCAN.reversed()), 21), tmp_path)
    with pytest.raises(WhichAcquisition, match="not of one scan") as asked:
        read_exam(tmp_path)
    assert list(asked.value.choices) == ["1", "2"]


@pytest.mark.parametrize("low", [50, 60, 75, 110])
def test_flow_beyond_the_high_venc_stays_wrapped_by_exactly_that_venc(low):
    true = np.linspace(-245, 245, 500, dtype=np.float32)
    combined = unwrap_by(wrapped(true, 150), wrapped(true, low), 150, low, 1.0)
    np.testing.assert_allclose(combined, wrapped(true, 150), atol=0.01)


def test_dark_tissue_gets_no_false_turns_from_the_high_vencs_noise():
    random, shape = np.random.default_rng(0), (8, 10, 10, 30)
    bright = np.arange(30) < 10
    phase_noise = np.select([bright, np.arange(30) < 20], [0.03, 0.2], 5.0)[:, None]  # blood, tissue and air
    true = np.zeros((*shape, 3))
    true[2:4, :, :, :8, 2] = 1700

    def exam(venc):
        velocity = wrapped(true + random.normal(0, venc * phase_noise, true.shape), venc).astype(np.float32)
        magnitude = np.broadcast_to(np.float32(1 / phase_noise[:, 0]), shape)
        return Exam(
            grid=Grid(shape[1:], np.eye(4)),
            magnitude=magnitude,
            velocity=velocity,
            venc_mm_s=np.full(3, venc),
        )

    errors = combine(exam(2500.0), exam(1000.0), np.full(3, 2500.0)).velocity - true
    assert errors[..., :10, :].std() == pytest.approx(30, rel=0.05)
    assert errors[..., 11:19, :].std() == pytest.approx(200, rel=0.15)  # the high VENC has 500
    assert errors[..., 22:, :].std() > 0.5 * 2500  # air still fills the range, by which it is known


def test_a_jet_that_dephases_the_low_venc_keeps_the_high_ones_value():
    high, low = np.float32([250, 250]), wrapped(np.float32([254, 310]), 80)
    np.testing.assert_allclose(unwrap_by(high, low, 300, 80, 5.0), [254, 250], atol=0.01)
