"""From a prepared exam and a mask to every figure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from AortaFlowSegLib.anatomy.regions import Anatomy, Landmarks
from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.exam import Identity
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.preparation.parameters import PreparationParameters
from AortaFlowSegLib.preparation.prepared import Prepared
from AortaFlowSegLib.progress import Progress, part, silent
from AortaFlowWSSLib.measurements.acquisition import Acquisition, describe_acquisition
from AortaFlowWSSLib.measurements.course import downstream_anatomy
from AortaFlowWSSLib.measurements.cycle import Cycle
from AortaFlowWSSLib.measurements.findings import flow_warnings, mask_warnings
from AortaFlowWSSLib.measurements.levels import Levels, find_levels, label_of
from AortaFlowWSSLib.measurements.lumen import Lumen, find_lumen
from AortaFlowWSSLib.measurements.maps import WallMap
from AortaFlowWSSLib.measurements.planes import Plane, PlaneMeter
from AortaFlowWSSLib.measurements.profile import Profile, measure_profile
from AortaFlowWSSLib.measurements.pulse_wave import PulseWave, pulse_wave
from AortaFlowWSSLib.measurements.quality import Check, check_quality
from AortaFlowWSSLib.measurements.regions import RegionResult
from AortaFlowWSSLib.measurements.streamlines import Streamlines, trace_streamlines
from AortaFlowWSSLib.measurements.surface import Surface
from AortaFlowWSSLib.measurements.truth import compared
from AortaFlowWSSLib.measurements.walls import Measured, WallMeter
from AortaFlowWSSLib.parameters import AnalysisParameters
from AortaFlowWSSLib.shear.estimate import Shear
from AortaFlowWSSLib.wall import Wall

# An RAS point, and a normal or None for one along the centreline.
PlacedPlane = tuple[Floats, Floats | None]
PLANE_MISSES = "does not cut across the lumen inside the image, and is left out."


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Analysis:
    """Everything measured. It holds the lumen's velocities, but not the exam."""

    parameters: AnalysisParameters
    preparation: PreparationParameters
    systolic_frame: int
    warnings: tuple[str, ...]
    regions: dict[str, RegionResult]  # whole, ascending, descending, abdominal
    subregions: dict[str, RegionResult]  # root, root_inner, root_outer, ... arch_outer
    surface: Surface  # the wall proper, with its maps: what is shown and exported
    wall: Wall  # the closed surface of the mask
    shear: Shear  # at the closed surface's points
    mask: Mask
    truth: Measured | None  # the same on the truth: .surface, .wall, .shear, .mask, .parts
    anatomy: Anatomy  # the truth's, if there is one
    levels: Levels
    profile: Profile
    planes: dict[str, Plane]  # the standard ones, then the user's as plane_1, plane_2, ...
    pulse_wave: PulseWave
    cycle: Cycle
    acquisition: Acquisition
    quality: tuple[Check, ...]
    lumen: Lumen
    identity: Identity | None = None

    @property
    def maps(self) -> dict[str, WallMap]:
        return self.surface.maps

    def streamlines(self, frame: int | None = None, *, count: int = 400) -> Streamlines:
        return trace_streamlines(self.lumen, self.systolic_frame if frame is None else frame, count)

    def with_planes(self, planes: Sequence[PlacedPlane]) -> "Analysis":
        """This analysis with the user's planes replaced by these. Nothing else is computed again."""
        meter = PlaneMeter(
            self.mask, self.wall, self.lumen, self.cycle, self.systolic_frame, self.anatomy.centreline
        )
        found = {name: plane for name, plane in self.planes.items() if name in self.levels.planes_mm}
        warnings = [text for text in self.warnings if not text.endswith(PLANE_MISSES)]
        for number, (point, normal) in enumerate(planes, 1):
            if plane := meter.placed(point, normal, f"Plane {number}"):
                found[f"plane_{number}"] = plane
            else:
                warnings.append(f"Plane {number} {PLANE_MISSES}")
        return replace(self, planes=found, warnings=tuple(warnings))


