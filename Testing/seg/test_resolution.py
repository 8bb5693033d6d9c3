"""The acquired resolution, against interpolation that the tests put in."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import fft

from aortaflow.core.exam import Exam
from aortaflow.corrections.frame_interpolation import acquired_frames
from aortaflow.corrections.prepare import prepare
from aortaflow.corrections.resampling import as_acquired, on_stored_frames
from aortaflow.corrections.zero_filling import acquired_spacing_mm
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.results.analysis import analyse
from support.beats import PARABOLA, WaveTube, analysed
from support.faults import sound_patient, wrapped
from support.interpolation import rounded, with_frames, zero_filled
from support.phantoms import Tube, acquire, centred_grid, filtered, mask_of, power_law, womersley

SHAPE, SPACING_MM = (16, 25, 30), 2.5


@cache
def still_body(frames=4, snr=10.0, shape=SHAPE):
    """Four-point images of a block of tissue in air, with white complex noise."""
    random = np.random.default_rng(0)
    signals = random.normal(0, 1 / snr, (4, frames, *shape, 2)) @ [1, 1j]
    signals[..., 4:-3, 5:-2] += 1
    return Exam(
        grid=centred_grid(shape, SPACING_MM),
        magnitude=np.abs(signals).mean(axis=0).astype(np.float32),
        velocity=np.moveaxis(np.angle(signals[1:] / signals[0]) * 1500 / np.pi, 0, -1).astype(np.float32),
        times_ms=np.arange(frames) * 900 / frames,
        rr_ms=900.0,
        venc_mm_s=np.full(3, 1500.0),
    )


def lines_of(exam):
    return exam.grid.spacing_mm * exam.grid.shape / acquired_spacing_mm(exam)


@settings(max_examples=10)
@given(st.tuples(*[st.sampled_from([1, 1.1, 1.25, 1.5, 1.8, 2])] * 3), st.booleans())
def test_zero_filling_is_found_to_a_line(factors, averaged):
    exam = rounded(zero_filled(still_body(), factors, averaged=averaged))
    assert lines_of(exam) == pytest.approx(SHAPE, abs=1.001)


@pytest.mark.parametrize("taper", [0, 0.6, 1])
def test_a_filter_is_not_taken_for_zero_filling_and_does_not_hide_it(taper):
    exam = filtered(still_body(), taper=taper)
    assert lines_of(exam) == pytest.approx(SHAPE)
    # Hann's window leaves no edge, so its width is extrapolated.
    assert lines_of(zero_filled(exam, (1, 2, 2))) == pytest.approx(SHAPE, rel=0.15 if taper == 1 else 0.04)


def test_zero_filling_twice_shows_the_first_edge():
    exam = filtered(still_body(), acquired=0.75, taper=0.3)
    kept = [np.count_nonzero(np.abs(fft.fftfreq(size)) <= 0.375) for size in SHAPE]
    assert lines_of(exam) == pytest.approx(kept, abs=1.001)
    assert lines_of(zero_filled(exam, (1.5, 1, 2))) == pytest.approx(kept, abs=1.001)


@pytest.mark.parametrize("blur", ["point", "box", "k-space"])
def test_a_tube_without_noise_is_left_alone(blur):
    exam = acquire(Tube(profile=womersley(10)), centred_grid((16, 16, 16), 2.0), blur=blur)
    prepared = prepare(exam).exam
    assert as_acquired(prepared) is prepared


def test_zero_filling_shows_without_noise_too():
    exam = acquire(
        Tube(profile=power_law(waveform=[1, 0.3])), centred_grid((20, 20, 20), 2.0), blur="k-space"
    )
    assert prepare(zero_filled(exam, (1, 1.5, 2))).exam.resolution_mm == pytest.approx([2, 2, 2], rel=0.06)


@settings(max_examples=12)
@given(
    st.integers(13, 36),
    st.sampled_from(["linear", "cubic", "fourier"]),
    st.booleans(),
    st.sampled_from(["periodic", "held", "shared"]),
)
def test_interpolated_frames_are_counted(frames, kernel, complex_images, ends):
    exam = with_frames(still_body(12), frames, kernel, complex_images=complex_images, ends=ends)
    assert acquired_frames(rounded(exam)) == 12


def test_gating_that_interpolates_each_line_at_its_own_times_is_seen():
    exam = with_frames(still_body(12), 24)
    # Half of k-space was acquired one stored frame later than the rest.
    spectrum = fft.fft(exam.velocity, axis=2)
    late = np.abs(np.rint(fft.fftfreq(SHAPE[1], 1 / SHAPE[1]))) % 2 == 1
    spectrum[:, :, late] = np.roll(spectrum[:, :, late], 1, axis=0)
    exam = replace(exam, velocity=fft.ifft(spectrum, axis=2).real)
    assert acquired_frames(exam) == pytest.approx(12, abs=2)
    assert prepare(replace(exam, acquired_frames=12.3)).exam.resolved_frames == 12


def test_the_images_overrule_a_header_and_the_report_says_so():
    exam = replace(still_body(12), acquired_spacing_mm=np.array([5.0, 2.5, 2.5]), acquired_frames=8)
    prepared = prepare(exam)
    assert as_acquired(prepared.exam) is prepared.exam
    assert "2.5 × 2.5 × 5.0 mm, which the images contradict" in prepared.corrections.texts[-1]
    assert "8 frames, which the images contradict" in prepared.corrections.texts[-1]


def test_a_header_stands_where_the_images_do_not_tell():
    exam = acquire(Tube(profile=womersley(10)), centred_grid((16, 16, 16), 2.0))
    prepared = prepare(replace(exam, acquired_spacing_mm=np.array([3.0, 1.0, 2.0]), acquired_frames=9.2))
    assert prepared.exam.resolution_mm == pytest.approx([3, 2, 2])
    assert Cycle.of(prepared.exam).acquired_step_ms == pytest.approx(850 / 9)


def test_the_acquired_voxels_come_back_in_their_places():
    exam = acquire(Tube(), centred_grid((21, 21, 21), 2.0), blur="k-space")
    stored = replace(zero_filled(exam, (1.4, 2, 1.7)), acquired_spacing_mm=exam.grid.spacing_mm)
    found = as_acquired(stored, (slice(8, 22), slice(12, 30), slice(10, 26)))
    box = exam.grid.box_of(found.grid)
    np.testing.assert_allclose(found.velocity, exam.velocity[:, *box], atol=15)
    np.testing.assert_allclose(found.magnitude, exam.magnitude[:, *box], atol=0.02)


@pytest.mark.parametrize(
    ("frames", "kernel", "complex_images"),
    [(30, "linear", False), (30, "linear", True), (17, "fourier", True)],
)
def test_interpolated_frames_are_corrected_as_the_acquired_ones(frames, kernel, complex_images):
    patient = sound_patient()
    exam, lumen = wrapped(patient.exam, 900), patient.truth.voxels
    plain = prepare(exam)
    prepared = prepare(with_frames(exam, frames, kernel, complex_images=complex_images))
    assert plain.corrections.wraps_fixed > 100
    assert prepared.exam.frames == frames
    assert f"The {frames} frames were interpolated from 12." in prepared.corrections.texts[-1]
    assert prepared.corrections.offset_reliable
    assert prepared.noise_mm_s == pytest.approx(plain.noise_mm_s, rel=0.05)
    assert abs(prepared.systolic_frame - patient.facts["systolic_frame"] * frames / 12) <= 0.5
    found = as_acquired(prepared.exam)
    np.testing.assert_allclose(found.times_ms, exam.times_ms, atol=0.1)
    assert np.percentile(np.abs(found.velocity - patient.exam.velocity)[:, lumen], 99.5) < 20
    carried = on_stored_frames(np.arange(12.0), prepared.exam)
    assert carried[prepared.systolic_frame] == pytest.approx(patient.facts["systolic_frame"])
    assert Cycle.of(prepared.exam).as_acquired(carried)[0] == pytest.approx(np.arange(12))


def test_pulse_wave_velocity_is_judged_by_the_acquired_frames():
    def pulse_wave(acquired, stored):
        tube = WaveTube(axis=(0, 0, 1), frames=acquired)
        grid = centred_grid((70, 14, 14), 2.5)
        exam = with_frames(acquire(tube, grid, noise_mm_s=10), stored)
        return analysed(exam, mask_of(tube, grid)).pulse_wave

    assert "acquired 71 ms apart" in pulse_wave(12, 24).withheld
    assert pulse_wave(25, 32).velocity_m_s == pytest.approx(6, rel=0.1)


def test_zero_filling_makes_no_peak_and_no_aliasing_of_noise():
    tube, grid = Tube(profile=power_law(waveform=[0.1, 0.6, 1, 0.4, 0, 0])), centred_grid((16, 16, 16), 2.5)
    # The surroundings are lung, whose phase is random, and the mask takes in a little of it.
    exam = acquire(tube, grid, blur="k-space", background=0.02, noise_mm_s=140)
    plain, filled = (
        analyse(prepare(replace(each, corrected=True)), mask_of(tube, each.grid, grow_mm=0.8), PARABOLA)
        for each in (exam, zero_filled(exam, (2, 2, 2)))
    )
    peaks = [each.regions["whole"].peak_velocity_cm_s for each in (plain, filled)]
    # Eight times the voxels sample the noise's highest crests better.
    assert peaks[1] == pytest.approx(peaks[0], rel=0.2)
    assert filled.has_notice("noise") and plain.has_notice("noise")
    assert not filled.has_notice("above_venc", "residual_aliasing")
