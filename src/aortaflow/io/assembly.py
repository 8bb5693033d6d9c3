"""From the stacks of one acquisition to an Exam."""

from dataclasses import replace
from functools import reduce

import numpy as np

from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.errors import InputError, WhichFrameStep
from aortaflow.core.exam import Exam
from aortaflow.core.grid import Grid
from aortaflow.core.notices import Notice
from aortaflow.core.progress import Progress
from aortaflow.io import units
from aortaflow.io.files import Steps, check_voxels, describe_shape, run_in_turn, run_together
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.roles import encoded_directions, find_roles
from aortaflow.io.scans import told_by_numbers
from aortaflow.io.stack import Layout, Stack

# Directions are sampled a repetition or a few apart, so their times may differ by part of a frame.
TIME_TOLERANCE_FRAMES = 0.5
# Noise hardly ever puts all three components on the lowest stored value; a blanked background does.
LEAST_BLANKED_SHARE = 0.001
LOWEST_STEP = 2e-4  # of the VENC: under half a step of 12 bits
# Of stored to acquired frames. A repetition time outside these is not the length of a frame.
INTERPOLATED_IN_TIME = (1.05, 4.0)
ANGIOGRAM_MAGNITUDE = Notice(
    "angiogram_magnitude",
    "The magnitude is labelled as an angiogram. If slow blood is dark in it, the contour will be too narrow.",
)
SCANS_BY_NUMBER = Notice(
    "scans_by_number",
    "Only their numbers tell this scan's series from another's. If the series were renumbered, "
    "the two scans may be mixed.",
)


def assemble(
    members: list[Stack], study: list[Stack], parameters: ReadParameters, progress: Progress
) -> Exam:
    roles = find_roles(members, study, parameters)
    layouts = _alike_layouts([*roles.velocities, *roles.magnitudes])
    first = roles.velocities[0]
    grid, frames = layouts[first].grid, layouts[first].frames
    velocities, encoding = encoded_directions(roles, grid, parameters)
    vencs, notices = units.settle_venc(
        [each.channel.venc_mm_s for each in velocities], parameters.venc_mm_s()
    )
    for stack, venc in zip(velocities, vencs, strict=True):  # ask before the long read
        if unit := stack.channel.unit or parameters.velocity_unit:
            units.to_mm_s(unit, venc, stack.name)
    times_ms = next((each.times_ms for each in layouts.values() if each.times_ms is not None), None)
    if first.is_dicom and times_ms is None and not (parameters.frame_step_ms or parameters.rr_ms):
        raise WhichFrameStep(
            f"The images of {first.name} have lost their trigger times (TriggerTime, 0018,1060). "
            f"Their numbers give the order of the {frames} frames. "
            "Give the time from one frame to the next in ms (--frame-step-ms)."
        )

    magnitude = np.empty((frames, *grid.shape), np.float32)
    # A frame's components are read side by side, then turned into vectors in the same memory.
    components = np.empty((frames, 3, *grid.shape), np.float32)
    work = [layouts[stack].fill(components[:, row]) for row, stack in enumerate(velocities)]
    work.append(_fill_mean([layouts[stack] for stack in roles.magnitudes], magnitude))
    # DICOM's many small reads only queue for the GIL in threads.
    (run_in_turn if first.is_dicom else run_together)(work, "Reading the images", progress)
    units.value_range(magnitude, ", ".join(each.name for each in roles.magnitudes))
    rests, factors, unit_notices = _scales(velocities, components, vencs, parameters)
    notices += unit_notices + [notice for each in layouts.values() for notice in each.notices]
    notices += [ANGIOGRAM_MAGNITUDE] * any(each.channel.is_angiogram for each in roles.magnitudes)
    notices += [SCANS_BY_NUMBER] * (not roles.signs and told_by_numbers(velocities, study))
    if all(vencs):
        notices += _rest_blanked(components, rests, np.array(vencs) / factors)
    exam = Exam(
        grid=grid,
        magnitude=magnitude,
        velocity=_to_vectors(components, rests, np.linalg.inv(encoding) * factors),
        times_ms=times_ms,
        rr_ms=next((each.rr_ms for each in layouts.values() if each.rr_ms), None),
        encoding=encoding,
        venc_mm_s=np.array(vencs) if all(vencs) else None,
        disputed_signs=" ".join(dict.fromkeys(filter(None, (each.channel.disputed for each in velocities)))),
        acquired_spacing_mm=layouts[first].acquired_spacing_mm,
        format=first.origin.format,
        notices=tuple(dict.fromkeys(notices)),
        identity=first.origin.identity,
    )
    exam = units.with_timing(exam, parameters, infer_rr=not first.origin.format.endswith("NIfTI"))
    return _with_acquired_frames(exam, layouts[first].acquired_step_ms)


def _with_acquired_frames(exam: Exam, acquired_step_ms: float) -> Exam:
    if exam.times_ms is None or exam.frames < 2:
        return exam
    ratio = acquired_step_ms / float(np.diff(exam.times_ms).mean())
    least, most = INTERPOLATED_IN_TIME
    return replace(exam, acquired_frames=exam.frames / ratio) if least < ratio <= most else exam


def _alike_layouts(stacks: list[Stack]) -> dict[Stack, Layout]:
    for stack in stacks:
        check_voxels(stack.shape, f"The exam in {stack.name}")
    layouts = {stack: stack.layout() for stack in stacks}
    for stack in stacks[1:]:
        check_alike(stack.name, layouts[stack], stacks[0].name, layouts[stacks[0]])
    return layouts


