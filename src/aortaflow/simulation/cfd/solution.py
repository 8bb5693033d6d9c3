"""A solved beat: its known answers, and its velocity in an exam's voxels and frames."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse

from aortaflow.anatomy.wall_surface import tangential
from aortaflow.core.arrays import Floats
from aortaflow.core.geometry import dots, lengths, squared_lengths, unit
from aortaflow.core.grid import Grid
from aortaflow.haemodynamics.blood import DENSITY_KG_M3, PA_PER_MMHG
from aortaflow.simulation.cfd.cases import Case, draw_case, solve_case
from aortaflow.simulation.cfd.mesh import Mesh

# Each cell is cut into so many parts along each axis, to share it out among voxels.
PARTS = 3
CORNERS = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)])


def wall_shear_pa(mesh: Mesh, velocity: Floats, viscosity_cp: float) -> Floats:
    """[t, face, RAS] from velocity [t, cell, RAS]: the first cell's speed over its depth."""
    faces = mesh.faces
    corners, cells = faces.corners[faces.patches["wall"]], faces.owner[faces.patches["wall"]]
    normals = unit(mesh.areas(corners))
    depth = dots(mesh.points[corners].mean(axis=1) - mesh.centres[cells], normals)
    return viscosity_cp / 1000 * tangential(velocity[:, cells].astype(float), normals) / depth[:, None]


@dataclass(frozen=True, eq=False)
class Solution:
    case: Case
    velocity: np.ndarray  # [snapshot, cell, RAS] in mm/s
    pressure: np.ndarray  # [snapshot, cell] in Pa

    @classmethod
    def of(cls, seed: int, folder: Path) -> Self:
        """Solving takes minutes, so a solution that is in the folder already is read from there."""
        case, path = draw_case(seed), folder / f"{seed:02}.npz"
        if not path.exists():
            velocity, pressure = solve_case(case)
            folder.mkdir(parents=True, exist_ok=True)
            np.savez(
                unfinished := path.with_suffix(".part.npz"),
                velocity=velocity.astype(np.float16),
                pressure=pressure,
            )
            unfinished.replace(path)
        with np.load(path) as stored:
            return cls(case, stored["velocity"].astype(np.float32), stored["pressure"])

    def in_frames(self, snapshots: Floats, times_ms: Floats) -> Floats:
        """[snapshot, ...] to [frame, ...]: each frame is the mean over its share of the beat."""
        known, rr_ms = self.case.times_ms, self.case.patient.beat.rr_ms
        moments = (times_ms[:, None] + np.linspace(-0.475, 0.475, 20) * rr_ms / len(times_ms)) % rr_ms
        weights = np.maximum(1 - np.abs(moments[..., None] - known) / known[1], 0).mean(axis=1)
        return np.tensordot(weights.astype(np.float32), snapshots, 1)

    @cached_property
    def peak_mm_s(self) -> float:
        """Of all but a few cells, as a technologist's scout would find it."""
        return float(np.sqrt(np.percentile(squared_lengths(self.velocity[::2]).max(axis=0), 99.8)))

    def volumes_in_voxels(self, grid: Grid) -> sparse.csr_array:
        """[voxel, cell] in mm³. The slow blood at the wall counts with its true share."""
        mesh, places = self.case.mesh, (np.arange(PARTS) + 0.5) / PARTS
        within = np.array(list(product(places, repeat=3)))
        blend = np.where(CORNERS, within[:, None], 1 - within[:, None]).prod(axis=-1)
        index = np.rint(blend @ grid.to_index(mesh.points)[mesh.cells]).astype(int)
        seen = ((index >= 0) & (index < grid.shape)).all(axis=-1)
        cells, voxels = np.nonzero(seen)[0], np.ravel_multi_index(tuple(index[seen].T), grid.shape)
        shape = int(np.prod(grid.shape)), len(mesh.cells)
        return sparse.csr_array((mesh.volumes[cells] / PARTS**3, (voxels, cells)), shape=shape)

    def answers(self, times_ms: Floats) -> dict[str, Floats]:
        """WSS on the wall's faces, each section's pressure over the valve's, and the kinetic energy."""
        mesh, tube, faces = self.case.mesh, self.case.patient.aorta.tube, self.case.mesh.faces
        wall, in_aorta = faces.patches["wall"], np.isfinite(mesh.stations)
        kept = in_aorta[faces.owner[wall]]
        corners = faces.corners[wall][kept]
        distances, section = np.unique(mesh.stations[in_aorta], return_inverse=True)
        volumes = mesh.volumes[in_aorta]
        pressure = np.array(
            [
                np.bincount(section, volumes * each[in_aorta])
                for each in self.in_frames(self.pressure, times_ms)
            ]
        ) / np.bincount(section, volumes)
        velocity = self.in_frames(self.velocity, times_ms)
        return {
            "wall_ras_mm": mesh.points[corners].mean(axis=1),
            "normal": unit(mesh.areas(corners)),
            "area_mm2": lengths(mesh.areas(corners)),
            "wall_distance_mm": mesh.stations[faces.owner[wall][kept]],
            "wss_pa": wall_shear_pa(mesh, velocity, self.case.viscosity_cp)[:, kept].astype(np.float32),
            "centreline_ras_mm": tube.points[tube.row(distances)],
            "distance_mm": distances,
            "pressure_mmhg": (pressure - pressure[:, :1]) / PA_PER_MMHG,
            "kinetic_energy_mj": DENSITY_KG_M3 / 2 * 1e-12 * squared_lengths(velocity[:, in_aorta]) @ volumes,
        }
