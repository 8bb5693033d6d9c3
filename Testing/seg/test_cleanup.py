from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aortaflow.anatomy.regions import find_anatomy
from aortaflow.core.errors import InputError
from aortaflow.core.mask import Mask
from aortaflow.core.morphology import grown, opened
from aortaflow.corrections.prepare import prepare
from aortaflow.results.agreement import compare, dice
from aortaflow.segmentation.cleanup import clean_up
from aortaflow.segmentation.edits import Edits
from aortaflow.segmentation.parameters import CleanupParameters
from support.level_set import cleaned, simulated_draft
from support.phantoms import Tube, acquire, centred_grid, mask_of, power_law, voxel_centres
from support.vessels import Branched

GRID = centred_grid((40, 44, 44), 2.0)
POINTS = voxel_centres(GRID).reshape(*GRID.shape, 3)
VESSEL = Branched(profile=power_law(1000, waveform=[0.1, 1, 0.5, 0.1, 0, 0]))
TRUNK, BOTH = mask_of(Tube(), GRID).voxels, mask_of(VESSEL, GRID).voxels
ALONG = POINTS @ VESSEL.direction
IN_BRANCH = tuple(25 * VESSEL.across)


@cache
def prepared():
    return prepare(acquire(VESSEL, GRID, blur="box", noise_mm_s=20))


def clean(voxels, parameters=None, **edits):
    mask = Mask(grid=GRID, voxels=voxels)
    return clean_up(
        mask, prepared(), CleanupParameters(**parameters or {}), isolate=False, edits=Edits(**edits)
    )


def plane(distance_mm, sign=1):
    return tuple(distance_mm * VESSEL.direction), tuple(sign * VESSEL.direction)


def test_both_sides_of_a_gap_are_kept_if_the_second_opinion_has_them():
    parted, ball = TRUNK & (np.abs(ALONG - 10) > 3), np.linalg.norm(POINTS - (30, -30, 0), axis=-1) < 10
    mask, second = Mask(grid=GRID, voxels=parted | ball), Mask(grid=GRID, voxels=TRUNK)
    found = clean_up(mask, prepared(), CleanupParameters(), isolate=False, second_opinion=second).voxels
    assert dice(found, parted) > 0.97 and not found[ball].any()
    assert not clean(mask.voxels).voxels[ALONG > 10].any()


def test_the_largest_object_is_kept_and_opened():
    ball = np.linalg.norm(POINTS - (30, -30, 0), axis=-1) < 8
    found = clean(BOTH | ball, {"opening_radius_mm": 7})
    assert not found.voxels[ball].any() and not found.edited
    assert dice(found.voxels, TRUNK) > 0.95


def test_a_cavity_is_filled():
    cavity = np.linalg.norm(POINTS, axis=-1) < 5
    assert clean(TRUNK & ~cavity).voxels[cavity].all()


def test_opening_a_narrow_neck_keeps_both_sides():
    neck = TRUNK & ((np.abs(ALONG - 10) > 3) | mask_of(Tube(radius_mm=2), GRID).voxels)
    assert dice(clean(neck).voxels, neck) > 0.97


@pytest.mark.parametrize("distance_mm", [-3, -0.5, 0.5, 2])
def test_growing_changes_the_radius_by_that_much(distance_mm):
    middle = np.abs(ALONG) < 25
    radius = 10 * np.sqrt(grown(TRUNK, GRID, distance_mm)[middle].sum() / TRUNK[middle].sum())
    assert radius == pytest.approx(10 + distance_mm, abs=0.3)


@given(st.floats(-5, 5), st.floats(0, 10))
def test_growing_only_adds_and_shrinking_and_opening_only_take(distance_mm, radius_mm):
    moved = grown(BOTH, GRID, distance_mm)
    assert np.all(moved >= BOTH) if distance_mm > 0 else np.all(moved <= BOTH)
    assert np.all(opened(BOTH, GRID, radius_mm) <= BOTH)


