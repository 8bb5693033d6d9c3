"""Pressure, energy, jets and stiffness of one mask, in its regions."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import KDTree

from aortaflow.anatomy.regions import SEGMENT, Anatomy, Levels
from aortaflow.core.arrays import Floats
from aortaflow.core.geometry import lengths
from aortaflow.core.notices import Notice
from aortaflow.haemodynamics.blood import Blood
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.energy import Energy, energy
from aortaflow.haemodynamics.flow import Plane, Profile
from aortaflow.haemodynamics.lumen import Lumen
from aortaflow.haemodynamics.peaks import peak_over_beat
from aortaflow.haemodynamics.pressure import REFERENCE_MM, Pressure, PressureDrop, relative_pressure
from aortaflow.haemodynamics.pulse_wave import PulseWave, pulse_wave
from aortaflow.haemodynamics.stenosis import Jet, ejection_shares, measure_jet, median_flow
from aortaflow.haemodynamics.wall_maps import Quantity, WallMap
from aortaflow.results.regions import RegionResult, WallResult

# A narrowing's drop is taken this far to either side, about two diameters, as on pulling back a catheter.
ACROSS_MM = 40.0
# Its jet is fastest at the waist or a little past it.
JET_SPAN_MM = (-10.0, 40.0)
# With fewer acquired voxels across, few of them lie wholly in the jet.
FEWEST_VOXELS_ACROSS = 5.0
# A narrower jet spreads along the wall in a sheet thinner than a voxel.
FEWEST_VOXELS_IN_JET = 3.5
# A jet is dark under this share of its usual signal, and its peak doubtful over this share of noise.
DARK_SHARE, NOISY_SHARE = 0.4, 0.05
# The pressure of a single voxel at the wall is noisy.
WALL_VOXELS = 12
WALL_PRESSURE = Quantity("Relative pressure", "mmHg", signed=True)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WorkUp:
    """Empty in a result of a version that did not measure it."""

    pressure: Pressure | None = None
    ejection: Floats | None = None  # [t], each frame's weight in a mean over ejection
    drops: dict[str, PressureDrop] = field(default_factory=dict)  # across `narrowest`, and along each region
    energy: dict[str, Energy] = field(default_factory=dict)  # by region
    jets: dict[str, Jet] = field(default_factory=dict)  # `valve` and `narrowest`, where there are such
    pulse_waves: dict[str, PulseWave] = field(default_factory=dict)  # `ascending` and `descending`

    def drop(self, start_mm: float, end_mm: float) -> PressureDrop | None:
        return self.pressure.drop(start_mm, end_mm, self.ejection) if self.pressure else None

    def without_segments(self) -> "WorkUp":
        """A segment keeps its figures, but no curves, which would all but repeat the regions'."""
        return replace(
            self,
            drops={name: each for name, each in self.drops.items() if not name.startswith(SEGMENT)},
            energy={name: each for name, each in self.energy.items() if not name.startswith(SEGMENT)},
        )


def work_up(blood: Blood, profile: Profile, anatomy: Anatomy, levels: Levels, viscosity_cp: float) -> WorkUp:
    spans, cycle, narrowest = anatomy.spans_mm, blood.cycle, profile.narrowest_mm()
    start, end = spans["whole"]
    ejection = ejection_shares(median_flow(profile, spans.get("ascending", spans["whole"])), cycle)
    spans = spans | anatomy.segment_parts_mm
    across, jets = dict(spans), {}
    if anatomy.is_aorta:
        jets["valve"] = (start, levels.parts_mm["arch"][0]), levels.planes_mm["sinotubular_junction"]
    if narrowest is not None:
        across = {"narrowest": (narrowest - ACROSS_MM, narrowest + ACROSS_MM)} | across
        jets["narrowest"] = (narrowest + JET_SPAN_MM[0], narrowest + JET_SPAN_MM[1]), narrowest
    found = WorkUp(pressure=relative_pressure(blood, viscosity_cp, start), ejection=ejection)
    # With a truth, the centreline may go on where the mask has ended.
    first, last = profile.values("distance_mm")[[0, -1]] if profile.planes else (start, end)
    limits = max(start + REFERENCE_MM, first), min(end - REFERENCE_MM, last)
    clipped = {name: np.clip(span, *limits).tolist() for name, span in across.items()}
    return replace(
        found,
        drops={name: drop for name, (a, b) in clipped.items() if a < b and (drop := found.drop(a, b))},
        energy=energy(blood, spans, viscosity_cp),
        jets={
            name: jet
            for name, place in jets.items()
            if ejection is not None and (jet := measure_jet(blood, profile, *place, ejection))
        },
        pulse_waves={
            name: pulse_wave(profile.between(*span), cycle) for name, span in wave_spans_mm(anatomy).items()
        },
    )


