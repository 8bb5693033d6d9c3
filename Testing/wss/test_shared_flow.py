"""Flow on exams that were simulated independently of the product."""

import pytest

from aortaflow.corrections.prepare import prepare
from aortaflow.io.masks import read_mask
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.reading import read_exam
from aortaflow.results.analysis import analyse
from support.beats import PARABOLA
from support.shared import EXAMS, exam_path, facts, needs_shared, truth_path

# The manual's errors, in percent.
CLAIMS = {"dilated-siemens": 0.6, "aliased-sequences": 1.6, "high-venc-nifti": 1.0}


@needs_shared
@pytest.mark.parametrize("name", EXAMS)
def test_ascending_flow_from_the_truth(name):
    known = facts(name)
    prepared = prepare(read_exam(exam_path(name), ReadParameters(rr_ms=known["rr_ms"])))
    analysis = analyse(prepared, read_mask(truth_path(name)), PARABOLA)
    assert analysis.regions["ascending"].net_flow_ml == pytest.approx(
        known["ascending_net_flow_ml"], rel=(CLAIMS[name] + 0.05) / 100
    )
    assert not [
        text for text in analysis.warnings if text.startswith(("Net flow", "Descending", "The diameter"))
    ]
    assert analysis.pulse_wave.velocity_m_s is None
