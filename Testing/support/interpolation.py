"""Exams as a scanner stores them once it has interpolated. No code is shared with what undoes it."""

from dataclasses import replace

import numpy as np
from scipy import signal
from scipy.interpolate import make_interp_spline

from aortaflow.core.grid import Grid


def through_complex_images(exam, change, *, averaged=False):
    """Magnitude and velocity after a change to the reference image and the three encoded ones."""
    to_phase = (exam.encoding * (np.pi / exam.venc_mm_s)[:, None]).astype(np.float32)
    reference = change(exam.magnitude)
    magnitude, phases = np.abs(reference), []
    for axis in to_phase:
        phase = exam.velocity @ axis
        image = change(exam.magnitude * (np.cos(phase) + 1j * np.sin(phase)))
        phases.append(np.angle(image * np.sign(reference)))
        if averaged:
            magnitude += np.abs(image)
    velocity = np.stack(phases, axis=-1) @ np.linalg.inv(to_phase).T
    return {"magnitude": magnitude.astype(np.float32), "velocity": velocity.astype(np.float32)}


def zero_filled(exam, factors, *, averaged=False):
    """k-space padded by factors along (k, j, i). The first voxel stays where it is."""
    k, j, i = shape = np.rint(np.multiply(exam.grid.shape, factors)).astype(int).tolist()

    def padded(images):
        for axis, size in enumerate(shape, 1):
            if size != images.shape[axis]:
                images = signal.resample(images, size, axis=axis)
        return images

    matrix = exam.grid.ijk_to_ras @ np.diag([*np.divide(exam.grid.shape, shape)[::-1], 1])
    images = through_complex_images(exam, padded, averaged=averaged)
    return replace(exam, grid=Grid((k, j, i), matrix), **images)


def with_frames(exam, frames, kernel="linear", *, complex_images=False, ends="periodic"):
    """Interpolated in time: "linear", "cubic" or "fourier".

    Past the last frame comes the first (`ends` "periodic") or the last again ("held"), or else the new
    frames end with the old ones ("shared").
    """
    count, knots = exam.frames, np.eye(exam.frames)
    places = np.linspace(0, count - 1, frames) if ends == "shared" else np.arange(frames) * count / frames
    degree = {"linear": 1, "cubic": 3}.get(kernel)
    if degree is None:
        weights = signal.resample(knots, frames)
    elif ends == "periodic":
        spline = make_interp_spline(np.arange(count + 1), knots[[*range(count), 0]], degree, bc_type=ends)
        weights = spline(places)
    else:
        weights = make_interp_spline(np.arange(count), knots, degree)(np.minimum(places, count - 1))

    def change(images):
        return np.tensordot(weights.astype(np.float32), images, 1)

    images = (
        through_complex_images(exam, change)
        if complex_images
        else {"magnitude": np.abs(change(exam.magnitude)), "velocity": change(exam.velocity)}
    )
    times = exam.times_ms
    return replace(
        exam, times_ms=None if times is None else times[0] + places * np.diff(times).mean(), **images
    )


def rounded(exam):
    """Stored in 12 bits, as DICOM images are."""
    step, unit = exam.venc_mm_s / 2048, exam.magnitude.max() / 1500
    velocity = np.rint(exam.velocity @ (exam.encoding.T / step).astype(np.float32))
    velocity = velocity @ (step[:, None] * np.linalg.inv(exam.encoding).T).astype(np.float32)
    return replace(exam, magnitude=np.rint(exam.magnitude / unit), velocity=velocity)
