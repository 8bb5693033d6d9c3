"""The patterns of flow in one aorta: its jets, helices and recirculation."""

from dataclasses import dataclass

import numpy as np

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.simulation.aorta import Aorta, Knot, bump
from AortaFlowSegLib.simulation.chance import Chance, given
from AortaFlowSegLib.simulation.flow import Eddies, Jet, TubeFlow
from AortaFlowSegLib.simulation.heartbeat import Heartbeat
from AortaFlowSegLib.simulation.parameters import SimulationParameters
from AortaFlowSegLib.simulation.tube import Tube, smoothed
from AortaFlowSegLib.simulation.vessel import Vessel

# A leak is given the speed at which a voxel-wide jet appears, well under its true 4 m/s.
LEAK_MM_S = 1500.0


@dataclass(frozen=True, eq=False)
class Haemodynamics:
    forward: TubeFlow
    backward: TubeFlow
    share: Floats  # of the valve's flow that passes each station
    orifice_mm: float  # radius of the open valve
    peak_mm_s: float


def draw_haemodynamics(
    chance: Chance, aorta: Aorta, branches: list[Vessel], beat: Heartbeat, parameters: SimulationParameters
) -> Haemodynamics:
    tube = aorta.tube
    stenotic, normal = chance.ratio(170, 450, 220), chance.between(85, 165)
    narrowed = chance.happens(0.55 if "ascending aneurysm" in aorta.findings else 0.15)
    jet_mm_s = 10 * given(parameters.jet_cm_s, stenotic if narrowed else normal)
    bluntness = chance.ratio(2.5, 10, 5)
    # The core's peak, Q / (π r²), comes on top of that of the profile.
    profile_mm_s = beat.peak_flow * (1 + 2 / bluntness) / (np.pi * tube.radius[tube.row(12.0)] ** 2)
    orifice_mm = float(
        np.sqrt(beat.peak_flow / (np.pi * max(float(jet_mm_s - profile_mm_s), 0.3 * jet_mm_s)))
    )
    far, near = chance.between(15, 45), chance.between(3, 14)
    throat = orifice_mm + 0.22 * np.abs(tube.stations - (far if chance.happens(0.3) else near))
    leak_mm = max(np.sqrt(max(-beat.flows["aortic"].min(), 0) / (np.pi * LEAK_MM_S)), 3.0)
    leak = Jet(
        share=bump(tube.stations, -12, 14),
        radius=(leak_mm + 0.15 * np.abs(tube.stations)).astype(np.float32),
        centre=np.zeros(len(tube.stations), np.complex64),
    )
    eddies = _eddies(chance, aorta, beat.peak_flow)
    forward = TubeFlow(tube, bluntness, _jet(chance, tube, throat), eddies)
    share = np.interp(tube.stations, tube.knots[[Knot.APEX, Knot.OUTFLOW]], [0, 1]) ** 1.5
    for branch in branches:
        share -= branch.share * np.clip((tube.stations - branch.origin_mm) / 10 + 0.5, 0, 1)
    rows = tube.row(tube.stations)
    core = forward.jet.centre if forward.jet else leak.centre
    peak = np.linalg.norm(forward.velocity(rows, core, beat.peak_flow * share), axis=1).max()
    backward = TubeFlow(tube, bluntness, leak, eddies)
    return Haemodynamics(forward, backward, share.astype(np.float32), orifice_mm, float(peak))


def _jet(chance: Chance, tube: Tube, throat: Floats) -> Jet:
    """Flow widens only slowly, so it leaves the wall after the valve or a narrowing and in an aneurysm."""
    downstream = np.maximum(tube.stations, 0)
    spread = chance.ratio(0.04, 0.2) * downstream
    opening = np.minimum(tube.radius, throat)
    core = np.where(
        tube.stations < 0,
        opening,
        np.minimum.accumulate(np.where(spread > 0, opening, np.inf) - spread) + spread,
    )
    core = smoothed(core, 3)
    separated = chance.between(0.75, 1.1) * np.clip(2.6 * (1 - core / tube.radius), 0, 1)
    skew = chance.between(0.03, 0.25)
    radius = np.minimum(core, 0.8 * tube.radius)
    # A jet leaves the valve centrally and drifts to the outside of the bend, or wherever the valve aims it.
    outward = -smoothed(tube.bend.real, 12) - 1j * smoothed(tube.bend.imag, 12)
    aim = 40 * outward + chance.between(0.2, 1) * chance.wave(tube.stations, 60)
    drift = (
        chance.between(0.2, 0.85) * (1 - np.exp(-((downstream / 25) ** 2))) * aim / np.hypot(np.abs(aim), 0.5)
    )
    return Jet(
        share=smoothed(np.maximum(separated, skew), 4).astype(np.float32),
        radius=smoothed(radius, 3).astype(np.float32),
        centre=(drift * smoothed(tube.radius - 0.8 * radius, 6)).astype(np.complex64),
    )


def _eddies(chance: Chance, aorta: Aorta, peak_flow: float) -> Eddies:
    tube = aorta.tube
    ascending = bump(tube.stations, aorta.station(Knot.ASCENDING + 0.3), aorta.station(Knot.ASCENDING))
    # The mean speed at peak flow, times the radius. Eddies fade towards the abdomen and the apex.
    scale = peak_flow / (np.pi * np.maximum(tube.radius, tube.radius[tube.row(aorta.station(Knot.ARCH))]))
    scale *= np.interp(tube.stations, tube.knots[[0, 2, 5, 9, 14]], [0, 0.4, 1, 0.8, 0.25])
    vigour = chance.ratio(0.4, 1.8) * (1.6 if "ascending aneurysm" in aorta.findings else 1)
    handedness = 1 if chance.happens(0.8) else -1
    helix = 0.2 * handedness * ascending + 0.05 * chance.wave(tube.stations, 50).real
    return Eddies(
        helix=(vigour * scale * helix).astype(np.float32),
        pair=(vigour * scale * 0.07 * chance.wave(tube.stations, 30)).astype(np.complex64),
        tumble=(vigour * scale * 0.04 * chance.wave(tube.stations, 25)).astype(np.complex64),
    )
