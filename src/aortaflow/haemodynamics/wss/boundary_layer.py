"""WSS by our own `boundary-layer` estimator: from the history and speed of the flow just outside the layer.

An aorta's boundary layer is a fraction of a voxel thick, so the slope at the wall is in no image. It is the
outer speed u over the layer's thickness, and that follows from how long viscosity has had to act:

- where the flow changes in time, Stokes's layer gives the slope D½u / √ν, D½ being the half derivative;
- where it is carried along or into the wall, the layer is renewed every L / |u|, and the slope is
  u √(|u| / νL).

The estimate is a sum of these terms at several depths, and of the viscous slope u / d.
"""

from dataclasses import dataclass

import numpy as np

from aortaflow.anatomy.wall_surface import Motion, Wall, tangential
from aortaflow.core.arrays import Floats
from aortaflow.core.exam import Exam
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.wss.outer_flow import DEPTHS, OuterFlow, outer_flow
from aortaflow.haemodynamics.wss.patches import TINY, normalised, patches, summed, thinned, voxel_size_mm

DENSITY_G_ML = 1.06
FEWEST_FRAMES = 3
SITE_SPACING, INTERPOLATION_SIGMA = 0.9, 0.6  # in voxels
# The images begin to show a layer of so many voxels, and then show it whole.
RESOLVED_VOXELS = (0.7, 1.3)
# Inertia reshapes a pulsing flow. Under these shares of its energy, it has next to no part, and then none.
RESHAPED = (0.0005, 0.002)
RENEWAL_MM = 20.0
GAINS = np.array([0, 1, 0, 0.5, 0, 0, 0], np.float32)


@dataclass(frozen=True, eq=False)
class LayerShear:
    rates: Floats  # [t, n, RAS] in 1/s
    resolved: float  # from 0 to 1: how far the layer is thick enough for a profile to be fitted instead


def has_history(exam: Exam) -> bool:
    times = Cycle.of(exam).times_ms
    return times is not None and exam.frames >= FEWEST_FRAMES and bool(np.all(np.diff(times) > 0))


def layer_shear(exam: Exam, wall: Wall, motion: Motion | None, viscosity_cp: float) -> LayerShear:
    voxel_mm, kinematic_mm2_s = voxel_size_mm(exam.grid), viscosity_cp / DENSITY_G_ML
    flow = outer_flow(exam, *thinned(wall, motion, exam.grid, SITE_SPACING * voxel_mm), voxel_mm)
    at_sites = flow.to_ras(slopes(flow, kinematic_mm2_s) @ GAINS)
    to_points = patches(wall.points, flow.sites.points, INTERPOLATION_SIGMA * voxel_mm) * flow.sites.is_wall
    thickness = _thickness_mm(flow, kinematic_mm2_s) / np.cbrt(1000 * exam.grid.voxel_ml)
    return LayerShear(
        tangential(summed(normalised(to_points), at_sites).swapaxes(0, 1), wall.normals),
        float(
            max(np.interp(thickness, RESOLVED_VOXELS, (0, 1)), np.interp(_reshaped(flow), RESHAPED, (1, 0)))
        ),
    )


def slopes(flow: OuterFlow, kinematic_mm2_s: float) -> np.ndarray:
    """The terms [site, t, term] in 1/s: Stokes's, the renewed layer's, and the viscous one."""
    renewed = flow.along * np.sqrt(flow.speed / RENEWAL_MM)
    inertial = np.concatenate([flow.half_derivative[1:3], renewed]) / np.float32(np.sqrt(kinematic_mm2_s))
    return np.stack([*inertial, flow.along[1] / (DEPTHS[1] * flow.voxel_mm)], axis=-1)


def _thickness_mm(flow: OuterFlow, kinematic_mm2_s: float) -> float:
    """Speed over Stokes's slope, for the whole wall and beat: about 0.6 mm in an aorta, endless if steady."""
    # The product of two depths leaves out the noise, which they do not share.
    speed, change = (
        float(np.vdot(each[1, flow.sites.is_wall], each[-1, flow.sites.is_wall]).real)
        for each in (flow.along, flow.half_derivative)
    )
    return float(np.sqrt(kinematic_mm2_s * max(speed, 0) / max(change, TINY)))


def _reshaped(flow: OuterFlow) -> float:
    """The energy of the flow's second pattern over that of its first: 0 if it only swells and ebbs."""
    series = flow.along[:, flow.sites.is_wall].reshape(-1, len(flow.times_ms))
    energies = np.linalg.eigvalsh((series.conj().T @ series).real.astype(float))
    noise = np.median(energies[:-2])
    return float((energies[-2] - noise) / (energies[-1] + TINY))
