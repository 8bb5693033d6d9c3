"""The jet through the valve or a narrowing, in the figures of Doppler echocardiography.

Gradients are by the simplified Bernoulli equation, 4v², which Marlevi et al. (Scientific Reports, 2019)
set against relative pressure. The effective orifice area is by the continuity equation: the ejected volume
over the integral of the highest speed. How the jet's angle and the reversal are found is our own.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.geometry import dots, lengths, unit
from aortaflow.haemodynamics.blood import Blood
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.flow import Profile
from aortaflow.haemodynamics.lumen import peak_speeds

BERNOULLI_MMHG = 4.0  # per (m/s)²
# Ejection lasts while the flow is above this share of its peak, which is clear of diastole's noise.
EJECTING = 0.1
FINE_STEPS_PER_FRAME = 20
# The jet is what runs downstream at half the highest speed or more, this near to its plane.
JET_SHARE, JET_REACH_MM = 0.5, 5.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Jet:
    peak_velocity_cm_s: float
    peak_ras_mm: Floats
    peak_distance_mm: float  # along the centreline
    peak_frame: int
    peak_gradient_mmhg: float
    mean_gradient_mmhg: float  # over ejection
    effective_orifice_area_cm2: float | None
    jet_angle_deg: float | None  # from the centreline
    systolic_flow_reversal_percent: float | None  # backward over forward flow, past the orifice
    velocity_cm_s: Floats = field(repr=False)  # [t], the highest speed


def median_flow(profile: Profile, span_mm: tuple[float, float]) -> Floats | None:
    """[t] in ml/s, over the planes of a span."""
    curves = profile.between(*span_mm).with_flow().values("flow_ml_s")
    return np.median(curves, axis=0) if len(curves) else None


def ejection_shares(flow_ml_s: Floats | None, cycle: Cycle) -> Floats | None:
    """[t], summing to 1: the weights of a mean over ejection, which starts and ends between frames."""
    if flow_ml_s is None or flow_ml_s.max() <= 0:
        return None
    frames, peak = np.arange(cycle.frames), int(flow_ml_s.argmax())
    half = FINE_STEPS_PER_FRAME * cycle.frames // 2
    fine = peak + np.arange(-half, half) / FINE_STEPS_PER_FRAME
    blends = np.array([np.interp(fine, frames, row, period=cycle.frames) for row in np.eye(cycle.frames)])
    runs = np.cumsum(np.diff(flow_ml_s @ blends >= EJECTING * flow_ml_s[peak], prepend=False))
    shares = blends[:, runs == runs[half]].sum(axis=1)
    return shares / shares.sum()


def measure_jet(
    blood: Blood, profile: Profile, span_mm: tuple[float, float], plane_mm: float, ejection: Floats
) -> Jet | None:
    """The fastest blood in a span of the centreline. Its angle is taken at a plane, and reversal past it."""
    lumen, stations = blood.lumen, blood.stations_mm
    within = lumen.inside & (stations >= span_mm[0]) & (stations <= span_mm[1])
    if not within.any():
        return None
    part = replace(lumen, index=lumen.index[within], inside=lumen.inside[within])
    peaks = np.array([peak_speeds(replace(part, velocity=each[None, within])) for each in lumen.velocity])
    speed_m_s = peaks.max(axis=1).astype(float) / 1000
    frame = int((speed_m_s * (ejection > 0)).argmax())
    voxel = np.flatnonzero(within)[peaks[frame].argmax()]
    flow_ml_s, mean_m_s = median_flow(profile, span_mm), ejection @ speed_m_s
    area_cm2 = float(ejection @ flow_ml_s / mean_m_s) / 100 if flow_ml_s is not None and mean_m_s else None
    return Jet(
        peak_velocity_cm_s=100 * float(speed_m_s[frame]),
        peak_ras_mm=lumen.grid.to_ras(lumen.index[voxel]),
        peak_distance_mm=float(stations[voxel]),
        peak_frame=frame,
        peak_gradient_mmhg=BERNOULLI_MMHG * float(speed_m_s[frame]) ** 2,
        mean_gradient_mmhg=BERNOULLI_MMHG * float(ejection @ speed_m_s**2),
        effective_orifice_area_cm2=area_cm2,
        jet_angle_deg=jet_angle_deg(blood, plane_mm, frame),
        systolic_flow_reversal_percent=flow_reversal_percent(
            blood, within & (stations >= plane_mm), ejection
        ),
        velocity_cm_s=100 * speed_m_s,
    )


def jet_angle_deg(blood: Blood, plane_mm: float, frame: int) -> float | None:
    near = blood.lumen.inside & (np.abs(blood.stations_mm - plane_mm) <= JET_REACH_MM)
    velocity, (_, tangent) = blood.lumen.velocity[frame, near], blood.centreline.at(plane_mm)
    along = velocity @ tangent
    if along.max(initial=0) <= 0:
        return None
    jet = unit(velocity[along >= JET_SHARE * along.max()].sum(axis=0))
    return float(np.degrees(np.arctan2(lengths(np.cross(jet, tangent)), jet @ tangent)))


def flow_reversal_percent(blood: Blood, voxels: Booleans, ejection: Floats) -> float | None:
    """Backward over forward flow during ejection.

    A voxel counts as backward if its neighbours flow backward. By its own sign, noise would count too.
    """
    _, tangents = blood.centreline.at(blood.stations_mm[voxels])
    velocity = blood.velocity_m_s[..., ejection > 0]
    around = np.stack([blood.neighbour_sum[voxels] @ part for part in velocity])
    own, beside = (dots(each.T, tangents) for each in (velocity[:, voxels], around))
    backward, forward = (
        ejection[ejection > 0] @ (own * side).sum(axis=1) for side in (beside < 0, beside >= 0)
    )
    return max(-100 * float(backward / forward), 0.0) if forward > 0 else None
