import numpy as np
import pytest

from aortaflow.core.exam import Exam
from aortaflow.core.grid import Grid
from aortaflow.simulation.reconstruction import with_doubled_frames, zero_filled


def exam_of(magnitude, velocity):
    return Exam(
        grid=Grid(magnitude.shape[1:], np.eye(4)),
        magnitude=magnitude.astype(np.float32),
        velocity=np.broadcast_to(velocity, (*magnitude.shape, 3)).astype(np.float32),
        times_ms=np.array([100.0, 500.0]),
        rr_ms=800.0,
        encoding=np.eye(3),
        venc_mm_s=np.full(3, 1000.0),
    )


def test_zero_filling_drops_fine_detail_and_keeps_an_even_flow():
    coarse, fine = (np.cos(2 * np.pi * cycles * np.arange(16) / 16) for cycles in (2, 6))
    exam = exam_of(np.broadcast_to(5 + coarse + fine, (2, 4, 4, 16)), [300, -900, 1500])
    filled = zero_filled(exam, (1, 1, 0.5))
    np.testing.assert_allclose(filled.magnitude[0, 0, 0], 5 + coarse, atol=1e-4)
    np.testing.assert_allclose(filled.velocity, exam.velocity, atol=0.1)


def test_doubled_frames_lie_between_their_neighbours_around_the_beat():
    doubled = with_doubled_frames(exam_of(np.ones((2, 2, 2, 2)) * np.reshape([2, 6], (2, 1, 1, 1)), 0))
    assert doubled.times_ms == pytest.approx([100, 300, 500, 700])
    assert doubled.magnitude[:, 0, 0, 0] == pytest.approx([2, 4, 6, 4])
