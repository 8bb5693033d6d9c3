"""Energy and rotation, against analytic flows, with noise and without."""

import numpy as np
import pytest

from aortaflow.haemodynamics.energy import energy
from support.beats import beat, frame_times
from support.fields import DENSITY, Helix, blood_of
from support.phantoms import Tube, acquire, centred_grid, filtered, power_law

SPAN, LENGTH_M = {"middle": (10.0, 40.0)}, 0.03


def test_poiseuille_flow_has_its_energy_and_loss():
    found = energy(blood_of(Tube(length_mm=50, radius_mm=14), blur="box"), SPAN, 3.2)["middle"]
    assert found.kinetic_energy_mj == pytest.approx(
        1000 * DENSITY * np.pi * 0.014**2 * LENGTH_M / 6, rel=0.03
    )
    # 2πμU²L, of which differences across the wall miss some.
    assert 0.75 < found.viscous_loss_mw[0] / (2 * np.pi * 3.2 * LENGTH_M) < 1


@pytest.mark.parametrize("left_handed", [False, True])
def test_a_helix_has_its_vorticity_and_its_hand(left_handed):
    grid, points = centred_grid((30, 30, 30), 2.0, left_handed=left_handed), Helix(radius_mm=100)
    blood = blood_of(Helix(length_mm=50), exam=acquire(points, grid))
    found = energy(blood, SPAN, 3.2)["middle"]
    assert found.vorticity_per_s == pytest.approx(2 * 20, rel=0.01)
    assert found.helicity_m_s2 == pytest.approx(2 * 20 * 0.04, rel=0.01)
    assert found.viscous_loss_mw == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("acquired", [1.0, 0.6])
def test_noise_adds_nothing_even_where_neighbours_share_it(acquired):
    tube = Tube(length_mm=50, radius_mm=12, profile=power_law(700, waveform=beat(frame_times(16))))
    grid = centred_grid((30, 24, 24), 2.4)
    clean, noisy = (
        energy(
            blood_of(tube, exam=filtered(acquire(tube, grid, noise_mm_s=noise), acquired=acquired)), SPAN, 3.2
        )["middle"]
        for noise in (0, 110)
    )
    assert noisy.viscous_loss_mw.sum() == pytest.approx(clean.viscous_loss_mw.sum(), rel=0.12)
    assert noisy.kinetic_energy_mj.sum() == pytest.approx(clean.kinetic_energy_mj.sum(), rel=0.04)
    assert noisy.vorticity_per_s.max() == pytest.approx(clean.vorticity_per_s.max(), rel=0.05)