def wave_spans_mm(anatomy: Anatomy) -> dict[str, tuple[float, float]]:
    """The descending aorta goes on to the mask's end, since timing needs all the length there is."""
    spans = anatomy.spans_mm
    found = {"ascending": spans["ascending"]} if "ascending" in spans else {}
    return found | (
        {"descending": (spans["descending"][0], spans["whole"][1])} if "descending" in spans else {}
    )


def with_workup_figures(
    regions: dict[str, RegionResult], workup: WorkUp, cycle: Cycle
) -> dict[str, RegionResult]:
    regions = dict(regions)
    for name, curves in workup.energy.items():
        drop, loss_mw, helicity = workup.drops.get(name), curves.viscous_loss_mw, curves.helicity_m_s2
        regions[name] = replace(
            regions[name],
            kinetic_energy_peak_mj=peak_over_beat(curves.kinetic_energy_mj, cycle),
            viscous_loss_peak_mw=peak_over_beat(loss_mw, cycle),
            viscous_loss_mj=cycle.beat_ms and float(cycle.mean(loss_mw)) * cycle.beat_ms / 1000,
            vorticity_peak_per_s=peak_over_beat(curves.vorticity_per_s, cycle),
            helicity_peak_m_s2=float(helicity[np.abs(helicity).argmax()]),
            peak_drop_mmhg=drop.peak_drop_mmhg if drop else None,
            mean_drop_mmhg=drop.mean_drop_mmhg if drop else None,
        )
    return regions


def with_wall_pressure(measured: WallResult, lumen: Lumen, pressure: Pressure | None) -> WallResult:
    if pressure is None:
        return measured
    known = np.flatnonzero(lumen.inside & np.isfinite(pressure.voxels_mmhg[0]))
    tree, surface = KDTree(lumen.points[known], balanced_tree=False), measured.surface
    nearest = known[tree.query(surface.points, range(1, min(WALL_VOXELS, len(known)) + 1))[1]]
    values = np.stack([frame[nearest].mean(axis=1) for frame in pressure.voxels_mmhg])
    maps = surface.maps | {"Pressure": WallMap(WALL_PRESSURE, values)}
    return replace(measured, surface=replace(surface, maps=maps))


def narrowing_notices(planes: dict[str, Plane], resolution_mm: Floats) -> list[Notice]:
    plane = planes.get("narrowest")
    if (
        plane is None
        or (across := plane.equivalent_diameter_mm / resolution_mm.mean()) >= FEWEST_VOXELS_ACROSS
    ):
        return []
    text = f"The narrowest section is only {across:.1f} voxels across. Its gradient and drop may be too low."
    return [Notice("narrow_jet", text, "narrowest")]


def valve_jet_notices(jets: dict[str, Jet], resolution_mm: Floats) -> list[Notice]:
    area_cm2 = jets["valve"].effective_orifice_area_cm2 if "valve" in jets else None
    if area_cm2 is None or area_cm2 <= 0:
        return []
    across = 20 * np.sqrt(area_cm2 / np.pi) / resolution_mm.mean()
    text = f"The valve's jet is only {across:.1f} voxels across. Where it strikes, WSS may be far too low."
    return [Notice("thin_wall_jet", text, "ascending")] if across < FEWEST_VOXELS_IN_JET else []


def dark_jet_notices(jets: dict[str, Jet], lumen: Lumen, anatomy: Anatomy, noise_mm_s: float) -> list[Notice]:
    """Turbulence dephases a jet. Its noise rises as its signal falls, and the highest speed picks that up."""
    notices = []
    for jet in jets.values():
        signal = lumen.magnitude[:, lengths(lumen.points - jet.peak_ras_mm).argmin()]
        share = signal[jet.peak_frame] / (np.median(signal) or np.nan)
        if share < DARK_SHARE and noise_mm_s > NOISY_SHARE * share * 10 * jet.peak_velocity_cm_s:
            text = (
                f"The jet {jet.peak_distance_mm:.0f} mm along the centreline keeps only {share:.0%} of its "
                "signal, so noise may make its peak velocity and gradient far too high."
            )
            spans = anatomy.spans_mm.items()
            places = [name for name, (start, end) in spans if start <= jet.peak_distance_mm <= end]
            notices.append(Notice("dark_jet", text, places[-1] if places else ""))
    return notices
