"""What every estimator must do, and the parabola's accuracy."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from aortaflow.anatomy.wall_surface import build_wall
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.haemodynamics.parameters import ShearParameters
from aortaflow.haemodynamics.wss.estimate import wall_shear
from support.phantoms import Tube, acquire, centred_grid, exact_wall, mask_of, power_law, voxel_centres
from support.shear import GRID, scan, score
from support.vessels import Branched, Jet

each_estimator = pytest.mark.parametrize("estimator", ["boundary-layer", "fit", "parabola"])
PARABOLA = ShearParameters(estimator="parabola")
# 4μQ/πR³ for 1 m/s on the axis of a 10 mm radius, at 3.2 cP.
POISEUILLE_PA = 4 * 3.2e-3 * (np.pi * 10**2 * 1000 / 2) / (np.pi * 10**3)


def shear_of(exam, mask, **parameters):
    wall = build_wall(mask, smooth=parameters.get("smooth_wall", True))
    return wall, wall_shear(exam, wall, mask, ShearParameters(**parameters))


def mean_pa(shear, frame=0):
    return np.linalg.norm(shear.vectors_pa[frame, shear.is_wall], axis=1).mean()


@pytest.mark.parametrize("left_handed", [False, True])
def test_the_parabola_finds_poiseuille_shear_at_half_a_millimetre(left_handed):
    tube, grid = Tube(), centred_grid((64, 64, 64), 0.5, left_handed=left_handed)
    exam, mask = acquire(tube, grid), mask_of(tube, grid)
    wall, expected = build_wall(mask), POISEUILLE_PA
    middle = np.abs(wall.points @ tube.direction) < 4
    exact = wall_shear(exam, exact_wall(tube, wall), mask, PARABOLA).vectors_pa[0, middle]
    np.testing.assert_allclose(exact @ tube.direction, expected, rtol=0.02)
    assert mean_pa(wall_shear(exam, wall, mask, PARABOLA)) == pytest.approx(expected, rel=0.05)


@each_estimator
def test_vectors_follow_the_flow_and_scale_with_viscosity(estimator):
    tube = Tube(profile=power_law(waveform=[1, -1, 0]))
    _, shear = shear_of(acquire(tube, GRID), mask_of(tube, GRID), estimator=estimator, viscosity_cp=6.4)
    expected = 2 * POISEUILLE_PA * np.outer([1, -1, 0], tube.direction)
    np.testing.assert_allclose(
        shear.vectors_pa[:, shear.is_wall].mean(axis=1), expected, rtol=0.06, atol=1e-4
    )


@each_estimator
def test_a_swirl_gives_twice_mu_omega_around_the_tube(estimator):
    tube, grid = Tube(radius_mm=14, profile=power_law(0), swirl_per_s=50), centred_grid((48, 48, 48), 1.0)
    wall, shear = shear_of(acquire(tube, grid), mask_of(tube, grid), estimator=estimator)
    around = (shear.vectors_pa[0] * np.cross(tube.direction, wall.normals)).sum(axis=1)
    assert around[shear.is_wall].mean() == pytest.approx(2 * 3.2e-3 * 50, rel=0.06)


@each_estimator
def test_turning_the_exam_turns_the_vectors(estimator):
    exam, mask = scan(Tube()), mask_of(Tube(), GRID)
    matrix = np.eye(4)
    matrix[:3, :3] = turn = Rotation.from_rotvec([0.4, -1.1, 0.7]).as_matrix()
    grid = Grid(GRID.shape, matrix @ GRID.ijk_to_ras)
    turned = replace(exam, grid=grid, velocity=(exam.velocity @ turn.T).astype(np.float32))
    before = shear_of(exam, mask, estimator=estimator)[1].vectors_pa
    after = shear_of(turned, replace(mask, grid=grid), estimator=estimator)[1].vectors_pa
    np.testing.assert_allclose(after, before @ turn.T, atol=0.005)


@each_estimator
@pytest.mark.parametrize("smooth", [True, False])
def test_a_mask_may_be_finer_than_the_exam_and_reach_past_it(estimator, smooth):
    exam, mask = (
        acquire(Tube(), centred_grid((20, 24, 24), 2.0)),
        mask_of(Tube(), centred_grid((60,) * 3, 1.0)),
    )
    wall, shear = shear_of(exam, mask, estimator=estimator, smooth_wall=smooth)
    assert exam.grid.contains(wall.points[shear.is_wall]).all()
    assert mean_pa(shear) == pytest.approx(POISEUILLE_PA, rel=0.08 if smooth else 0.15)


def test_cut_ends_are_found_from_the_flow_through_them():
    tube = Tube(length_mm=36)
    wall, shear = shear_of(scan(tube), mask_of(tube, GRID), estimator="parabola")
    along = np.abs(wall.points @ tube.direction)
    assert not shear.is_wall[along > 17.5].any()
    assert shear.is_wall[along < 11].all()
    assert not shear.vectors_pa[:, ~shear.is_wall].any()


def test_a_branch_opening_is_not_wall():
    vessel = Branched()
    wall, shear = shear_of(scan(vessel), mask_of(Tube(), GRID), estimator="parabola")
    distance = np.linalg.norm(vessel.from_spot(wall.points), axis=1)
    assert not shear.is_wall[distance < 5].any()
    assert shear.is_wall[(distance > 10) & (distance < 20)].all()


@pytest.mark.parametrize("grow_mm", [-2, 0, 1])
def test_a_jet_that_strikes_the_wall_leaves_it_wall(grow_mm):
    vessel = Jet(radius_mm=15, profile=power_law(400))
    wall, shear = shear_of(scan(vessel), mask_of(vessel, GRID, grow_mm=grow_mm), estimator="parabola")
    assert shear.is_wall[np.linalg.norm(vessel.from_spot(wall.points), axis=1) < 12].all()


@pytest.mark.parametrize("estimator", ["fit", "parabola"])
def test_the_range_is_what_a_contour_half_a_voxel_off_gives(estimator):
    exam = scan(Tube())
    given = score(Tube(), exam, estimator=estimator)
    for magnitudes, grow_mm in zip(given.shear.range_pa, (1, -1), strict=True):
        redrawn = score(Tube(), exam, grow_mm=grow_mm, estimator=estimator)
        assert magnitudes[0, given.scored].mean() == pytest.approx(redrawn.found.mean(), rel=0.08)


def test_a_mask_that_misses_the_image_is_refused():
    mask = mask_of(Tube(), GRID)
    far = GRID.cropped((slice(100, 132), slice(0, 32), slice(0, 32)))
    with pytest.raises(InputError, match="inside the image"):
        shear_of(acquire(Tube(), GRID), replace(mask, grid=far))


@each_estimator
def test_a_neck_of_one_voxel_spoils_nothing_beyond_it(estimator):
    tube = Tube(axis=(0, 0, 1))
    mask = mask_of(tube, GRID)
    necked = mask.voxels.copy()
    necked[14:18] = False
    necked[14:18, 16, 16] = True
    means = []
    for voxels in (mask.voxels, necked):
        wall, shear = shear_of(acquire(tube, GRID), replace(mask, voxels=voxels), estimator=estimator)
        means.append(shear.vectors_pa[0, shear.is_wall & (np.abs(wall.points[:, 2]) > 14), 2].mean())
    assert means[1] == pytest.approx(means[0], rel=0.05)


@each_estimator
@settings(max_examples=12)
@given(
    st.integers(0, 999),
    st.floats(0.5, 8),
    st.integers(1, 4),
    st.sampled_from([0, 1]),
    st.sampled_from([0, 1]),
)
def test_any_images_give_finite_shear_and_a_bounded_shift(estimator, seed, radius, frames, bright, moving):
    random, grid = np.random.default_rng(seed), centred_grid((13, 15, 15), (3.0, 2.0, 2.0))
    exam = Exam(
        grid=grid,
        magnitude=bright * random.random((frames, *grid.shape), np.float32),
        velocity=moving * 100 * random.standard_normal((frames, *grid.shape, 3), np.float32),
        rr_ms=800.0,
    )
    mask = Mask(grid=grid, voxels=(np.linalg.norm(voxel_centres(grid), axis=1) < radius).reshape(grid.shape))
    wall = build_wall(mask)
    try:
        shear = wall_shear(exam, wall, mask, ShearParameters(estimator=estimator))
    except InputError:  # noise may seem to cross all of a tiny wall
        assert moving
        return
    assert np.isfinite(shear.vectors_pa).all()
    assert np.abs(shear.shift_mm).max() <= 2.001
    np.testing.assert_allclose((shear.vectors_pa * wall.normals).sum(axis=-1), 0, atol=1e-4)
