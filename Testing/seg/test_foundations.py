from dataclasses import dataclass

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from aortaflow.core.arrays import median_of_rows
from aortaflow.core.errors import InputError
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.core.parameters import Parameters, parameter
from aortaflow.core.sampling import Sampler, values_at
from support.shapes import coordinates, cylinder


@st.composite
def grids(draw, shape=(5, 6, 7)):
    """Oblique, anisotropic and of either hand, centred near the origin."""
    turn = Rotation.from_euler("xyz", draw(st.tuples(*[st.floats(-3, 3)] * 3))).as_matrix()
    spacing = np.array(draw(st.tuples(*[st.floats(1.5, 3)] * 3))) * (1, 1, draw(st.sampled_from((1, -1))))
    matrix = np.eye(4)
    matrix[:3, :3] = turn * spacing
    matrix[:3, 3] = -matrix[:3, :3] @ np.array(shape[::-1]) / 2
    return Grid(shape, matrix)


@given(grids())
def test_a_grid_places_voxels_as_simpleitk_does(grid):
    image = sitk.Image(grid.shape[::-1], sitk.sitkUInt8)
    image.SetOrigin(grid.ijk_to_ras[:3, 3].tolist())
    image.SetSpacing(grid.spacing_mm[::-1].tolist())
    image.SetDirection((grid.ijk_to_ras[:3, :3] / grid.spacing_mm[::-1]).ravel().tolist())
    point = image.TransformIndexToPhysicalPoint((4, 2, 1))
    assert grid.to_ras(np.array([1, 2, 4])) == pytest.approx(point)
    assert grid.to_index(np.array(point)) == pytest.approx([1, 2, 4])


@given(grids())
def test_sampling_is_exact_for_a_linear_field(grid):
    points = grid.to_ras(np.random.default_rng(0).uniform(0, 1, (4, 5, 3)) * (np.array(grid.shape) - 1))
    assert Sampler(grid, points).image(coordinates(grid)) == pytest.approx(points, abs=1e-4)


@given(grids())
def test_a_ramp_is_interpolated_exactly_and_held_outside_the_grid(grid):
    slopes, index = np.array([5.0, -2, 1]), np.random.default_rng(0).uniform(-2, 8, (40, 3, 3))
    found = values_at(np.moveaxis(np.indices(grid.shape), 0, -1) @ slopes, grid, grid.to_ras(index))
    assert found == pytest.approx(np.clip(index, 0, np.array(grid.shape) - 1) @ slopes, abs=1e-4)


@settings(max_examples=8)
@given(grids(shape=(50, 50, 50)))
def test_a_mask_keeps_its_volume_and_place_on_another_grid(grid):
    moved = cylinder(length=40, centre=(3, -2, 1)).on(grid)
    assert moved.volume_ml == pytest.approx(np.pi * 10**2 * 40 / 1000, rel=0.05)
    assert coordinates(grid)[moved.voxels].mean(axis=0) == pytest.approx((3, -2, 1), abs=0.6)


@given(grids(), st.tuples(*[st.integers(-2, 3)] * 3), st.integers(0, 99))
def test_a_mask_on_a_box_of_a_grid_keeps_exactly_the_voxels_that_lie_in_it(grid, start, seed):
    voxels = np.random.default_rng(seed).random((4, 4, 4)) < 0.3
    box = tuple(slice(first, first + 4) for first in start)
    expected = np.zeros(np.add(grid.shape, 4), bool)
    expected[*(slice(first + 2, first + 6) for first in start)] = voxels
    moved = Mask(grid=grid.cropped(box), voxels=voxels).on(grid)
    assert np.array_equal(moved.voxels, expected[2:-2, 2:-2, 2:-2])


@given(grids(), st.floats(0.1, 0.9))
def test_a_grid_between_anothers_voxels_is_no_box_of_it(grid, shift):
    matrix = grid.ijk_to_ras.copy()
    matrix[:3, 3] = grid.to_ras([1, 1, 1 + shift])
    assert grid.box_of(Grid((2, 2, 2), matrix)) is None


@given(st.integers(1, 40), st.integers(0, 99))
def test_the_median_of_rows_is_numpys(count, seed):
    rows = np.random.default_rng(seed).integers(0, 9, (count, 5)).astype(np.float32).T
    assert np.array_equal(median_of_rows(rows), np.median(rows, axis=1))


@dataclass(frozen=True, kw_only=True)
class Example(Parameters):
    width_mm: float | None = parameter(None, "", unit="mm", limits=(1, 5))
    colour: str = parameter("red", "", choices=("red", "blue"))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"width_mm": 6}, "from 1 to 5 mm"),
        ({"width_mm": float("nan")}, "from 1 to 5 mm"),
        ({"width_mm": "3"}, "must be a number"),
        ({"colour": "green"}, "one of red, blue"),
        ({"colour": None}, "must be text"),
    ],
)
def test_a_parameter_refuses_what_it_does_not_declare(values, message):
    with pytest.raises(InputError, match=message):
        Example.picked_from(values | {"of_another_step": 1})
