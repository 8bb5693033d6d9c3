from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aortaflow.anatomy.regions import find_anatomy
from aortaflow.anatomy.wall_surface import area_vectors, build_wall
from aortaflow.core.errors import InputError
from aortaflow.core.mask import Mask
from support.phantoms import Tube, centred_grid, mask_of, nearest_wall, voxel_centres

GRIDS = {
    "plain": centred_grid((32, 32, 32), 2.0),
    "left-handed": centred_grid((32, 32, 32), 2.0, left_handed=True),
    "anisotropic": centred_grid((20, 40, 36), (3.2, 1.5, 1.8)),
    "fine": centred_grid((80, 80, 80), 0.6, left_handed=True),
}


def enclosed_mm3(wall):
    return (area_vectors(wall.points, wall.triangles) * wall.points[wall.triangles[:, 0]]).sum() / 3


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("radius", [6, 12])
def test_the_smooth_wall_lies_on_the_tube(grid, radius):
    tube = Tube(radius_mm=radius)
    wall = build_wall(mask_of(tube, GRIDS[grid]))
    middle = np.abs(wall.points @ tube.direction) < 10
    depth = tube.depth(wall.points[middle])
    cosines = (wall.normals[middle] * nearest_wall(tube, wall.points[middle])[1]).sum(axis=1)
    assert abs(depth.mean()) < 0.1
    assert depth.std() < 0.25
    assert cosines.mean() > np.cos(np.radians(5))
    assert wall.areas_mm2[middle].sum() == pytest.approx(2 * np.pi * radius * 20, rel=0.04)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("smooth", [True, False])
def test_a_ball_keeps_its_volume_and_faces_outward(grid, smooth):
    grid = GRIDS[grid]
    inside = np.linalg.norm(voxel_centres(grid) - 0.3, axis=1) < 12
    wall = build_wall(Mask(grid=grid, voxels=inside.reshape(grid.shape)), smooth=smooth)
    assert enclosed_mm3(wall) == pytest.approx(4 / 3 * np.pi * 12**3, rel=0.04)
    assert np.all((wall.normals * wall.points).sum(axis=1) > 0)


def test_the_raw_wall_runs_midway_between_voxels():
    mask = mask_of(Tube(length_mm=30), GRIDS["plain"])
    index = mask.grid.to_index(build_wall(mask, smooth=False).points)
    np.testing.assert_allclose(np.abs(index - np.rint(index)).sum(axis=1), 0.5, atol=1e-4)


@pytest.mark.parametrize("smooth", [True, False])
def test_flat_ends_are_not_wall(smooth):
    tube = Tube(length_mm=70)
    mask = mask_of(tube, centred_grid((44, 36, 32), 2.0))
    wall = build_wall(mask, find_anatomy(mask), smooth=smooth)
    along = np.abs(wall.points @ tube.direction)
    assert not wall.is_wall[along > 33].any()
    assert wall.is_wall[along < 27].all()


def test_an_empty_mask_is_refused():
    with pytest.raises(InputError, match="empty"):
        build_wall(Mask(grid=GRIDS["plain"], voxels=np.zeros((32, 32, 32), bool)))


def test_both_pieces_of_a_mask_get_a_wall():
    tube = Tube(length_mm=50)
    mask = mask_of(tube, GRIDS["plain"])
    gap = mask_of(replace(tube, length_mm=10), mask.grid).voxels
    along = build_wall(replace(mask, voxels=mask.voxels & ~gap)).points @ tube.direction
    assert along.min() < -20 < 20 < along.max()
    assert np.abs(along).min() > 2


@given(st.integers(0, 1000), st.floats(0.01, 1), st.booleans())
def test_any_mask_gives_a_closed_surface(seed, density, smooth):
    voxels = np.random.default_rng(seed).random((5, 6, 7)) < density
    voxels[2, 2, 2] = True
    wall = build_wall(Mask(grid=centred_grid(voxels.shape, 2.0), voxels=voxels), smooth=smooth)
    np.testing.assert_allclose(area_vectors(wall.points, wall.triangles).sum(axis=0), 0, atol=1e-2)
    assert enclosed_mm3(wall) > 0
    assert np.isfinite(wall.normals).all()
