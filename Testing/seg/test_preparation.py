"""Systole, and `prepare` as a whole on phantoms and on the shared exams."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aortaflow.core.errors import InputError
from aortaflow.core.grid import Grid
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.corrections.prepare import prepare
from aortaflow.io.masks import read_mask
from aortaflow.io.reading import read_exam
from support import faults, shared
from support.phantoms import Tube, acquire, centred_grid, power_law

WAVEFORMS = (
    [1],
    [1, 1, 1],
    [0.2, 1, -0.3],
    [1] * 8,
    [0.1, 0.7, 1, 0.5, -0.1, 0, 0, 0],
    np.sin(np.arange(12) / 2),
)


@pytest.mark.parametrize(
    "case",
    [
        {},
        {"seed": 1, "coverage": "axial"},
        {"seed": 2, "coverage": "coronal"},
        {"seed": 3, "ascending_diameter_mm": 55, "jet_cm_s": 350, "venc_cm_s": 400},
    ],
)
def test_systole_is_the_peak_in_the_ascending_aorta(case):
    patient = faults.sound_patient(**case)
    prepared, facts = prepare(patient.exam), patient.facts
    flow = np.array(facts["ascending_flow_ml_s"])
    assert prepared.ascending_found
    assert patient.truth.voxels[
        tuple(np.rint(patient.exam.grid.to_index(prepared.ascending_point)).astype(int))
    ]
    assert np.linalg.norm(prepared.ascending_point - facts["ascending_ras_mm"]) < 45
    assert flow[prepared.systolic_frame] > 0.97 * flow.max()
    assert np.corrcoef(prepared.ascending_mm_s, flow)[0, 1] > 0.98


def test_a_right_arch_is_found_as_a_left_one_is():
    exam, mirror = faults.sound_patient().exam, np.diag([-1.0, 1, 1, 1])
    grid = Grid(exam.grid.shape, mirror @ exam.grid.ijk_to_ras)
    mirrored = replace(
        faults.transformed(exam, mirror[:3, :3]), grid=grid, encoding=exam.encoding * [-1, 1, 1]
    )
    left, right = prepare(exam), prepare(mirrored)
    assert right.corrections.direction_verdict == "confirmed"
    assert right.ascending_point * [-1, 1, 1] == pytest.approx(left.ascending_point, abs=4)


def test_a_plain_tube_is_crossed_at_its_strongest_flow():
    tube = Tube(radius_mm=14, profile=power_law(1000, 2, [0.2, 0.5, 1, 0.1]))
    prepared = prepare(acquire(tube, centred_grid((32, 32, 32), 2.0, left_handed=True)))
    assert not prepared.ascending_found
    assert prepared.ascending_normal == pytest.approx(tube.direction, abs=0.01)
    # Poiseuille flow has a mean of half its peak; the section may reach a little past the wall.
    assert prepared.ascending_mm_s == pytest.approx([100, 250, 500, 50], rel=0.3)


@pytest.mark.parametrize(
    ("waveform", "warned"),
    [([0, 1, 0.45, -0.1, 0, 0, 0, 0, 0, 0], False), ([0, 0, 0.9, 1, 0, 0.6, -0.3, 0.5, -0.4, 0.7], True)],
)
def test_a_curve_that_is_no_heartbeat_is_warned_of(waveform, warned):
    exam = acquire(Tube(profile=power_law(waveform=waveform)), centred_grid((16, 16, 16), 2.0))
    assert any("may not be systole" in text for text in prepare(exam).warnings) == warned


def test_the_user_can_choose_the_frame():
    exam = acquire(Tube(profile=power_law(waveform=[0.2, 1, 0.3])), centred_grid((16, 16, 16), 2.0))
    prepared = pickle.loads(pickle.dumps(prepare(exam, PreparationParameters(frame=2))))
    assert (prepared.frame, prepared.systolic_frame, prepared.frame_chosen) == (2, 1, True)
    with pytest.raises(InputError, match="no frame 3"):
        prepare(exam, PreparationParameters(frame=3))


@pytest.mark.filterwarnings("error")
@settings(max_examples=120)
@given(
    shape=st.sampled_from([(24, 24, 24), (30, 20, 22), (3, 4, 5), (1, 16, 16), (1, 1, 1)]),
    spacing_mm=st.sampled_from([0.5, 2.4]),
    width=st.sampled_from([0.2, 0.35, 0.48, 2]),
    axis=st.sampled_from([(0, 0, 1), (1, 2, 3), (0, 1, -1)]),
    waveform=st.sampled_from(WAVEFORMS),
    peak_mm_s=st.sampled_from([0, 30, 300, 1400]),
    power=st.sampled_from([2, 9, 200]),
    background=st.sampled_from([0, 0.3, 1]),
    noise_mm_s=st.sampled_from([0, 5]),
    left_handed=st.booleans(),
)
def test_no_tube_is_damaged(shape, spacing_mm, width, axis, waveform, peak_mm_s, power, left_handed, **scan):
    tube = Tube(
        radius_mm=width * spacing_mm * max(shape), axis=axis, profile=power_law(peak_mm_s, power, waveform)
    )
    exam = acquire(tube, centred_grid(shape, spacing_mm, left_handed=left_handed), **scan)
    exam.velocity.flags.writeable = exam.magnitude.flags.writeable = False
    prepared = prepare(exam)
    assert np.abs(prepared.exam.velocity - exam.velocity).max() <= 0.002 * peak_mm_s + scan["noise_mm_s"] / 2
    assert prepared.corrections.reversed_frames == ()
    assert np.isfinite([*prepared.ascending_mm_s, *prepared.ascending_normal, prepared.noise_mm_s]).all()


@shared.needs_shared
@pytest.mark.parametrize("name", shared.EXAMS)
def test_shared_exam(name):
    exam, facts = read_exam(shared.exam_path(name)), shared.facts(name)
    truth, prepared = read_mask(shared.truth_path(name)).on(exam.grid), prepare(exam)
    assert prepared.systolic_frame == facts["systolic_frame"]
    assert prepared.corrections.direction_verdict == "confirmed"
    assert prepared.warnings == exam.warnings
    net_ml = faults.ascending_net_flow_ml(prepared.exam, truth, facts["rr_ms"])
    claimed_percent = {"dilated-siemens": 0.5, "aliased-sequences": 3.5, "high-venc-nifti": 0.9}[name]
    assert net_ml == pytest.approx(facts["ascending_net_flow_ml"], rel=(claimed_percent + 0.05) / 100)

    _, restored, *changed = faults.unwrapping_scores(prepare(exam, faults.ONLY_UNWRAP).exam, truth.voxels)
    assert restored >= 0.9995
    assert round(100 * max(changed), 3) <= 0.001

    recovered = prepare(faults.mixed_up(exam, faults.MIX_UPS[29], np.eye(3))).exam
    assert np.abs(recovered.velocity - prepared.exam.velocity)[:, truth.voxels].max() < 10
