from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from aortaflow.anatomy.centreline import trace_centreline
from aortaflow.anatomy.landmarks import Landmarks, read_landmarks, write_landmarks
from aortaflow.anatomy.regions import REGIONS, find_anatomy
from aortaflow.anatomy.sections import Sections
from aortaflow.core.errors import InputError
from aortaflow.core.mask import Mask
from support.shapes import (
    ARCH_RADIUS,
    ASCENDING_LENGTH,
    VALVE,
    coordinates,
    crook,
    cylinder,
    grid_over,
    turned,
)

CROOK = crook()
BEND_END = ASCENDING_LENGTH + np.pi * ARCH_RADIUS
# The rule in closed form: 135° round the arch, and 0.7 of the apex's height below the valve.
ARCH_END = ASCENDING_LENGTH + 0.75 * np.pi * ARCH_RADIUS
DIAPHRAGM = BEND_END + ASCENDING_LENGTH + 0.7 * (ASCENDING_LENGTH + ARCH_RADIUS)


def assert_follows_the_rule(anatomy):
    assert tuple(anatomy.spans_mm) == REGIONS
    assert anatomy.spans_mm["descending"] == pytest.approx((ARCH_END, DIAPHRAGM), abs=4)
    assert anatomy.centreline.length_mm == pytest.approx(BEND_END + 180, abs=4)


@pytest.mark.parametrize("spacing", [1.0, 2.0, (3.5, 2.0, 2.0)])
def test_centreline_follows_the_axis_from_the_valve(spacing):
    anatomy = find_anatomy(crook(spacing=spacing))
    x, y, z = anatomy.centreline.points.T
    assert np.hypot(x, np.hypot(y, np.maximum(z, 0)) - ARCH_RADIUS).max() < 1.5
    assert np.linalg.norm(anatomy.centreline.points[0] - VALVE) < 3
    assert_follows_the_rule(anatomy)
    assert anatomy.estimated == ("valve", "arch_end", "diaphragm")


@settings(max_examples=6)
@given(st.tuples(*[st.floats(-180, 180)] * 3))
def test_turning_a_mask_moves_no_region(degrees):
    assert_follows_the_rule(find_anatomy(turned(CROOK, degrees)))


def test_regions_partition_the_mask():
    regions = find_anatomy(CROOK).regions_of(coordinates(CROOK.grid)[CROOK.voxels])
    assert np.all(sum(regions[name].astype(int) for name in REGIONS[1:]) == 1)


def test_an_aneurysms_inner_wall_stays_with_the_ascending_aorta():
    anatomy = find_anatomy(crook(ascending_radius=30))
    nearer_to_the_descending_axis = np.array([[0, -1.0, -25]])
    assert anatomy.regions_of(nearer_to_the_descending_axis)["ascending"].all()


@pytest.mark.parametrize("shape", [{"descending_length": 30}, {"descending_radius": 20}])
def test_the_valve_is_found_when_one_clue_misleads(shape):
    assert np.linalg.norm(np.array(find_anatomy(crook(**shape)).landmarks.valve) - VALVE) < 4


def test_a_mask_that_ends_above_the_diaphragm_has_no_abdominal_region():
    assert tuple(find_anatomy(crook(descending_length=90)).spans_mm) == REGIONS[:3]


def test_a_long_arch_branch_is_not_taken_for_the_ascending_aorta():
    x, y, z = np.moveaxis(coordinates(CROOK.grid), -1, 0)
    branch = (np.hypot(x, y - 25) < 5) & (z > 20)
    anatomy = find_anatomy(replace(CROOK, voxels=CROOK.voxels | branch))
    assert np.linalg.norm(anatomy.centreline.points[0] - VALVE) < 3


@pytest.mark.parametrize("neck", [False, True])
def test_a_gap_or_a_one_voxel_neck_keeps_the_regions(neck):
    x, y, z = np.moveaxis(coordinates(CROOK.grid), -1, 0)
    gap = (np.abs(z + 20) < 4) & (y < 0)
    thread = (np.abs(x) < 1) & (np.abs(y + ARCH_RADIUS) < 1) & neck
    assert_follows_the_rule(find_anatomy(replace(CROOK, voxels=CROOK.voxels & (~gap | thread))))


def test_a_plain_tube_has_only_the_whole():
    anatomy = find_anatomy(cylinder())
    assert list(anatomy.spans_mm) == ["whole"]
    assert not anatomy.is_aorta
    assert anatomy.centreline.length_mm == pytest.approx(80, abs=3)
    assert np.median(anatomy.centreline.radius_mm) == pytest.approx(10, abs=0.3)


def test_given_ends_bound_the_centreline():
    line = trace_centreline(CROOK, start=np.array([0, -35, -100.0]), end=np.array([0, -35, -20.0]))
    assert line.points[[0, -1], 2] == pytest.approx([-100, -20], abs=1.5)


