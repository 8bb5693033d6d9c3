"""Exams in the scene, on real MRML."""

from dataclasses import replace

import numpy as np
import pytest
import slicer

from aortaflow.core.errors import InputError
from aortaflow.core.exam import Identity
from AortaFlowSegLib.scene import exams, flows
from support.panels import other_handed, small


def foreign_sequence(frames, make, unit="ms", step=40):
    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode", "foreign")
    sequence.SetIndexUnit(unit)
    for index, frame in enumerate(frames):
        sequence.SetDataNodeAtValue(make(frame), str(index * step))
    return sequence


def volume(array):
    node = slicer.vtkMRMLVectorVolumeNode() if array.ndim == 4 else slicer.vtkMRMLScalarVolumeNode()
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(small().exam.grid.ijk_to_ras))
    slicer.util.updateVolumeFromArray(node, array)
    node.SetVoxelVectorType(node.VoxelVectorTypeSpatial if array.ndim == 4 else 0)
    return node


def displacement_grid(array):
    node, transform = slicer.vtkMRMLTransformNode(), slicer.vtkOrientedGridTransform()
    transform.SetDisplacementGridData(volume(array).GetImageData())
    node.SetAndObserveTransformToParent(transform)
    return node


@pytest.mark.parametrize("turned", [False, True])
def test_an_exam_survives_saving_on_a_grid_of_either_hand(desktop, tmp_path, turned):
    exam = replace(small().exam, identity=Identity("Doe^Jane", "42", "20260101"))
    exam = replace(exam, magnitude=exam.magnitude[:3], velocity=exam.velocity[:3], times_ms=exam.times_ms[:3])
    if turned:
        flipped = {"magnitude": exam.magnitude[:, ::-1], "velocity": exam.velocity[:, ::-1]}
        exam = replace(exam, grid=other_handed(exam.grid), **flipped)
    flows.set_current_flow(exams.add_exam(exam, "Patient é"))
    checksum = flows.exam_checksum(flows.current_flow())
    assert "Doe" not in str(
        [flows.current_flow().GetAttribute(n) for n in flows.current_flow().GetAttributeNames()]
    )

    desktop.save_close_and_reopen(tmp_path / "scene.mrb")
    back = exams.exam_of(flows.current_flow())
    index = np.array([[3, 50, 20], [17, 90, 41]])
    moved = np.round(back.grid.to_index(exam.grid.to_ras(index))).astype(int)
    assert np.array_equal(back.velocity[:, *moved.T], exam.velocity[:, *index.T])
    assert np.array_equal(back.magnitude[:, *moved.T], exam.magnitude[:, *index.T])
    assert np.allclose(back.encoding, exam.encoding)
    assert np.allclose(back.times_ms, exam.times_ms)
    assert (back.rr_ms, list(back.venc_mm_s), back.identity) == (
        exam.rr_ms,
        list(exam.venc_mm_s),
        exam.identity,
    )
    assert flows.exam_checksum(flows.current_flow()) == checksum


def test_the_browser_plays_both_sequences(desktop):
    flow = exams.add_exam(small().exam, "Small")
    browser = slicer.modules.sequences.logic().GetFirstBrowserNodeForSequenceNode(flow)
    version = flows.data_version(flow)
    browser.SetSelectedItemNumber(5)
    proxy = browser.GetProxyNode(flow)
    assert flows.flow_from(proxy) is flow
    assert np.array_equal(slicer.util.arrayFromVolume(proxy), small().exam.velocity[5])
    magnitude = slicer.util.arrayFromVolume(proxy.GetNodeReference("magnitudeVolume"))
    assert np.array_equal(magnitude, small().exam.magnitude[5])
    assert flows.data_version(flow) == version


@pytest.mark.parametrize(("make", "unit", "mm_s"), [(volume, "cm/s", 10), (displacement_grid, None, 1000)])
def test_slicerheart_sequences_are_read_in_their_unit(desktop, make, unit, mm_s):
    exam = small().exam
    flow = foreign_sequence(exam.velocity[:4] / mm_s, make, "s", 0.04)
    foreign_sequence(exam.magnitude[:4], volume, "s", 0.04)
    flow.SetAttribute("SlicerHeart.velocityUnit", unit)
    flow.SetAttribute("SlicerHeart.vencCmPerSec", "230,230,230")
    back = exams.exam_of(flow)
    assert np.allclose(back.velocity, exam.velocity[:4], atol=0.01)
    assert np.allclose(back.times_ms, [0, 40, 80, 120])
    assert list(back.venc_mm_s) == [2300] * 3


def test_a_magnitude_is_not_guessed_between_two_exams_on_one_grid(desktop):
    exam = small().exam
    first, _second = (foreign_sequence(exam.velocity[:3], volume) for _ in range(2))
    magnitude = foreign_sequence(exam.magnitude[:3], volume)
    with pytest.raises(InputError, match="Choose the magnitude"):
        exams.exam_of(first)
    with pytest.raises(InputError, match="grids or frames differ"):
        flows.set_magnitude(first, foreign_sequence(exam.magnitude[:2], volume))
    flows.set_magnitude(first, magnitude)
    assert exams.exam_of(first).frames == 3


def test_unusable_flows_are_refused(desktop):
    exam = small().exam
    two_directions = foreign_sequence(exam.velocity[:3, ..., :2], volume)
    magnitude = foreign_sequence(exam.magnitude[:3], volume)
    with pytest.raises(InputError, match="direction is missing"):
        exams.exam_of(two_directions)
    with pytest.raises(InputError, match="not a sequence of velocity"):
        exams.exam_of(magnitude)

    flow = exams.add_exam(exam, "Small")
    flow.SetAttribute("AortaFlow.formatVersion", "2")
    with pytest.raises(InputError, match="newer AortaFlow"):
        exams.exam_of(flow)
    flow.SetAttribute("AortaFlow.formatVersion", "1")
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    flows.proxy_of(flow).SetAndObserveTransformNodeID(transform.GetID())
    with pytest.raises(InputError, match="under a transform"):
        exams.exam_of(flow)
