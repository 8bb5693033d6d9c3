"""The accuracy of the `fit` estimator."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from support import shear
from support.phantoms import (
    Tube,
    acquire,
    centred_grid,
    exact_shear_pa,
    filtered,
    power_law,
    voxel_centres,
    womersley,
)
from support.shear import GRID, scan
from support.vessels import Accompanied, Bend, HotSpot, Jet, Stenosis

# Of the noise in the manual's tables, to which these tests hold the fit at the digits printed there.
SEED = 100
score = partial(shear.score, estimator="fit")


@pytest.mark.parametrize(
    ("tube", "seed", "limit"),
    [
        (Tube(radius_mm=15), SEED + 1, 0.07),
        (Tube(profile=power_law(power=4)), SEED, 0.07),
        (Tube(profile=womersley(10)), SEED, 0.04),
    ],
)
def test_noisy_tubes_and_contours_half_a_voxel_off(tube, seed, limit):
    exam = scan(tube, seed=seed)
    exact = score(tube, exam)
    assert exact.rms < limit + 0.005
    for grow_mm in (-1, 1):
        off = score(tube, exam, grow_mm=grow_mm)
        assert off.found.mean() == pytest.approx(exact.found.mean(), rel=0.035)
        assert off.shear.shift_mm[off.scored].mean() == pytest.approx(-grow_mm, abs=0.2)


@pytest.mark.parametrize(
    ("spacing", "size", "blur", "background"),
    [(0.5, 64, "point", 0), (1, 36, "box", 1), (2, 24, "point", 1), (2, 24, "box", 0), (3, 18, "point", 0)],
)
def test_images_that_no_scanner_blurred(spacing, size, blur, background):
    exam = acquire(Tube(), centred_grid((size,) * 3, spacing), blur=blur, background=background)
    result = score(Tube(), exam, half_length_mm=6)
    assert abs(result.bias) < 0.05
    assert result.rms < 0.08


@pytest.mark.parametrize(
    ("vessel", "limit"),
    [
        (Bend(), 0.12),
        (Stenosis(radius_mm=12, profile=power_law(1200, 4)), 0.10),
        (Jet(radius_mm=15, profile=power_law(400)), 0.26),
    ],
)
def test_other_shapes_err_less_than_with_the_parabola(vessel, limit):
    exam = scan(vessel, seed=SEED)
    rms = score(vessel, exam).rms
    assert rms < limit + 0.005 and rms < 0.8 * score(vessel, exam, estimator="parabola").rms


def test_a_hot_spot_of_ten_millimetres_stands_out():
    vessel = HotSpot(radius_mm=12, profile=power_law(800))
    result = score(vessel, scan(vessel))
    assert np.linalg.norm(vessel.from_spot(result.points)[result.found.argmax()]) < 3
    assert result.found.max() > 2 * np.median(result.found)  # truly 3, in one noisy frame


def test_a_scanner_that_filters_k_space_does_not_halve_the_shear():
    tube = Tube(radius_mm=12, profile=power_law(power=5, waveform=[1, 0.7, 0.2, -0.1, 0, 0, 0, 0, 0.1, 0.5]))
    exam = acquire(tube, centred_grid((24,) * 3, 2.0), blur="k-space", background=(0.25, 0.67), noise_mm_s=50)
    for window in ({}, {"acquired": 0.7}, {"taper": 0.6}, {"acquired": 0.75, "taper": 0.4}):
        assert abs(score(tube, filtered(exam, **window), half_length_mm=8).bias) < 0.25


@pytest.mark.parametrize(("acquired", "taper", "limit"), [(0.7, 0, 0.06), (1, 0.6, 0.16), (0.75, 0.4, 0.07)])
def test_the_bias_under_a_k_space_filter_is_the_manuals(acquired, taper, limit):
    tube = Tube(radius_mm=12, profile=power_law(power=5, waveform=[1, 0.7, 0.2, -0.1, 0, 0, 0, 0, 0.1, 0.5]))
    exam = filtered(scan(tube, seed=SEED), acquired=acquired, taper=taper)
    assert abs(score(tube, exam).bias) < limit + 0.005


def test_the_shear_does_not_jump_as_a_little_more_of_k_space_is_acquired():
    tube = Tube(radius_mm=12, profile=power_law(power=5, waveform=[1, 0.7, 0.2, -0.1, 0, 0, 0, 0, 0.1, 0.5]))
    grid = centred_grid((32,) * 3, 2.0)
    exam = acquire(tube, grid, blur="k-space", background=(0.25, 0.67), noise_mm_s=50, seed=26)
    for acquired in (0.7, 0.76, 0.82, 0.88):  # each adds a line on either side
        assert abs(score(tube, filtered(exam, acquired=acquired)).bias) < 0.15


def test_a_contour_that_errs_from_place_to_place():
    tube = Tube(radius_mm=12, profile=power_law(power=4))
    uneven_mm = 1.5 * np.sin(voxel_centres(GRID) / 4).prod(axis=1)
    assert score(tube, scan(tube, seed=SEED), grow_mm=uneven_mm).rms < 0.125


def test_the_shift_stops_at_one_voxel_and_can_be_switched_off():
    exam = acquire(Tube(), GRID)
    assert score(Tube(), exam, grow_mm=3).shear.shift_mm.min() == pytest.approx(-2, abs=0.01)
    fixed = score(Tube(), exam, shift_wall=False)
    assert not fixed.shear.shift_mm.any()
    assert abs(fixed.bias) < 0.05


def test_lung_and_a_neighbouring_vessel_make_no_false_maximum():
    slow = Tube(profile=power_law(400))
    neighbour = scan(Accompanied(profile=slow.profile), seed=SEED)
    lung = scan(slow, seed=SEED, background=0.0, venc_mm_s=3000)
    for exam, limit in ((neighbour, 1.37), (lung, 1.48)):
        result = score(slow, exam)
        assert result.found.max() < (limit + 0.005) * result.exact.max()


def test_stray_wraps_make_no_false_maximum():
    exam = scan(Tube())
    wrapped = np.random.default_rng(0).random(exam.velocity.shape) < 0.003
    result = score(Tube(), replace(exam, velocity=exam.velocity - np.float32(3000) * wrapped))
    assert result.found.max() < 1.4 * result.exact.max()


def test_heavy_noise_is_taken_neither_for_inertia_nor_for_openings():
    tube = Tube(radius_mm=14, profile=power_law(700, waveform=[0.1, 0.6, 1, 0.6, 0.1, -0.1, 0, 0, 0, 0]))
    result = score(tube, scan(tube, noise_mm_s=300, venc_mm_s=4000), grow_mm=1)
    assert abs(result.bias) < 0.3
    assert len(result.found) > 0.95 * len(score(tube, acquire(tube, GRID), grow_mm=1).found)


def test_womersley_shear_is_followed_through_the_beat():
    tube = Tube(profile=womersley(10))
    result = score(tube, scan(tube))
    exact = exact_shear_pa(tube, result.points).mean(axis=1)
    np.testing.assert_allclose(
        result.shear.vectors_pa[:, result.scored].mean(axis=1), exact, atol=0.1 * exact.max()
    )