def analyse(
    prepared: Prepared,
    mask: Mask,
    parameters: AnalysisParameters = AnalysisParameters(),  # noqa: B008
    *,
    truth: Mask | None = None,
    landmarks: Landmarks | None = None,
    planes: Sequence[PlacedPlane] = (),
    progress: Progress = silent,
) -> Analysis:
    """Masks may lie on any grid. With a truth, the regions are cut on it and the landmarks apply to it."""
    progress("Finding the centreline", 0.0)
    exam, cycle, frame = prepared.exam, Cycle.of(prepared.exam), frame_of(prepared, mask)
    lumen = find_lumen(exam, mask, frame, "mask")
    anatomy = own = downstream_anatomy(mask, landmarks if truth is None else None, lumen, cycle)
    if truth is not None:
        anatomy = downstream_anatomy(truth, landmarks, find_lumen(exam, truth, frame, "ground truth"), cycle)
    levels = find_levels(truth or mask, anatomy)
    meter = WallMeter(exam, parameters, frame, cycle, anatomy, levels)
    halfway = 0.85 if truth is None else 0.45
    ours, theirs = meter.measure(mask, own, part(progress, 0.05, halfway)), None
    if truth is not None:
        theirs = meter.measure(truth, anatomy, part(progress, halfway, 0.85))
        ours = compared(ours, theirs, exam, anatomy, parameters)

    progress("Measuring flow and diameter", 0.85)
    plane_meter = PlaneMeter(mask, ours.wall, lumen, cycle, frame, anatomy.centreline)
    profile = measure_profile(plane_meter, own.centreline).between(*anatomy.spans_mm["whole"])
    named = {name: profile.named_plane(label_of(name), at, cycle) for name, at in levels.planes_mm.items()}
    standard = {name: plane for name, plane in named.items() if plane is not None}
    regions = with_centreline_figures(ours.parts, profile, anatomy, lumen, plane_meter.flow.peak_speeds)
    acquisition = describe_acquisition(prepared, cycle, regions["whole"].peak_velocity_cm_s)
    quality = check_quality(acquisition)
    warnings = (
        *prepared.warnings,
        *mask.warnings,
        *mask_warnings(mask, exam.grid, "mask"),
        *(mask_warnings(truth, exam.grid, "ground truth") if truth else ()),
        *anatomy.warnings,
        *(f"The mask has no wall in the {name} region." for name, each in regions.items() if not each.curves),
        *flow_warnings(standard, anatomy),
        *(check.caveat for check in quality if check.name == "coverage" and check.caveat),
    )
    analysis = Analysis(
        parameters=parameters,
        preparation=prepared.parameters,
        systolic_frame=frame,
        warnings=tuple(dict.fromkeys(warnings)),
        regions=regions,
        subregions={name: each for name, each in ours.parts.items() if name not in regions},
        surface=ours.surface,
        wall=ours.wall,
        shear=ours.shear,
        mask=replace(mask, every_frame=None),
        truth=theirs and replace(theirs, mask=replace(theirs.mask, every_frame=None)),
        anatomy=anatomy,
        levels=levels,
        profile=profile,
        planes=standard,
        pulse_wave=pulse_wave(profile, cycle),
        cycle=cycle,
        acquisition=acquisition,
        quality=quality,
        lumen=lumen,
        identity=exam.identity,
    )
    progress("Measuring flow and diameter", 1.0)
    return analysis.with_planes(planes) if len(planes) else analysis


def frame_of(prepared: Prepared, mask: Mask) -> int:
    """Systole: the user's frame, or else the one that the mask was drawn on, or else the one found."""
    if prepared.frame_chosen or mask.frame is None:
        return int(prepared.frame)
    if not 0 <= mask.frame < prepared.exam.frames:
        raise InputError(
            f"The mask was drawn on frame {mask.frame}, but this exam has frames 0 to "
            f"{prepared.exam.frames - 1}. Check that it belongs to this exam, or choose a frame."
        )
    return int(mask.frame)


def with_centreline_figures(
    parts: dict[str, RegionResult], profile: Profile, anatomy: Anatomy, lumen: Lumen, peak_speeds: Floats
) -> dict[str, RegionResult]:
    """The anatomy's regions, with their flow, peak velocity and diameter."""
    voxels, speeds = anatomy.regions_of(lumen.points[lumen.inside]), peak_speeds[lumen.inside]
    return {
        name: replace(
            parts[name],
            net_flow_ml=profile.net_flow_ml(name, span),
            peak_velocity_cm_s=float(np.max(speeds[voxels[name]])) / 10 if voxels[name].any() else None,
            max_diameter_mm=profile.max_diameter_mm(span),
        )
        for name, span in anatomy.spans_mm.items()
    }
