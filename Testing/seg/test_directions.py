"""The direction check, against mix-ups that the tests put in."""

from dataclasses import replace

import numpy as np
import pytest

from aortaflow.core.errors import InputError
from aortaflow.core.notices import Notice
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.corrections.prepare import prepare
from support.faults import MIX_UPS, mixed_up, sound_patient, transformed, wrapped
from support.phantoms import Tube, acquire, centred_grid, power_law


def assert_restored(prepared, patient):
    errors = np.abs(prepared.exam.velocity - patient.exam.velocity)[:, patient.truth.voxels]
    assert np.percentile(errors, 99.9) < 20  # axes that differ by a degree cannot be told apart
    assert prepared.systolic_frame == patient.facts["systolic_frame"]


def test_right_directions_are_confirmed():
    prepared = prepare(sound_patient().exam)
    assert prepared.corrections.direction_verdict == "confirmed"
    assert prepared.warnings == ()


@pytest.mark.parametrize("number", range(1, 48))
def test_every_mix_up_is_undone_and_said_first(number):
    patient = sound_patient()
    exam = mixed_up(patient.exam, MIX_UPS[number], patient.exam.encoding if number % 2 else np.eye(3))
    prepared = prepare(replace(exam, notices=(Notice("other", "From the reader."),)))
    assert_restored(prepared, patient)
    assert "directions were wrong" in prepared.warnings[0]
    assert prepared.warnings[-1] == "From the reader."


def test_slab_components_put_on_the_patients_axes_are_turned():
    patient = sound_patient()
    exam = replace(transformed(patient.exam, patient.exam.encoding), encoding=np.eye(3))
    prepared = prepare(exam)
    assert_restored(prepared, patient)
    # What was reported is what the user can set.
    again = prepare(exam, PreparationParameters(directions=prepared.corrections.directions))
    assert np.array_equal(again.exam.velocity, prepared.exam.velocity)


def test_a_venc_travels_with_its_component():
    patient = sound_patient()
    venc, order = np.array([600, 800, 500]), [2, 0, 1]
    exam = mixed_up(wrapped(patient.exam, venc), np.eye(3)[order], patient.exam.encoding)
    prepared = prepare(replace(exam, venc_mm_s=venc[order]))
    assert_restored(prepared, patient)
    original_axis = np.abs(prepared.exam.encoding @ patient.exam.encoding.T).argmax(axis=1)
    assert np.array_equal(prepared.exam.venc_mm_s, venc[original_axis])


@pytest.mark.parametrize("axis", [(0, 0, 1), (0, 0, -1), (0.36, 0.48, 0.8)])
@pytest.mark.parametrize("number", [0, 7, 32])
def test_a_plain_tube_keeps_its_header(axis, number):
    tube = Tube(axis=axis, profile=power_law(waveform=[0.2, 1, 0.3]))
    exam = mixed_up(acquire(tube, centred_grid((28, 28, 28), 2.0)), MIX_UPS[number], np.eye(3))
    prepared = prepare(exam)
    assert prepared.corrections.direction_verdict == "inconclusive"
    assert np.array_equal(prepared.exam.velocity, exam.velocity)
    assert any("may be wrong" in text for text in prepared.warnings) == (number == 32)


@pytest.mark.parametrize("choice", [{"directions": "1,2,3"}, {"check_directions": False}])
def test_the_user_can_keep_wrong_directions(choice):
    patient = sound_patient()
    exam = transformed(patient.exam, -np.eye(3))
    prepared = prepare(exam, PreparationParameters(correct_offset=False, **choice))
    assert np.array_equal(prepared.exam.velocity, exam.velocity)
    assert prepared.systolic_frame == patient.facts["systolic_frame"]


def test_the_users_mapping_reads_as_documented():
    exam = acquire(Tube(), centred_grid((12, 12, 12), 2.0))
    velocity = prepare(exam, PreparationParameters(directions="+2, -1, +3")).exam.velocity
    assert velocity == pytest.approx(exam.velocity[..., [1, 0, 2]] * [1, -1, 1])


@pytest.mark.parametrize("text", ["1,1,2", "1,2", "x,y,z", "table:1,2,3"])
def test_a_bad_mapping_is_refused(text):
    with pytest.raises(InputError, match="once each"):
        prepare(sound_patient().exam, PreparationParameters(directions=text))


@pytest.mark.parametrize(("after_systole", "offset_mm_s"), [(0, 0), (0, 30), (6, 30)])
def test_a_reversed_frame_is_flagged_and_left(after_systole, offset_mm_s):
    patient = sound_patient()
    frame = patient.facts["systolic_frame"] + after_systole
    velocity = patient.exam.velocity + offset_mm_s
    velocity[frame] *= -1
    prepared = prepare(replace(patient.exam, velocity=velocity), PreparationParameters(correct_offset=False))
    assert prepared.corrections.reversed_frames == (frame,)
    assert f"backward in frame {frame}" in prepared.warnings[0]
    assert np.array_equal(prepared.exam.velocity, velocity)


def test_a_leaking_valve_is_not_a_reversed_frame():
    prepared = prepare(sound_patient(regurgitant_fraction=0.6).exam)
    assert prepared.corrections.reversed_frames == ()
    assert prepared.corrections.direction_verdict == "confirmed"


@pytest.mark.parametrize("velocities_turn", [True, False])
def test_a_sagittal_exam_that_is_said_to_be_axial_is_named(velocities_turn):
    exam = sound_patient().exam
    # Slices go to the head's axis, rows to the left, and the head to the front.
    turn = np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]])
    matrix = exam.grid.ijk_to_ras.copy()
    matrix[:3] = turn @ matrix[:3]
    exam = replace(exam, grid=replace(exam.grid, ijk_to_ras=matrix))
    if velocities_turn:
        exam = replace(transformed(exam, turn), encoding=exam.encoding @ turn.T)
    first = prepare(exam).notices[0]
    assert first.code == "wrong_orientation"
    assert "axial slices" in first.text
    assert "patient's front" in first.text
