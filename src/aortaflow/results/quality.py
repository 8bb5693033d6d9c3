"""What is known of how an exam was acquired and corrected, and where that falls short."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from aortaflow.anatomy.regions import Anatomy
from aortaflow.core.notices import Notice
from aortaflow.core.voxel_graph import FACES, neighbour_rows
from aortaflow.corrections.prepared import Prepared
from aortaflow.haemodynamics.cycle import USABLE_COVERAGE, Cycle
from aortaflow.haemodynamics.lumen import Lumen


@dataclass(frozen=True, kw_only=True)
class AcquisitionFacts:
    """Plain values; None is what the files did not say."""

    format: str
    shape: tuple[int, ...]  # i, j, k
    spacing_mm: tuple[float, ...]  # i, j, k
    frames: int
    frame_step_ms: float | None
    rr_ms: float | None
    rr_covered_percent: float | None
    venc_cm_s: tuple[float, ...] | None
    peak_velocity_cm_s: float | None  # in the mask
    noise_cm_s: float  # standard deviation of one component
    offset_reliable: bool
    wraps_fixed: int | None
    wraps_left: int | None
    corrections: tuple[str, ...]
    # Before the scanner interpolated; None in the results of earlier versions.
    acquired_spacing_mm: tuple[float, ...] | None = None  # i, j, k
    acquired_frames: int | None = None
    acquired_step_ms: float | None = None
    several_vencs: bool = False  # `venc_cm_s` is then the highest, and the noise that of the lowest
    unwrapped_in: tuple[str, ...] = ()  # the regions with blood faster than the VENC


def describe_acquisition(
    prepared: Prepared, cycle: Cycle, peak_velocity_cm_s: float | None, unwrapped_in: tuple[str, ...]
) -> AcquisitionFacts:
    exam, corrections = prepared.exam, prepared.corrections
    # Frames fill the RR by construction when either was derived from the other.
    assumed = exam.times_ms is None or exam.has_notice("rr_inferred", "times_assumed")
    return AcquisitionFacts(
        format=exam.format,
        shape=tuple(map(int, exam.grid.shape[::-1])),
        spacing_mm=tuple(exam.grid.spacing_mm[::-1].tolist()),
        frames=exam.frames,
        frame_step_ms=cycle.step_ms,
        rr_ms=exam.rr_ms,
        rr_covered_percent=None if cycle.coverage is None or assumed else 100 * cycle.coverage,
        venc_cm_s=None if exam.venc_mm_s is None else tuple((np.asarray(exam.venc_mm_s) / 10).tolist()),
        peak_velocity_cm_s=peak_velocity_cm_s,
        noise_cm_s=float(prepared.noise_mm_s) / 10,
        offset_reliable=bool(corrections.offset_reliable),
        wraps_fixed=corrections.wraps_fixed,
        wraps_left=corrections.wraps_left,
        corrections=corrections.texts,
        acquired_spacing_mm=tuple(exam.resolution_mm[::-1].tolist()),
        acquired_frames=exam.resolved_frames,
        acquired_step_ms=cycle.acquired_step_ms,
        several_vencs=prepared.has_notice("multiple_venc"),
        unwrapped_in=unwrapped_in,
    )


def unwrapped_regions(prepared: Prepared, lumen: Lumen, anatomy: Anatomy) -> tuple[str, ...]:
    """Where a component exceeds its VENC, as only unwrapping makes it. A jet askew to the axes may not."""
    exam = prepared.exam
    if exam.venc_mm_s is None or prepared.corrections.wraps_fixed == 0:
        return ()
    axes = (exam.encoding / np.asarray(exam.venc_mm_s)[:, None]).astype(np.float32)
    # The outermost acquired voxels may be lung, whose phase is random.
    around = neighbour_rows(lumen.index, lumen.grid.shape, FACES * (exam.strides - 1))
    blood = lumen.core & (lumen.core[around] | (around < 0)).all(axis=1)
    unwrapped = blood & (np.abs(lumen.velocity @ axes.T) > 1).any(axis=(0, 2))
    regions = anatomy.regions_of(lumen.points[unwrapped]) if unwrapped.any() else {}
    fewest = FEWEST_UNWRAPPED * exam.strides.prod()
    found = [name for name, voxels in regions.items() if voxels.sum() >= fewest]
    return tuple(name for name in found if name != "whole" or len(regions) == 1)


# Ten voxels across the descending aorta.
COARSEST_VOXEL_MM = 2.55
# Means and diameters bear more than peaks do: a mean side of this, and no side over the next.
COARSEST_FOR_MEANS_MM = (2.85, 3.4)
# Six frames in systole, so that one falls near its peak.
COARSEST_STEP_MS = 55.0
# The step of the frames themselves leaves a few per cent over or under.
FULL_COVERAGE_PERCENT = (92.0, 115.0)
# Noise grows with the VENC, so one this many times the peak speed wastes most of the signal.
HIGHEST_VENC_RATIO = 2.5
# As a share of peak speed. Blood beside the wall has about a third of that speed.
HIGHEST_NOISE = 0.08
# A handful of lone voxels changes no figure.
MOST_WRAPS = 20
FEWEST_UNWRAPPED = 3  # a peak velocity rests on a voxel and two of its neighbours
# At twelve frames a region's WSS is already a tenth out; at six or seven, so is a volume per beat.
FEWEST_FOR_WSS, FEWEST_FOR_VOLUMES = 16, 10
LONGEST_SYSTOLE_MS = 400.0  # from the R wave until the pulse has passed the abdomen

UNKNOWN = "not known"


@dataclass(frozen=True)
class Check:
    name: str
    label: str
    value: str
    caveat: str = ""  # empty when all is well
    code: str = ""  # of the caveat's notice, if it is not the check's name
    known: bool = True
    places: tuple[str, ...] = ("",)

    @property
    def notices(self) -> tuple[Notice, ...]:
        return tuple(Notice(self.code or self.name, self.caveat, each) for each in self.places if self.caveat)

    @property
    def status(self) -> str:
        return "caution" if self.caveat else "good" if self.known else "unchecked"


def check_quality(acquisition: AcquisitionFacts) -> tuple[Check, ...]:
    checks = (voxel_size, frame_step, frames, coverage, venc, noise, wraps, offset)
    maxwell = Check("maxwell", "Maxwell terms", "assumed corrected by the scanner", known=False)
    return (*(check(acquisition) for check in checks), maxwell)


def voxel_text(acquisition: AcquisitionFacts) -> str:
    """As acquired."""
    return _sides(acquisition.acquired_spacing_mm or acquisition.spacing_mm)


def _sides(spacing_mm: tuple[float, ...]) -> str:
    return " × ".join(f"{side:.3g}" for side in spacing_mm) + " mm"


def voxel_size(acquisition: AcquisitionFacts) -> Check:
    sides = acquisition.acquired_spacing_mm or acquisition.spacing_mm
    acquired, stored = voxel_text(acquisition), _sides(acquisition.spacing_mm)
    found = partial(
        Check, "voxel_size", "Voxel size", acquired + f", stored as {stored}" * (stored != acquired)
    )
    if np.cbrt(np.prod(sides)) > COARSEST_FOR_MEANS_MM[0] or max(sides) > COARSEST_FOR_MEANS_MM[1]:
        return found("Voxels this large make WSS unsure and peak velocity low, and blur the diameter.")
    if max(sides) > COARSEST_VOXEL_MM:
        return found("Voxels over 2.5 mm make peak values read low.", "peaks_blurred")
    return found()


def frame_step(acquisition: AcquisitionFacts) -> Check:
    stored = acquisition.frame_step_ms
    if stored is None:
        caveat = (
            "Frames are taken to be evenly spaced." if acquisition.frames > 1 else "One frame is no beat."
        )
        return Check("frame_step", "Frame step", UNKNOWN, caveat, "frame_times_unknown", known=False)
    step = acquisition.acquired_step_ms or stored
    caveat = f"Frames over {COARSEST_STEP_MS:.0f} ms apart can miss the systolic peak." * (
        step > COARSEST_STEP_MS
    )
    value = f"{step:.0f} ms" + f", stored as {stored:.0f} ms" * (round(step) != round(stored))
    return Check("frame_step", "Frame step", value, caveat)


def frames(acquisition: AcquisitionFacts) -> Check:
    count, step = acquisition.acquired_frames or acquisition.frames, acquisition.acquired_step_ms
    value = f"{count}" + f", stored as {acquisition.frames}" * (count != acquisition.frames)
    found = partial(Check, "frames", "Frames", value)
    if count < FEWEST_FOR_VOLUMES:
        return found(
            "Too few frames were acquired to follow the beat, for volumes or for WSS.", "too_few_frames"
        )
    # Frames that fill a stated RR are a whole beat, however short.
    percent = acquisition.rr_covered_percent or (0 if acquisition.rr_ms is None else 100)
    if step and count * step < LONGEST_SYSTOLE_MS and percent < 100 * USABLE_COVERAGE[0]:
        text = f"The frames span only {count * step:.0f} ms, and may end in systole. Check their times."
        return found(text, "too_few_frames")
    # A child's short beat needs fewer.
    if count < FEWEST_FOR_WSS and (step is None or step > COARSEST_STEP_MS):
        return found("Too few frames were acquired to follow WSS through systole.", "few_frames")
    return found()


def coverage(acquisition: AcquisitionFacts) -> Check:
    percent, label = acquisition.rr_covered_percent, "Share of the RR covered"
    if percent is None:
        caveat = (
            "Volumes per beat need the RR interval. Give it, if you know it."
            if acquisition.rr_ms is None
            else ""
        )
        return Check("coverage", label, UNKNOWN, caveat, "no_rr", known=False)
    caveat = ""
    if not USABLE_COVERAGE[0] <= percent / 100 <= USABLE_COVERAGE[1]:
        caveat = "The frames do not fit the RR interval, so no volume per beat is given. Check the RR."
    elif percent < FULL_COVERAGE_PERCENT[0]:
        caveat = "Late diastole is missing: the last frame stands in for it, so regurgitation is uncertain."
    elif percent > FULL_COVERAGE_PERCENT[1]:
        caveat = "The frames run past the RR interval, and those past it are left out. Check the RR."
    return Check(
        "coverage", label, f"{percent:.0f}% of {acquisition.rr_ms:.0f} ms", caveat, "partial_coverage"
    )


def venc(acquisition: AcquisitionFacts) -> Check:
    vencs, peak, label = acquisition.venc_cm_s, acquisition.peak_velocity_cm_s, "VENC against peak speed"
    if vencs is None or peak is None:
        return Check("venc", label, UNKNOWN, known=False)
    value = "/".join(f"{each:.0f}" for each in (vencs if len(set(vencs)) > 1 else vencs[:1]))
    found = partial(Check, "venc", label, f"{value} against {peak:.0f} cm/s")
    if acquisition.unwrapped_in:
        where = " and ".join(acquisition.unwrapped_in).replace("whole", "measured")
        text = f"Blood in the {where} aorta is faster than the VENC, so peak values there rest on unwrapping."
        return found(
            text, "above_venc", places=tuple(each.replace("whole", "") for each in acquisition.unwrapped_in)
        )
    if min(vencs) > HIGHEST_VENC_RATIO * peak and not acquisition.several_vencs:
        return found("The VENC is far above the peak speed, so slow flow is noisy.", "high_venc")
    return found()


def noise(acquisition: AcquisitionFacts) -> Check:
    peak = acquisition.peak_velocity_cm_s
    noisy = peak is not None and acquisition.noise_cm_s > HIGHEST_NOISE * peak
    caveat = (
        "Noise inflates peak values, time averages and backward flow, and blurs the pulse wave."
        if noisy
        else ""
    )
    return Check("noise", "Velocity noise", f"{acquisition.noise_cm_s:.1f} cm/s", caveat)


def wraps(acquisition: AcquisitionFacts) -> Check:
    left = acquisition.wraps_left
    if left is None:
        return Check("wraps", "Wraps left", "not checked", known=False)
    caveat = "Aliased voxels remain: flow and peak values may be wrong there." if left > MOST_WRAPS else ""
    value = f"{left} voxels; {acquisition.wraps_fixed or 0} unwrapped"
    return Check("wraps", "Wraps left", value, caveat)


def offset(acquisition: AcquisitionFacts) -> Check:
    if acquisition.offset_reliable:
        return Check("offset", "Phase offset", "corrected or negligible")
    caveat = "The phase offset is not reliably corrected: 1 cm/s of it moves a volume by about 7 ml."
    return Check("offset", "Phase offset", "not reliably corrected", caveat)
