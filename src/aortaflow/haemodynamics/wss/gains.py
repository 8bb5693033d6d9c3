"""How much each term of the boundary layer counts, from the pattern of the flow around a site.

This is all that is learnt: one hidden layer, fitted to solved flows by `training.boundary_layer`. Its inputs
are velocities and lengths, never viscosity, so the estimate scales with that as its terms do.
"""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.geometry import dots, lengths
from aortaflow.haemodynamics.wss.outer_flow import PURE_BLOOD, OuterFlow
from aortaflow.haemodynamics.wss.patches import TINY, Patches, normalised, patches

SHIPPED = Path(__file__).with_name("gains.json")
STRIDE = 2.0  # in voxels: a step along the flow, and the width of a neighbourhood
USUAL_SHARES, USUAL_VOXEL_MM, USUAL_MM_S = (0.55, 0.9), 2.5, 400.0
MEMORY_S, FORESIGHT_S = 0.06, 0.04


@dataclass(frozen=True, eq=False)
class Gains:
    hidden: Floats  # [input + 1, unit]; the last row is added
    output: Floats  # [unit + 1, term]

    @classmethod
    @cache
    def shipped(cls) -> Self:
        return cls(
            **{name: np.array(rows, np.float32) for name, rows in json.loads(SHIPPED.read_text()).items()}
        )

    def save(self, path: Path) -> None:
        path.write_text(
            json.dumps({name: rows.astype(float).round(4).tolist() for name, rows in vars(self).items()})
            + "\n"
        )

    def of(self, pattern: Floats) -> Floats:
        """[..., input] to [..., term]."""
        units = np.maximum(pattern.reshape(-1, pattern.shape[-1]) @ self.hidden[:-1] + self.hidden[-1], 0)
        return (units @ self.output[:-1] + self.output[-1]).reshape(*pattern.shape[:-1], -1)


def flow_pattern(flow: OuterFlow, inertial: np.ndarray) -> Floats:
    """[site, t, input], each of the order of 1. `inertial` are the terms [term, site, t] of inertia."""
    speed, speeds, toward = flow.speed, np.abs(flow.along), flow.toward[PURE_BLOOD]
    heading = flow.along[1] + flow.along[2]
    heading /= np.abs(heading) + TINY
    terms = inertial * (heading.conj() / np.hypot(np.abs(inertial[1]), flow.renewal * speed))
    stride = STRIDE * flow.voxel_mm
    upstream, downstream = flow.reached(-stride * heading), flow.reached(stride * heading)
    further = upstream.take(upstream)
    around = normalised(patches(flow.sites.points, flow.sites.points, stride))
    nearby = around @ speed

    def over_speed(other: Floats) -> Floats:
        return 2 * (other - speed) / (other + speed)

    def change_to(sites: Integers, *depths: int) -> list[Floats]:
        scale = 2 / (speed + speed.take(sites))
        return [scale * toward.take(sites), *(scale * (speeds[at].take(sites) - speeds[at]) for at in depths)]

    normals, frames = flow.sites.normals, speed.shape[1]
    inputs = [
        # The profile, its twist, and the flow into the wall.
        *terms.real,
        *np.abs(terms[[1, 3, 6]].imag),
        *(flow.toward[1:] / speed),
        # What the blood has met, and will meet, along the wall and in time.
        *change_to(upstream, 1, 2),
        *change_to(further, 1, 3),
        *change_to(further.take(further), 1),
        *change_to(downstream, 1, 2),
        over_speed(np.abs(flow.filtered(speed, lambda i_omega: 1 / (1 + MEMORY_S * i_omega)))),
        over_speed(np.abs(flow.filtered(speed, lambda i_omega: 1 / (1 - FORESIGHT_S * i_omega)))),
        over_speed(speed.mean(axis=1, keepdims=True)) / 2,
        # How disturbed the neighbourhood is.
        over_speed(nearby),
        over_speed(around @ (around @ (around @ nearby))),
        2 * (around @ np.abs(toward)) / nearby,
        2 * (around @ np.abs(flow.along[3] - flow.along[2])) / nearby,
        # The wall's curvature along the flow and overall, and where the contour lies.
        2 * dots(normals[downstream // frames] - normals[upstream // frames], flow.to_ras(heading)),
        5 * (1 - lengths(around @ normals))[:, None],
        *_blood_shares(flow, around),
        # Coarse voxels see the flow further out, and fast flow turns turbulent.
        3 * np.log(flow.voxel_mm / USUAL_VOXEL_MM),
        np.log(speed / USUAL_MM_S) / 1.5,
    ]
    return np.stack(np.broadcast_arrays(*inputs), axis=-1, dtype=np.float32)


def _blood_shares(flow: OuterFlow, around: Patches) -> list[Floats]:
    """How much blood the shallow depths hold, which tells where the contour lies.

    Outside the layer acceleration is nearly even, so each depth shows its share of that of the deepest.
    """
    change = flow.along - np.roll(flow.along, 1, axis=-1)
    *shallow, deep = (change[:3] * change[3].conj()).real.sum(axis=-1) * flow.sites.is_wall
    return [
        (3 * (around @ each / (np.abs(around @ deep) + TINY) - usual)).clip(-3, 3)[:, None]
        for each, usual in zip(shallow, USUAL_SHARES, strict=True)
    ]