@pytest.mark.parametrize(
    ("voxels", "parameters", "cause"),
    [
        (np.zeros(GRID.shape, bool), {}, "holds no vessel"),
        (mask_of(Tube(radius_mm=4), GRID).voxels, {"opening_radius_mm": 10}, "opening"),
        (mask_of(Tube(radius_mm=4), GRID).voxels, {"grow_mm": -5}, "shrinking"),
    ],
)
def test_an_empty_result_names_its_cause(voxels, parameters, cause):
    with pytest.raises(InputError, match=cause):
        clean(voxels, parameters)


def test_a_click_removes_a_branch():
    found = clean(BOTH, remove=(IN_BRANCH,))
    assert found.edited and dice(found.voxels, TRUNK) > 0.97
    assert not found.voxels[POINTS @ VESSEL.across > 14].any()


def test_a_click_in_the_trunk_removes_its_shorter_end():
    found = clean(TRUNK, remove=(plane(25)[0],)).voxels
    assert not found[ALONG > 25].any() and dice(found[ALONG < 15], TRUNK[ALONG < 15]) > 0.98


def test_a_click_keeps_a_branch():
    added = clean(TRUNK, keep=(IN_BRANCH,)).voxels & ~TRUNK
    assert dice(added, BOTH & ~TRUNK) > 0.8


def test_clicks_on_nothing_change_nothing():
    found = clean(TRUNK, keep=((30, -30, -30), (900, 0, 0), (0, 0, 0)), remove=((30, -30, -30),))
    assert np.array_equal(found.voxels, clean(TRUNK).voxels)
    assert [warning.split(" to keep")[0][-1] for warning in found.warnings] == ["1", "2"]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("order", [1, -1])
def test_two_planes_keep_what_lies_between_them_however_they_face(sign, order):
    found = clean(TRUNK, valve=plane(20 * order, sign), end=plane(-10 * order, sign)).voxels
    assert dice(found, TRUNK & (ALONG * order < 20) & (ALONG * order > -10)) > 0.98


def test_a_plane_past_the_end_lengthens_the_contour():
    found = clean(TRUNK & (ALONG < 10), valve=plane(25)).voxels
    added = (ALONG > 12) & (ALONG < 25)
    assert dice(found[added], TRUNK[added]) > 0.85 and not found[ALONG > 25.01].any()


@pytest.mark.parametrize(
    ("valve", "cause"),
    [(((0, 300, 0), (0, 0, 1)), "from the aorta"), (((0, 0, 0), tuple(VESSEL.across)), "along")],
)
def test_a_plane_that_cannot_cut_is_refused(valve, cause):
    with pytest.raises(InputError, match=cause):
        clean(TRUNK, valve=valve)


def test_a_valve_plane_spares_the_descending_aorta():
    made, draft = simulated_draft(0)
    line = find_anatomy(made.truth).centreline
    found = cleaned(draft, Edits(valve=tuple(tuple(each) for each in line.at(35.0)))).voxels
    before = cleaned(draft).voxels
    station = line.station_of(made.truth.grid.to_ras(np.argwhere(before)))
    assert not found[before][station < 28].any() and found[before][station > 42].all()


def test_the_valve_can_be_dragged_toward_the_ventricle():
    _, draft = simulated_draft(0)
    point, normal = draft.fields.course.valve_plane
    added = (
        cleaned(draft, Edits(valve=(tuple(point - 9 * normal), tuple(normal)))).volume_ml
        - cleaned(draft).volume_ml
    )
    assert 2 < added < 8  # 9 mm of a tract 17 to 34 mm wide


def test_the_aorta_is_isolated_from_all_vessels():
    made, draft = simulated_draft(0)
    everything = replace(made.truth, voxels=draft.prepared.vessels | made.truth.voxels, every_frame=None)
    found = clean_up(everything, draft.prepared, CleanupParameters(), isolate=True)
    assert compare(everything, made.truth)["whole"].hausdorff_mm > 40
    assert compare(found, made.truth)["whole"].hausdorff_mm < 20
