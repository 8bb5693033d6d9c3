"""What each correction did, in words and numbers, and the residual aliasing in a segmented lumen."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from aortaflow.core.exam import Exam
from aortaflow.core.mask import Mask
from aortaflow.core.notices import Notice, without
from aortaflow.core.sampling import series_at
from aortaflow.core.voxel_graph import Lattice
from aortaflow.corrections.background_phase import TOLERATED_MM_S, BackgroundPhase
from aortaflow.corrections.directions import Verdict
from aortaflow.corrections.findings import Findings
from aortaflow.corrections.prepared import Corrections, Prepared
from aortaflow.corrections.unwrapping import Wraps, at_jumps

FEW_WRAPS = 20  # so few, in all frames together, are stray noise at a wall

# A sentence, and the code of the notice that it also is, or "".
Statement = tuple[str, str]


def correction_report(
    exam: Exam, findings: Findings, *, subtracted: bool, unwrapped: bool
) -> tuple[Corrections, tuple[Notice, ...]]:
    """The record of the corrections to an exam, and its notices, a change of directions first."""
    offset, wraps, frames = findings.offset, findings.wraps, findings.reversed_frames
    reliable = offset.reliable and (subtracted or offset.size_mm_s < TOLERATED_MM_S)
    on_directions = _directions(findings.verdict, exam)
    on_offset = _offset(offset, subtracted=subtracted, reliable=reliable)
    on_wraps = _wraps(wraps, unwrapped=unwrapped, done_before=exam.corrected and exam.venc_mm_s is not None)
    on_frames = (
        f"All flow runs backward in frame {', '.join(map(str, frames))}, which looks like a fault of the "
        "export. It was left as it is, so flow volumes and figures over the cycle are unreliable.",
        "reversed_frames" if frames else "",
    )
    found = len(wraps.frames)
    corrections = Corrections(
        offset_text=on_offset[0],
        offset_reliable=reliable and not frames,
        offset_cm_s=offset.size_mm_s / 10 if subtracted else None,
        unwrap_text=on_wraps[0],
        wraps_fixed=found if unwrapped and not wraps.skipped else None,
        wraps_left=None if wraps.skipped else wraps.left + (0 if unwrapped else found),
        direction_text=on_directions[0],
        direction_verdict=findings.verdict.name,
        directions=str(findings.verdict.mapping),
        reversed_frames=frames,
        resolution_text=findings.resolution.text,
    )
    statements = _orientation(findings.verdict, exam), on_directions, on_frames, on_offset, on_wraps
    notices = (Notice(code, text) for text, code in statements if code)
    return corrections, (*notices, *exam.notices)


def _orientation(verdict: Verdict, exam: Exam) -> Statement:
    if not verdict.head:
        return "", ""
    stated = ("sagittal", "coronal", "axial")[int(np.abs(exam.grid.steps[0]).argmax())]
    return (
        f"The orientation in the files looks wrong: they state {stated} slices, in which the aorta arches "
        f"toward the patient's {verdict.head} instead of the head. The contour, the regions and the "
        "directions of flow all depend on it. Export the exam again, or correct its header.",
        "wrong_orientation",
    )


def _directions(verdict: Verdict, exam: Exam) -> Statement:
    if verdict.name == "changed":
        return (
            f"The files' velocity directions were wrong and were changed to {verdict.mapping}: only then is "
            "blood conserved and flows down the descending aorta. To keep the files' own, set directions "
            "to +1,+2,+3.",
            "directions_changed",
        )
    if verdict.suspected:
        return (
            f"The files' velocity directions were kept, but they may be wrong: {verdict.suspected} fits the "
            "flow better, though not conclusively. Check the flow's direction, and set directions if needed.",
            "directions_suspected",
        )
    if exam.disputed_signs and verdict.name in ("inconclusive", "unchecked") and not exam.corrected:
        return (
            f"{exam.disputed_signs} The flow did not settle it, so check its direction, and set directions "
            "if needed.",
            "directions_suspected",
        )
    return {
        "set": f"The velocity directions were set by the user to {verdict.mapping}.",
        "confirmed": "The flow confirms the files' velocity directions.",
        "inconclusive": "The check of the velocity directions was inconclusive, so the files' own were kept.",
        "unchecked": "The velocity directions were not checked.",
    }[verdict.name], ""


def _offset(offset: BackgroundPhase, *, subtracted: bool, reliable: bool) -> Statement:
    size = f"{offset.size_mm_s / 10:.1f} cm/s in the vessels"
    if offset.field is None:
        text = "There is too little static tissue to measure the phase offset"
    elif not offset.size_mm_s:
        text = "Static tissue shows no phase offset"
        text += "" if reliable else ", but it could hide one"
    elif subtracted:
        text = f"A phase offset of {size} was subtracted, fitted to {offset.static.mean():.0%} of the image"
        text += "" if reliable else ", but that static tissue does not determine it well"
    else:
        text = f"No phase offset was subtracted; static tissue shows one of {size}"
    return text + (
        "." if reliable else ", so flow volumes are unreliable."
    ), "" if reliable else "background_phase"


def _wraps(wraps: Wraps, *, unwrapped: bool, done_before: bool) -> Statement:
    if wraps.skipped:
        return f"Velocities were not unwrapped: {wraps.skipped}.", "" if done_before else "not_unwrapped"
    found = len(wraps.frames)
    if not unwrapped and found + wraps.left:
        text = f"Unwrapping is off, and {found + wraps.left} voxels look wrapped."
        return text, "residual_aliasing" if found + wraps.left > FEW_WRAPS else ""
    return wraps_remaining(
        found, wraps.left, "in the vessels"
    ), "residual_aliasing" if wraps.left > FEW_WRAPS else ""


def wraps_remaining(restored: int | None, left: int, place: str) -> str:
    """The wraps left in a lumen, which spoil its figures. `restored` is None if none was unwrapped."""
    if restored == 0 and not left:
        return "No wrapped velocities were found."
    done = "Nothing was unwrapped here" if restored is None else f"{restored} wrapped voxels were restored"
    if left <= FEW_WRAPS:
        return f"{done}, and {left} {place} still jump."
    return (
        f"{done}, but {left} voxels {place} still jump by more than the VENC. "
        "Peak velocity, flow and wall shear stress may be wrong near them."
    )


def with_residual_aliasing(prepared: Prepared, mask: Mask) -> Prepared:
    """The same exam, whose record and notices count the wraps left in the mask, not in all vessels."""
    exam, corrections = prepared.exam, prepared.corrections
    # A notice that unwrapping was off or skipped holds for any mask.
    not_unwrapped = corrections.wraps_fixed is None and prepared.has_notice(
        "not_unwrapped", "residual_aliasing"
    )
    if exam.venc_mm_s is None or not_unwrapped:
        return prepared
    # The outermost acquired voxels may be lung, whose phase is random.
    acquired = tuple(slice(None, None, stride) for stride in exam.strides)
    core = ndimage.binary_erosion(mask.on(exam.grid).voxels[acquired], border_value=1)
    if not core.any():
        return prepared
    voxels = np.ravel_multi_index(tuple((np.argwhere(core) * exam.strides).T), exam.grid.shape)
    series, lattice = series_at(exam.velocity, voxels), Lattice(core, exam.frames)
    # All of this is known to be blood, so noise, which keeps a jump from being repaired, excuses none.
    no_noise = np.zeros(lattice.count, np.float32)
    axes = (exam.encoding / np.asarray(exam.venc_mm_s)[:, None]).astype(np.float32)
    left = int(np.any([at_jumps(series @ axis, no_noise, lattice) for axis in axes], axis=0).sum())

    text = wraps_remaining(corrections.wraps_fixed, left, "in the aorta")
    others = without(prepared.notices, "residual_aliasing")
    return replace(
        prepared,
        corrections=replace(corrections, wraps_left=left, unwrap_text=text),
        notices=others + (Notice("residual_aliasing", text),) * (left > FEW_WRAPS),
    )
