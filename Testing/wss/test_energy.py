"""Energy and rotation, against analytic flows, with noise and without."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import resample

from aortaflow.core.grid import Grid
from aortaflow.haemodynamics.blood import Blood
from aortaflow.haemodynamics.energy import energy
from support.beats import beat, frame_times
from support.fields import DENSITY, Helix, blood_of
from support.phantoms import Tube, acquire, centred_grid, filtered, power_law, voxel_centres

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
    """Left in, this noise would nearly quadruple the loss."""
    tube = Tube(length_mm=50, radius_mm=12, profile=power_law(1400, waveform=beat(frame_times(16))))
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


def test_noise_that_grows_in_systole_is_taken_off_too():
    waveform = beat(frame_times(16))
    tube = Tube(length_mm=50, radius_mm=16, profile=power_law(1400, waveform=waveform))
    exam = acquire(tube, centred_grid((30, 24, 24), 2.4), blur="box")
    deep = (tube.depth(voxel_centres(exam.grid)) > 3).reshape(exam.grid.shape)
    level = 100 * (1 + 0.5 * np.multiply.outer(waveform, deep))[..., None]
    noise = np.random.default_rng(0).normal(0, level, exam.velocity.shape).astype(np.float32)
    clean, noisy = (
        energy(blood_of(tube, exam=replace(exam, velocity=each)), SPAN, 3.2)["middle"].viscous_loss_mw.sum()
        for each in (exam.velocity, exam.velocity + noise)
    )
    assert noisy == pytest.approx(clean, rel=0.2)


def test_zero_filling_changes_neither_energy_nor_loss():
    tube = Tube(length_mm=50, radius_mm=12, profile=power_law(700, 8))
    exam = acquire(tube, centred_grid((30, 24, 24), 2.4), blur="box")
    matrix = exam.grid.ijk_to_ras @ np.diag([0.5, 0.5, 1, 1])
    magnitude, velocity = (
        resample(resample(each, 48, axis=2), 48, axis=3) for each in (exam.magnitude, exam.velocity)
    )
    fine = blood_of(
        tube, exam=replace(exam, grid=Grid((30, 48, 48), matrix), magnitude=magnitude, velocity=velocity)
    )
    filled, acquired = (
        energy(each, SPAN, 3.2)["middle"]
        for each in (
            Blood(fine.lumen, fine.cycle, fine.centreline, exam.grid.spacing_mm),
            blood_of(tube, exam=exam),
        )
    )
    assert filled.kinetic_energy_mj == pytest.approx(acquired.kinetic_energy_mj, rel=0.04)
    assert filled.viscous_loss_mw == pytest.approx(acquired.viscous_loss_mw, rel=0.15)
