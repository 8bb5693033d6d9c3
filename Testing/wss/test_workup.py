"""The work-up from a mask to its files, in a crook whose pressure follows from its flow."""

import json
from dataclasses import dataclass, replace
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersVerdict import vtkCellSizeFilter
from vtkmodules.vtkIOXML import vtkXMLGenericDataObjectReader

import aortaflow as af
from aortaflow.anatomy.regions import PLANES
from aortaflow.core.grid import LPS_RAS
from aortaflow.core.notices import Notice
from aortaflow.io.masks import write_mask
from aortaflow.io.sequences import write_sequences
from aortaflow.results.export import results_document, write_results
from aortaflow.results.workup import dark_jet_notices
from support.beats import PARABOLA, Crook, analysed
from support.command import aortaflow
from support.phantoms import acquire, mask_of

WAIST_MM = -60.0  # its height


@dataclass(frozen=True, kw_only=True)
class Coarctation(Crook):
    """Its descending limb narrows to 0.6 of its diameter, and the same flow passes there."""

    def _width(self, points):
        return 1 - 0.4 * np.exp(-(((points[:, 2] - WAIST_MM) / 12) ** 2)) * (points[:, 1] < 0)

    def _across(self, points):
        return np.array(super()._across(points)) / self._width(points)

    def velocity(self, points):
        return super().velocity(points) / self._width(points)[:, None] ** 2


@cache
def scanned():
    vessel, grid = Coarctation(frames=10), Crook.grid(3.0)
    return acquire(vessel, grid), mask_of(vessel, grid)


@cache
def measured():
    return analysed(*scanned())


def read(path):
    reader = vtkXMLGenericDataObjectReader()
    reader.SetFileName(str(path))
    reader.Update()
    mesh = reader.GetOutput()
    data = mesh.GetPointData()
    return mesh, {
        data.GetArrayName(n): vtk_to_numpy(data.GetArray(n)) for n in range(data.GetNumberOfArrays())
    }


def test_a_narrowing_gets_its_plane_its_jet_and_a_notice():
    document = results_document(measured())
    plane, jets = document["planes"]["narrowest"], document["stenosis"]
    assert plane["centre_ras_mm"][2] == pytest.approx(WAIST_MM, abs=3)
    assert jets["narrowest"]["peak_velocity_cm_s"] == pytest.approx(
        jets["valve"]["peak_velocity_cm_s"] / 0.36, rel=0.1
    )
    # A parabola's flow over its highest speed is half its area.
    assert jets["valve"]["effective_orifice_area_cm2"] == pytest.approx(np.pi * 1.2**2 / 2, rel=0.08)
    for figures, key in (
        (jets["narrowest"], "peak_gradient_mmhg"),
        (document["pressure_drops"]["narrowest"], "peak_drop_mmhg"),
    ):
        assert "voxels across" in " ".join(figures["flags"][key])
    assert "voxels across" not in json.dumps([jets["valve"], document["pressure_drops"]["ascending"]])


def test_a_narrow_jet_flags_the_regions_that_hold_it():
    document = results_document(measured())
    for key in ("peak_drop_mmhg", "peak_velocity_cm_s"):
        for kind in ("regions", "segments"):
            flagged = {
                name
                for name, each in document[kind].items()
                if "voxels across" in " ".join(each["flags"].get(key, ()))
            }
            start_mm = measured().planes["narrowest"].distance_mm
            spans = document["anatomy"]["spans_mm" if kind == "regions" else "segments_mm"]
            assert flagged == {name for name in document[kind] if spans[name][0] < start_mm < spans[name][1]}
            assert flagged
    assert "voxels across" in " ".join(document["stenosis"]["narrowest"]["flags"]["peak_velocity_cm_s"])


@pytest.mark.parametrize(
    ("share", "noise_mm_s", "flagged"), [(0.2, 100, True), (0.2, 1, False), (1, 900, False)]
)
def test_a_jet_whose_signal_is_lost_in_noise_is_flagged(share, noise_mm_s, flagged):
    analysis = measured()
    jet, magnitude = analysis.workup.jets["valve"], analysis.lumen.magnitude.astype(float)
    magnitude[jet.peak_frame] *= share
    lumen = replace(analysis.lumen, magnitude=magnitude)
    found = dark_jet_notices({"valve": jet}, lumen, analysis.anatomy, noise_mm_s)
    flags = results_document(replace(analysis, findings=tuple(found)))["stenosis"]["valve"]["flags"]
    assert ("20% of its signal" in " ".join(flags.get("peak_gradient_mmhg", ()))) == flagged


def test_a_notice_flags_the_drops_that_cross_its_region_and_no_others():
    drops = results_document(replace(measured(), findings=(Notice("bulge", "Here.", "ascending"),)))[
        "pressure_drops"
    ]
    flagged = {name for name, each in drops.items() if "Here." in each["flags"].get("peak_drop_mmhg", ())}
    assert flagged == {"whole", "ascending"}


