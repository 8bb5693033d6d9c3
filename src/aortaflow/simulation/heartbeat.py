"""What changes over one beat: flow through the valve and in the other vessels, pressure and volume."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from aortaflow.core.arrays import Floats
from aortaflow.simulation.chance import Chance, given
from aortaflow.simulation.parameters import SimulationParameters

SAMPLES = 400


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
