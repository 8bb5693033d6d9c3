"""An aorta in a file that states neither its orientation nor its signs."""

import numpy as np
import pytest

from aortaflow.core.errors import InputError, WhichOrientation
from aortaflow.corrections.prepare import prepare
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.reading import read_exam
from aortaflow.io.sequences import write_sequences
from support.faults import sound_patient
from support.research_writers import flownet_of


def mirrored(letters):
    return letters.translate(str.maketrans("LR", "RL"))


def test_a_sagittal_exam_needs_no_answer_and_its_signs_are_put_right(tmp_path):
    patient = sound_patient()
    prepared = prepare(read_exam(flownet_of(patient.exam, tmp_path / "a.h5", "LIP", signs=(1, -1, 1))))
    assert prepared.corrections.directions == "+1,+2,-3"
    assert prepared.systolic_frame == patient.facts["systolic_frame"]
    assert prepared.ascending_normal[2] > 0.5


@pytest.mark.parametrize("letters", ["SPL", "PIL", "RAS", "LIA"])
def test_any_other_is_asked_about_with_the_answer_that_fits(tmp_path, letters):
    path = flownet_of(sound_patient().exam, tmp_path / "a.h5", letters, signs=(-1, 1, 1))
    with pytest.raises(WhichOrientation) as asked:
        prepare(read_exam(path))
    assert set(asked.value.choices) == {letters, mirrored(letters)}
    prepared = prepare(read_exam(path, ReadParameters(orientation=letters)))
    assert prepared.corrections.direction_verdict == "changed"
    assert np.argmax(prepared.ascending_normal) == 2


def test_conversion_does_not_hide_a_wrong_assumption(tmp_path):
    write_sequences(read_exam(flownet_of(sound_patient().exam, tmp_path / "a.h5", "SPL")), tmp_path / "out")
    with pytest.raises(InputError, match="Convert the original files again, with the orientation SP"):
        prepare(read_exam(tmp_path / "out"))
