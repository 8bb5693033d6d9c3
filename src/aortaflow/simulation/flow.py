"""The heartbeat, and flow in one aorta that conserves mass and does not slip. The model is our own.

Velocity is the curl of a potential, so it has no divergence whatever the tube's shape. With F a vector in
the section and χ a stream function, the speed along the tube is div F, and across it (rot χ − ∂F/∂s) /
stretch. For a flow Q at offset z, F = Q ψ(ρ) z / (2π |z|²), where ρ is 1 at the wall and ψ is the share of
the flow inside ρ for the profile 1 − ρⁿ. Jets and eddies are multiplied by 1 − ψ, which vanishes at the wall
with its slope: they move flow about within a section and change neither its total nor the wall's stillness.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from aortaflow.core.arrays import Floats, Integers
from aortaflow.simulation.aorta import Aorta, Knot, bump
from aortaflow.simulation.chance import Chance, given
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.tube import STEP_MM, Tube, Vessel, smoothed

SAMPLES = 400
DIFFERENCE_MM = 0.02
# A leak is given the speed at which a voxel-wide jet appears, well under its true 4 m/s.
LEAK_MM_S = 1500.0


@dataclass(frozen=True, eq=False)
class Heartbeat:
    """Each curve has SAMPLES even steps from the R wave. Flows are in mm³/s."""

    rr_ms: float
    pulse_wave_velocity_m_s: float  # which is also mm/ms
    flows: dict[str, Floats]  # "aortic", "pulmonary", "filling" and "venous"
    pressure: Floats  # 0 to 1
    emptied: Floats  # how far the ventricle has contracted, 0 to 1
    eddies: Floats  # strength of secondary flow, which outlasts ejection; 0 to 1

    def at(self, curve: Floats, times_ms: Floats | float) -> Floats:
        steps = np.mod(times_ms, self.rr_ms) / self.rr_ms * SAMPLES
        return np.asarray(np.interp(steps, np.arange(SAMPLES + 1), np.append(curve, curve[0])), np.float32)

    def volume_ml(self, flow: Floats) -> float:
        return float(flow.mean()) * self.rr_ms / 1e6

    @property
    def peak_flow(self) -> float:
        return float(self.flows["aortic"].max())

    @property
    def peak_ms(self) -> float:
        return float(self.flows["aortic"].argmax()) * self.rr_ms / SAMPLES


def draw_heartbeat(chance: Chance, size: float, parameters: SimulationParameters) -> Heartbeat:
    rr_ms = round(chance.between(650, 1200, 900) * min(size, 1) ** 0.5)
    times = np.arange(SAMPLES) * rr_ms / SAMPLES
    # Ejection time grows about as the square root of the beat's length.
    start, length = chance.between(15, 70), chance.between(9.5, 12) * rr_ms**0.5
    end, rest = start + length, rr_ms - length

    def pulse(start_ms: float, length_ms: float, skew: float = 1.0) -> Floats:
        """A skewed half sine that carries 1 mm³ a beat."""
        phase = np.minimum((times - start_ms) % rr_ms / length_ms, 1)
        shape = ndimage.gaussian_filter1d(np.sin(np.pi * phase**skew), 3, mode="wrap")
        return shape / (shape.mean() * rr_ms / 1000)

    severe, slight = chance.between(0.1, 0.55), chance.between(0, 0.05)
    backward = given(parameters.regurgitant_fraction, severe if chance.happens(0.2) else slight)
    net_mm3 = 1000 * chance.ratio(45, 115, 78) * size**2.3 * (1 - backward) ** 0.4
    ejection = pulse(start, length, chance.between(0.6, 0.9))
    # The closing valve lets a little back; anything more leaks through all of diastole.
    closing = min(backward, 0.03)
    leak = closing * pulse(end, 0.18 * rest) + (backward - closing) * pulse(end, rest, 0.45)
    early = chance.between(0.45, 0.8)
    filling = early * pulse(end + 0.1 * rest, 0.4 * rest) + (1 - early) * pulse(end + 0.7 * rest, 0.27 * rest)
    venous = 0.45 * pulse(start + 40, 1.2 * length) + 0.3 * pulse(end + 60, 0.55 * rest) + 250 / rr_ms
    pulmonary = pulse(start + chance.between(-15, 20), length * chance.between(1, 1.12), 0.9)
    flows = {
        "aortic": (ejection - leak) / (1 - backward),
        "pulmonary": pulmonary,
        "filling": filling,
        "venous": venous,
    }
    return Heartbeat(
        rr_ms=float(rr_ms),
        pulse_wave_velocity_m_s=given(parameters.pulse_wave_velocity_m_s, chance.ratio(3.5, 13, 6)),
        flows={name: net_mm3 * flow for name, flow in flows.items()},
        pressure=_spanning_one(_lagged(ejection, 130 / rr_ms)),
        emptied=_spanning_one(np.cumsum(ejection - filling)),
        eddies=_spanning_one(_lagged(ejection, chance.between(60, 220) / rr_ms)) * 0.95 + 0.05,
    )


def _lagged(curve: Floats, beats: float) -> Floats:
    """The periodic response of a first-order system with a time constant of so many beats."""
    spectrum = np.fft.rfft(curve)
    return np.fft.irfft(spectrum / (1 + 2j * np.pi * np.arange(len(spectrum)) * beats), SAMPLES)


def _spanning_one(curve: Floats) -> Floats:
    return (curve - curve.min()) / np.ptp(curve)


@dataclass(frozen=True, eq=False)
class Jet:
    """A Gaussian core, per point of the centreline."""

    share: Floats  # of the flow; around 1 the rest of the section stands still or runs backward
    radius: Floats
    centre: np.ndarray


@dataclass(frozen=True, eq=False)
class Eddies:
    """Secondary flow per point of the centreline, in mm²/s at full strength."""

    helix: Floats
    pair: np.ndarray  # two counter-rotating vortices, as in a bend
    tumble: np.ndarray  # forward on one side and backward on the other


@dataclass(frozen=True, eq=False)
class TubeFlow:
    tube: Tube
    bluntness: float  # n of the profile: 2 is a parabola
    jet: Jet | None = None
    eddies: Eddies | None = None

    def velocity(self, row: Integers, offset: np.ndarray, flow: Floats, eddying: float = 0.0) -> Floats:
        """[m, RAS] in mm/s at positions in the lumen, for a flow in mm³/s at each."""
        flux, stream = self._potentials(row, offset, flow, eddying)
        flux_x, stream_x = self._potentials(row, offset + DIFFERENCE_MM, flow, eddying)
        flux_y, stream_y = self._potentials(row, offset + 1j * DIFFERENCE_MM, flow, eddying)
        flux_s, _ = self._potentials(row + 1, offset, flow, eddying)
        along = ((flux_x - flux).real + (flux_y - flux).imag) / DIFFERENCE_MM
        across = (stream_y - stream - 1j * (stream_x - stream)) / DIFFERENCE_MM - (flux_s - flux) / STEP_MM
        return self.tube.to_ras(row, along, across * (1 / self.tube.stretch(row, offset)))

    def _potentials(
        self, row: Integers, offset: np.ndarray, flow: Floats, eddying: float
    ) -> tuple[np.ndarray, Floats]:
        distance, radius = np.abs(offset) + 1e-6, self.tube.radius[row]
        direction = offset * (1 / distance)
        bulge = self.tube.bulge(row, direction)
        # Contours of ρ follow the wall near it and are round at the axis.
        relative = np.minimum(distance / (radius * (1 + bulge)), 1)
        rho = relative * (1 + bulge * (1 - relative))
        inside = rho**2 * (self.bluntness + 2 - 2 * rho**self.bluntness) / self.bluntness
        flux, stream = direction * (flow * inside / (2 * np.pi * distance)), np.zeros_like(distance)
        if self.jet is not None:
            away = offset - self.jet.centre[row]
            square = away.real**2 + away.imag**2 + 1e-6
            core = -np.expm1(-square / self.jet.radius[row] ** 2)
            flux += away * ((1 - inside) * flow * self.jet.share[row] * core / (2 * np.pi * square))
        if self.eddies is not None:
            strength = eddying * (1 - inside)
            flux += self.eddies.tumble[row] * strength
            stream = strength * (self.eddies.helix[row] + (self.eddies.pair[row] * offset).real / radius)
        return flux, stream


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
    jet_mm_s = 10 * given(parameters.jet_cm_s, stenotic if narrowed or parameters.bicuspid else normal)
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
    jet, at_valve, at_isthmus = _jet(chance, tube, throat), chance.fork(), chance.fork()
    if parameters.bicuspid:
        jet, eddies = _bicuspid(at_valve, aorta, jet, eddies, beat.peak_flow)
    if aorta.coarctation_mm is not None:
        jet = _recirculating(at_isthmus, tube, jet, aorta.coarctation_mm)
    forward = TubeFlow(tube, bluntness, jet, eddies)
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


def _steered(jet: Jet, tube: Tube, weight: Floats, side: complex | np.ndarray) -> Jet:
    """Towards the wall on one side, where the weight is 1."""
    centre = jet.centre + weight * (side * smoothed(tube.radius - jet.radius, 4) - jet.centre)
    return replace(jet, centre=centre.astype(np.complex64))


def _bicuspid(chance: Chance, aorta: Aorta, jet: Jet, eddies: Eddies, peak_flow: float) -> tuple[Jet, Eddies]:
    """The fused cusp aims the jet at one wall, along which it winds into a helix."""
    tube, length = aorta.tube, aorta.station(Knot.ARCH_START)
    weight = smoothed(np.interp(tube.stations, [0, 18, 0.7 * length, 1.3 * length], [0, 1, 1, 0]), 4)
    handedness = 1 if chance.happens(0.8) else -1
    winding = np.exp(1j * handedness * chance.between(0.5, 2) * tube.stations / length)
    helix = handedness * chance.between(0.3, 0.6) * weight * peak_flow / (np.pi * tube.radius)
    return (
        _steered(jet, tube, weight, chance.between(0.7, 0.95) * chance.turn() * winding),
        replace(eddies, helix=((1 - weight) * eddies.helix + helix).astype(np.float32)),
    )


def _recirculating(chance: Chance, tube: Tube, jet: Jet, throat_mm: float) -> Jet:
    """The jet carries more than the whole flow, and the excess returns along the wall."""
    throat = float(tube.radius[tube.row(throat_mm)])
    past, length = tube.stations - throat_mm, chance.between(8, 14) * throat
    weight = smoothed(np.interp(past, [0, 12, 0.6 * length + 12, length + 24], [0, 1, 1, 0]), 3)
    core = np.minimum(throat + 0.04 * np.abs(past), 0.8 * tube.radius)
    narrow = replace(
        jet,
        share=(jet.share + weight * (chance.between(1.15, 1.5) - jet.share)).astype(np.float32),
        radius=(jet.radius + weight * (core - jet.radius)).astype(np.float32),
    )
    return _steered(narrow, tube, weight, chance.between(0.1, 0.7) * chance.turn())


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
