"""What can be fixed about a simulated exam. Whatever is left at None is drawn from the seed."""

from dataclasses import dataclass

from aortaflow.core.parameters import Parameters, parameter

COVERAGES = ("oblique", "sagittal", "coronal", "axial", "whole-heart")


@dataclass(frozen=True, kw_only=True)
class SimulationParameters(Parameters):
    protocol: str = parameter(
        "random",
        "random: anything; paper: aneurysms on 146 × 176 × 44 × 25; demo: a clear exam; small: a quick one.",
        choices=("random", "paper", "demo", "small"),
    )
    frames: int | None = parameter(None, "Frames in a heartbeat.", limits=(1, 60))
    spacing_mm: float | None = parameter(None, "Side of a voxel.", unit="mm", limits=(1.0, 5.0))
    coverage: str | None = parameter(None, "How the slab lies.", choices=COVERAGES)
    venc_cm_s: float | None = parameter(None, "Velocity encoding.", unit="cm/s", limits=(30, 1000))
    snr: float | None = parameter(None, "Blood signal over noise, at the heart.", limits=(2, 10_000))
    contrast_agent: bool | None = parameter(None, "Whether a contrast agent brightens the blood.")
    ascending_diameter_mm: float | None = parameter(
        None, "Mean diameter of the mid-ascending aorta.", unit="mm", limits=(12, 70)
    )
    jet_cm_s: float | None = parameter(
        None, "Approximate peak speed past the valve.", unit="cm/s", limits=(60, 600)
    )
    regurgitant_fraction: float | None = parameter(None, "Backward over forward volume.", limits=(0, 0.7))
    pulse_wave_velocity_m_s: float | None = parameter(
        None, "Speed of the flow wave along the aorta.", unit="m/s", limits=(2, 30)
    )
    lesions: bool = parameter(False, "Draw at random those of the next nine that are not given.")
    bicuspid: bool | None = parameter(None, "A valve of two cusps, with an eccentric jet and a helix.")
    coarctation: bool | None = parameter(None, "A narrow isthmus, with recirculation past it.")
    sac: bool | None = parameter(None, "A saccular aneurysm, whose blood is nearly still.")
    ulcer: bool | None = parameter(None, "A penetrating ulcer.")
    descending_aneurysm: bool | None = parameter(None, "A fusiform aneurysm of the descending aorta.")
    thrombus: bool | None = parameter(None, "Mural thrombus around the descending lumen.")
    slow_blood_loss: float | None = parameter(
        None, "The share of its signal that slow blood loses.", limits=(0, 0.7)
    )
    enhancing_kidneys: bool | None = parameter(None, "Kidneys as bright as blood, or brighter.")
    sternal_wires: bool | None = parameter(None, "Signal voids behind the sternum.")
    growth_mm: float | None = parameter(
        None,
        "Scan the same patient at a later visit, when the sac, or else the widest place, is this much wider.",
        unit="mm",
        limits=(0, 30),
    )
    wall_motion: bool | None = parameter(None, "Whether the aorta moves and distends with the beat.")
    phase_offset: bool = parameter(True, "Add the velocity offset of eddy currents.")
    wraps: bool = parameter(True, "Wrap velocities past the VENC.")
    artefacts: bool = parameter(True, "Allow ghosts, fold-over, jet dephasing and blanking.")
