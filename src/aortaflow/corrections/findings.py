"""Everything that the corrections need to know, found before any velocity is rewritten."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.exam import Exam
from aortaflow.core.progress import Progress
from aortaflow.core.sampling import series_at
from aortaflow.corrections.background_phase import (
    BackgroundPhase,
    plain_offset,
    robust_offset,
)
from aortaflow.corrections.directions import (
    DirectionMapping,
    Verdict,
    check_directions,
    named_axes,
    reversed_in_flow,
    reversed_in_tissue,
    untested,
)
from aortaflow.corrections.orientation import check_assumed_orientation
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.corrections.resolution import Resolution, find_resolution
from aortaflow.corrections.systole import SystolicFlowField, systolic_flow_field
from aortaflow.corrections.unwrapping import Wraps, find_wraps
from aortaflow.corrections.velocity_statistics import FEWEST_FRAMES, likeness_to_blood, velocity_statistics


@dataclass(frozen=True, kw_only=True, eq=False)
class Findings:
    """Offset and wraps are sought even when they are not to be corrected, so that users can be warned."""

    resolution: Resolution
    offset: BackgroundPhase
    region: Integers  # flat indices of the vessels and a margin
    wraps: Wraps  # in the acquired frames, if those could be recovered
    unwrapped: Floats | None  # in that case [t, region, 3], interpolated again to the stored frames
    reversed_frames: tuple[int, ...]
    verdict: Verdict
    matrix: Floats  # the verdict's mapping, for RAS vectors
    pattern: SystolicFlowField  # under that mapping


def examine(stored: Exam, parameters: PreparationParameters, progress: Progress) -> Findings:
    chosen = DirectionMapping.parsed(parameters.directions) if parameters.directions else None
    progress("Finding the acquired resolution", 0.0)
    resolution = find_resolution(stored)
    interpolation = resolution.interpolation
    recovered = interpolation if interpolation and interpolation.exact else None
    # Interpolation smears a wrap over the frames around it, where it is no longer a whole turn.
    exam = resolution.independent if recovered else stored

    progress("Measuring the phase offset", 0.1)
    statistics = velocity_statistics(resolution.independent)
    offset = (robust_offset if parameters.offset_fit == "robust" else plain_offset)(
        resolution.independent, statistics
    )

    progress("Looking for wrapped velocities", 0.5)
    # Flow at twice the VENC seems to be at rest, and leaves holes in the vessels unless other frames show it.
    region = ndimage.binary_dilation(offset.vessels, iterations=1 if exam.frames >= FEWEST_FRAMES else 3)
    # A background blanked to zero is kept: like a wall, it tells which side of a jump is the wrapped one.
    region[region.copy()] = statistics.signal[region] | ~statistics.mean[region].any(axis=1)
    voxels = np.flatnonzero(region)
    series = series_at(exam.velocity, voxels)
    # Against its neighbours, a reversed frame would look wrapped.
    backward = reversed_in_tissue(exam.velocity, offset)
    series[backward] *= -1
    likeness = likeness_to_blood(statistics, region)
    if exam.corrected and exam.venc_mm_s is not None:
        wraps = Wraps(encoding=exam.encoding, skipped="the exam is marked as corrected")
    else:
        noise = statistics.noise_mm_s[region] * statistics.mean[region].any(axis=1)
        blood = offset.vessels[region] & (likeness > 0.5)
        wraps = find_wraps(exam, region, series, noise, blood)
    series[wraps.frames, wraps.voxels] += wraps.changes
    wraps.changes[np.isin(wraps.frames, backward)] *= -1
    unwrapped = None
    if recovered and not wraps.skipped:
        signs = np.where(np.isin(np.arange(exam.frames), backward), -1, 1).astype(np.float32)
        unwrapped = recovered.stored(series * signs[:, None, None])
    if offset.field is not None:
        series -= offset.field[region]
    backward = sorted({*backward, *reversed_in_flow(series)})

    progress("Checking the directions", 0.8)
    pattern = systolic_flow_field(exam.grid, region, series, np.square(likeness))
    axes = named_axes(exam)
    if chosen:
        verdict = untested("set", pattern, chosen, axes)
    elif parameters.corrections and parameters.check_directions and not exam.corrected:
        verdict = check_directions(pattern, axes)
    else:
        verdict = untested("unchecked", pattern, DirectionMapping(), axes)
    check_assumed_orientation(exam, pattern, verdict)
    matrix = verdict.mapping.matrix(axes)
    return Findings(
        resolution=resolution,
        offset=offset,
        region=voxels,
        wraps=wraps,
        unwrapped=unwrapped,
        reversed_frames=tuple(recovered.nearest[backward].tolist() if recovered else backward),
        verdict=verdict,
        matrix=matrix,
        pattern=pattern.mapped(matrix),
    )
