"""Walls and streamlines as VTK data, for the scene and for files."""

from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray
from vtkmodules.vtkCommonCore import vtkPoints, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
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
    write_polydata(mesh, path, facts)


def write_polydata(mesh: vtkPolyData, path: Path, facts: dict[str, str]) -> None:
    """A .vtp file of a mesh in LPS."""
    # Slicer looks for SPACE to tell the coordinate system.
    for name, text in ({"SPACE": "LPS"} | facts).items():
        array = vtkStringArray()
        array.SetName(name)
        array.InsertNextValue(text)
        mesh.GetFieldData().AddArray(array)
    write_xml(vtkXMLPolyDataWriter(), mesh, path)


def write_xml(writer: Any, mesh: Any, path: Path) -> None:
    """Python writes the file: VTK misses a full disk, and fails on some paths."""
    writer.SetCompressorTypeToNone()  # the values are noise to a compressor
    writer.SetInputData(mesh)
    writer.WriteToOutputStringOn()
    if not writer.Write():
        raise OSError(f"{path.name} could not be encoded")
    path.write_bytes(writer.GetOutputString().encode())


def write_stl(wall: Wall, path: Path) -> None:
    """The closed surface in LPS. VTK can write binary STL only straight to a file."""
    corners = (wall.points * LPS_RAS)[wall.triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facets = np.zeros(len(corners), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
    facets["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(min=1e-12)
    facets["corners"] = corners
    header = b"AortaFlow wall in mm. SPACE=LPS".ljust(80, b"\0")
    path.write_bytes(header + len(facets).to_bytes(4, "little") + facets.tobytes())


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
