"""Unwrapping, against wraps that the tests put in."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aortaflow.core.voxel_graph import min_cut
from aortaflow.corrections.correction_report import with_residual_aliasing
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.corrections.prepare import prepare
from support.faults import ONLY_UNWRAP, sound_patient, unwrapping_scores, wrapped
from support.phantoms import Tube, acquire, centred_grid, power_law

BEAT = [0.1, 0.7, 1, 0.6, 0.1, -0.1, 0, 0, 0, 0]


def lumen_errors(prepared, patient):
    lumen = patient.truth.voxels
    return np.count_nonzero(np.abs(prepared.exam.velocity - patient.exam.velocity)[:, lumen].max(axis=-1) > 1)


@pytest.mark.parametrize("seed", [0, 1])
def test_half_the_peak_speed(seed):
    patient = sound_patient(seed)
    count, restored, lumen_changed, all_changed = unwrapping_scores(patient.exam, patient.truth.voxels)
    assert count > 100
    assert restored >= 0.99
    assert max(lumen_changed, all_changed) <= 0.001


def test_each_direction_has_its_own_venc():
    patient = sound_patient()
    damaged = wrapped(patient.exam, [550, 750, 450])
    assert lumen_errors(prepare(damaged, PreparationParameters(corrections=False)), patient) > 500
    assert lumen_errors(prepare(damaged, ONLY_UNWRAP), patient) <= 5


def test_the_axes_of_wrapping_are_found_when_the_files_omit_them():
    patient = sound_patient()
    prepared = prepare(replace(wrapped(patient.exam, 600), encoding=np.eye(3)), ONLY_UNWRAP)
    assert lumen_errors(prepared, patient) <= 5
    assert np.abs(prepared.exam.encoding @ patient.exam.encoding.T).max(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(("waveform", "venc"), [([1], 600), ([-1], 500), (BEAT, 500), ([1], 300)])
def test_a_tube_is_restored_exactly_even_past_two_wraps(waveform, venc):
    tube = Tube(radius_mm=12, axis=(0, 0, 1), profile=power_law(1000, 2, waveform))
    exam = acquire(tube, centred_grid((8, 32, 32), 1.0))
    damaged = wrapped(exam, venc)
    prepared = prepare(damaged)
    assert np.abs(prepared.exam.velocity - exam.velocity).max() < 0.01
    assert prepared.corrections.wraps_fixed == np.count_nonzero((damaged.velocity != exam.velocity).any(-1))
    assert prepared.corrections.wraps_left == 0


@pytest.mark.parametrize("waveform", [[1], BEAT, [0, 1, 0], [1, -0.4]])
@pytest.mark.parametrize("backflow", [0, -0.2, -0.45])
def test_a_sharp_jet_just_under_the_venc_is_untouched(waveform, backflow):
    def jet(rho):
        return 1480 * np.outer(waveform, np.where(rho < 0.3, 1, backflow))

    exam = acquire(Tube(radius_mm=16, axis=(0, 0, 1), profile=jet), centred_grid((12, 28, 28), 2.0))
    assert np.array_equal(prepare(exam).exam.velocity, exam.velocity)


def test_wraps_that_remain_are_counted_and_warned_of():
    tube = Tube(radius_mm=12, axis=(0, 0, 1), profile=power_law(1000, 2, BEAT))
    prepared = prepare(wrapped(acquire(tube, centred_grid((8, 32, 32), 1.0)), 200))
    assert prepared.corrections.wraps_left > 100
    assert any("still jump" in text for text in prepared.warnings)


def test_wraps_in_a_lumen_too_noisy_to_repair_are_warned_of():
    patient = sound_patient()
    noise = np.random.default_rng(0).normal(0, 190, patient.exam.velocity.shape).astype(np.float32)
    noisy = replace(patient, exam=replace(patient.exam, velocity=patient.exam.velocity + noise))
    prepared = prepare(wrapped(noisy.exam, 700), ONLY_UNWRAP)
    assert lumen_errors(prepared, noisy) > 1000
    assert any(
        "in the aorta still jump" in each for each in with_residual_aliasing(prepared, patient.truth).warnings
    )


def test_wraps_outside_the_mask_raise_no_warning():
    patient = sound_patient()
    prepared = prepare(wrapped(patient.exam, 700), ONLY_UNWRAP)
    assert lumen_errors(prepared, patient) == 0
    assert any("in the vessels still jump" in text for text in prepared.warnings)
    confined = with_residual_aliasing(prepared, patient.truth)
    assert confined.corrections.wraps_left == 0
    assert not any("jump" in text for text in confined.warnings)


def test_wraps_are_counted_in_an_exam_marked_as_corrected():
    patient = sound_patient()
    prepared = prepare(replace(wrapped(patient.exam, 700), corrected=True))
    assert with_residual_aliasing(prepared, patient.truth).corrections.wraps_left > 100


def test_a_clean_exam_is_untouched():
    exam = sound_patient().exam
    assert np.array_equal(prepare(exam, ONLY_UNWRAP).exam.velocity, exam.velocity)


@pytest.mark.parametrize(
    ("venc", "reason"), [(None, "VENC is unknown"), (np.full(3, 150.0), "exceed the VENC")]
)
def test_an_unknown_or_impossible_venc_is_never_used(venc, reason):
    damaged = replace(wrapped(sound_patient().exam, 600), venc_mm_s=venc)
    prepared = prepare(damaged, ONLY_UNWRAP)
    assert np.array_equal(prepared.exam.velocity, damaged.velocity)
    assert prepared.corrections.wraps_fixed is None
    assert any(reason in text for text in prepared.warnings)


def test_wraps_are_counted_when_unwrapping_is_off():
    damaged = wrapped(sound_patient().exam, 600)
    prepared = prepare(damaged, PreparationParameters(unwrap=False))
    assert prepared.corrections.wraps_left >= prepare(damaged).corrections.wraps_fixed > 100
    assert any("look wrapped" in text for text in prepared.warnings)


@given(st.integers(0, 10_000))
def test_the_cut_is_the_cheapest_of_all_choices(seed):
    random = np.random.default_rng(seed)
    nodes, edges = random.integers(-8, 9, 7) / 4, random.integers(0, 5, 14) / 4
    tails = random.integers(7, size=14)
    heads = (tails + random.integers(1, 7, 14)) % 7

    def cost(chosen):
        return nodes[chosen].sum() + edges[chosen[tails] & ~chosen[heads]].sum()

    cheapest = min(cost(np.array(each)) for each in product((False, True), repeat=7))
    assert cost(min_cut(nodes, tails, heads, edges)) == cheapest
