"""The vessels around the aorta and the valve: from a network's logits to files and the scene."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import aortaflow as af
from aortaflow.core.grid import Grid
from aortaflow.core.vessels import OTHER_VESSELS, Vessels
from aortaflow.io.masks import read_mask
from aortaflow.io.vessels import write_vessels
from aortaflow.results.agreement import dice
from aortaflow.segmentation.unet.features import WorkingGrid
from aortaflow.segmentation.unet.model import NAME_ROWS, Answer
from aortaflow.segmentation.unet.vessels import named_vessels
from aortaflow.training.losses import anatomy_loss, targets_from_labels, targets_from_logits
from AortaFlowSegLib.scene.exams import add_exam
from AortaFlowSegLib.scene.masks import mask_of
from AortaFlowSegLib.scene.recipes import Recipe
from AortaFlowSegLib.scene.segmentations import remove_deleted_contours, store_mask
from AortaFlowSegLib.scene.vessels import vessels_node
from support.panels import small, still_truth

BALLS_MM = np.array([(-16, -16, 14), (16, -16, 14), (-16, 16, 14), (16, 16, 14)])
VALVE_MM, NORMAL = np.array([1.3, -2.2, -9.0]), np.array([0.6, 0, -0.8])


def shapes(points):
    """A half-space for an aorta, a ball for each other vessel, and the valve's blob."""
    aorta = np.clip((points - VALVE_MM) @ NORMAL / 2 + 0.5, 0, 1)
    balls = [np.clip((8 - np.linalg.norm(points - each, axis=-1)) / 2 + 0.5, 0, 1) for each in BALLS_MM]
    return aorta, [*balls, np.exp(-np.square(points - VALVE_MM).sum(-1) / 98)]


def logits_for(labels):
    targets = targets_from_labels(torch.tensor(np.array([labels]), dtype=torch.float32))
    logits = targets.logit(1e-4)
    logits[:, NAME_ROWS] = (targets[:, NAME_ROWS] + 1e-4).log()
    return logits


def perfect_answer(turn=(0, 0, 0), sign=1, corner=(0, 0, 0)):
    matrix, shape = np.eye(4), (36, 46, 41)
    matrix[:3, :3] = Rotation.from_rotvec(turn, degrees=True).as_matrix() * (2.0, 1.8 * sign, 2.3)
    matrix[:3, 3] = -Grid(shape, matrix).to_ras((np.array(shape) - 1) / 2)
    grid = Grid(shape, matrix)
    working = WorkingGrid(grid, 2.0)
    aorta = shapes(working.to_ras(np.moveaxis(np.indices(working.shape), 0, -1)))[0]
    labels = shapes(working.to_ras(np.moveaxis(np.indices((48,) * 3), 0, -1) + corner))[1]
    return Answer(aorta, logits_for(labels)[0].numpy(), np.array(corner)), working, grid


@given(st.tuples(*[st.integers(-90, 90)] * 3), st.sampled_from([1, -1]), st.tuples(*[st.integers(-5, 1)] * 3))
@settings(max_examples=8)
def test_vessels_and_valve_come_back_where_the_labels_had_them(turn, sign, corner):
    answer, working, grid = perfect_answer(turn, sign, corner)
    found = named_vessels(answer, working, grid)
    for name, centre in zip(OTHER_VESSELS, BALLS_MM, strict=True):
        points = grid.to_ras(np.argwhere(found.voxels(name)))
        np.testing.assert_allclose(points.mean(0), centre, atol=0.5)
        assert len(points) * grid.voxel_ml == pytest.approx(4 / 3 * np.pi * 0.8**3, rel=0.1)
    np.testing.assert_allclose(found.valve_ras_mm, VALVE_MM, atol=0.3)
    assert found.valve_normal @ NORMAL > np.cos(np.radians(3))


def test_a_branch_has_one_name_unless_it_shares_its_trunk():
    answer, *grids = perfect_answer()
    right = named_vessels(answer, *grids)
    names = answer.anatomy[NAME_ROWS]
    lowest = np.nonzero(names[2] > -1)[2].min()
    names[1:3, ..., lowest] = np.maximum(*names[1:3, ..., lowest]) + np.reshape([1, 0], (2, 1, 1))
    np.testing.assert_array_equal(named_vessels(answer, *grids).labels, right.labels)

    names[1] = -20  # the carotid is now the upper half of the brachiocephalic trunk's ball, and nothing else
    names[1, ..., lowest + 2 :] = np.where(names[0] > -8, 1, -20)[..., lowest + 2 :]
    names[2, names[0] < -8] += 1
    trunk = named_vessels(answer, *grids).labels[right.voxels("brachiocephalic")]
    assert np.mean(trunk == 2) > 0.2 and np.mean(trunk == 3) > 0.2


