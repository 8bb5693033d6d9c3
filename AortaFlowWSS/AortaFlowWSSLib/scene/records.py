"""The node that keeps an Analysis in the scene: a model of one point, with the archive as field data."""

from dataclasses import replace
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkUnsignedCharArray

from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.scene.nodes import Node, add_node
from AortaFlowSegLib.scene.settings import check_version, stamp_version
from AortaFlowWSSLib.analysis import Analysis
from AortaFlowWSSLib.export.meshes import with_points
from AortaFlowWSSLib.scene.archive import UNREADABLE, archived, restored

ARRAYS = ("AortaFlow.description", "AortaFlow.data")


def record_mesh(analysis: Analysis) -> Any:
    """It never names the patient."""
    description, data = archived(replace(analysis, identity=None))
    mesh = with_points(np.zeros((1, 3)))
    for key, pieces in zip(ARRAYS, ([np.frombuffer(description.encode(), np.uint8)], data), strict=True):
        array = vtkUnsignedCharArray()
        array.SetName(key)
        array.SetNumberOfValues(sum(map(len, pieces)))
        np.concatenate(pieces, out=vtk_to_numpy(array))
        mesh.GetFieldData().AddArray(array)
    return mesh


def add_record(mesh: Any, name: str, flow: Node) -> Node:
    """It is not hidden from editors, which Slicer's Save dialog would leave out."""
    node = add_node("vtkMRMLModelNode", name, flow, helper=True, listed=False)
    node.SetAndObserveMesh(mesh)
    stamp_version(node)
    return node


def analysis_in(record: Node) -> Analysis:
    check_version(record)
    mesh = record.GetMesh()
    description, data = (mesh and mesh.GetFieldData().GetArray(key) for key in ARRAYS)
    if description is None or data is None:
        raise InputError(UNREADABLE)
    return restored(vtk_to_numpy(description).tobytes(), vtk_to_numpy(data))
