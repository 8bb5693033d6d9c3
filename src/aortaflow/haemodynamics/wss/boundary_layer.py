"""WSS by our own `boundary-layer` estimator: from the history and speed of the flow just outside the layer.

An aorta's boundary layer is a fraction of a voxel thick, so the slope at the wall is in no image. It is the
outer speed u over the layer's thickness, and that follows from how long viscosity has had to act:

- where the flow changes in time, Stokes's layer gives the slope D½u / √ν, D½ being the half derivative;
- where it is carried along or into the wall, the layer is renewed every L / |u|, and the slope is
  u √(|u| / νL).

The estimate is a sum of these terms at several depths, and of the viscous slope u / d, each with a
gain that depends on the pattern of the flow nearby.
"""

import numpy as np

from aortaflow.anatomy.wall_surface import Wall, tangential
from aortaflow.core.arrays import Floats
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import unit
from aortaflow.haemodynamics.blood import DENSITY_KG_M3
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.wss.gains import Gains, flow_pattern
from aortaflow.haemodynamics.wss.outer_flow import DEPTHS, OuterFlow
from aortaflow.haemodynamics.wss.patches import normalised, patches, summed

FEWEST_FRAMES = 3
INTERPOLATION_SIGMA = 0.6  # in voxels


def kinematic_mm2_s(viscosity_cp: float) -> float:
    return 1000 * viscosity_cp / DENSITY_KG_M3


def has_history(exam: Exam) -> bool:
    times = Cycle.of(exam).times_ms
    return times is not None and exam.frames >= FEWEST_FRAMES and bool(np.all(np.diff(times) > 0))


def layer_rates(flow: OuterFlow, wall: Wall, viscosity_cp: float, gains: Gains) -> Floats:
    """Shear rates [t, n, RAS] in 1/s."""
    slopes, pattern = terms_and_pattern(flow, viscosity_cp)
    at_sites = np.einsum("snt,nts->nt", slopes, gains.of(pattern))
    to_points = normalised(
        patches(wall.points, flow.sites.points, INTERPOLATION_SIGMA * flow.voxel_mm) * flow.sites.is_wall
    )
    # Where the flow turns from site to site, a mean of vectors would be too short.
    heading = unit(tangential(summed(to_points, flow.to_ras(at_sites)).swapaxes(0, 1), wall.normals))
    return heading * (to_points @ np.abs(at_sites)).T[..., None]


def terms_and_pattern(flow: OuterFlow, viscosity_cp: float) -> tuple[np.ndarray, Floats]:
    """Stokes's, the renewed and the viscous slopes [term, site, t] in 1/s, and what sets their gains."""
    inertial = np.concatenate([flow.half_derivative[1:], flow.along * flow.renewal])
    viscous = flow.along[1:2] / (DEPTHS[1] * flow.voxel_mm)
    slopes = np.concatenate([inertial / kinematic_mm2_s(viscosity_cp) ** 0.5, viscous])
    return slopes, flow_pattern(flow, inertial)
