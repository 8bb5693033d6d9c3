"""Segments, levels and other vessels, on an aorta whose root, branches and pulmonary trunk are drawn."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from aortaflow.anatomy.branches import BRANCHES, branch_voxels, in_order
from aortaflow.anatomy.landmarks import NAMES, Landmarks, read_landmarks, write_landmarks
from aortaflow.anatomy.levels import find_levels, is_another_vessel
from aortaflow.anatomy.regions import find_anatomy
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import unit
from aortaflow.core.mask import Mask
from aortaflow.core.vessels import Vessels
from aortaflow.results.agreement import compare
from aortaflow.results.analysis import analyse
from aortaflow.results.balance import arch_balance
from aortaflow.results.export import results_document
from aortaflow.results.tables import tables
from support.beats import PARABOLA, RR_MS, as_acquired, beat, frame_times
from support.shapes import coordinates, grid_over

GRID = grid_over((-55, -58, -100), (24, 72, 82), 2.4)
POINTS = coordinates(GRID)
X, Y, Z = np.moveaxis(POINTS, -1, 0)
BEND, VALVE_Z, FRAMES = 35.0, -55.0, 6
ANGLE = np.arctan2(np.maximum(Z, 0), Y)
OFF_AXIS = np.hypot(X, np.hypot(Y, np.maximum(Z, 0)) - BEND)
# A ventricle, an outflow tract of 22 mm, sinuses of 34 and a junction of 26.
RADIUS = np.where(Y > 0, np.interp(Z - VALVE_Z, (-34, -22, 0, 7, 13, 22), (20, 11, 11, 17, 17, 13)), 13)
# Where each leaves the bend, its radius, and its share of the valve's flow.
ORIGINS = {
    "brachiocephalic": (50, 6.0, 0.16),
    "left_carotid": (78, 4.5, 0.08),
    "left_subclavian": (104, 5, 0.09),
}
PEAK_ML_S = 260.0
STROKE_ML = PEAK_ML_S * beat(frame_times(FRAMES)).mean() * RR_MS / 1000
TRUNK_POINT, TRUNK_AXIS = np.array([-35.0, 35, -25]), unit(np.array([0, -0.6, 0.8]))


def stream(off_axis, radius, share, direction):
    """A parabolic profile that carries a share of the valve's flow."""
    speed = 2000 * share * PEAK_ML_S / (np.pi * radius**2) * np.maximum(1 - (off_axis / radius) ** 2, 0)
    return speed[..., None] * direction


def straight(origin, axis, radius, share, span):
    along = (POINTS - origin) @ axis
    off_axis = np.linalg.norm(POINTS - origin - along[..., None] * axis, axis=-1)
    inside = (off_axis < radius) & (along > span[0]) & (along < span[1]) & (OFF_AXIS >= RADIUS)
    return inside, stream(off_axis, radius, share, axis) * inside[..., None]


@cache
def scene():
    """The prepared exam, and the voxels of the branches."""
    share = 1 - sum(part * (np.degrees(ANGLE) > angle) for angle, _, part in ORIGINS.values())
    velocity = stream(OFF_AXIS, RADIUS, share, np.stack([0 * X, -np.sin(ANGLE), np.cos(ANGLE)], axis=-1))
    branches = np.zeros(GRID.shape, bool)
    for angle, radius, part in ORIGINS.values():
        outward = np.array([0, np.cos(np.radians(angle)), np.sin(np.radians(angle))])
        inside, flow = straight(BEND * outward, outward, radius, part, (0, 45))
        branches, velocity = branches | inside, velocity + flow
    trunk, flow = straight(TRUNK_POINT, TRUNK_AXIS, 12, 1.1, (-30, 30))
    blood = (OFF_AXIS < RADIUS) | branches | trunk
    exam = Exam(
        grid=GRID,
        magnitude=np.tile(np.where(blood, 100, 40).astype(np.float32), (FRAMES, 1, 1, 1)),
        velocity=np.multiply.outer(beat(frame_times(FRAMES)), velocity + flow).astype(np.float32),
        times_ms=frame_times(FRAMES),
        rr_ms=RR_MS,
    )
    return as_acquired(exam), branches


def aorta(below_valve_mm=0.0):
    return Mask(grid=GRID, voxels=(OFF_AXIS < RADIUS) & ((Y < 0) | (VALVE_Z - below_valve_mm < Z)))


@cache
def measured():
    return analyse(scene()[0], aorta(20), PARABOLA, planes=[(TRUNK_POINT, None)])


def levels_of(mask, landmarks=None):
    return find_levels(scene()[0], mask, find_anatomy(mask, landmarks), landmarks, None)[0]


def test_the_root_is_found_in_a_mask_that_begins_in_the_outflow_tract():
    result = measured()
    found = result.anatomy.landmarks
    assert found.valve[2] == pytest.approx(VALVE_Z, abs=3)
    assert found.sinotubular_junction[2] == pytest.approx(VALVE_Z + 22, abs=3)
    assert result.planes["sinuses"].max_diameter_mm == pytest.approx(34, abs=1.5)
    assert set(result.anatomy.estimated) <= {"arch_end", "diaphragm"}


