"""The default estimator, on flows whose boundary layer the voxels do and do not resolve."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest

import aortaflow as af
from aortaflow.anatomy.wall_surface import build_wall
from aortaflow.haemodynamics.wss.estimate import wall_shear
from aortaflow.haemodynamics.wss.outer_flow import outer_flow
from aortaflow.haemodynamics.wss.uncertainty import likely_range
from aortaflow.results.workup import valve_jet_notices
from support.phantoms import Tube, acquire, mask_of, power_law, womersley
from support.shared import exam_path, facts, needs_shared
from support.shear import GRID, scan, score
from support.true_shear import agreement, ranges_that_hold
from support.vessels import Bend


@dataclass(frozen=True, kw_only=True)
class Narrowing(Tube):
    """Womersley's profile, ever faster along the tube: a thin layer in a flow that is not developed."""

    def velocity(self, points):
        return super().velocity(points) * (1 + points @ self.direction / 100)[:, None]


@pytest.fixture(scope="module")
def thin_layer():
    tube = Narrowing(radius_mm=12, profile=womersley(12, frames=16))
    return tube, scan(tube)


@pytest.mark.parametrize(
    "profile", [power_law(waveform=[1] * 5), power_law(power=4, waveform=[0.2, 1, 0.6, 0]), womersley(10)]
)
def test_tubes_are_within_a_tenth_and_hardly_move_with_the_mask(profile):
    tube = Tube(profile=profile)
    exam = scan(tube, seed=7)
    exact = score(tube, exam)
    assert exact.shear.estimator == "boundary-layer" and exact.rms < 0.1
    for grow_mm in (-1, 1):
        assert score(tube, exam, grow_mm=grow_mm).found.mean() == pytest.approx(exact.found.mean(), rel=0.15)


def test_a_steady_flow_round_a_bend_follows_its_profile():
    bend = Bend()
    once = scan(bend)
    exam = replace(once, magnitude=once.magnitude[[0] * 4], velocity=once.velocity[[0] * 4], times_ms=None)
    assert abs(score(bend, exam).bias) < 0.1


def test_a_thin_layer_scales_with_the_root_of_viscosity(thin_layer):
    usual, double = (score(*thin_layer, viscosity_cp=each) for each in (3.2, 6.4))
    assert not usual.shear.shift_mm.any()  # the fit had no part
    assert double.found.mean() / usual.found.mean() == pytest.approx(2**0.5, rel=0.08)


def test_a_mirrored_exam_has_the_same_shear(thin_layer):
    tube, exam = thin_layer
    mask, mirror = mask_of(tube, GRID), np.float32([-1, 1, 1])
    grid = replace(GRID, ijk_to_ras=np.diag([*mirror, 1]) @ GRID.ijk_to_ras)
    pairs = (
        (exam, mask),
        (replace(exam, grid=grid, velocity=exam.velocity * mirror), replace(mask, grid=grid)),
    )
    first, second = (
        np.linalg.norm(wall_shear(e, build_wall(m), m).vectors_pa, axis=-1).mean(axis=1) for e, m in pairs
    )
    np.testing.assert_allclose(second, first, rtol=0.02)


def test_without_frame_times_the_fit_stands_in(thin_layer):
    tube, exam = thin_layer
    untimed = score(tube, replace(exam, times_ms=None, rr_ms=None))
    assert untimed.shear.estimator == "fit"
    np.testing.assert_array_equal(untimed.found, score(tube, exam, estimator="fit").found)


def test_the_half_derivative_of_a_wave_leads_it_by_an_eighth_of_a_turn():
    phase = 2 * np.pi * np.arange(20) / 20
    tube = Tube(profile=power_law(waveform=np.cos(2 * phase)))
    flow = outer_flow(acquire(tube, GRID, rr_ms=800), build_wall(mask_of(tube, GRID)), None)
    expected = flow.along[..., :1] * np.sqrt(4 * np.pi / 0.8) * np.cos(2 * phase + np.pi / 4)
    np.testing.assert_allclose(flow.half_derivative, expected, atol=0.005 * np.abs(expected).max())


def test_a_range_is_wider_for_a_small_wall_and_in_diastole():
    curve = np.array([0.5, 10.0])
    (small_low, small_high), (low, high) = (likely_range("mean_pa", curve, area) for area in (10, 300))
    assert small_low[1] < low[1] < 10 < high[1] < small_high[1]
    assert low[0] / curve[0] < low[1] / curve[1]


def test_a_jet_under_three_and_a_half_voxels_across_flags_the_ascending_wss():
    jets = {"valve": SimpleNamespace(effective_orifice_area_cm2=np.pi * 0.4**2)}  # 8 mm across
    (notice,) = valve_jet_notices(jets, np.full(3, 2.5))
    assert notice.place == "ascending" and {"wss_peak_pa", "wss_mean_pa"} <= set(notice.figures)
    assert not valve_jet_notices(jets, np.full(3, 2.0))


@needs_shared
def test_a_solved_jet_is_measured_at_its_true_size():
    known, path = facts("cfd-jet"), exam_path("cfd-jet")
    analysis, answers = af.analyse(path, rr_ms=known["rr_ms"]).analysis, np.load(path.parent / "cfd.npz")
    found = agreement(analysis, answers, known["systolic_frame"])
    assert abs(found.bias) < 0.15 and found.rms < 0.54 and found.correlation > 0.85
    assert all(ranges_that_hold(analysis, answers, {"whole": analysis.regions["whole"]})["mean_pa"])