def test_the_files_hold_pressure_and_pathlines_in_lps(tmp_path):
    analysis = measured()
    write_results(analysis, tmp_path, report=False, movie=True, paraview=True)
    line, arrays = read(tmp_path / "centreline.vtp")
    points = vtk_to_numpy(line.GetPoints().GetData()) * LPS_RAS
    planes = [analysis.planes[name] for name in ("mid_ascending", "narrowest")]
    first, second = (np.linalg.norm(points - each.centre, axis=1).argmin() for each in planes)
    drop = [
        arrays[f"Pressure_{frame:02}"][first] - arrays[f"Pressure_{frame:02}"][second] for frame in range(10)
    ]
    assert drop == pytest.approx(analysis.pressure_drop("mid_ascending", "narrowest").drop_mmhg, abs=0.5)
    assert drop[2] > 5, "The jet's own pressure is low"

    lines, arrays = read(tmp_path / "pathlines.vtp")
    assert lines.GetNumberOfLines() == 2000 and (arrays["Time"].min(), arrays["Time"].max()) == (0, 850)
    assert Coarctation().depth(vtk_to_numpy(lines.GetPoints().GetData()) * LPS_RAS).min() > -9

    entries = list(ElementTree.parse(tmp_path / "paraview" / "beat.pvd").iter("DataSet"))
    assert [float(each.get("timestep")) for each in entries[::2]] == list(range(0, 850, 85))
    lumen, arrays = read(tmp_path / "paraview" / entries[4].get("file"))
    inside = arrays["Inside"] > 0
    exact = Coarctation(frames=10).velocity(vtk_to_numpy(lumen.GetPoints().GetData())[inside] * LPS_RAS)[2]
    assert np.abs(arrays["Velocity"][inside] - exact / 10 * LPS_RAS).max() < 0.01
    sizes = vtkCellSizeFilter()
    sizes.SetInputData(lumen)
    sizes.Update()
    assert vtk_to_numpy(sizes.GetOutput().GetCellData().GetArray("Volume")) == pytest.approx(27, rel=1e-3)
    assert "Pressure" in arrays and "Pressure" in read(tmp_path / "paraview" / entries[5].get("file"))[1]
    with Image.open(tmp_path / "pathlines.gif") as movie:
        assert (movie.n_frames, movie.info["loop"]) == (20, 0)


def test_without_times_there_is_energy_but_no_pressure(tmp_path):
    exam, mask = scanned()
    analysis = analysed(replace(exam, times_ms=None, rr_ms=None), mask, PARABOLA)
    whole = analysis.regions["whole"]
    assert whole.peak_drop_mmhg is None and whole.viscous_loss_mj is None
    assert whole.kinetic_energy_peak_mj == pytest.approx(measured().regions["whole"].kinetic_energy_peak_mj)
    write_results(analysis, tmp_path, report=False)
    line, arrays = read(tmp_path / "centreline.vtp")
    assert "Pressure_00" not in arrays and "times" in line.GetFieldData().GetAbstractArray(
        "withheld"
    ).GetValue(0)
    with pytest.raises(af.InputError, match="times of the frames"):
        analysis.pressure_drop("arch", "narrowest")


@pytest.mark.parametrize("places", [("arch", "isthmus"), (10, 5000), (np.nan, 50)])
def test_a_drop_between_places_that_are_not_there_is_refused(places):
    with pytest.raises(af.InputError, match=r"There is no plane|must lie"):
        measured().pressure_drop(*places)


def test_the_command_takes_planes(tmp_path):
    exam, mask = scanned()
    write_sequences(exam, tmp_path / "exam")
    write_mask(mask, tmp_path / "mask.nrrd")
    run = ("wss", tmp_path / "exam", tmp_path / "mask.nrrd", "--out", tmp_path / "out", "--no-report")
    assert "three numbers" in aortaflow(*run, "--plane", "1,2", status=2).err
    assert set(measured().aortic_planes) <= set(PLANES)
    # The mask is no exam, so these are refused before anything is read.
    unread = ("wss", run[2], *run[2:], "--plane", "0,-35,-20", "--pathlines-from")
    for name in ("sinus", "plane_2"):
        assert f"cannot start at {name}" in aortaflow(*unread, name, status=2).err
    planes = ("--plane", "0,-35,-100,0,0,1", "--plane", "0,-35,-20", "--pathlines-from", "plane_2")
    assert (
        "Across the narrowest" in aortaflow(*run, "--no-corrections", "--estimator", "parabola", *planes).out
    )
    result = af.load_results(tmp_path / "out")
    across = result.pressure_drops["narrowest"].peak_drop_mmhg
    assert result.pressure_drops["plane_2_to_plane_1"].peak_drop_mmhg == pytest.approx(across, rel=0.1)
    lines, _ = read(tmp_path / "out" / "pathlines.vtp")
    starts = vtk_to_numpy(lines.GetPoints().GetData())[vtk_to_numpy(lines.GetLines().GetOffsetsArray())[:-1]]
    assert starts[:, 2] == pytest.approx(-20, abs=1)
