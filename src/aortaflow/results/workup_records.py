"""The rows of the work-up, which its tables and results.json share. Each has its `notices`."""

from collections.abc import Iterator
from dataclasses import fields
from itertools import combinations
from typing import Any

import numpy as np

from aortaflow.anatomy.regions import label_of
from aortaflow.core.notices import without
from aortaflow.haemodynamics.blood import untimed
from aortaflow.haemodynamics.pressure import PressureDrop
from aortaflow.results.measurements import Analysis
from aortaflow.results.workup import JET_SPAN_MM, wave_spans_mm

Record = dict[str, Any]

JET_LABELS = {"valve": "Valve", "narrowest": "Narrowest section"}
ENERGY_NOTE = (
    "Peaks are over the beat, with the noise's bias taken off. The resolved loss is the viscous loss that "
    "the voxels show, a small part of the true one: compare it only at one voxel size. Helicity is positive "
    "for a right-handed helix."
)
JET_NOTE = (
    "Gradients are 4v² of the highest speed, as in Doppler; voxels and frames lower a narrow jet's speed. "
    "Means are over ejection."
)


def pressure_note(analysis: Analysis) -> str:
    if reason := untimed(analysis.cycle):
        return f"Pressure is withheld: {reason}."
    return (
        "A drop is the difference at one instant, with what accelerates the blood; it is not a catheter's "
        "peak-to-peak gradient. The mean is over ejection."
    ) + " Just past a narrowing, turbulence makes it read up to 15% low." * ("narrowest" in analysis.planes)


def drop_record(analysis: Analysis, path: str, drop: PressureDrop) -> Record:
    return {"path": path, **vars(drop), "notices": analysis.notices_between(drop.start_mm, drop.end_mm)}


def drop_records(analysis: Analysis) -> dict[str, Record]:
    """Across the narrowest section, along each region, and between the user's planes."""
    records = {
        name: drop_record(analysis, "Across the narrowest" if name == "narrowest" else label_of(name), drop)
        for name, drop in analysis.workup.drops.items()
    }
    own = [name for name in analysis.aortic_planes if name.startswith("plane_")]
    return records | {f"{each['first']}_to_{each['second']}": each for each in pair_records(analysis, own)}


def pair_records(analysis: Analysis, names: list[str]) -> Iterator[Record]:
    """Between each two of these planes, from the one upstream."""
    planes = analysis.planes
    for first, second in combinations(sorted(names, key=lambda name: planes[name].distance_mm), 2):
        if drop := analysis.workup.drop(planes[first].distance_mm, planes[second].distance_mm):
            path = f"{planes[first].label} to {planes[second].label.lower()}"
            yield {"first": first, "second": second} | drop_record(analysis, path, drop)


def jet_records(analysis: Analysis) -> dict[str, Record]:
    """The valve's jet is anywhere in the ascending aorta."""
    records = {}
    for name, jet in analysis.workup.jets.items():
        notices = without(analysis.notices_at("ascending"), "narrow_jet")
        if name == "narrowest":
            notices = analysis.notices_between(*np.add(JET_SPAN_MM, analysis.planes[name].distance_mm))
        records[name] = {"jet": JET_LABELS[name], **vars(jet), "notices": notices}
    return records


def wave_records(analysis: Analysis) -> dict[str, Record]:
    spans = wave_spans_mm(analysis.anatomy)
    return {
        name: {
            "path": label_of(name),
            "velocity_m_s": wave.velocity_m_s,
            "interval_m_s": wave.interval_m_s,
            "withheld": wave.withheld or None,
            "notices": analysis.notices_between(*spans[name]),
        }
        for name, wave in analysis.workup.pulse_waves.items()
    }


def wave_notes(analysis: Analysis) -> tuple[str, ...]:
    """Why a part's velocity is withheld, unless the whole's is for the same reason."""
    waves = analysis.workup.pulse_waves.items()
    said = ("", analysis.pulse_wave.withheld)
    return tuple(
        f"{label_of(name)} is withheld: {wave.withheld}." for name, wave in waves if wave.withheld not in said
    )


def energy_records(analysis: Analysis, moments: list[Record]) -> Iterator[Record]:
    for name, curves in analysis.workup.energy.items():
        place = {"region": label_of(name), "notices": analysis.notices_at(name)}
        for moment in moments:
            yield (
                place
                | moment
                | {each.name: float(getattr(curves, each.name)[moment["frame"]]) for each in fields(curves)}
            )


def pressure_records(analysis: Analysis, moments: list[Record]) -> Iterator[Record]:
    pressure, start = analysis.workup.pressure, analysis.anatomy.spans_mm["whole"][0]
    for plane in analysis.aortic_planes.values():
        if pressure and (curve := pressure.at(plane.distance_mm)) is not None:
            place = {"label": plane.label, "notices": analysis.notices_between(start, plane.distance_mm)}
            yield from (place | each | {"pressure_mmhg": float(curve[each["frame"]])} for each in moments)
