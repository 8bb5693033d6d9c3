"""Walls that move with a segmentation of every frame."""

from dataclasses import replace

import numpy as np
import pytest

from aortaflow.anatomy.wall_surface import build_wall
from aortaflow.core.errors import InputError
from aortaflow.core.grid import Grid
from aortaflow.haemodynamics.parameters import ShearParameters
from aortaflow.haemodynamics.wss.estimate import wall_shear
from support.phantoms import Tube, acquire, mask_of
from support.shear import GRID
from support.vessels import Framed

both = pytest.mark.parametrize("estimator", ["fit", "parabola"])


def moving_shear(exams, masks, estimator, *, step_ms=40.0):
    """The shear in the middle of a tube whose frames are given one by one."""
    exam = replace(
        exams[0],
        grid=GRID,
        magnitude=np.concatenate([each.magnitude for each in exams]),
        velocity=np.concatenate([each.velocity for each in exams]),
        times_ms=step_ms * np.arange(len(exams)),
    )
    mask = replace(masks[1], grid=GRID, every_frame=np.stack([each.voxels for each in masks]))
    wall = build_wall(mask)
    shear = wall_shear(exam, wall, mask, ShearParameters(estimator=estimator))
    middle = np.abs(wall.points @ Tube().direction) < 8
    return shear.points[:, middle], shear.vectors_pa[:, middle]


@both
def test_a_tube_that_widens(estimator):
    tubes = [Tube(radius_mm=radius) for radius in (10, 12, 14)]
    exams, masks = [acquire(each, GRID) for each in tubes], [mask_of(each, GRID) for each in tubes]
    for tube, points, vectors in zip(tubes, *moving_shear(exams, masks, estimator), strict=True):
        assert np.abs(tube.depth(points)).max() < 0.6
        assert (vectors @ tube.direction).mean() == pytest.approx(2 * 3.2 / tube.radius_mm, rel=0.08)


@both
def test_blood_that_moves_with_the_wall_adds_no_shear(estimator):
    tube, exams, masks = Framed(), [], []
    for offset_mm in (-2, 0, 2):  # sideways at 200 mm/s
        matrix = GRID.ijk_to_ras.copy()
        matrix[:3, 3] -= offset_mm * tube.across
        exam = acquire(tube, Grid(GRID.shape, matrix))
        exams.append(replace(exam, velocity=exam.velocity + (200 * tube.across).astype(np.float32)))
        masks.append(mask_of(tube, exam.grid))
    points, vectors = moving_shear(exams, masks, estimator, step_ms=10.0)
    assert np.linalg.norm(points[2] - points[0] - 4 * tube.across, axis=1).mean() < 0.6
    assert np.abs(vectors @ tube.across).mean() < 0.06
    assert (vectors @ tube.direction).mean() == pytest.approx(0.64, rel=0.08)


def test_frames_that_do_not_match_the_exam_are_refused():
    exam, mask = acquire(Tube(), GRID), mask_of(Tube(), GRID)
    for every_frame, cause in ([mask.voxels] * 2, "2 frames"), ([mask.voxels & False], "Frame 0"):
        with pytest.raises(InputError, match=cause):
            wall_shear(exam, build_wall(mask), replace(mask, every_frame=np.stack(every_frame)))
