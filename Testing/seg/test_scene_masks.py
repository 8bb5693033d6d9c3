"""Masks in the scene, on real MRML."""

from dataclasses import replace

import numpy as np
import pytest
import slicer
import vtk
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from aortaflow.core.errors import InputError, WhichLabel
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.core.notices import Notice
from aortaflow.io.labels import AORTA_ID
from aortaflow.io.masks import read_mask, write_mask
from aortaflow.io.nrrd import write_nrrd
from AortaFlowSegLib.scene import flows
from AortaFlowSegLib.scene.exams import add_exam
from AortaFlowSegLib.scene.masks import mask_of
from AortaFlowSegLib.scene.recipes import Recipe
from AortaFlowSegLib.scene.segmentations import add_mask, current_segmentation, store_mask
from AortaFlowSegLib.scene.segments import read_segment, write_segment
from AortaFlowSegLib.scene.sequences import browser_of
from support.panels import deepest_point, erase, other_handed, small, still_truth


@pytest.fixture
def flow(desktop):
    flows.set_current_flow(add_exam(small().exam, "Small"))
    return flows.current_flow()


def automatic():
    return replace(
        still_truth(), method="unet", notices=(Notice("bulge", 'Look at "this" | that; 100% <é>'),)
    )


def same(first, second):
    return first.volume_ml == pytest.approx(second.volume_ml) and np.array_equal(
        first.on(second.grid).voxels, second.voxels
    )


def centroid(mask):
    return mask.grid.to_ras(np.argwhere(mask.voxels)).mean(axis=0)


@pytest.mark.parametrize("turned", [False, True])
def test_a_mask_and_its_facts_survive_saving(desktop, flow, tmp_path, turned):
    mask = automatic().on(other_handed(automatic().grid)) if turned else automatic()
    node = store_mask(mask, flow, Recipe())
    assert mask_of(node).grid.matches(mask.grid)
    assert "SCT^15825003^Aorta" in node.GetSegmentation().GetNthSegment(0).GetTerminology()

    desktop.save_close_and_reopen(tmp_path / "scene.mrb")
    back = mask_of(current_segmentation(flows.current_flow()), flow=flows.current_flow())
    assert same(back, mask)
    assert back.grid.shape == mask.grid.shape
    assert (back.frame, back.method, back.warnings, back.edited) == (mask.frame, "unet", mask.warnings, False)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(seed=st.integers(0, 10_000), hand=st.sampled_from([1, -1]))
