"""A jet's figures, against a jet of known size, speed and direction."""

from dataclasses import dataclass

import numpy as np
import pytest

from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.flow import Plane, Profile
from aortaflow.haemodynamics.stenosis import ejection_shares, measure_jet
from support.beats import RR_MS, beat, frame_times
from support.fields import blood_of
from support.phantoms import Tube

TIMES = frame_times(20)
PULSE = beat(TIMES + 20)  # peaks on frame 4


@dataclass(frozen=True, kw_only=True)
class JetTube(Tube):
    """A flat jet of 6 mm radius and 3 m/s, tilted about the tube's middle, in blood that flows back."""

    tilt_deg: float = 0.0
    back_mm_s: float = 0.0

    def velocity(self, points):
        tilt = np.radians(self.tilt_deg)
        jet = Tube(radius_mm=6, axis=np.cos(tilt) * self.direction + np.sin(tilt) * np.array([0.8, -0.6, 0]))
        steady = np.where(
            jet.depth(points)[:, None] > 0, 3000 * jet.direction, -self.back_mm_s * self.direction
        )
        return np.multiply.outer(PULSE, steady)


def profile_of(diameters, **flow):
    place = {"centre": np.zeros(3), "normal": np.zeros(3), "outline": np.zeros((1, 3))}
    return Profile(
        tuple(
            Plane(distance_mm=10.0 * n, max_diameter_mm=each, equivalent_diameter_mm=each, **place, **flow)
            for n, each in enumerate(diameters)
        )
    )


def jet_of(noise_mm_s=0, **shape):
    blood, flow = (
        blood_of(JetTube(length_mm=40, radius_mm=16, **shape), noise_mm_s=noise_mm_s),
        np.pi * 36 * 3 * PULSE,
    )
    return measure_jet(
        blood, profile_of([32] * 5, flow_ml_s=flow), (5, 35), 20, ejection_shares(flow, blood.cycle)
    )


def test_a_flat_jet_gives_its_own_area_and_bernoullis_gradients():
    jet = jet_of()
    assert (jet.peak_velocity_cm_s, jet.peak_gradient_mmhg, jet.peak_frame) == pytest.approx(
        (300, 36, 4), rel=0.01
    )
    assert jet.mean_gradient_mmhg == pytest.approx(36 / 2, rel=0.06)  # the mean of sin²
    assert jet.effective_orifice_area_cm2 == pytest.approx(np.pi * 0.36, rel=0.01)
    assert Tube(radius_mm=6).depth(jet.peak_ras_mm[None]) > 0 and jet.jet_angle_deg < 1


def test_a_tilted_jet_gives_its_angle():
    assert jet_of(60, tilt_deg=25).jet_angle_deg == pytest.approx(25, abs=1)


@pytest.mark.parametrize("back_mm_s", [0, 150])
def test_reversal_counts_backward_flow_and_not_noise(back_mm_s):
    expected = 100 * back_mm_s * (16**2 - 6**2) / (3000 * 6**2)
    assert jet_of(100, back_mm_s=back_mm_s).systolic_flow_reversal_percent == pytest.approx(
        expected, abs=2, rel=0.15
    )


def test_ejection_is_the_run_around_the_peak_also_across_the_beats_end():
    flow = PULSE + 0.3 * (np.arange(20) == 14)
    shares = ejection_shares(flow, Cycle(20, TIMES, RR_MS))
    assert shares.sum() == pytest.approx(1) and not shares[10:].any()
    assert ejection_shares(np.roll(flow, -4), Cycle(20, TIMES, RR_MS)) == pytest.approx(np.roll(shares, -4))


@pytest.mark.parametrize(
    ("diameters", "expected"),
    [([30, 28, 15, 24, 20, 14], 20), ([30, 28, 25, 26, 22, 18], None), ([20, 30, 40, 30], None)],
)
def test_the_narrowest_section_is_one_that_the_vessel_widens_past(diameters, expected):
    assert profile_of(diameters).narrowest_mm() == expected
