"""Reconstructions that store more voxels or frames than were acquired."""

from dataclasses import replace

import numpy as np
from scipy import fft

from aortaflow.core.exam import Exam


def zero_filled(exam: Exam, acquired: tuple[float, float, float]) -> Exam:
    """As if only these shares of k-space, along (k, j, i), had been acquired. The grid stays."""
    k, j, i = np.ix_(*(2 * np.abs(fft.fftfreq(size)) for size in exam.grid.shape))
    kept = (k <= acquired[0]) & (j <= acquired[1]) & (i <= acquired[2])
    assert exam.encoding is not None and exam.venc_mm_s is not None

    def truncated(image: np.ndarray) -> np.ndarray:
        return fft.ifftn(fft.fftn(image, axes=(1, 2, 3)) * kept, axes=(1, 2, 3), overwrite_x=True)

    to_phase = (exam.encoding * (np.pi / exam.venc_mm_s)[:, None]).astype(np.float32)
    reference, phases = truncated(exam.magnitude), []
    for axis in to_phase:
        phase = exam.velocity @ axis
        image = truncated(exam.magnitude * (np.cos(phase) + 1j * np.sin(phase)))
        measured = np.angle(image * reference.conj())
        # What was unwrapped stays so.
        phases.append(measured + 2 * np.pi * np.rint((phase - measured) / (2 * np.pi)) * (abs(phase) > np.pi))
    return replace(
        exam, magnitude=np.abs(reference), velocity=np.stack(phases, -1) @ np.linalg.inv(to_phase).T
    )


def with_doubled_frames(exam: Exam) -> Exam:
    """After each frame comes its mean with the next, so frame n becomes frame 2n."""

    def doubled(frames: np.ndarray, following: np.ndarray) -> np.ndarray:
        return np.stack([frames, (frames + following) / 2], 1).reshape(-1, *frames.shape[1:])

    assert exam.times_ms is not None and exam.rr_ms is not None
    return replace(
        exam,
        magnitude=doubled(exam.magnitude, np.roll(exam.magnitude, -1, 0)),
        velocity=doubled(exam.velocity, np.roll(exam.velocity, -1, 0)),
        times_ms=doubled(exam.times_ms, np.r_[exam.times_ms[1:], exam.times_ms[0] + exam.rr_ms]),
    )
