"""Walls and streamlines as VTK data, for the scene and for files."""

from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray
from vtkmodules.vtkCommonCore import vtkPoints, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkIOGeometry import vtkSTLWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

from aortaflow.anatomy.regions import REGIONS
from aortaflow.anatomy.wall_surface import Wall
from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.grid import LPS_RAS
from aortaflow.haemodynamics.streamlines import Streamlines
from aortaflow.haemodynamics.wall_maps import Surface


def wall_polydata(surface: Surface, frame: int, *, lps: bool = False) -> vtkPolyData:
    """One frame of a wall, with a point array per map. RAS unless `lps`, in points and vectors alike."""
    turn = LPS_RAS if lps else np.ones(3, np.float32)
    mesh = triangle_mesh(surface.points_at(frame) * turn, surface.triangles)
    region = sum(number * surface.parts.get(name, False) for number, name in enumerate(REGIONS))
    arrays = {name: each.at(frame) for name, each in surface.maps.items()} | {
        "WSSVector": surface.vectors_pa[frame] * turn,
        "Normals": surface.normals * turn,
        "Area": surface.areas_mm2,
        "Region": np.asarray(region, np.uint8),
        "CentrelineDistance": surface.distance_mm,
        "AngleFromOuterCurve": surface.angle_deg,
    }
    data = mesh.GetPointData()
    for name, values in arrays.items():
        data.AddArray(named_array(name, values))
    data.SetActiveScalars("WSS")
    data.SetActiveVectors("WSSVector")
    data.SetActiveNormals("Normals")
    return mesh


def streamlines_polydata(lines: Streamlines) -> vtkPolyData:
    """RAS polylines with the point array `Speed`, in cm/s."""
    mesh = with_points(lines.points)
    mesh.SetLines(cells(lines.offsets, np.arange(len(lines.points))))
    mesh.GetPointData().SetScalars(named_array("Speed", lines.speed_cm_s))
    return mesh


def write_vtp(surface: Surface, frame: int, path: Path, facts: dict[str, str]) -> None:
    """In LPS, with every frame's vectors as `WSSVector_00` and on, and the facts as field data."""
    mesh = wall_polydata(surface, frame, lps=True)
    for number, vectors in enumerate(surface.vectors_pa):
        mesh.GetPointData().AddArray(named_array(f"WSSVector_{number:02}", vectors * LPS_RAS))
    # Slicer looks for SPACE to tell the coordinate system.
    for name, text in ({"SPACE": "LPS"} | facts).items():
        array = vtkStringArray()
        array.SetName(name)
        array.InsertNextValue(text)
        mesh.GetFieldData().AddArray(array)
    writer = vtkXMLPolyDataWriter()
    writer.SetCompressorTypeToNone()  # the values are noise to a compressor
    write(writer, mesh, path)


def write_stl(wall: Wall, path: Path) -> None:
    """The closed surface in LPS."""
    writer = vtkSTLWriter()
    writer.SetFileTypeToBinary()
    writer.SetHeader("AortaFlow wall in mm. SPACE=LPS")
    write(writer, triangle_mesh(wall.points * LPS_RAS, wall.triangles), path)


def write(writer: Any, mesh: vtkPolyData, path: Path) -> None:
    writer.SetInputData(mesh)
    writer.SetFileName(str(path))
    if not writer.Write() or writer.GetErrorCode():
        raise OSError(f"{path.name} could not be written")


def triangle_mesh(points: Floats, triangles: Integers) -> vtkPolyData:
    mesh = with_points(points)
    mesh.SetPolys(cells(np.arange(len(triangles) + 1) * 3, triangles.ravel()))
    return mesh


def with_points(points: Floats) -> vtkPolyData:
    mesh, holder = vtkPolyData(), vtkPoints()
    holder.SetData(named_array("Points", points))
    mesh.SetPoints(holder)
    return mesh


def cells(offsets: Integers, connectivity: Integers) -> vtkCellArray:
    array = vtkCellArray()
    array.SetData(
        *(numpy_to_vtkIdTypeArray(ids.astype(np.int64), deep=True) for ids in (offsets, connectivity))
    )
    return array


def named_array(name: str, values: np.ndarray) -> Any:
    kind = np.float32 if values.dtype.kind == "f" else values.dtype
    array = numpy_to_vtk(np.ascontiguousarray(values, kind), deep=True)
    array.SetName(name)
    return array
