from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from aortaflow.core.errors import InputError
from aortaflow.core.mask import Mask
from aortaflow.io.masks import read_mask, write_mask
from aortaflow.results.agreement import consensus, dice
from support.command import aortaflow, refusal
from support.shapes import coordinates, cylinder

TRUE = cylinder(radius=12, length=300)


def rater(seed, bias_mm=0.0):
    """A tube whose wall wanders by about 1 mm."""
    points, axis = coordinates(TRUE.grid), np.array([0.3, 0.2, 0.93]) / np.linalg.norm([0.3, 0.2, 0.93])
    off_axis = np.linalg.norm(np.cross(points, axis), axis=-1)
    wander = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=TRUE.grid.shape), 2)
    return replace(TRUE, voxels=off_axis < 12 + bias_mm + wander / wander.std())


def staple(masks):
    images = [sitk.GetImageFromArray(mask.voxels.astype(np.uint8)) for mask in masks]
    return sitk.GetArrayFromImage(sitk.STAPLE(images)) >= 0.5


def test_staple_of_two_raters_takes_a_side_and_the_midway_rule_does_not():
    raters = [rater(1), rater(2)]
    first, second = (each.voxels for each in raters)
    assert any(
        np.array_equal(staple(raters), side) for side in (first & second, first | second, first, second)
    )
    assert np.count_nonzero(first & second) < 0.93 * np.count_nonzero(TRUE.voxels)
    merged = consensus(raters)
    assert merged.volume_ml == pytest.approx(TRUE.volume_ml, rel=0.02)
    assert dice(merged.voxels, TRUE.voxels) > max(dice(each, TRUE.voxels) for each in (first, second))


@settings(max_examples=6)
@given(seed=st.integers(0, 1000), bias_mm=st.floats(0, 2.5))
def test_two_raters_meet_in_the_middle_in_either_order(seed, bias_mm):
    raters = [rater(seed, bias_mm), rater(seed + 1, -bias_mm)]
    merged = consensus(raters)
    radii = [np.sqrt(each.volume_ml / TRUE.volume_ml) * 12 for each in (*raters, merged)]
    assert radii[2] == pytest.approx(np.mean(radii[:2]), abs=0.15)
    assert np.all(merged.voxels >= (raters[0].voxels & raters[1].voxels))
    assert np.all(merged.voxels <= (raters[0].voxels | raters[1].voxels))
    assert np.array_equal(consensus(raters[::-1]).voxels, merged.voxels)


def test_three_raters_give_simpleitks_staple():
    raters = [rater(seed) for seed in range(3)]
    assert np.array_equal(consensus(raters).voxels, staple(raters))


@pytest.mark.parametrize("count", [4, 6])
def test_an_even_number_of_raters_does_not_move_the_wall(count):
    raters = [rater(seed) for seed in range(count)]
    usual, by_staple, ours = (
        12 * np.sqrt(np.mean(voxels) / np.mean(TRUE.voxels))
        for voxels in ([each.voxels for each in raters], staple(raters), consensus(raters).voxels)
    )
    assert abs(by_staple - usual) > 0.1
    assert ours == pytest.approx(usual, abs=0.08)


def test_two_careful_raters_outweigh_two_careless_ones():
    careless = [replace(TRUE, voxels=np.roll(rater(seed).voxels, 2, axis=seed)) for seed in (1, 2)]
    assert dice(consensus([TRUE, TRUE, *careless]).voxels, TRUE.voxels) > 0.99


def test_a_first_mask_cropped_to_itself_cuts_nothing_off():
    small, large = cylinder(radius=8, length=60), cylinder(radius=14, length=90)
    box = small.grid.box_around(small.voxels)
    cropped = Mask(grid=small.grid.cropped(box), voxels=small.voxels[box])
    assert consensus([cropped, large]).volume_ml == consensus([small, large]).volume_ml


def test_masks_of_different_frames_are_not_merged():
    with pytest.raises(InputError, match="different frames"):
        consensus([replace(TRUE, frame=2), replace(TRUE, frame=3)])


def test_masks_of_every_frame_are_merged_frame_by_frame(tmp_path):
    paths, radii = [tmp_path / "a.seq.nrrd", tmp_path / "b.seq.nrrd"], np.array([10, 12, 11])
    for frame, (path, bias) in enumerate(zip(paths, (-2, 2), strict=True)):
        frames = np.stack([cylinder(radius=each, length=300).voxels for each in radii + bias])
        write_mask(replace(TRUE, frame=frame, every_frame=frames), path, times_ms=np.array([0, 40, 80]))
    assert ".seq.nrrd" in refusal("consensus", *paths, "--out", tmp_path / "both.nrrd")
    aortaflow("consensus", *paths, "--out", tmp_path / "both.seq.nrrd")
    merged = read_mask(tmp_path / "both.seq.nrrd")
    volumes = merged.every_frame.sum(axis=(1, 2, 3)) * merged.grid.voxel_ml
    assert volumes == pytest.approx(TRUE.volume_ml * (radii / 12) ** 2, rel=0.04)
    assert b"0 40 80" in (tmp_path / "both.seq.nrrd").read_bytes()
    with pytest.raises(InputError, match="2 and 3 frames"):
        consensus([merged, replace(merged, every_frame=merged.every_frame[:2])])


def test_the_command_writes_the_consensus_and_spares_its_inputs(tmp_path):
    paths = [tmp_path / "a.nii.gz", tmp_path / "b.nrrd"]
    for path, radius in zip(paths, (10, 14), strict=True):
        write_mask(cylinder(radius=radius, length=300), path)
    aortaflow("consensus", *paths, "--out", tmp_path / "both.seg.nrrd")
    assert read_mask(tmp_path / "both.seg.nrrd").volume_ml == pytest.approx(TRUE.volume_ml, rel=0.03)
    assert "is an input" in refusal("consensus", *paths, "--out", paths[0])
    assert "at least two" in refusal("consensus", paths[0], "--out", tmp_path / "one.nrrd")