def test_what_the_network_does_not_see_is_not_made_up():
    answer, *grids = perfect_answer()
    blank = named_vessels(replace(answer, anatomy=np.full_like(answer.anatomy, -6)), *grids)
    assert (blank.names, blank.valve_ras_mm, blank.valve_normal) == ((), None, None)
    assert named_vessels(replace(answer, aorta=0 * answer.aorta), *grids).valve_ras_mm is None
    assert named_vessels(replace(answer, anatomy=None), *grids) is None


def test_a_networks_own_answer_teaches_it_nothing():
    logits = torch.randn(1, 13, 4, 4, 4, generator=torch.Generator().manual_seed(0), requires_grad=True)
    anatomy_loss(logits, targets_from_logits(logits.detach()), torch.ones(1, 8, 8, 8)).backward()
    assert logits.grad.abs().max() < 1e-7


def labelled_truth():
    made = small()
    vessels = Vessels(
        grid=made.exam.grid,
        labels=made.vessels * (made.vessels > 1),
        valve_ras_mm=VALVE_MM,
        valve_normal=NORMAL,
    )
    return replace(still_truth(), method="unet", vessels=vessels)


def test_the_file_has_the_documented_values_and_names(tmp_path):
    mask, path = labelled_truth(), tmp_path / "vessels.seg.nrrd"
    write_vessels(mask, path)
    image = sitk.ReadImage(path)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(image), small().vessels)
    assert {
        image.GetMetaData(f"Segment{n}_LabelValue"): image.GetMetaData(f"Segment{n}_Name") for n in range(5)
    } == {
        "1": "Aorta",
        "2": "Brachiocephalic trunk",
        "3": "Left common carotid",
        "4": "Left subclavian",
        "5": "Pulmonary artery",
    }
    assert np.array_equal(read_mask(path).voxels, mask.voxels) and read_mask(path).automatic
    assert np.array_equal(read_mask(path, label="pulmonary artery").voxels, small().vessels == 5)


def test_the_scene_keeps_the_vessels_and_any_edit_of_them(desktop):
    flow, mask = add_exam(small().exam, "Small"), labelled_truth()
    node = store_mask(mask, flow, Recipe())
    back = mask_of(node).vessels
    np.testing.assert_array_equal(back.labels, mask.vessels.labels)
    np.testing.assert_allclose([back.valve_ras_mm, back.valve_normal], [VALVE_MM, NORMAL])
    assert store_mask(mask, flow, Recipe()) is node
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 2

    edited = vessels_node(node)
    assert edited.GetSegmentation().GetSegment("pulmonary").GetName() == "Pulmonary artery"
    edited.GetSegmentation().RemoveSegment("pulmonary")
    newer = store_mask(mask, flow, Recipe())
    assert mask_of(node).vessels.names == OTHER_VESSELS[:3]
    assert mask_of(newer).vessels.names == OTHER_VESSELS
    assert not edited.GetDisplayVisibility()

    for aorta in (node, newer):
        slicer.mrmlScene.RemoveNode(aorta)
    remove_deleted_contours()
    assert slicer.util.getNodesByClass("vtkMRMLSegmentationNode") == [edited]


def test_the_default_model_names_the_vessels_and_analyse_writes_them(tmp_path):
    made = small()
    result = af.analyse(made.exam)
    result.save(tmp_path, report=False)
    labels = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "vessels.seg.nrrd"))
    for value in range(1, 6):
        assert dice(labels == value, made.vessels == value) > 0.7
    np.testing.assert_array_equal(labels == 1, read_mask(tmp_path / "aorta.seg.nrrd").voxels)
    vessels = result.analysis.mask.vessels
    assert np.linalg.norm(vessels.valve_ras_mm - made.facts["valve_ras_mm"]) < 4
    assert vessels.valve_normal @ made.facts["valve_normal"] > np.cos(np.radians(20))

    af.analyse(made.exam, still_truth()).save(tmp_path, report=False)
    assert not (tmp_path / "vessels.seg.nrrd").exists()
