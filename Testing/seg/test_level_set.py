import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from aortaflow.corrections.prepare import prepare
from aortaflow.results.agreement import dice
from aortaflow.segmentation.level_set import (
    discontinuity,
    front_speed,
    heaviside,
    level_set_fields,
    march,
    run_level_set,
    seeds,
)
from aortaflow.segmentation.parameters import PAPER, LevelSetParameters
from support.level_set import cleaned, simulated_draft
from support.phantoms import Tube, acquire, centred_grid, power_law, voxel_centres
from support.upwind import evolve, paper_speed

GRID = centred_grid((30, 30, 30), 2.0)
TUBE = Tube(radius_mm=12, profile=power_law(1000, waveform=[0.1, 1, 0.5, 0.1, 0, 0]))
PLAIN = LevelSetParameters.picked_from(PAPER)


@cache
def fields():
    prepared = prepare(acquire(TUBE, GRID, blur="box", noise_mm_s=30))
    return level_set_fields(prepared, prepared.frame)


def contour(parameters):
    return run_level_set(fields(), parameters).on(GRID).voxels


def test_the_step_is_the_papers():
    x = np.array([-3, -2, -1, 0, 1, 2, 3], np.float32)
    quarter = 0.25 - 1 / (2 * np.pi)
    assert heaviside(x, 2) == pytest.approx([0, 0, quarter, 0.5, 1 - quarter, 1, 1], abs=1e-6)


@pytest.mark.parametrize(("other", "expected"), [((-1, 0, 0), 0), ((0, 1, 0), 1), ((0, 0, 2), 16 / 25)])
def test_discontinuity_of_two_interleaved_flows(other, expected):
    velocity = np.zeros((*GRID.shape, 3), np.float32)
    velocity[::2], velocity[1::2] = (500, 0, 0), np.multiply(other, 500)
    assert discontinuity(velocity, GRID, sigma_mm=5)[15, 15, 15] == pytest.approx(expected, abs=0.005)


def test_the_plain_speed_is_the_papers():
    velocity = fields().exam.velocity[fields().frame]
    expected = paper_speed(velocity, GRID.spacing_mm, delta=275, epsilon=0.5, sigma_mm=2.0)
    assert front_speed(fields(), PLAIN) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(("threshold", "iterations"), [(0.9, 3), (0.9, 60), (0.3, 3), (0.3, 60)])
def test_the_front_is_the_upwind_solvers(threshold, iterations):
    """High seeds must grow to the contour, and low ones shrink to it."""
    parameters = replace(PLAIN, seed_threshold=threshold, iterations=iterations)
    start, velocity = seeds(fields(), parameters), fields().exam.velocity[fields().frame]
    speed = paper_speed(velocity, GRID.spacing_mm, delta=275, epsilon=0.5, sigma_mm=2.0)
    expected = evolve(start, speed * (start | seeds(fields(), PLAIN)), GRID.spacing_mm, iterations)
    assert dice(contour(parameters), expected) > (0.94 if iterations < 10 else 0.98)
    assert dice(start, expected) < 0.9 or iterations < 10


@pytest.mark.parametrize("speed", [1.0, 0.5, -0.5])
def test_a_ball_changes_its_radius_at_the_speed(speed):
    grid = centred_grid((40, 60, 50), (1.5, 1.0, 1.2))
    radius = np.linalg.norm(voxel_centres(grid), axis=1).reshape(grid.shape)
    found = march(radius < 15, np.full(grid.shape, speed, np.float32), grid.spacing_mm, reach_mm=10)
    assert np.cbrt(found.sum() * grid.voxel_ml * 750 / np.pi) == pytest.approx(15 + 10 * speed, abs=0.5)


@given(st.integers(0, 10**6))
def test_a_front_at_rest_holds_the_seeded_pieces_of_positive_speed(seed):
    random = np.random.default_rng(seed)
    speed = np.sign(ndimage.gaussian_filter(random.normal(size=(9, 10, 11)), 1)).astype(np.float32)
    start = (random.random(speed.shape) < 0.01) & (speed > 0)
    expected = ndimage.binary_propagation(start, mask=speed > 0)
    assert np.array_equal(march(start, speed, np.ones(3), reach_mm=1000), expected)


@pytest.mark.parametrize("delta_cm_s", [27.5, 50, 75])
def test_the_plain_front_rests_where_the_speed_is_delta(delta_cm_s):
    radius = TUBE.radius_mm * np.sqrt(1 - delta_cm_s / 100)
    expected = (TUBE.depth(voxel_centres(GRID)) > TUBE.radius_mm - radius).reshape(GRID.shape)
    parameters = replace(PLAIN, delta_cm_s=delta_cm_s, seed_threshold=0.3, iterations=1000)
    assert dice(contour(parameters), expected) > 0.94


def test_the_angiogram_keeps_the_plain_front_out_of_fast_noise():
    exam = acquire(TUBE, GRID, blur="k-space", background=0.15, noise_mm_s=60, venc_mm_s=5000)
    lumen = (TUBE.depth(voxel_centres(GRID)) > -2).reshape(GRID.shape)
    assert np.mean(np.linalg.norm(exam.velocity[1][~lumen], axis=-1) > 275) > 0.7
    found = run_level_set(level_set_fields(prepare(exam), 1), PLAIN).voxels
    assert found[lumen].mean() > 0.4 and found[~lumen].mean() < 0.01


@pytest.mark.parametrize("change", [{"delta_cm_s": 50}, {"curvature_weight": 3}, {"iterations": 0}])
def test_a_parameter_narrows_the_contour(change):
    base = LevelSetParameters(seed_threshold=0.8)
    assert contour(replace(base, **change)).sum() < 0.95 * contour(base).sum()


def test_discontinuity_pushes_the_contour_out_of_disordered_flow():
    _, draft = simulated_draft(0)
    assert cleaned(draft, discontinuity_weight=4).volume_ml < 0.95 * cleaned(draft).volume_ml


def test_the_edge_holds_the_contour_against_delta():
    sizes = [contour(LevelSetParameters(delta_cm_s=60, edge_weight=weight)).sum() for weight in (0, 1, 4)]
    assert sizes[0] * 1.1 < sizes[1] < sizes[2] / 1.1


@pytest.mark.parametrize("change", [{"gamma": 0.8}, {"seed_threshold": 0.9}])
def test_a_parameter_moves_the_seeds(change):
    base = replace(PLAIN, seed_threshold=0.6, iterations=0)
    assert contour(replace(base, **change)).sum() < 0.8 * contour(base).sum()


def test_the_automatic_values_are_the_ones_in_use():
    optional = {name for name, each in LevelSetParameters.declarations().items() if each.optional}
    assert set(fields().automatic) == optional
    assert np.array_equal(contour(LevelSetParameters(**fields().automatic)), contour(LevelSetParameters()))


def test_fields_cross_to_another_process():
    copy = pickle.loads(pickle.dumps(fields()))
    assert np.array_equal(
        run_level_set(copy, LevelSetParameters()).on(GRID).voxels, contour(LevelSetParameters())
    )


@given(st.data())
def test_any_parameters_within_their_limits_give_a_mask(data):
    kinds = {
        bool: lambda _: st.booleans(),
        int: lambda span: st.integers(*span),
        float: lambda span: st.floats(*span),
    }
    values = {
        name: data.draw(kinds[each.kind](each.limits))
        for name, each in LevelSetParameters.declarations().items()
    }
    mask = run_level_set(fields(), LevelSetParameters(**values))
    assert mask.voxels.shape == mask.grid.shape and mask.voxels.dtype == bool
