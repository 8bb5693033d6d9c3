"""From a prepared exam and a mask to every figure."""

from collections.abc import Sequence

from aortaflow.anatomy.branches import without_branches
from aortaflow.anatomy.regions import SEGMENT, Landmarks
from aortaflow.core.errors import InputError
from aortaflow.core.mask import Mask
from aortaflow.core.notices import Notice
from aortaflow.core.progress import Progress, part, silent
from aortaflow.core.threads import together
from aortaflow.corrections.correction_report import with_residual_aliasing
from aortaflow.corrections.prepared import Prepared
from aortaflow.haemodynamics.blood import Blood
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.flow import PlaneMeter, measure_profile
from aortaflow.haemodynamics.lumen import find_lumen
from aortaflow.haemodynamics.other_vessels import OtherVessels
from aortaflow.haemodynamics.parameters import AnalysisParameters
from aortaflow.haemodynamics.pulse_wave import pulse_wave
from aortaflow.results.balance import arch_balance, shunt_notices, systemic_flow
from aortaflow.results.comparison import compared
from aortaflow.results.findings import (
    TRUTH_BRANCHES,
    another_vessel_notices,
    diameter_notices,
    flow_notices,
    scale_notices,
    systole_notices,
)
from aortaflow.results.mask_checks import DARK_CODES, POSITION_CODES, mask_findings, truth_findings
from aortaflow.results.measurements import Analysis, PlacedPlane
from aortaflow.results.quality import (
    check_quality,
    describe_acquisition,
    unwrapped_regions,
)
from aortaflow.results.regions import WallMeter, with_centreline_figures
from aortaflow.results.workup import (
    dark_jet_notices,
    narrowing_notices,
    valve_jet_notices,
    with_wall_pressure,
    with_workup_figures,
    work_up,
)

DEFAULTS = AnalysisParameters()
STAND_IN = Notice(
    "estimator_stand_in",
    "The boundary-layer estimator needs three or more frames and their times, so the fit stands in, and WSS "
    "reads about three times too low. If the times are missing, give the RR interval or the frame step.",
)


