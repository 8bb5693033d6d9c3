"""Sacs, dim blood and thrombus: both methods draw the lumen, and any mask that does not is flagged."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from aortaflow.core.exam import Exam
from aortaflow.corrections.prepare import prepare
from aortaflow.results.agreement import dice
from aortaflow.results.analysis import analyse
from aortaflow.segmentation.checks import check_segmentation
from aortaflow.segmentation.compartments import joined_blood
from aortaflow.segmentation.draft import BLOOD_ADDED, segment
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate
from support.beats import PARABOLA
from support.level_set import cleaned, draft_of, simulated_draft
from support.phantoms import Tube, acquire, centred_grid, mask_of
from support.shapes import coordinates

GRID = centred_grid((44, 44, 44), 2.0)
POINTS = coordinates(GRID)
TUBE_MM = 12 - np.hypot(POINTS[..., 0], POINTS[..., 1])  # depths


def painted(ball_mm, *, level=1.0, wall=False, crossing_mm_s=0.0):
    """A tube of blood in tissue, and a ball beside it."""
    tube, ball = (np.clip(0.5 + depth / 2, 0, 1) for depth in (TUBE_MM, ball_mm))
    ball = ball * (np.clip(-TUBE_MM / 2 - 0.2, 0, 1) if wall else 1 - tube)
    magnitude = 0.35 + 0.65 * tube + (level - 0.35) * ball
    magnitude = magnitude + np.random.default_rng(0).normal(0, 0.04, (8, *GRID.shape))
    velocity = tube[..., None] * [0, 0, 200] + ball[..., None] * [crossing_mm_s, 0, 0]
    velocity = np.broadcast_to(velocity, (8, *velocity.shape))
    return Exam(grid=GRID, magnitude=magnitude.astype(np.float32), velocity=velocity.astype(np.float32))


def ball(radius_mm=14.0, angle=0.0, past_wall=0.3):
    centre = (12 + past_wall * radius_mm) * np.array([np.cos(angle), np.sin(angle), 0])
    return radius_mm - np.linalg.norm(POINTS - centre, axis=-1)


@settings(max_examples=8)
@given(st.floats(12, 17), st.floats(0, 6.3), st.floats(0, 0.5), st.floats(0.65, 1.1))
def test_any_still_sac_is_joined_at_its_size(radius_mm, angle, past_wall, level):
    depth = ball(radius_mm, angle, past_wall)
    assert dice(joined_blood(painted(depth, level=level), TUBE_MM > 0), (depth > 0) & (TUBE_MM <= 0)) > 0.9


@pytest.mark.parametrize("other", [{"wall": True}, {"crossing_mm_s": 150}, {"level": 0.5}, {"level": 1.4}])
def test_what_has_a_wall_a_flow_or_a_signal_of_its_own_is_not_joined(other):
    assert not joined_blood(painted(ball(), **other), TUBE_MM > 0).any()


def test_tissue_as_bright_as_blood_amid_brighter_fat_is_not_joined():
    exam = painted(ball())
    fat = np.clip(0.5 - np.maximum(TUBE_MM, ball()) / 2, 0, 1) * (POINTS[..., 0] > 8)
    assert not joined_blood(replace(exam, magnitude=exam.magnitude + 1.2 * fat), TUBE_MM > 0).any()


def test_a_bright_organ_that_only_touches_is_not_joined():
    assert not joined_blood(painted(POINTS[..., 0] - 11), TUBE_MM > 0).any()


def test_dim_blood_around_a_jet_is_drawn():
    def profile(rho):
        return np.outer([0.1, 1, 0.5, 0, 0, 0], 1400 * np.exp(-8 * rho**2) + 200 * (1 - rho**6))

    vessel = Tube(radius_mm=24, profile=profile)
    exam = acquire(vessel, GRID, blur="box", background=0.4, noise_mm_s=60)
    truth = mask_of(vessel, GRID).voxels
    slow = truth & (np.linalg.norm(ndimage.uniform_filter(exam.velocity[1], (3, 3, 3, 1)), axis=-1) < 350)
    exam = replace(exam, magnitude=exam.magnitude * np.where(slow, 0.65, 1).astype(np.float32))
    assert dice(cleaned(draft_of(prepare(exam))).voxels, truth) > 0.93


@cache
def with_sac():
    made, draft = simulated_draft(1, sac=True, contrast_agent=True, frames=8)
    tube = simulate(1, SimulationParameters(protocol="small", frames=1, wall_motion=False)).truth.on(
        made.exam.grid
    )
    truth = replace(made.truth, every_frame=None)
    return made, draft, truth, replace(truth, voxels=truth.voxels & ndimage.binary_dilation(tube.voxels))


def codes(found):
    return {each.code for each in found}


@pytest.mark.parametrize("method", ["unet", "level-set"])
def test_a_sac_is_measured_and_is_a_finding(method):
    made, draft, _, _ = with_sac()
    result = analyse(
        draft.prepared, segment(draft.prepared) if method == "unet" else cleaned(draft), PARABOLA
    )
    assert result.regions["descending"].max_diameter_mm == pytest.approx(
        made.facts["sac_lumen_diameter_mm"], abs=3
    )
    assert codes(result.notices) & {"sac", "bulge", "diameter_on_bulge", "blood_outside"} == {"sac"}
    assert method == "unet" or BLOOD_ADDED in result.notices


def test_a_drawn_mask_that_leaves_a_sac_out_is_flagged():
    _, draft, _, tube = with_sac()
    notices = analyse(draft.prepared, tube, PARABOLA).notices
    (found,) = (each for each in notices if each.code == "blood_outside")
    assert found.place == "descending" and "max_diameter_mm" in found.figures


def test_the_second_opinion_sees_past_the_first_ones_edge():
    _, draft, truth, tube = with_sac()
    assert "diameter_disputed" in codes(check_segmentation(tube, draft.prepared, second_opinion=truth))
    assert "diameter_disputed" not in codes(check_segmentation(truth, draft.prepared, second_opinion=tube))


def test_thrombus_is_suspected_only_where_it_is():
    made = simulate(3, SimulationParameters(protocol="small", frames=8, thrombus=True, contrast_agent=True))
    found = check_segmentation(replace(made.truth, every_frame=None), prepare(made.exam), second_opinion=None)
    assert [each.place for each in found if each.code == "thrombus"] == ["descending"]
    _, draft, truth, _ = with_sac()
    assert "thrombus" not in codes(check_segmentation(truth, draft.prepared, second_opinion=None))
