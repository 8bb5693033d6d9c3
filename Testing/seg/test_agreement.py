from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

from aortaflow.core.errors import InputError
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.results.agreement import compare
from support.shapes import coordinates, crook, cylinder


def as_image(mask):
    image = sitk.GetImageFromArray(mask.voxels.astype(np.uint8))
    image.SetSpacing(mask.grid.spacing_mm[::-1].tolist())
    return image


@settings(max_examples=6)
@given(radius=st.floats(5, 16), length=st.floats(30, 95), centre=st.tuples(*[st.floats(-6, 6)] * 3))
def test_scores_match_simpleitk(radius, length, centre):
    spacing = (1.5, 2.0, 3.0)
    mask = cylinder(radius=radius, length=length, centre=centre, spacing=spacing)
    truth = cylinder(spacing=spacing)
    overlap, hausdorff = sitk.LabelOverlapMeasuresImageFilter(), sitk.HausdorffDistanceImageFilter()
    overlap.Execute(as_image(mask), as_image(truth))
    hausdorff.Execute(as_image(mask), as_image(truth))
    scores = compare(mask, truth)["whole"]
    assert scores.dice == pytest.approx(overlap.GetDiceCoefficient())
    assert scores.hausdorff_mm == pytest.approx(hausdorff.GetHausdorffDistance(), abs=1e-4)


def test_concentric_tubes_on_different_grids():
    mask, truth = cylinder(radius=13, length=300, spacing=1.6), cylinder(radius=10, length=300, spacing=1.0)
    scores = compare(mask, truth)["whole"]
    assert scores.dice == pytest.approx(2 * 10**2 / (10**2 + 13**2), abs=0.01)
    assert scores.hausdorff95_mm == pytest.approx(3, abs=0.7)
    assert scores.mean_distance_mm == pytest.approx(3, abs=0.7)


def test_a_truth_cropped_to_itself_scores_the_same():
    mask, truth = cylinder(radius=14, length=95), cylinder()
    box = truth.grid.box_around(truth.voxels)
    cropped = Mask(grid=truth.grid.cropped(box), voxels=truth.voxels[box])
    assert vars(compare(mask, cropped)["whole"]) == pytest.approx(vars(compare(mask, truth)["whole"]))


def test_an_error_counts_in_its_own_region_only():
    truth = crook()
    short = replace(truth, voxels=truth.voxels & (coordinates(truth.grid)[..., 2] > -150))
    scores = compare(short, truth)
    assert scores["ascending"].dice == scores["descending"].dice == 1
    assert scores["descending"].hausdorff_mm == 0
    assert scores["abdominal"].hausdorff_mm == scores["whole"].hausdorff_mm == pytest.approx(30)


def test_masks_of_different_places_are_refused():
    truth = cylinder()
    matrix = truth.grid.ijk_to_ras.copy()
    matrix[2, 3] += 5000
    with pytest.raises(InputError, match="different places"):
        compare(replace(truth, grid=Grid(truth.grid.shape, matrix)), truth)


def test_empty_masks_are_refused():
    truth = cylinder()
    empty = replace(truth, voxels=np.zeros_like(truth.voxels))
    with pytest.raises(InputError, match="mask is empty"):
        compare(empty, truth)
    with pytest.raises(InputError, match="truth is empty"):
        compare(truth, empty)
