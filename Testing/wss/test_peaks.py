"""A region's peak WSS, however the frames sample the beat."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import erf

from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.peaks import peak_over_beat
from support.beats import RR_MS, WaveTube, analysed, frame_times
from support.phantoms import acquire, centred_grid, mask_of


@given(st.integers(18, 30), st.floats(0, RR_MS), st.floats(45, 90), st.booleans())
def test_the_peak_of_a_pulse_is_found_from_instants_and_from_means(frames, top_ms, sigma_ms, averaged):
    times, half_step = frame_times(frames), RR_MS / frames / 2
    since = ((times - top_ms + RR_MS / 2) % RR_MS - RR_MS / 2) / (sigma_ms * np.sqrt(2))
    half = half_step / (sigma_ms * np.sqrt(2))
    means = (erf(since + half) - erf(since - half)) * np.sqrt(np.pi) / (4 * half)
    curve = 1 + 7 * (means if averaged else np.exp(-(since**2)))
    assert peak_over_beat(curve, Cycle(frames, times, RR_MS)) == pytest.approx(8, rel=0.025)


@given(st.integers(18, 30), st.floats(60, 120))
def test_a_steep_upstroke_to_a_plateau_makes_no_overshoot(frames, onset_ms):
    times = frame_times(frames)
    curve = 8 * np.interp(times - onset_ms, [0, 50, 170, 380], [0, 1, 1, 0])
    assert peak_over_beat(curve, Cycle(frames, times, RR_MS)) == pytest.approx(8, rel=0.03)


@pytest.mark.parametrize("frames", [1, 2, 6, 20])
def test_a_steady_curve_is_its_own_peak(frames):
    assert peak_over_beat(np.full(frames, 3.0), Cycle(frames, None, None)) == pytest.approx(3)


def test_a_regions_peak_lies_between_its_frames():
    tube, grid = WaveTube(frames=20, length_mm=30), centred_grid((26, 22, 22), 2.0)
    region = analysed(acquire(tube, grid), mask_of(tube, grid)).regions["whole"]
    # The beat peaks at 190 ms, and the nearest frame is at 170 ms.
    assert region.wss_mean_pa / region.wss_peak_pa == pytest.approx(np.cos(np.pi * 20 / 300), abs=0.012)
    assert region.wss_peak_range_pa[0] < region.wss_peak_pa < region.wss_peak_range_pa[1]
