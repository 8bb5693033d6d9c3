import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from aortaflow.io.cohort import find_patients
from aortaflow.io.masks import read_mask
from aortaflow.io.reading import read_exam
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate
from support.command import aortaflow, refusal
from support.shapes import coordinates

CLEAN = {"snr": 5000.0, "phase_offset": False, "wraps": False, "artefacts": False}


def small(seed=0, **values):
    return simulate(seed, SimulationParameters(**{"protocol": "small", "frames": 2} | values))


@settings(max_examples=6)
@given(seed=st.integers(0, 10_000))
def test_any_seed_gives_one_aorta_within_the_venc(seed):
    made = simulate(seed, SimulationParameters(frames=2, spacing_mm=3.0))
    encoded = made.exam.velocity @ made.exam.encoding.T
    assert np.all(np.abs(encoded) <= made.exam.venc_mm_s * 1.001)
    assert np.all(made.exam.magnitude >= 0)
    sizes = np.bincount(ndimage.label(made.truth.voxels, np.ones((3, 3, 3)))[0].ravel())[1:]
    assert sizes.max() > 0.98 * sizes.sum()
    assert 10 < made.truth.volume_ml < 1000


def test_a_seed_repeats_its_exam():
    assert np.array_equal(small(3).exam.velocity, small(3).exam.velocity)


def test_the_stated_flow_passes_through_the_ascending_aorta():
    """Summed over the voxels of a slab, which needs none of the product's measurements."""
    made = small(spacing_mm=1.5, frames=1, jet_cm_s=100.0, **CLEAN)
    centre, normal = (np.array(made.facts[key]) for key in ("ascending_ras_mm", "ascending_normal"))
    offsets = coordinates(made.exam.grid) - centre
    slab = made.truth.voxels & (np.abs(offsets @ normal) < 5) & (np.linalg.norm(offsets, axis=-1) < 30)
    flow_ml_s = (made.exam.velocity[0][slab] @ normal).sum() * made.exam.grid.voxel_ml / 10
    assert flow_ml_s == pytest.approx(made.facts["ascending_flow_ml_s"][0], rel=0.05)


def test_velocity_noise_follows_the_phase_contrast_formula():
    """σ = √2 VENC / (π SNR), here near the heart, where the coil's sensitivity is about 1."""
    values = CLEAN | {"venc_cm_s": 400.0}
    clean, noisy = small(**values), small(**values | {"snr": 20.0})
    near = np.linalg.norm(coordinates(clean.exam.grid) - clean.facts["ascending_ras_mm"], axis=-1) < 10
    spread = np.std((noisy.exam.velocity - clean.exam.velocity)[:, near])
    assert spread == pytest.approx(np.sqrt(2) * 4000 / (np.pi * 20), rel=0.3)


@pytest.mark.parametrize("moving", [True, False])
def test_the_wall_moves_only_when_asked(moving):
    truth = small(wall_motion=moving).truth
    assert np.array_equal(*truth.every_frame) != moving


def test_a_cohort_reads_back_and_never_replaces_a_real_exam(tmp_path):
    command = ("simulate", "--out", tmp_path, "--count", 2, "--seed", 5, "--protocol", "small", "--frames", 2)
    aortaflow(*command)
    patient, made = find_patients(tmp_path)[1], small(6)
    assert np.array_equal(read_exam(patient.exam).velocity, made.exam.velocity)
    assert np.array_equal(read_mask(patient.truth).voxels, made.truth.voxels)
    (patient.folder / "simulated.txt").unlink()
    assert "was not simulated" in refusal(*command)