def test_a_mask_that_was_moved_or_edited_does_not_get_its_former_centreline():
    mask = replace(CROOK, voxels=CROOK.voxels.copy())
    former = find_anatomy(mask).centreline
    matrix = mask.grid.ijk_to_ras.copy()
    matrix[0, 3] += 3
    moved = find_anatomy(replace(mask, grid=replace(mask.grid, ijk_to_ras=matrix))).centreline
    assert moved.points.mean(axis=0) - former.points.mean(axis=0) == pytest.approx([3, 0, 0], abs=0.3)

    # Hollowing keeps the mask's box, and so the key's hash.
    centre = former.at(ASCENDING_LENGTH / 2)[0]
    near = np.linalg.norm(mask.grid.to_ras(np.argwhere(mask.voxels)) - centre, axis=1) < 8
    mask.voxels[mask.voxels.copy()] = ~near
    edited = find_anatomy(mask).centreline
    assert edited.radius_mm[round(ASCENDING_LENGTH / 2)] < former.radius_mm[round(ASCENDING_LENGTH / 2)] - 0.5


def test_editing_a_centreline_in_place_does_not_reach_the_next():
    line = trace_centreline(CROOK)
    points = line.points.copy()
    line.points[:, :2] *= -1
    assert np.array_equal(trace_centreline(CROOK).points, points)


def test_landmarks_override_the_rule():
    anatomy = find_anatomy(CROOK, Landmarks(arch_end=(0, 0, 40), diaphragm=(5, -35, -60)))
    expected = (ASCENDING_LENGTH + np.pi * ARCH_RADIUS / 2, BEND_END + 60)
    assert anatomy.spans_mm["descending"] == pytest.approx(expected, abs=2.5)
    assert anatomy.estimated == ("valve",)


@pytest.mark.parametrize(
    ("landmarks", "message"),
    [
        (Landmarks(arch_end=(0, -35, -100), diaphragm=(0, -35, -20)), "downstream of the arch end"),
        (Landmarks(diaphragm=(300, 0, 0)), "from the aorta"),
    ],
)
def test_impossible_landmarks_are_refused(landmarks, message):
    with pytest.raises(InputError, match=message):
        find_anatomy(CROOK, landmarks)


def test_landmarks_survive_their_file(tmp_path):
    landmarks = Landmarks(valve=(1.5, -2, 3), diaphragm=(0, 0, -90))
    write_landmarks(landmarks, tmp_path / "landmarks.json")
    assert read_landmarks(tmp_path / "landmarks.json") == landmarks


@pytest.mark.parametrize("text", ["", "[]", '{"format_version": 1, "ras_mm": {"valve": [1, NaN, 2]}}'])
def test_a_damaged_landmarks_file_is_named(tmp_path, text):
    (tmp_path / "landmarks.json").write_text(text)
    with pytest.raises(InputError, match="not a landmarks file"):
        read_landmarks(tmp_path / "landmarks.json")


@given(radius=st.floats(8, 20), tilt=st.floats(0, 0.6), spacing=st.sampled_from([1.5, 2.0, 2.5]))
@settings(max_examples=10)
def test_a_tilted_section_of_a_cylinder_is_its_ellipse(radius, tilt, spacing):
    axis = np.array([0.3, 0.2, 0.93]) / np.linalg.norm([0.3, 0.2, 0.93])
    across = np.cross(axis, (1, 0, 0)) / np.linalg.norm(np.cross(axis, (1, 0, 0)))
    section = Sections(cylinder(radius=radius, spacing=spacing)).at(
        np.zeros(3), np.cos(tilt) * axis + np.sin(tilt) * across
    )
    assert section.complete
    assert section.area_mm2 == pytest.approx(np.pi * radius**2 / np.cos(tilt), rel=0.06)
    assert section.max_diameter_mm == pytest.approx(2 * radius / np.cos(tilt), abs=1)


def test_a_section_holds_one_limb_only():
    section = Sections(CROOK).at(np.array([0, 35.0, -20]), np.array([0, 0, 1.0]))
    assert section.area_mm2 == pytest.approx(np.pi * 15**2, rel=0.04)
    assert Sections(CROOK).at(np.array([0, 35.0, -100]), np.array([0, 0, 1.0])) is None


def test_a_section_at_the_images_border_is_incomplete():
    clipped = cylinder(axis=(0, 0, 1), centre=(30, 0, 0))
    assert not Sections(clipped).at(np.array([30.0, 0, 0]), np.array([0, 0, 1.0])).complete


@settings(max_examples=60)
@given(arrays(bool, (6, 5, 4)))
def test_any_mask_gives_a_finite_centreline_or_a_message(voxels):
    try:
        line = find_anatomy(Mask(grid=grid_over((0, 0, 0), (12, 15, 18), 3.0), voxels=voxels)).centreline
    except InputError as error:
        assert "mask" in str(error)
    else:
        assert np.isfinite(line.points).all()
        assert line.length_mm > 0
