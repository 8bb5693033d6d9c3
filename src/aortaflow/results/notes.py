"""What every output says about how its figures were made."""

from aortaflow import __version__
from aortaflow.results.analysis import Analysis
from aortaflow.results.quality import voxel_text

RESEARCH_USE = "For research use; not a medical device."
NOT_COMPARABLE = "WSS from the fit is not comparable with published normal ranges."
NARROW = "The level set can draw a wide root too narrow, most of all without contrast agent; check it."
WHEN = "WSS is area-weighted and at systole; maxima, time averages and OSI are over the whole beat."
CONTOUR_RANGE = "A range shows the figure with the contour half a voxel in and out."
DIAMETER = "Diameters are estimates of the lumen at the exam's voxel size, not for surgical thresholds."
WHY_PARABOLA = (
    "The fit looks for the wall near the contour, which hides differences between contours; "
    "the paper's parabola does not. Differences are absolute."
)
METHOD_LABELS = {"unet": "U-Net", "level-set": "level set"}


def method_notes(analysis: Analysis) -> tuple[str, ...]:
    parameters = analysis.parameters
    method = (
        f"WSS by the {parameters.estimator} estimator at {parameters.viscosity_cp:g} cP, "
        f"from voxels of {voxel_text(analysis.acquisition)}."
    )
    caveats = {NOT_COMPARABLE: parameters.estimator == "fit", NARROW: analysis.mask.method == "level-set"}
    return (method, *(text for text, applies in caveats.items() if applies))


def method_facts(analysis: Analysis) -> dict[str, str]:
    """The same as fields, for files that are read by programs."""
    return {
        "estimator": analysis.parameters.estimator,
        "viscosity_cp": f"{analysis.parameters.viscosity_cp:g}",
        "voxel_size": voxel_text(analysis.acquisition).replace("×", "x"),
        "systolic_frame": str(analysis.systolic_frame),
        "contour": contour_text(analysis),
        "version": __version__,
    }


def landmark_notes(analysis: Analysis) -> tuple[str, ...]:
    estimated = "diaphragm" in analysis.anatomy.estimated
    return ("The level of the diaphragm is estimated from the aorta's shape.",) * estimated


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
