"""Wrong masks and mishaps flag the figures that they spoil, where they spoil them, and name their cause."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aortaflow as af
from aortaflow.anatomy.landmarks import Landmarks
from aortaflow.anatomy.regions import find_anatomy
from aortaflow.core.errors import InputError
from aortaflow.core.notices import Notice
from aortaflow.results.comparison import compared
from aortaflow.results.mask_checks import position_notices
from aortaflow.results.wall_position import SECTORS, WallPosition
from support.beats import Crook, analysed, as_acquired
from support.mishaps import cropped, distances_mm, layered, moved, scaled, thinned, with_void
from support.phantoms import Tube, acquire, centred_grid, mask_of, power_law, voxel_centres
from support.shapes import ARCH_RADIUS, grid_over

CROOK = Crook(frames=18)
GRID = grid_over((-20, -60, -130), (50, 60, 60), 2.5)
MASK = mask_of(CROOK, GRID)
_, FRONT, HEIGHT = voxel_centres(GRID).T.reshape(3, *GRID.shape)
HEADLINE = {"wss_peak_pa", "wss_mean_pa", "net_flow_ml", "max_diameter_mm"}
EVERYWHERE = dict.fromkeys(("ascending", "descending", "abdominal"), HEADLINE)


@pytest.fixture(scope="module")
def exam():
    return acquire(CROOK, GRID, noise_mm_s=30)


def measured(exam, mask, **options):
    prepared = as_acquired(exam, frame=options.pop("frame", None))
    return af.analyse(prepared, mask, estimator="parabola", **options)


def flagged(result, keys=HEADLINE):
    found = {name: keys & each.flags.keys() for name, each in result.regions.items() if name != "whole"}
    return {name: keys for name, keys in found.items() if keys}


def causes(result):
    return {each.code for each in result.notices if each.figures}


def test_a_clean_exam_has_no_flag_whichever_frame_its_mask_was_drawn_on(exam):
    result = measured(exam, replace(MASK, frame=8))
    assert result.systolic_frame == 4
    assert not causes(result)


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (layered(MASK, -1), "too_narrow"),
        (layered(MASK, 1), "too_loose"),
        (mask_of(CROOK, GRID, grow_mm=1.2), "too_loose"),
        (moved(MASK, (3, 0, 0)), "misplaced"),
        (moved(MASK, (32, 0, 0)), "off_vessel"),
    ],
)
def test_a_wrong_mask_is_the_only_cause_named(exam, mask, cause):
    result = measured(exam, mask)
    assert causes(result) == {cause}
    assert flagged(result) == EVERYWHERE


@pytest.mark.parametrize(("stretches", "expected"), [(slice(None), ["too_narrow"]), (slice(5), [])])
def test_half_a_voxel_counts_only_along_the_whole_aorta(stretches, expected):
    offsets = np.zeros((20, SECTORS))
    offsets[stretches] = 0.5
    position = WallPosition(2.5, offsets, offsets, np.zeros(offsets.shape, bool))
    assert [each.code for each in position_notices(position, find_anatomy(MASK))] == expected


def test_a_mask_that_is_wrong_in_one_region_flags_that_one(exam):
    result = measured(exam, layered(MASK, -1, FRONT > 15))
    assert flagged(result) == {"ascending": HEADLINE}
    assert "max_diameter_mm" in result.planes["mid_ascending"].flags
    assert not result.planes["mid_descending"].flags


def test_a_wrong_truth_flags_the_comparison_alone(exam):
    result = measured(exam, MASK, truth=layered(MASK, -1))
    assert causes(result) == {"truth_too_narrow"}
    assert not flagged(result)
    assert {"dice", "truth_wss_mean_pa", "wss_max_difference_pa"} <= result.regions["whole"].flags.keys()


def test_a_contours_notice_stays_in_its_place_when_regions_are_cut_anew(exam):
    mask = replace(MASK, notices=(Notice("bulge", "Look here.", "descending"),))
    result = measured(exam, mask, landmarks=Landmarks(diaphragm=(0, -ARCH_RADIUS, -30)))
    assert flagged(result).keys() == {"descending", "abdominal"}


def test_a_slab_that_cuts_the_arch_flags_only_there(exam):
    top = int(np.flatnonzero(MASK.voxels.any(axis=(1, 2)))[-1])
    slab = cropped(exam, (slice(0, top - 2), *(slice(0, size) for size in GRID.shape[1:])))
    result = measured(slab, MASK)
    assert causes(result) == {"clipped", "outside_image"}
    assert flagged(result) == {"ascending": HEADLINE}


def with_wire(exam):
    return with_void(exam, (0, ARCH_RADIUS + 17, HEIGHT[MASK.voxels & (FRONT > 0)].min() + 15), 15)


def test_a_void_in_the_root_is_named(exam):
    result = measured(with_wire(exam), MASK)
    assert causes(result) == {"signal_void"}
    assert flagged(result) == {"ascending": HEADLINE}


def test_a_void_that_may_have_tipped_systole_flags_the_means_that_depend_on_it(exam):
    velocity = exam.velocity.copy()
    velocity[5] = velocity[4] * np.where(FRONT < -15, 0.8, 1)[..., None]
    tied = replace(exam, velocity=velocity)
    assert "unclear_systole" not in causes(measured(tied, MASK))
    doubts = [each for each in measured(with_wire(tied), MASK).notices if each.code == "unclear_systole"]
    assert {each.place for each in doubts} == {"descending", "abdominal"}
    assert HEADLINE & set(doubts[0].figures) == {"wss_mean_pa"}


@pytest.mark.parametrize("factor", [0.1, 10])
def test_speeds_that_are_not_human_name_the_unit_and_venc(exam, factor):
    result = measured(scaled(exam, factor), MASK)
    (notice,) = (each for each in result.notices if each.code == "not_human")
    assert "unit" in notice.text and f"VENC (taken to be {150 * factor:.0f} cm/s)" in notice.text
    assert flagged(result)["ascending"] == HEADLINE - {"max_diameter_mm"}


def test_six_frames_flag_flow_and_wss_but_no_diameter(exam):
    assert flagged(measured(thinned(exam, 3), MASK))["ascending"] == HEADLINE - {"max_diameter_mm"}


@pytest.mark.parametrize("rr_ms", [850.0, None])
def test_frames_that_span_less_than_a_systole_flag_wss(exam, rr_ms):
    result = measured(replace(exam, times_ms=exam.times_ms / 5, rr_ms=rr_ms), MASK)
    assert "span only 170 ms" in result.regions["ascending"].flags["wss_peak_pa"][0]


def test_a_chosen_frame_that_is_not_systole_flags_no_peak(exam):
    assert flagged(measured(exam, MASK, frame=8))["ascending"] == {"wss_mean_pa"}


def test_the_venc_is_a_caution_only_where_a_component_exceeds_it(exam):
    # Blood runs along z at 100 cm/s in the limbs, and askew to the axes nowhere faster.
    fast = replace(
        exam, velocity=exam.velocity * np.where(HEIGHT < -110, 1.4, 1).astype(np.float32)[..., None]
    )
    result = measured(replace(fast, venc_mm_s=np.full(3, 1200.0), corrected=True), MASK)
    assert {each.place for each in result.notices if each.code == "above_venc"} == {"abdominal"}
    assert flagged(result, {"peak_velocity_cm_s"}).keys() == {"abdominal"}


def test_a_bulge_flags_its_own_row_of_the_profile(exam):
    stub = distances_mm(GRID, (14, -ARCH_RADIUS, -30)) < 6.5
    rows = measured(exam, replace(MASK, voxels=MASK.voxels | stub)).tables["profile"]
    assert [row for row in rows if "bulge" in row["flags"]] == [
        max(rows, key=lambda row: row["max_diameter_mm"])
    ]


@settings(max_examples=6)
@given(st.floats(-3, 3), st.sampled_from([2, 6, 20]))
def test_the_wall_is_found_whatever_the_profile(grow_mm, power):
    tube, grid = Tube(profile=power_law(1000, power), length_mm=46), centred_grid((30, 26, 24), 2.0)
    exam = acquire(tube, grid, blur="k-space", background=1.0, noise_mm_s=40)
    wall = analysed(exam, mask_of(tube, grid, grow_mm=grow_mm)).measured
    size, shift = WallPosition.of(wall, as_acquired(exam), 0).size_and_shift()
    assert 2 * np.nanmedian(size) == pytest.approx(-grow_mm, abs=0.7)
    assert np.nanmax(shift) < 0.3


def test_without_frame_times_the_fit_stands_in_flagged_and_is_compared_with_no_other(exam):
    untimed = as_acquired(replace(thinned(exam, 3), times_ms=None, rr_ms=None))
    result = af.analyse(untimed, MASK)
    (notice,) = (each for each in result.notices if each.code == "estimator_stand_in")
    region = result.regions["whole"]
    assert result.document["estimator"] == "fit" and "RR" in notice.text
    assert {key for key, texts in region.flags.items() if notice.text in texts} == {
        key
        for key, value in region.items()
        if value is not None and key in af.METRICS and ("wss" in key or "osi" in key)
    } - {"parabola_wss_mean_pa", "wss_max_frame"}
    measured = result.analysis.measured
    with pytest.raises(InputError, match="another estimator"):
        compared(measured, replace(measured, shear=replace(measured.shear, estimator="boundary-layer")))
