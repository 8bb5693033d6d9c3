"""A mesh of hexahedra swept along a tube, with thin layers at the wall and a stub for each branch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.geometry import dots, lengths, unit
from aortaflow.simulation.tube import Tube

# A section is a square core inside rings. The first layer is a tenth of blood's Stokes layer.
CORE_CELLS, LAYERS, FIRST_LAYER_MM = 12, 12, 0.08
AROUND = 4 * CORE_CELLS
CORE_RADIUS, CORE_ROUNDNESS = 0.5, 0.55
STUB_LAYERS_MM = np.cumsum(np.minimum(0.15 * 1.6 ** np.arange(11), 2.0))
# The corners of each side of a hexahedron, anticlockwise from outside.
SIDES = np.array([(0, 3, 2, 1), (4, 5, 6, 7), (0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7)])


@dataclass(frozen=True, eq=False)
class Mesh:
    points: Floats  # RAS
    cells: Integers  # [c, 8] in VTK's order
    stations: Floats  # [c]: mm along the tube; NaN in a branch
    # The sides [f, 4] of the inlet, the outlet and each branch's end. All other outer sides are wall.
    openings: dict[str, Integers]

    @cached_property
    def centres(self) -> Floats:
        return self.points[self.cells].mean(axis=1)

    @cached_property
    def volumes(self) -> Floats:
        sides = self.cells[:, SIDES]
        return dots(self.areas(sides), self.points[sides].mean(axis=-2)).sum(axis=1) / 3

    def areas(self, sides: Integers) -> Floats:
        """Vectors in mm², out of the cell."""
        a, b, c, d = np.moveaxis(self.points[sides], -2, 0)
        return np.cross(c - a, d - b) / 2

    @cached_property
    def faces(self) -> "Faces":
        sides = self.cells[:, SIDES].reshape(-1, 4)
        known = np.concatenate([sides, *self.openings.values()])
        ids = np.unique(np.sort(known, axis=1), axis=0, return_inverse=True)[1].ravel()
        ids, opening_ids = ids[: len(sides)], ids[len(sides) :]
        order = np.argsort(ids, kind="stable")
        paired = ids[order[1:]] == ids[order[:-1]]
        first, second = order[:-1][paired], order[1:][paired]
        # OpenFOAM wants inner faces sorted by their owner, then by their neighbour.
        by_cells = np.lexsort((second // 6, first // 6))
        outer = np.flatnonzero(np.bincount(ids)[ids] == 1)
        ends = np.cumsum([len(each) for each in self.openings.values()])
        patches = {
            name: outer[np.isin(ids[outer], theirs)]
            for name, theirs in zip(self.openings, np.split(opening_ids, ends[:-1]), strict=True)
        } | {"wall": outer[~np.isin(ids[outer], opening_ids)]}
        every = np.concatenate([first[by_cells], *patches.values()])
        starts = len(first) + np.cumsum([0, *map(len, patches.values())])
        spans = {name: slice(*starts[at : at + 2]) for at, name in enumerate(patches)}
        return Faces(sides[every], every // 6, second[by_cells] // 6, spans)


@dataclass(frozen=True, eq=False)
class Faces:
    """Inner faces first, then the boundary's, patch by patch."""

    corners: Integers
    owner: Integers
    neighbour: Integers
    patches: dict[str, slice]


