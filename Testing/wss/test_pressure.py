"""Relative pressure, against flows whose pressure is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from aortaflow.haemodynamics.blood import Blood, time_derivative
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.pressure import relative_pressure
from support.beats import beat
from support.fields import DENSITY, MMHG, Helix, Nozzle, blood_of
from support.phantoms import Tube, centred_grid, power_law

FRAMES, RR_S = 20, 0.85


def test_poiseuille_flow_loses_the_pressure_of_its_law():
    tube = Tube(length_mm=60, profile=power_law(300, waveform=[1] * 4))
    drop = relative_pressure(blood_of(tube, blur="box"), 20.0).drop(10, 50, np.full(4, 0.25))
    assert drop.mean_drop_mmhg == pytest.approx(4 * 0.02 * 0.3 * 0.04 / 0.01**2 / MMHG, rel=0.15)


@pytest.mark.parametrize(
    "grid", [centred_grid((40, 32, 28), 2.0), centred_grid((28, 40, 30), (3, 1.6, 2), left_handed=True)]
)
def test_womersley_flow_gives_back_the_gradient_that_drives_it(grid):
    omega, gradient_pa_m = 2 * 2 * np.pi / RR_S, 10_000
    turns, root = (
        np.exp(1j * omega * RR_S * np.arange(FRAMES) / FRAMES),
        1j**1.5 * 0.01 * np.sqrt(omega * DENSITY / 0.0032),
    )

    def profile(rho):
        shape = 1 - special.jv(0, root * rho) / special.jv(0, root)
        return 1000 * np.outer(turns, gradient_pa_m / (1j * omega * DENSITY) * shape).real

    blood = blood_of(Tube(length_mm=60, profile=profile), grid, blur="k-space", noise_mm_s=30)
    drop = relative_pressure(blood, 3.2).drop(10, 50, None)
    assert drop.drop_mmhg == pytest.approx(gradient_pa_m * 0.04 * turns.real / MMHG, abs=0.25)


def test_a_nozzle_follows_bernoulli():
    nozzle = Nozzle(length_mm=60)
    pressure = relative_pressure(blood_of(nozzle, blur="box"), 3.2)
    # The mean of |v|² over a section, 35 and 75 mm from the origin.
    near, far = (12**2 * (4 * z**2 + 0.01**2 * 0.055 / z / 2) for z in (0.035, 0.075))
    assert pressure.drop(10, 50, None).peak_drop_mmhg == pytest.approx(
        DENSITY / 2 * (far - near) / MMHG, rel=0.06
    )
    assert pressure.at(5) == pytest.approx(0, abs=1e-4)


def test_a_vortex_is_lowest_on_its_axis():
    tube = Tube(length_mm=50, radius_mm=14, swirl_per_s=150, profile=power_law(0, waveform=[1] * 4))
    blood = blood_of(tube, blur="box")
    core = blood.lumen.core
    # ρ∫v²/r of the swirl ωr(1 − r²/R²).
    rho = 1 - tube.depth(blood.lumen.points[core]) / 14
    expected = DENSITY * (150 * 0.014) ** 2 / 6 * (1 - (1 - rho**2) ** 3) / MMHG
    # The swirl peaks four voxels from the axis, so differences flatten it a little.
    assert np.std(relative_pressure(blood, 3.2).voxels_mmhg[0, core] - expected) < 0.07 * expected.std()


def test_no_pressure_is_given_without_times_or_across_a_gap():
    blood = blood_of(Helix(length_mm=60))
    assert relative_pressure(Blood(blood.lumen, Cycle(10, None, None), blood.centreline), 3.2) is None
    broken = replace(blood.lumen, inside=blood.lumen.inside & (np.abs(blood.stations_mm - 42) > 3))
    pressure = relative_pressure(Blood(broken, blood.cycle, blood.centreline), 3.2)
    assert pressure.drop(10, 30, None) is not None and pressure.drop(10, 55, None) is None


@pytest.mark.parametrize("rr_ms", [850, 950, None])
@pytest.mark.parametrize("onset_ms", [0, 14, 28])
def test_acceleration_does_not_ring_where_the_valve_opens_and_shuts(rr_ms, onset_ms):
    times = np.arange(FRAMES) * 42.5
    within = times[:, None] + np.linspace(-21.25, 21.25, 201) - 60 - onset_ms
    flow, exact = beat(within).mean(axis=1), (beat(within[:, -1]) - beat(within[:, 0])) / 0.0425
    found = flow @ time_derivative(flow, Cycle(FRAMES, times, rr_ms))
    assert found == pytest.approx(exact, abs=0.12 * exact.max())
    assert found[0] == pytest.approx(0, abs=0.02 * exact.max())


@pytest.mark.parametrize(("first", "count", "rr_ms"), [(3, 12, None), (0, 24, 800.0)])
def test_frames_that_begin_or_end_in_the_upstroke_keep_its_acceleration(first, count, rr_ms):
    times = 40.0 * (first + np.arange(count))
    phase = 2 * np.pi * times / 800
    flow, exact = 1 - np.cos(phase), np.sin(phase) * 2 * np.pi / 0.8
    found = flow @ time_derivative(flow, Cycle(count, times, rr_ms))
    assert found == pytest.approx(exact, abs=0.15 * exact.max())


def test_frames_past_the_rr_count_for_no_peak():
    tube = Tube(length_mm=60, profile=power_law(300, waveform=[1, 1, 1, 1, 1, 1, 1, 1, 1, 3]))
    blood = blood_of(tube, blur="box")
    blood = Blood(blood.lumen, Cycle(10, 100.0 * np.arange(10), 750.0), blood.centreline)
    drop = relative_pressure(blood, 3.2).drop(10, 50, None)
    assert drop.peak_drop_mmhg == drop.drop_mmhg[:8].max() < drop.drop_mmhg[9] / 2
