"""What every output says about how its figures were made."""

from aortaflow import __version__
from aortaflow.core.notices import MODEL_SCOPE
from aortaflow.results.measurements import Analysis
from aortaflow.results.quality import voxel_text

RESEARCH_USE = "For research use; not a medical device."
NOT_COMPARABLE = "This WSS is not comparable with published normal ranges; the parabola's mean is."
NARROW = "Where slow blood is dim, the level set can draw the lumen a few millimetres too narrow; check it."
WHEN = (
    "Peak WSS is the highest that a region's mean reaches over the beat. Other WSS is area-weighted and at "
    "systole; maxima, time averages and OSI are over the whole beat."
)
LIKELY_RANGE = "A range of WSS is meant to hold the true value nine times in ten."
CONTOUR_RANGE = "A range shows the figure with the contour half a voxel in and out, not its error."
DIAMETER = (
    "Contours and diameters are of the lumen, without wall or thrombus: estimates at the exam's voxel size, "
    "not for surgical thresholds."
)
DIAMETER_RANGE = "A diameter's range is that of the contour half a voxel in and out."
BRANCH_FLOW = "A branch is only a few voxels wide, and its flow may be a third out."
SEGMENTS = "The arch runs from the brachiocephalic trunk to just past the left subclavian artery."
LEVEL_NAMES = {
    "valve": "valve",
    "sinuses": "sinuses",
    "sinotubular_junction": "sinotubular junction",
    "brachiocephalic": "brachiocephalic trunk",
    "left_subclavian": "left subclavian artery",
    "diaphragm": "diaphragm",
}
WHY_PARABOLA = (
    "The paper's parabola shows differences between contours that the other estimators hide. "
    "Differences are absolute, and never between two estimators."
)
METHOD_LABELS = {"unet": "U-Net", "level-set": "level set"}


def method_notes(analysis: Analysis) -> tuple[str, ...]:
    """How the WSS was found, and then the limits of the methods used."""
    method = (
        f"WSS by the {analysis.estimator} estimator at {analysis.parameters.viscosity_cp:g} cP, "
        f"from voxels of {voxel_text(analysis.acquisition)}."
    )
    caveats = {NOT_COMPARABLE: analysis.estimator != "parabola", NARROW: analysis.mask.method == "level-set"}
    return (method, *(text for text, applies in caveats.items() if applies))


def range_note(analysis: Analysis) -> str:
    return LIKELY_RANGE if analysis.estimator == "boundary-layer" else CONTOUR_RANGE


def standing_limits(analysis: Analysis) -> tuple[str, ...]:
    """What holds for every exam measured this way, and so says nothing about this one."""
    scope = (each.text for each in analysis.findings if each.code == MODEL_SCOPE)
    return (*method_notes(analysis)[1:], DIAMETER, *landmark_notes(analysis), *scope)


def method_facts(analysis: Analysis) -> dict[str, str]:
    """The same as fields, for files that are read by programs."""
    return {
        "estimator": analysis.estimator,
        "viscosity_cp": f"{analysis.parameters.viscosity_cp:g}",
        "voxel_size": voxel_text(analysis.acquisition).replace("×", "x"),
        "systolic_frame": str(analysis.systolic_frame),
        "contour": contour_text(analysis),
        "version": __version__,
    }


def landmark_notes(analysis: Analysis) -> tuple[str, ...]:
    names = [name for key, name in LEVEL_NAMES.items() if key in analysis.anatomy.estimated]
    if not names:
        return ()
    listed = (
        f"levels of the {', '.join(names[:-1])} and {names[-1]} are"
        if names[1:]
        else f"level of the {names[0]} is"
    )
    return (f"The {listed} estimated from the aorta's shape.",)


def pulse_wave_note(analysis: Analysis) -> str:
    if analysis.pulse_wave.withheld:
        return f"It is withheld: {analysis.pulse_wave.withheld}."
    return "From the delay of the upstroke. The range is the 95% interval of the fitted line alone."


def contour_text(analysis: Analysis) -> str:
    mask = analysis.mask
    if not mask.method:
        return "supplied by the user" + ", edited by hand" * mask.edited
    made = f"automatic ({METHOD_LABELS.get(mask.method, mask.method)})"
    return f"{made}, then edited by hand" if mask.edited else f"{made}, not edited"
