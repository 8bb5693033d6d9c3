"""The CFD cohort's mesh and its known answers. The solver itself is checked by `benchmarks/solver.py`."""

import numpy as np
import pytest

from aortaflow.simulation.cfd.mesh import swept_mesh
from aortaflow.simulation.cfd.solution import wall_shear_pa
from aortaflow.simulation.tube import Tube
from aortaflow.simulation.womersley import Womersley
from support.phantoms import womersley

TUBE = Tube.through(np.array([(0, 0, 0), (0, 0, 61.0)]), np.full(2, 10.0))
BRANCH = Tube.through(np.array([(0, 0, 30), (60, 0, 40.0)]), np.full(2, 4.0))
STATIONS = np.arange(0, 61, 2)


def test_the_faces_close_every_cell_and_a_branch_opens_the_wall():
    mesh = swept_mesh(TUBE, STATIONS, [BRANCH])
    faces, sums = mesh.faces, np.zeros((len(mesh.cells), 3))
    areas = mesh.areas(faces.corners)
    np.add.at(sums, faces.owner, areas)
    np.subtract.at(sums, faces.neighbour, areas[: len(faces.neighbour)])
    np.testing.assert_allclose(sums, 0, atol=1e-4)
    assert (faces.owner[: len(faces.neighbour)] < faces.neighbour).all() and mesh.volumes.min() > 0
    assert mesh.volumes[np.isfinite(mesh.stations)].sum() == pytest.approx(np.pi * 10**2 * 60, rel=0.005)
    assert np.linalg.norm(areas[faces.patches["branch0"]].sum(axis=0)) == pytest.approx(np.pi * 4**2, rel=0.2)


def test_the_first_layer_gives_poiseuilles_shear():
    mesh = swept_mesh(TUBE, STATIONS)
    speed = 1000 * (1 - (mesh.centres[:, :2] ** 2).sum(axis=1) / (10 * np.cos(np.pi / 48)) ** 2)
    shear = wall_shear_pa(mesh, np.outer(speed, [0, 0, 1])[None], 3.2)
    np.testing.assert_allclose(shear[0, :, 2], 2 * 3.2e-3 * 1000 / 10, rtol=0.01)


def test_womersleys_profiles_carry_their_mean_and_match_the_tests_own():
    radii, flow = np.linspace(0, 1, 2001), Womersley(10, 850, 3.2, np.array([200, 300j]))
    profiles = flow.profiles(radii)
    np.testing.assert_allclose(np.trapezoid(2 * radii * profiles, radii), flow.mean_mm_s, rtol=1e-4)
    theirs = np.fft.rfft(womersley(10, harmonics=1)(radii), axis=0)[1]
    np.testing.assert_allclose(profiles[1] / profiles[1, 0], theirs / theirs[0], atol=1e-4)