def test_any_voxels_on_any_grid_come_back(desktop, seed, hand):
    random, matrix = np.random.default_rng(seed), np.eye(4)
    matrix[:3, :3] = Rotation.random(rng=random).as_matrix() * random.uniform(0.5, 4, 3) * [1, 1, hand]
    matrix[:3, 3] = random.uniform(-300, 300, 3)
    voxels = np.pad(random.random(random.integers(1, 6, 3)) < 0.6, random.integers(0, 3, (3, 2)))
    voxels.flat[voxels.size // 2] = True
    node, grid = slicer.vtkMRMLSegmentationNode(), Grid(voxels.shape, matrix)
    write_segment(node, voxels, grid, name="Any", colour=(1, 0, 0))
    back, back_grid = read_segment(node, AORTA_ID, under=None)
    assert back_grid.matches(grid)
    assert np.array_equal(back, voxels)


def test_storing_again_replaces_an_automatic_contour_but_never_an_edited_one(flow):
    first = store_mask(automatic(), flow, Recipe())
    assert store_mask(automatic(), flow, Recipe()) is first
    erase(first, flow, deepest_point(automatic()))
    edited = mask_of(first)
    assert edited.edited
    assert edited.volume_ml == pytest.approx(automatic().volume_ml - 4 / 3 * np.pi * 0.8**3, abs=0.4)

    second = store_mask(automatic(), flow, Recipe())
    assert second is not first
    assert same(mask_of(first), edited)
    second.GetSegmentation().AddEmptySegment("mine")
    assert store_mask(automatic(), flow, Recipe()) is not second


def test_a_moving_wall_plays_and_keeps_an_edit_of_one_frame(desktop, flow, tmp_path):
    moving = replace(small().truth, method="unet")
    node = store_mask(moving, flow, Recipe())
    browser_of(flow).SetSelectedItemNumber(7)
    assert not mask_of(node).edited
    erase(node, flow, deepest_point(moving))
    browser_of(flow).SetSelectedItemNumber(0)

    desktop.save_close_and_reopen(tmp_path / "scene.mrb")
    back = mask_of(current_segmentation(flows.current_flow())).on(moving.grid)
    changed = (back.every_frame != moving.every_frame).any(axis=(1, 2, 3))
    assert np.flatnonzero(changed).tolist() == [7]
    assert back.edited
    assert np.array_equal(back.voxels, moving.voxels)


def test_replacing_a_moving_wall_leaves_nothing_of_it(desktop, flow):
    store_mask(automatic(), flow, Recipe())
    count = len(desktop.node_ids())
    store_mask(small().truth, flow, Recipe())
    store_mask(automatic(), flow, Recipe())
    assert len(desktop.node_ids()) == count


@pytest.mark.parametrize("linear", [True, False])
def test_a_mask_under_a_transform_is_read_where_it_is_shown(flow, linear):
    node, shift = add_mask(automatic(), flow), np.array([7.0, -4.0, 11.0])
    transform = vtk.vtkTransform() if linear else vtk.vtkThinPlateSplineTransform()
    if linear:
        transform.Translate(shift)
    else:
        corners, ends = (
            np.vstack([np.zeros(3), 300 * np.eye(3), -300 * np.ones(3)]),
            (vtk.vtkPoints(), vtk.vtkPoints()),
        )
        for corner in corners:
            ends[0].InsertNextPoint(corner)
            ends[1].InsertNextPoint(corner + shift)
        transform.SetBasisToR()
        transform.SetSourceLandmarks(ends[0])
        transform.SetTargetLandmarks(ends[1])
    parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    parent.SetAndObserveTransformToParent(transform)
    node.SetAndObserveTransformNodeID(parent.GetID())
    moved = mask_of(node)
    assert centroid(moved) == pytest.approx(centroid(automatic()) + shift, abs=1e-6 if linear else 1.5)
    assert moved.edited


def test_labels_and_segments_are_chosen_and_never_merged(desktop):
    truth = still_truth()
    values = truth.voxels * np.uint8(255)
    volume = slicer.util.addVolumeFromArray(
        values, truth.grid.ijk_to_ras, "labels", "vtkMRMLLabelMapVolumeNode"
    )
    assert same(mask_of(volume), truth)
    values[:2, :2, :2] = 3
    slicer.util.updateVolumeFromArray(volume, values)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(volume, node)
    node.GetSegmentation().GetNthSegment(1).SetName("Vessel")
    for several, label in ((volume, 255), (node, "vessel")):
        with pytest.raises(WhichLabel):
            mask_of(several)
        assert same(mask_of(several, label=label), truth)


@pytest.mark.parametrize(
    ("names", "label", "wanted"),
    [
        (("Vein", "Aorta", "Unused"), None, [2]),
        (("lumen", "Vein", "Unused"), None, [1]),
        (("Aorta", "Lumen", "Unused"), None, None),
        (("Vein", "Wall", "Unused"), None, None),
        (("Vessel", None, "Unused"), None, [1]),
        (("Vein", None, "Aorta"), None, None),
        (("Vein", "Aorta", "Unused"), "vein", [1]),
        (("Vein", "Aorta", "Unused"), 2, [2]),
        (("2", "Aorta", "Unused"), 2, [1]),
        (("Vein", "Aorta", "Unused"), "Vein+2", [1, 2]),
        (("Vein", "Aorta", "Unused"), "Unused", None),
        (("Vein", "Vein", "Unused"), "Vein", None),
    ],
)
def test_the_scene_and_a_file_choose_the_same_label(desktop, tmp_path, names, label, wanted):
    """The last segment is empty. Where nothing is `wanted`, both ask."""
    grid, values = Grid((8, 9, 10), np.eye(4)), np.zeros((8, 9, 10), np.uint8)
    values[1:3, 1:4, 1:4], values[4:7, 5:8, 5:9] = 1, 2 if names[1] else 0
    fields = {"Segmentation_MasterRepresentation": "Binary labelmap"}
    for number, name in enumerate(filter(None, names)):
        facts = {
            "ID": f"Segment_{number}",
            "Name": name,
            "LabelValue": number + 1,
            "Layer": 0,
            "Extent": "0 9 0 8 0 7",
        }
        fields |= {f"Segment{number}_{key}": str(value) for key, value in facts.items()}
    path = tmp_path / "several.seg.nrrd"
    list(write_nrrd(path, grid, [values], "u1", fields))
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(path))
    for read, source in ((read_mask, path), (mask_of, node)):
        if wanted is None:
            with pytest.raises(WhichLabel):
                read(source, label=label)
        else:
            assert same(read(source, label=label), Mask(grid=grid, voxels=np.isin(values, wanted)))


def test_slicer_and_the_command_read_each_others_files(flow, tmp_path):
    write_mask(automatic(), tmp_path / "ours.seg.nrrd")
    loaded = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(tmp_path / "ours.seg.nrrd"))
    storage = slicer.vtkMRMLSegmentationStorageNode()
    storage.SetFileName(str(tmp_path / "slicers.seg.nrrd"))
    assert storage.WriteData(add_mask(automatic(), flow))
    for mask in (mask_of(loaded), read_mask(tmp_path / "slicers.seg.nrrd")):
        assert same(mask, automatic())
        assert (mask.frame, mask.method, mask.edited) == (automatic().frame, "unet", False)
        assert mask.warnings == automatic().warnings
    erase(loaded, flow, deepest_point(automatic()))
    assert storage.WriteData(loaded)
    assert mask_of(loaded).edited
    assert read_mask(tmp_path / "slicers.seg.nrrd").edited


def test_an_empty_mask_and_another_patients_are_refused(flow):
    node = add_mask(automatic(), flow)
    assert mask_of(node, flow=add_exam(small().exam, "Opened again")).method == "unet"
    with pytest.raises(InputError, match="another exam"):
        mask_of(node, flow=add_exam(small(1).exam, "Other"))
    erase(node, flow, deepest_point(automatic()), 1000.0)
    with pytest.raises(InputError, match="empty"):
        mask_of(node)
