"""The beat as VTK files: pressure along the centreline, pathlines, and a time series for ParaView."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from vtkmodules.vtkCommonDataModel import VTK_HEXAHEDRON, vtkPolyData, vtkUnstructuredGrid
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter, vtkXMLUnstructuredGridWriter

from aortaflow.core.grid import LPS_RAS
from aortaflow.core.progress import Progress, silent
from aortaflow.core.voxel_graph import neighbour_rows
from aortaflow.haemodynamics.blood import untimed
from aortaflow.results.measurements import Analysis
from aortaflow.results.meshes import cells, named_array, wall_polydata, with_points, write_polydata, write_xml

# Steps in (k, j, i) to a hexahedron's corners, in VTK's order.
HEXAHEDRON = np.array([(k, j, i) for k in (0, 1) for j, i in ((0, 0), (0, 1), (1, 1), (1, 0))])
PARAVIEW_FOLDER, COLLECTION = "paraview", "beat.pvd"


def write_lines(analysis: Analysis, folder: Path, facts: dict[str, str], plane: str | None) -> list[str]:
    """Returns the files' names. Without frame times they have no pressure and no lines, and say why."""
    if reason := untimed(analysis.cycle):
        facts = facts | {"withheld": reason}
    meshes = {
        "centreline.vtp": centreline_polydata(analysis),
        "pathlines.vtp": pathlines_polydata(analysis, plane),
    }
    for name, mesh in meshes.items():
        write_polydata(mesh, folder / name, facts)
    return list(meshes)


def centreline_polydata(analysis: Analysis) -> vtkPolyData:
    """In LPS. It leaves out the sections that the mask does not reach."""
    line, pressure = analysis.anatomy.centreline, analysis.workup.pressure
    arrays = {"CentrelineDistance": line.distance_mm, "Radius": line.radius_mm}
    known = np.isfinite(pressure.sections_mmhg[0] if pressure else line.distance_mm)
    if pressure:
        arrays |= {f"Pressure_{frame:02}": each for frame, each in enumerate(pressure.sections_mmhg)}
    mesh = with_points(line.points[known] * LPS_RAS)
    mesh.SetLines(cells(np.array([0, known.sum()]), np.arange(known.sum())))
    return with_arrays(mesh, {name: values[known] for name, values in arrays.items()})


def pathlines_polydata(analysis: Analysis, plane: str | None) -> vtkPolyData:
    """In LPS, with `Time` in ms and `Speed` in cm/s."""
    if untimed(analysis.cycle):
        return with_points(np.empty((0, 3)))
    lines = analysis.pathlines() if plane is None else analysis.moving_blood(plane)
    mesh = with_points(lines.points * LPS_RAS)
    mesh.SetLines(cells(lines.offsets, np.arange(len(lines.points))))
    return with_arrays(mesh, {"Time": lines.time_ms, "Speed": lines.speed_cm_s})


def with_arrays(mesh: Any, arrays: dict[str, np.ndarray]) -> Any:
    for name, values in arrays.items():
        mesh.GetPointData().AddArray(named_array(name, values))
    return mesh


def write_paraview(analysis: Analysis, folder: Path, *, progress: Progress = silent) -> list[str]:
    """A collection with the lumen and the wall of every frame, in LPS. Returns the files' names.

    Its time is in ms after the R wave, or else counts the frames.
    """
    lumen, pressure, cycle = lumen_grid(analysis), analysis.workup.pressure, analysis.cycle
    root = ElementTree.Element("VTKFile", type="Collection", version="1.0")
    collection, names = ElementTree.SubElement(root, "Collection"), [COLLECTION]
    folder = folder / PARAVIEW_FOLDER
    folder.mkdir()
    for frame, time in enumerate(range(cycle.frames) if cycle.times_ms is None else cycle.times_ms):
        progress("Writing the time series", frame / cycle.frames)
        with_arrays(lumen, {"Velocity": analysis.lumen.velocity[frame] / 10 * LPS_RAS})
        with_arrays(lumen, {"Pressure": pressure.voxels_mmhg[frame]} if pressure else {})
        parts = (
            ("lumen", "vtu", vtkXMLUnstructuredGridWriter(), lumen),
            ("wall", "vtp", vtkXMLPolyDataWriter(), wall_polydata(analysis.surface, frame, lps=True)),
        )
        for number, (part, suffix, writer, mesh) in enumerate(parts):
            names.append(f"{part}_{frame:02}.{suffix}")
            write_xml(writer, mesh, folder / names[-1])
            entry = {"timestep": f"{time:g}", "part": str(number), "name": part, "file": names[-1]}
            ElementTree.SubElement(collection, "DataSet", entry)
    ElementTree.ElementTree(root).write(folder / COLLECTION, xml_declaration=True)
    return [f"{PARAVIEW_FOLDER}/{name}" for name in names]


def lumen_grid(analysis: Analysis) -> vtkUnstructuredGrid:
    """Hexahedra between the centres of the lumen's voxels and its rim. `Inside` is 1 in the mask."""
    lumen = analysis.lumen
    corners = neighbour_rows(lumen.index, lumen.grid.shape, HEXAHEDRON)
    corners = corners[(corners >= 0).all(axis=1)]
    if np.linalg.det(lumen.grid.ijk_to_ras[:3, :3]) < 0:
        corners = np.roll(corners, 4, axis=1)  # or their volumes would be negative
    mesh = vtkUnstructuredGrid()
    mesh.SetPoints(with_points(lumen.points * LPS_RAS).GetPoints())
    mesh.SetCells(VTK_HEXAHEDRON, cells(8 * np.arange(len(corners) + 1), corners.ravel()))
    return with_arrays(mesh, {"Inside": lumen.inside.astype(np.uint8)})