def analyse(
    prepared: Prepared,
    mask: Mask,
    parameters: AnalysisParameters = DEFAULTS,
    *,
    truth: Mask | Analysis | None = None,
    landmarks: Landmarks | None = None,
    planes: Sequence[PlacedPlane] = (),
    progress: Progress = silent,
) -> Analysis:
    """Masks may lie on any grid. With a truth, the regions are cut on it and the landmarks apply to it.

    A truth that serves several masks can be given as its own analysis, which is then not repeated.
    """
    progress("Finding the centreline", 0.0)
    exam, cycle, frame = prepared.exam, Cycle.of(prepared.exam), frame_of(prepared, mask)
    lumen = find_lumen(exam, mask, frame, "mask")
    meter, theirs = WallMeter(prepared, parameters, frame, cycle), None
    if isinstance(truth, Analysis) and (truth.parameters != parameters or truth.truth is not None):
        raise InputError("The ground truth must be analysed by itself, with the same parameters.")
    drawn = truth.mask if isinstance(truth, Analysis) else truth
    if drawn is not None:
        true_lumen = find_lumen(exam, drawn, frame, "ground truth")
        bare = without_branches(drawn)
        if isinstance(truth, Analysis) and bare is drawn:
            theirs = meter.at_systole(truth.measured)
        else:
            theirs = meter.measure(meter.alone(bare, true_lumen, landmarks), part(progress, 0.05, 0.45))
    shape = meter.alone(mask, lumen, landmarks) if theirs is None else meter.beside(mask, lumen, theirs)
    anatomy = shape.anatomy
    voxel_mm = float(exam.resolution_mm.mean())
    plane_meter = PlaneMeter(mask, shape.wall, lumen, cycle, frame, anatomy.centreline, voxel_mm)
    ours, profile = together(
        lambda: meter.measure(shape, part(progress, 0.45 if theirs else 0.05, 0.85)),
        lambda: measure_profile(plane_meter, shape.centreline).between(*anatomy.spans_mm["whole"]),
    )
    if theirs is not None:
        ours = compared(ours, theirs, drawn)

    progress("Measuring flow and diameter", 0.85)
    standard = profile.named_planes(ours.levels, cycle, anatomy.estimated)
    others = OtherVessels(prepared, mask, cycle).named(anatomy, shape.vessels, systemic_flow(standard))
    regions = with_centreline_figures(ours.parts, profile, anatomy, lumen, plane_meter.flow.peak_speeds)
    blood = Blood(lumen, cycle, anatomy.centreline, exam.resolution_mm)
    workup = work_up(blood, profile, anatomy, ours.levels, parameters.viscosity_cp)
    regions, ours = (
        with_workup_figures(regions, workup, cycle),
        with_wall_pressure(ours, lumen, workup.pressure),
    )
    # A valve that was found within the mask moves the regions as a placed one does.
    placed = landmarks not in (None, Landmarks()) or anatomy.spans_mm["whole"][0] > 0
    of_mask, of_truth = together(
        lambda: mask_findings(ours, prepared, recut=placed or theirs is not None),
        lambda: tuple(truth_findings(theirs, prepared, recut=placed)) if theirs else (),
    )
    # What a wrong mask or a void does to the velocities within it is no second fault.
    explained = {each.place for each in of_mask if each.code in (*POSITION_CODES, *DARK_CODES, "clipped")}
    if not explained:
        prepared = with_residual_aliasing(prepared, mask)
    astray = any(each.code == "off_vessel" and not each.place for each in of_mask)
    peak_cm_s = None if astray else regions["whole"].peak_velocity_cm_s
    acquisition = describe_acquisition(
        prepared, cycle, peak_cm_s, unwrapped_regions(prepared, lumen, anatomy)
    )
    quality = (*check_quality(acquisition), *arch_balance(standard | others, judged=not explained))
    findings = (
        *prepared.notices,
        *of_mask,
        *of_truth,
        *(TRUTH_BRANCHES,) * (theirs is not None and theirs.mask is not drawn),
        *another_vessel_notices(anatomy),
        *(() if explained else shunt_notices(standard | others)),
        *(() if "" in explained else scale_notices(profile, anatomy, acquisition.venc_cm_s)),
        *systole_notices(prepared),
        *(STAND_IN,) * (ours.shear.estimator != parameters.estimator),
        *(
            Notice("no_wall", f"The mask has no wall in the {name} region.", name)
            for name, each in regions.items()
            if not each.curves
        ),
        *diameter_notices(profile, anatomy, of_mask),
        *dark_jet_notices(workup.jets, lumen, anatomy, prepared.noise_mm_s),
        *narrowing_notices(standard, exam.resolution_mm),
        *(() if explained & {"", "ascending"} else valve_jet_notices(workup.jets, exam.resolution_mm)),
        *(each for each in flow_notices(standard, anatomy) if not _is_explained(each, explained)),
        *(each for check in quality if check.name == "coverage" for each in check.notices),
    )
    analysis = Analysis(
        parameters=parameters,
        preparation=prepared.parameters,
        systolic_frame=frame,
        findings=tuple(dict.fromkeys(findings)),
        regions={name: regions[name] for name in anatomy.spans_mm},
        segments={name: regions[SEGMENT + name] for name in anatomy.segments_mm},
        subregions={name: each for name, each in ours.parts.items() if name not in regions},
        measured=ours,
        truth=theirs,
        anatomy=anatomy,
        levels=ours.levels,
        profile=profile,
        planes=standard | others,
        pulse_wave=pulse_wave(profile, cycle),
        cycle=cycle,
        acquisition=acquisition,
        quality=quality,
        lumen=lumen,
        identity=exam.identity,
        workup=workup.without_segments(),
    )
    progress("Measuring flow and diameter", 1.0)
    return analysis.with_planes(planes, lambda: prepared) if len(planes) else analysis


def _is_explained(notice: Notice, places: set[str]) -> bool:
    """Whether a fault of the flow lies where a fault of the mask or the images was found."""
    if notice.code == "no_flow" or not places:
        return False
    return (
        "" in places
        or len(places) > 1
        or notice.place in places
        or (notice.code == "flow_imbalance" and not notice.place)
    )


def frame_of(prepared: Prepared, mask: Mask) -> int:
    """Systole: the user's frame, or else the one found. A mask may have been drawn on any frame."""
    if not prepared.frame_chosen and mask.frame is not None and not 0 <= mask.frame < prepared.exam.frames:
        raise InputError(
            f"The mask was drawn on frame {mask.frame}, but this exam has frames 0 to "
            f"{prepared.exam.frames - 1}. Check that it belongs to this exam, or choose a frame."
        )
    return int(prepared.frame)