def swept_mesh(tube: Tube, stations_mm: Floats, branches: Sequence[Tube] = ()) -> Mesh:
    rows = tube.row(stations_mm)
    offsets, quads, rim = _sections(tube, rows)
    points = tube.points[rows, None] + (offsets.conj()[..., None] * tube.across[rows, None]).real
    first = np.arange(len(rows))[:, None, None] * offsets.shape[1]
    cells = np.concatenate([(first + quads)[:-1], (first + quads)[1:]], axis=-1).reshape(-1, 8)
    edges = first + np.stack([rim, np.roll(rim, -1)], axis=1)
    wall = np.concatenate([edges[:-1], edges[1:, :, ::-1]], axis=-1).reshape(-1, 4)
    along = tube.stations[rows]
    stations = np.repeat((along[1:] + along[:-1]) / 2, len(quads))
    points, openings = points.reshape(-1, 3), {"inlet": quads, "outlet": first[-1] + quads}
    for number, branch in enumerate(branches):
        mouth, direction = _mouth(points, wall, branch)
        corners, local = np.unique(wall[mouth], return_inverse=True)
        new = len(points) + len(corners) * np.arange(len(STUB_LAYERS_MM))[:, None, None] + local
        layers = np.concatenate([wall[mouth][None], new])
        points = np.vstack([points, *(points[corners] + out * direction for out in STUB_LAYERS_MM)])
        cells = np.vstack([cells, np.concatenate([layers[:-1], layers[1:]], axis=-1).reshape(-1, 8)])
        openings[f"branch{number}"], wall = layers[-1], wall[~np.isin(wall, corners).any(axis=1)]
    return Mesh(
        points, cells, np.pad(stations, (0, len(cells) - len(stations)), constant_values=np.nan), openings
    )


def _sections(tube: Tube, rows: Integers) -> tuple[np.ndarray, Integers, Integers]:
    """Offsets [row, point] across the tube, the quadrilaterals between them, and the points on the wall."""
    x, y = np.meshgrid(*2 * [np.linspace(-1, 1, CORE_CELLS + 1)], indexing="ij")
    disc = x * np.sqrt(1 - y**2 / 2) + 1j * y * np.sqrt(1 - x**2 / 2)
    core = CORE_RADIUS * (CORE_ROUNDNESS * disc + (1 - CORE_ROUNDNESS) * (x + 1j * y)).ravel()
    lattice = np.arange(core.size).reshape(x.shape)
    edge = np.concatenate([lattice[:-1, 0], lattice[-1, :-1], lattice[:0:-1, -1], lattice[0, :0:-1]])
    directions = np.exp(1j * (2 * np.pi * np.arange(AROUND) / AROUND - 0.75 * np.pi)).astype(np.complex64)
    radius = tube.radius[rows, None]
    wall = radius * (1 + tube.bulge(rows[:, None], directions[None])) * directions
    span = radius * core[edge] - wall
    growths = np.linspace(1.01, 2, 200)
    growth = np.interp(np.abs(span), FIRST_LAYER_MM * (growths**LAYERS - 1) / (growths - 1), growths)
    inward = (growth[:, None] ** np.arange(LAYERS)[::-1, None] - 1) / (growth[:, None] ** LAYERS - 1)
    offsets = np.hstack([radius * core, (wall[:, None] + inward * span[:, None]).reshape(len(rows), -1)])
    rings = np.vstack([edge, core.size + np.arange(LAYERS * AROUND).reshape(LAYERS, AROUND)])
    closed = np.hstack([rings, rings[:, :1]])
    quads = [
        np.stack([a[:-1, :-1], a[1:, :-1], a[1:, 1:], a[:-1, 1:]], -1).reshape(-1, 4)
        for a in (lattice, closed)
    ]
    return offsets, np.vstack(quads), rings[-1]


def _mouth(points: Floats, wall: Integers, branch: Tube) -> tuple[np.ndarray, Floats]:
    """Which of the wall's sides a branch opens, and the direction in which it leaves."""
    centres = points[wall].mean(axis=1)
    gaps = lengths(centres[:, None] - branch.points[:100])
    row = int(gaps.min(axis=0).argmin())
    mouth = gaps[:, row] < branch.radius[row]
    a, b, c, d = points[wall[mouth]].swapaxes(0, 1)
    # Between the branch's course and the wall's normal, so that no cell of the stub lies flat.
    return mouth, unit(branch.tangents[row] + 2 * unit(np.cross(c - a, d - b).sum(axis=0)))
