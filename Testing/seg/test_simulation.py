import json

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
    patient.truth.write_text("drawn by hand")
    assert "truth.nrrd would be overwritten" in refusal(*command)


def section(made, place):
    """The truth's points within a voxel of the axial level of a place in the descending aorta."""
    offsets = coordinates(made.exam.grid) - made.facts[f"{place}_ras_mm"]
    return made.truth.voxels & (np.abs(offsets[..., 2]) < 2) & (np.linalg.norm(offsets, axis=-1) < 45)


def test_a_sac_is_bright_nearly_still_lumen_and_dims_on_request():
    made, dim = (small(1, frames=1, sac=True, slow_blood_loss=loss, **CLEAN) for loss in (None, 0.4))
    without = small(1, frames=1, **CLEAN).truth.on(made.exam.grid).voxels
    sac = ndimage.binary_erosion(made.truth.voxels) & ~ndimage.binary_dilation(without)
    speed = np.linalg.norm(made.exam.velocity[0], axis=-1)
    assert sac.sum() * made.exam.grid.voxel_ml > 2
    assert np.median(speed[sac]) < 0.2 * np.median(speed[without])
    assert np.median(made.exam.magnitude[0][sac]) > 0.8 * np.median(made.exam.magnitude[0][without])
    assert np.median(dim.exam.magnitude[0][sac] / made.exam.magnitude[0][sac]) == pytest.approx(0.6, abs=0.07)


def test_blood_runs_back_past_a_coarctation():
    def backward_ml(made):
        offsets = coordinates(made.exam.grid) - narrowed.facts["coarctation_ras_mm"]
        past = (np.abs(offsets[..., 2] + 30) < 15) & (np.linalg.norm(offsets, axis=-1) < 50)
        return (
            np.sum(made.truth.voxels & past & (made.exam.velocity[0, ..., 2] > 50)) * made.exam.grid.voxel_ml
        )

    narrowed, usual = (small(frames=1, spacing_mm=2.0, coarctation=each, **CLEAN) for each in (True, False))
    assert backward_ml(narrowed) > 2 > 10 * backward_ml(usual)


def test_a_later_visit_is_the_same_patient_moved_and_grown():
    first, later = (
        small(frames=1, spacing_mm=2.0, descending_aneurysm=True, growth_mm=mm) for mm in (None, 6)
    )
    motion = np.array(later.facts["first_visit_to_this"])
    place = np.linalg.solve(motion, [*later.facts["growth_ras_mm"], 1])[:3]
    first.facts["growth_ras_mm"] = place
    before, after = (2 * np.sqrt(section(each, "growth").sum() * 8 / 4 / np.pi) for each in (first, later))
    assert later.facts["growth_mm"] == pytest.approx(6, abs=0.05) and after - before == pytest.approx(
        6, abs=1
    )
    assert motion[:3] @ [*first.facts["valve_ras_mm"], 1] == pytest.approx(
        later.facts["valve_ras_mm"], abs=0.1
    )
    assert later.facts["ascending_net_flow_ml"] == first.facts["ascending_net_flow_ml"]


def test_the_labels_name_each_vessel_and_the_pulmonary_flow_passes_through_its_label():
    made = small(spacing_mm=2.0, frames=10, coverage="whole-heart", **CLEAN)
    points = coordinates(made.exam.grid)
    assert np.array_equal(made.vessels == 1, made.truth.voxels)
    rightward = [points[made.vessels == label][:, 0].mean() for label in (2, 3, 4)]
    assert rightward == sorted(rightward, reverse=True)
    offsets, normal = points - made.facts["pulmonary_ras_mm"], made.facts["pulmonary_normal"]
    slab = (made.vessels == 5) & (np.abs(offsets @ normal) < 4) & (np.linalg.norm(offsets, axis=-1) < 20)
    flow_ml_s = (made.exam.velocity[:, slab] @ normal).sum(axis=1).mean() * made.exam.grid.voxel_ml / 8
    assert flow_ml_s * made.exam.rr_ms / 1000 == pytest.approx(made.facts["pulmonary_net_flow_ml"], rel=0.05)


@settings(max_examples=6)
@given(seed=st.integers(0, 10_000))
def test_any_lesions_give_one_aorta_and_plain_facts(seed):
    made = simulate(seed, SimulationParameters(frames=1, spacing_mm=3.5, lesions=True, sac=True))
    assert np.isfinite(made.exam.velocity).all() and "sac" in json.loads(json.dumps(made.facts))["findings"]
    sizes = np.bincount(ndimage.label(made.truth.voxels, np.ones((3, 3, 3)))[0].ravel())[1:]
    assert sizes.max() > 0.98 * sizes.sum()