def test_segments_are_cut_at_the_branches():
    result = measured()
    found = result.anatomy.landmarks
    for name, side in (("brachiocephalic", -1), ("left_subclavian", 1)):
        (angle, radius, _), (_, y, z) = ORIGINS[name], getattr(found, name)
        edge = angle + side * np.degrees(np.arcsin(radius / (BEND + 13)))
        assert np.degrees(np.arctan2(z, y)) == pytest.approx(edge, abs=5)  # 3 mm
    segments = result.segments
    assert list(segments)[:4] == ["root", "ascending", "arch", "descending"]
    low, high = segments["root"].max_diameter_range_mm
    assert low < 34 < high and segments["ascending"].max_diameter_mm < 29
    assert segments["ascending"].net_flow_ml == pytest.approx(STROKE_ML, rel=0.03)
    assert segments["descending"].net_flow_ml == pytest.approx(0.67 * STROKE_ML, rel=0.03)
    assert all(each.wss_peak_pa and each.kinetic_energy_peak_mj for each in segments.values())
    document = json.loads(json.dumps(results_document(result), allow_nan=False))
    assert document["segments"]["arch"].keys() == document["regions"]["whole"].keys()
    assert next(iter(tables(result))) == "segments"


def test_other_vessels_have_their_flow():
    result = measured()
    for name, (_, _, share) in ORIGINS.items():
        assert result.planes[name].net_flow_ml == pytest.approx(share * STROKE_ML, rel=0.12)
    for name in ("main_pulmonary", "plane_1"):
        assert result.planes[name].net_flow_ml == pytest.approx(1.1 * STROKE_ML, rel=0.03)
    assert result.qp_qs == pytest.approx(1.1, abs=0.04)
    assert [check.status for check in result.quality if check.name == "arch_balance"] == ["good"]
    with pytest.raises(InputError, match="another vessel"):
        result.pressure_drop("sinuses", "main_pulmonary")


def test_flow_that_is_lost_across_the_arch_is_flagged():
    planes = measured().planes
    halved = {
        name: replace(each, mean_flow_ml_s=each.mean_flow_ml_s / 2)
        for name, each in planes.items()
        if "descending" in name
    }
    (check,) = arch_balance(planes | halved, judged=True)
    assert "net_flow_ml" in check.notices[0].figures
    (check,) = arch_balance({name: planes[name] for name in planes.keys() - BRANCHES}, judged=True)
    assert check.status == "unchecked"


def test_levels_that_nothing_shows_are_estimated():
    plain = Mask(grid=GRID, voxels=(OFF_AXIS < 11) & ((Y < 0) | (Z > VALVE_Z)))
    assert set(levels_of(plain).estimated) >= set(NAMES) - {"diaphragm"}


def test_a_networks_valve_is_used():
    valve = np.array([0, BEND, VALVE_Z - 8])
    vessels = Vessels(grid=GRID, labels=np.zeros(GRID.shape, np.uint8), valve_ras_mm=valve)
    assert levels_of(replace(aorta(20), vessels=vessels)).landmarks.valve == pytest.approx(valve, abs=1.5)


def test_a_networks_branches_count_only_in_their_order():
    mask, along = aorta(), np.digitize(np.degrees(ANGLE), (65, 91))
    line = find_anatomy(mask).centreline
    for values, names in (((2, 3, 4), BRANCHES), ((2, 4, 3), ())):
        vessels = Vessels(grid=GRID, labels=np.array(values, np.uint8)[along] * scene()[1])
        assert in_order(vessels, mask, line).names == names


def test_every_level_can_be_placed_and_stored(tmp_path):
    placed = Landmarks(
        sinuses=(0, BEND, -48),
        sinotubular_junction=(0, BEND, -25),
        brachiocephalic=(0, BEND, -5),
        left_subclavian=(0, -BEND, -5),
    )
    write_landmarks(placed, tmp_path / "landmarks.json")
    assert read_landmarks(tmp_path / "landmarks.json") == placed
    anatomy = levels_of(aorta(), placed)
    assert np.ptp(anatomy.segments_mm["ascending"]) == pytest.approx(20, abs=1)
    assert np.ptp(anatomy.segments_mm["arch"]) == pytest.approx(10 + np.pi * BEND, abs=3)
    assert not set(anatomy.estimated) & placed.given().keys()
    with pytest.raises(InputError, match="downstream of the sinotubular junction"):
        levels_of(aorta(), replace(placed, brachiocephalic=(0, BEND, -35)))


def test_a_truth_is_scored_without_its_branches_but_with_its_sac():
    mask = aorta()
    scores = compare(mask, replace(mask, voxels=mask.voxels | scene()[1]))["whole"]
    assert scores.dice > 0.997 and scores.hausdorff_mm < 4
    sac = np.linalg.norm(POINTS - (0, -BEND + 18, -40), axis=-1) < 11
    assert not branch_voxels(replace(mask, voxels=mask.voxels | sac)).any()


def test_a_short_arch_beside_the_ascending_aorta_is_another_vessel():
    prepared = replace(scene()[0], ascending_found=True, ascending_point=np.array([0, BEND, -20]))
    for shift, expected in ((0, False), (-35, True)):
        off_axis = np.hypot(X - shift, np.hypot(Y, np.maximum(Z, 0)) - BEND)
        anatomy = find_anatomy(Mask(grid=GRID, voxels=(off_axis < 12) & (Z > -35)))
        assert is_another_vessel(prepared, anatomy) == expected
