"""What the plot can show of an analysis: each kind, and its places."""

from dataclasses import dataclass

import numpy as np
from slicer.i18n import tr as _

from aortaflow.anatomy.regions import label_of
from aortaflow.core.arrays import Floats
from aortaflow.core.metrics import ENERGY_CURVES, METRICS
from aortaflow.core.notices import Notice, undermining
from aortaflow.haemodynamics.pressure import PressureDrop
from aortaflow.results.measurements import Analysis
from aortaflow.results.workup_records import jet_records

WSS, FLOW, PLANE_VIEW, DIAMETER = "wss", "flow", "plane view", "diameter"
PRESSURE, DROP, BETWEEN, JET = "pressure", "drop", "between", "jet"
ENERGIES = {each.key: each for each in ENERGY_CURVES if each.key in METRICS}


@dataclass(frozen=True, eq=False)
class Curve:
    unit: str
    values: Floats  # [t]; or along the centreline [m], or [t, m] if it changes with the frame
    flags: tuple[Notice, ...] = ()
    distances_mm: Floats | None = None
    note: str = ""


def kinds_of(analysis: Analysis) -> dict[str, str]:
    """The titles of those that have something to show."""
    titles = {
        WSS: _("Mean WSS"),
        FLOW: _("Flow"),
        PLANE_VIEW: _("Velocity in a plane"),
        DIAMETER: _("Largest diameter"),
        PRESSURE: _("Relative pressure"),
        DROP: _("Pressure drop"),
        BETWEEN: _("Drop between planes"),
        JET: _("Highest speed"),
        **{key: _(each.label) for key, each in ENERGIES.items()},
    }
    return {kind: title for kind, title in titles.items() if places_of(analysis, kind)}


def places_of(analysis: Analysis, kind: str) -> dict[str, str]:
    workup, along = analysis.workup, {"along": _("along the vessel")}
    planes = {name: _(plane.label) for name, plane in analysis.planes.items()}
    if kind != FLOW:
        planes = {name: planes[name] for name in analysis.aortic_planes}
    if kind in (FLOW, PLANE_VIEW):
        return {name: label for name, label in planes.items() if analysis.planes[name].flow_ml_s is not None}
    if kind == BETWEEN:
        return planes if workup.pressure and len(planes) > 1 else {}
    if kind in (DIAMETER, PRESSURE):
        return along if (analysis.profile.planes if kind == DIAMETER else workup.pressure) else {}
    if kind == JET:
        return {name: _("Valve") if name == "valve" else planes[name] for name in workup.jets}
    walled = [name for name, each in analysis.regions.items() if each.curves]
    return {name: _(label_of(name)) for name in {WSS: walled, DROP: workup.drops}.get(kind, workup.energy)}


def curve_of(analysis: Analysis, kind: str, place: str, second: str) -> Curve | None:
    """`second` is the plane that a drop ends at. None where the mask is broken between the two."""
    workup, plane = analysis.workup, analysis.planes.get(place)
    notices = analysis.notices_at("whole")

    def curve(key: str, values: Floats, distances_mm: Floats | None = None) -> Curve:
        return Curve(METRICS[key].unit, values, undermining(notices, key), distances_mm)

    if kind == DIAMETER:
        return curve("max_diameter_mm", *map(analysis.profile.values, ("max_diameter_mm", "distance_mm")))
    if kind == PRESSURE and workup.pressure:
        sections, distances = workup.pressure.sections_mmhg, workup.pressure.distance_mm
        known = np.isfinite(sections[0]) & (distances >= analysis.anatomy.spans_mm["whole"][0])
        notices = analysis.notices_between(0, np.inf)
        return curve("pressure_mmhg", sections[:, known], distances[known])
    if kind == BETWEEN and plane:
        return _drop_curve(analysis, workup.drop(plane.distance_mm, analysis.planes[second].distance_mm))
    if kind == DROP:
        return _drop_curve(analysis, workup.drops[place])
    if kind == JET:
        notices = jet_records(analysis)[place]["notices"]
        return curve("velocity_cm_s", workup.jets[place].velocity_cm_s)
    if kind in (FLOW, PLANE_VIEW) and plane and plane.flow_ml_s is not None:
        notices = analysis.notices_at(place, plane.distance_mm)
        return curve("flow_ml_s", plane.flow_ml_s)
    notices = analysis.notices_at(place)
    if kind == WSS and (statistics := analysis.regions[place].curves):
        return curve("wss_peak_pa", statistics.mean_pa)
    return curve(kind, getattr(workup.energy[place], kind))


def _drop_curve(analysis: Analysis, drop: PressureDrop | None) -> Curve | None:
    if drop is None:
        return None
    peak, mean = (METRICS[key].text(getattr(drop, key)) for key in ("peak_drop_mmhg", "mean_drop_mmhg"))
    note = _("From {start:.0f} to {end:.0f} mm: peak {peak} mmHg, mean {mean} mmHg over ejection.")
    notices = analysis.notices_between(*sorted((drop.start_mm, drop.end_mm)))
    return Curve(
        "mmHg",
        drop.drop_mmhg,
        undermining(notices, "drop_mmhg"),
        note=note.format(start=drop.start_mm, end=drop.end_mm, peak=peak, mean=mean),
    )
