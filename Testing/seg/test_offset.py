"""The offset fit, against offsets that the tests put in."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.corrections.pc_mra import pc_mra
from aortaflow.corrections.prepare import prepare
from support.faults import sound_patient
from support.phantoms import Tube, acquire, centred_grid, power_law

PLAIN = PreparationParameters(offset_fit="plain")


def cubic(shape):
    k, j, i = np.meshgrid(*(np.linspace(-1, 1, size) for size in shape), indexing="ij")
    field = [30 + 40 * i - 25 * j * k, -20 + 35 * j**2 + 15 * i**3, 45 * k - 30 * i * j**2 + 25]
    return np.stack(field, axis=-1).astype(np.float32)


def with_offset(exam, offset=None):
    return replace(exam, velocity=exam.velocity + (cubic(exam.grid.shape) if offset is None else offset))


def offset_left(prepared, patient):
    difference = (prepared.exam.velocity[0] - patient.exam.velocity[0])[patient.truth.voxels]
    return np.sqrt(np.square(difference).sum(axis=1).mean())


def test_a_cubic_offset_is_removed():
    patient = sound_patient()
    prepared = prepare(with_offset(patient.exam))
    assert offset_left(prepared, patient) < 3
    assert prepared.corrections.offset_reliable
    assert prepared.static[patient.truth.voxels].mean() < 0.02
    size = np.sqrt(np.square(cubic(patient.exam.grid.shape)[prepared.vessels]).sum(axis=1).mean())
    assert prepared.corrections.offset_cm_s == pytest.approx(size / 10, rel=0.06)


@pytest.mark.parametrize("parameters", [PLAIN, PreparationParameters()])
def test_both_fits_are_exact_around_a_tube(parameters):
    tube = Tube(radius_mm=9, profile=power_law(1000, 9, [0.1, 0.7, 1, 0.5, 0.1, 0, 0, 0]))
    exam = acquire(tube, centred_grid((32, 32, 32), 2.0), noise_mm_s=2)
    assert np.abs(prepare(with_offset(exam), parameters).exam.velocity - exam.velocity).max() < 1.5


def test_fold_over_misleads_only_the_plain_fit():
    patient = sound_patient()
    offset = cubic(patient.exam.grid.shape)
    depth = offset.shape[2] // 7
    offset[:, :, :depth], offset[:, :, -depth:] = offset[:, :, -depth:] + 60, offset[:, :, :depth] - 60
    folded = with_offset(patient.exam, offset)
    middle = patient.truth.voxels.copy()
    middle[:, :, :depth] = middle[:, :, -depth:] = False
    patient = replace(patient, truth=replace(patient.truth, voxels=middle))
    plain = prepare(folded, PLAIN)
    assert offset_left(prepare(folded), patient) < 4 < 10 < offset_left(plain, patient)
    assert not plain.corrections.offset_reliable


@pytest.mark.parametrize("blank_mm_s", [0, -2000])
def test_blanked_voxels_are_not_static_tissue(blank_mm_s):
    patient = sound_patient()
    exam = with_offset(patient.exam)
    brightness = exam.magnitude.mean(axis=0)
    blanked = (brightness < np.percentile(brightness, 40)) & ~patient.truth.voxels
    exam.velocity[:, blanked] = blank_mm_s
    prepared = prepare(exam)
    assert offset_left(prepared, patient) < 4
    assert not prepared.static[blanked].any()


def test_flow_volumes_are_unreliable_without_static_tissue():
    patient = sound_patient()
    exam = with_offset(patient.exam)
    exam.velocity[:, ~ndimage.binary_dilation(patient.truth.voxels)] = 0
    prepared = prepare(exam)
    assert not prepared.corrections.offset_reliable
    assert any("flow volumes are unreliable" in text for text in prepared.warnings)
    assert np.array_equal(prepared.exam.velocity, exam.velocity)
    assert not prepare(prepared.exam).corrections.offset_reliable


@pytest.mark.parametrize("switch", ["corrections", "correct_offset"])
def test_an_offset_that_is_left_in_makes_flow_volumes_unreliable(switch):
    exam = with_offset(sound_patient().exam)
    prepared = prepare(exam, PreparationParameters(unwrap=False, **{switch: False}))
    assert prepared.exam.velocity is exam.velocity
    assert not prepared.corrections.offset_reliable


def test_nothing_is_corrected_twice():
    once = prepare(with_offset(sound_patient().exam))
    twice = prepare(once.exam)
    assert twice.exam.velocity is once.exam.velocity
    assert twice.corrections.offset_reliable
    assert twice.warnings == ()
    assert twice.systolic_frame == once.systolic_frame


def test_the_angiogram_follows_the_papers_formula():
    exam = acquire(Tube(profile=lambda rho: np.outer([300, 0], rho**0)), centred_grid((9, 9, 9), 4.0))
    assert pc_mra(exam)[4, 4, 4] == pytest.approx((300**2) ** 0.2 / 2, rel=1e-5)
    assert pc_mra(exam, 0.5, (slice(4, 5),) * 3).item() == pytest.approx(150, rel=1e-5)


def test_noise_is_measured_in_blood():
    tube = Tube(radius_mm=14, profile=power_law(800, 4, [0.1, 0.7, 1, 0.5, 0.1, 0, 0, 0]))
    exam = acquire(tube, centred_grid((24, 24, 24), 2.0), blur="k-space", background=0.4, noise_mm_s=40)
    assert prepare(exam).noise_mm_s == pytest.approx(40, rel=0.15)


@pytest.mark.parametrize("noise_mm_s", [0, 10])
def test_an_offset_is_removed_around_steady_flow(noise_mm_s):
    exam = acquire(Tube(radius_mm=9), centred_grid((40, 40, 40), 2.0), noise_mm_s=noise_mm_s)
    assert np.abs(prepare(with_offset(exam)).exam.velocity - exam.velocity).mean() < 1


@pytest.mark.parametrize(("jitter_mm_s", "percent"), [(1.0, 45), (5.0, 25)])
def test_blanked_air_that_jitters_after_lossy_compression_is_not_tissue(jitter_mm_s, percent):
    patient = sound_patient()
    exam = with_offset(patient.exam)
    brightness = exam.magnitude.mean(axis=0)
    air = (brightness < np.percentile(brightness, percent)) & ~patient.truth.voxels
    exam.velocity[:, air] = np.random.default_rng(0).normal(0, jitter_mm_s, exam.velocity[:, air].shape)
    prepared = prepare(exam)
    assert prepared.corrections.offset_reliable
    assert not prepared.static[air].any()
    assert offset_left(prepared, patient) < 4