def check_alike(name: str, layout: Layout, other_name: str, other: Layout) -> None:
    """Refuse two stacks that differ in grid, frames or times."""
    if not layout.grid.matches(other.grid):
        raise InputError(
            f"The grids differ: {name} is {_describe(layout.grid)}, "
            f"but {other_name} is {_describe(other.grid)}."
            + _absent_slices(name, layout.grid, other.grid)
            + _absent_slices(other_name, other.grid, layout.grid)
        )
    if layout.frames != other.frames:
        raise InputError(f"There are {layout.frames} frames in {name} but {other.frames} in {other_name}.")
    if layout.times_ms is None or other.times_ms is None or layout.frames < 2:
        return
    if len(layout.times_ms) != layout.frames or len(other.times_ms) != other.frames:
        raise InputError(f"The frame times in {name} or {other_name} are not one for each frame.")
    apart = np.abs(layout.times_ms - other.times_ms)
    if not apart.max() <= TIME_TOLERANCE_FRAMES * np.abs(np.diff(other.times_ms)).mean():
        frame = int(apart.argmax())
        raise InputError(
            f"Frame {frame} is at {layout.times_ms[frame]:g} ms in {name} "
            f"but at {other.times_ms[frame]:g} ms in {other_name}."
        )


def _describe(grid: Grid) -> str:
    spacing = " × ".join(f"{step:.4g}" for step in grid.spacing_mm[::-1])
    origin = ", ".join(f"{place:.1f}" for place in grid.ijk_to_ras[:3, 3])
    return f"{describe_shape(grid.shape)} voxels of {spacing} mm from RAS ({origin})"


def _absent_slices(name: str, grid: Grid, whole: Grid) -> str:
    """Names the slices that `grid` lacks, if it is `whole` without some at its ends."""
    start = round(float(whole.to_index(grid.ijk_to_ras[:3, 3])[0]))
    kept = slice(start, start + grid.shape[0])
    absent = [str(k) for k in range(whole.shape[0]) if not kept.start <= k < kept.stop]
    if absent and whole.cropped((kept, slice(0, whole.shape[1]), slice(0, whole.shape[2]))).matches(grid):
        return f" Slice {', '.join(absent)} is missing from {name}."
    return ""


def _fill_mean(layouts: list[Layout], target: Floats) -> Steps:
    """Some exports have a magnitude for each direction."""
    for index, layout in enumerate(layouts):
        values = np.empty_like(target) if index else target
        yield from ((index + done) / len(layouts) for done in layout.fill(values))
        if index:
            target += values
    if len(layouts) > 1:
        target /= len(layouts)


def _scales(
    velocities: list[Stack], components: Floats, vencs: list[float | None], parameters: ReadParameters
) -> tuple[Floats, Floats, list[Notice]]:
    """Per component, the value at rest and the mm/s of one step from it; and warnings."""
    ranges = [
        each.channel.gain * np.array(units.value_range(components[:, row], each.name))
        for row, each in enumerate(velocities)
    ]
    reached = {units.unit_spanned((a, b), venc) for (a, b), venc in zip(ranges, vencs, strict=True)}
    measured = reached.pop() if len(reached) == 1 else None
    scales, notices = [], []
    for stack, venc in zip(velocities, vencs, strict=True):
        # One direction alone may be nearly still, so all that share a unit are judged together.
        stated = stack.channel.unit
        same = [span for span, each in zip(ranges, velocities, strict=True) if each.channel.unit == stated]
        span = float(np.min(same)), float(np.max(same))
        unit, said = units.settle_unit(stated, parameters.velocity_unit, measured, span, stack.name)
        rest, factor = units.to_mm_s(unit, venc, stack.name)
        scales.append((rest, factor * stack.channel.gain))
        notices += said
    rests, factors = np.transpose(scales)
    return rests, factors, notices


def _rest_blanked(components: Floats, rests: Floats, reaches: Floats) -> list[Notice]:
    """Put at rest a background that was blanked with the lowest stored value, which reads as −VENC."""

    def blanked(frame: Floats) -> Booleans:
        at_lowest = (
            np.abs(values - float(rest - reach)) < LOWEST_STEP * reach
            for values, rest, reach in zip(frame, rests, reaches, strict=True)
        )
        return reduce(np.logical_and, at_lowest)

    if blanked(components[0]).mean() < LEAST_BLANKED_SHARE:
        return []
    for frame in components:
        frame[:, blanked(frame)] = rests[:, None]
    return [
        Notice(
            "blanked_background",
            "The background is blanked to −VENC in all three directions, and is read as being at rest.",
        )
    ]


def _to_vectors(components: Floats, rests: Floats, matrix: Floats) -> Floats:
    """[t, 3, k, j, i] to [t, k, j, i, 3] in the same memory: vector = matrix · (components − rests)."""
    frames, _, *shape = components.shape
    vectors = components.reshape(frames, -1, 3)
    measured = np.empty((3, vectors.shape[1]), np.float32)
    for frame, vector in zip(components.reshape(frames, 3, -1), vectors, strict=True):
        np.subtract(frame, rests.astype(np.float32)[:, None], out=measured)
        np.matmul(measured.T, matrix.T.astype(np.float32), out=vector)
    return vectors.reshape(frames, *shape, 3)
