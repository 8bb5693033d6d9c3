"""An exam on the grid and at the frames that were acquired, before the scanner interpolated them.

Zero-filling adds nothing between the acquired voxels, so the complex images are simply sampled at the
acquired spacing. That gives what the scanner would have stored without it.
"""

from dataclasses import replace

import numpy as np

from aortaflow.core.arrays import WHOLE, Box, Floats
from aortaflow.core.exam import Exam
from aortaflow.core.grid import Grid
from aortaflow.core.threads import in_threads
from aortaflow.corrections.frame_interpolation import FrameInterpolation, periodic_spline

SINC_LOBES = 6


def as_acquired(exam: Exam, box: Box = WHOLE) -> Exam:
    """The exam at its acquired resolution: the same object if that is the stored one.

    Otherwise only `box` is resampled, so place things on the result by RAS, not by index.
    """
    strides = exam.resolution_mm / exam.grid.spacing_mm
    if exam.resolved_frames == exam.frames and np.all(strides == 1):
        return exam
    places = [
        _places(side, size, stride) for side, size, stride in zip(box, exam.grid.shape, strides, strict=True)
    ]
    matrix = exam.grid.ijk_to_ras @ np.diag([*strides[::-1], 1])
    matrix[:3, 3] = exam.grid.to_ras(np.array([each[0] for each in places]))
    k, j, i = map(len, places)
    magnitude, velocity = _sampled(exam, places)
    sampled = replace(exam, grid=Grid((k, j, i), matrix), magnitude=magnitude, velocity=velocity)
    return sampled if exam.resolved_frames == exam.frames else FrameInterpolation.of(exam).undone(sampled)


def on_stored_frames(series: Floats, exam: Exam) -> Floats:
    """Values [t, ...] of the frames of `as_acquired(exam)`, at the frames of `exam`.

    Each acquired frame is shown as it is in the nearest stored one, so that a figure at systole does not
    depend on where the stored frames fall. A periodic cubic fills those between.
    """
    if len(series) == exam.frames:
        return series
    nearest = FrameInterpolation.of(exam).nearest
    around = np.concatenate([[nearest[-1] - exam.frames], nearest, [nearest[0] + exam.frames]])
    places = np.interp(np.arange(exam.frames), around, np.arange(-1, len(series) + 1))
    return np.tensordot(periodic_spline(len(series), places).astype(series.dtype), series, 1)


def on_acquired_frames(series: Floats, exam: Exam) -> Floats:
    """Values [t, ...] of the frames of `exam`, such as a wall's motion, at those of `as_acquired(exam)`."""
    return series if exam.resolved_frames == exam.frames else series[FrameInterpolation.of(exam).nearest]


def _places(side: slice, size: int, stride: float) -> Floats:
    """The fractional stored indices of the acquired voxels that cover a side of a box."""
    start, stop, _ = side.indices(size)
    last = min(np.ceil((stop - 1) / stride), np.floor((size - 0.5) / stride))
    return np.arange(np.floor(start / stride), last + 1) * stride


def _sinc(places: Floats, size: int) -> tuple[slice, Floats]:
    """The voxels that Lanczos interpolation at these places needs, and their weights [place, voxel]."""
    distance = places[:, None] - np.arange(size)
    weights = np.sinc(distance) * np.sinc(distance / SINC_LOBES) * (np.abs(distance) < SINC_LOBES)
    first, last = np.flatnonzero(np.abs(weights).max(axis=0) > 1e-9)[[0, -1]]
    weights = weights[:, first : last + 1]
    return slice(first, last + 1), (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _sampled(exam: Exam, places: list[Floats]) -> tuple[Floats, Floats]:
    """Magnitude and velocity at fractional indices per axis."""
    box, weights = zip(*map(_sinc, places, exam.grid.shape), strict=True)
    nearest = np.ix_(*(each.argmax(axis=1) for each in weights))
    magnitude, velocity = exam.magnitude[:, *box], exam.velocity[:, *box]
    if all(np.allclose(each, np.rint(each), rtol=0, atol=1e-3) for each in places):
        return np.ascontiguousarray(magnitude[:, *nearest]), np.ascontiguousarray(velocity[:, *nearest])

    def interpolated(images: Floats) -> Floats:
        """Of [3, k, j, i], or of frames."""
        for axis, along in enumerate(weights, 1):
            if along.shape[0] == along.shape[1] and np.allclose(along, np.eye(len(along)), atol=1e-6):
                continue
            before, after = images.shape[:axis], images.shape[axis + 1 :]
            images = along @ images.reshape(*before, along.shape[1], -1) if after else images @ along.T
            images = images.reshape(*before, len(along), *after)
        return images

    shape = tuple(map(len, places))
    to_velocity, signal = np.linalg.inv(exam.to_phase).T, magnitude.any()
    sampled = np.empty((exam.frames, *shape, 3), np.float32)

    def fill(frame: int) -> None:
        phase = np.tensordot(exam.to_phase, velocity[frame], (1, 3))
        weight = magnitude[frame] if signal else np.float32(1)
        turn = np.arctan2(interpolated(weight * np.sin(phase)), interpolated(weight * np.cos(phase)))
        # The nearest stored voxel tells how many whole turns unwrapping had added.
        turn += np.float32(2 * np.pi) * np.rint((phase[:, *nearest] - turn) / np.float32(2 * np.pi))
        sampled[frame] = np.tensordot(turn, to_velocity, (0, 0))

    in_threads(fill, range(exam.frames))
    return np.abs(interpolated(magnitude)), sampled
