"""Whether the images hold a flow's whole profile, so that it can be fitted. An aorta's they do not.

Each test gives a share from 0 to 1, so that WSS does not jump from one exam to a like one.
"""

import numpy as np

from aortaflow.haemodynamics.wss.outer_flow import OuterFlow
from aortaflow.haemodynamics.wss.patches import TINY

# The images begin to show a layer of so many voxels, and then show it whole. An aorta's is about 0.6 mm.
THICK_VOXELS = (0.7, 1.3)
# Shares of the flow's energy between which it ceases to pass. An aorta has over 0.01 of each.
RESHAPED, UNEVEN = (0.0005, 0.002), (0.002, 0.005)


def thick(flow: OuterFlow, kinematic_mm2_s: float, voxel_mm: float) -> float:
    """Stokes's layer, speed over slope for the whole wall and beat, spans a voxel."""
    # Two depths do not share their noise.
    speed, change = (
        np.vdot(each[1, flow.sites.is_wall], each[-1, flow.sites.is_wall]).real
        for each in (flow.along, flow.half_derivative)
    )
    thickness_mm = np.sqrt(kinematic_mm2_s * max(speed, 0) / max(change, TINY))
    return float(np.interp(thickness_mm / voxel_mm, THICK_VOXELS, (0, 1)))


def steady_in_shape(flow: OuterFlow) -> float:
    """The flow at most swells and ebbs: inertia would give it a second pattern."""
    series = flow.along[:, flow.sites.is_wall].reshape(-1, len(flow.times_ms))
    *noise, second, first = np.linalg.eigvalsh((series.conj().T @ series).real.astype(float))
    return float(np.interp((second - np.median(noise)) / (first + TINY), RESHAPED, (1, 0)))


def fully_developed(flow: OuterFlow) -> float:
    """The flow is the same all over the wall, as in Womersley's tube, which the fit's profiles contain."""
    near, deep = (flow.to_ras(flow.along[depth])[flow.sites.is_wall] for depth in (1, -1))
    usual_near, usual_deep = (np.median(each[:: len(each) // 200 + 1], axis=0) for each in (near, deep))
    uneven = np.median(np.einsum("ntx,ntx->n", near - usual_near, deep - usual_deep))
    return float(np.interp(uneven / (abs(np.vdot(usual_near, usual_deep)) + TINY), UNEVEN, (1, 0)))
