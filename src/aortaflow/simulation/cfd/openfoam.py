"""Incompressible flow in a rigid mesh, by OpenFOAM's pimpleFoam with the WALE model of small eddies."""

import shutil
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOGeometry import vtkOpenFOAMReader

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError
from aortaflow.haemodynamics.blood import DENSITY_KG_M3
from aortaflow.simulation.cfd.mesh import Mesh

SOLVER = "pimpleFoam"
SETTINGS = {
    "constant/turbulenceProperties": "simulationType LES; LES { LESModel WALE; delta cubeRootVol; }",
    "system/fvSchemes": """
        ddtSchemes { default backward; }
        gradSchemes { default Gauss linear; }
        divSchemes { default Gauss linear; div(phi,U) Gauss LUST grad(U); }
        laplacianSchemes { default Gauss linear limited 0.5; }
        interpolationSchemes { default linear; }
        snGradSchemes { default limited 0.5; }""",
    "system/fvSolution": """
        solvers {
            p { solver GAMG; smoother DIC; tolerance 1e-5; relTol 0.1; }
            pFinal { $p; relTol 0.03; }
            "U.*" { solver PBiCGStab; preconditioner DILU; tolerance 1e-5; relTol 0.002; }
        }
        PIMPLE { nOuterCorrectors 1; nCorrectors 2; }""",
}


@dataclass(frozen=True, eq=False)
class Drive:
    """What flows in, and out of each branch, where the waveform is 1. It must not be negative."""

    inlet_mm_s: Floats  # [face, RAS]
    branches_ml_s: dict[str, float]
    times_ms: Floats
    waveform: Floats


@dataclass(frozen=True)
class Stretch:
    """A part of the run with one time step."""

    snapshots: int
    steps_per_snapshot: int


def solve(
    mesh: Mesh, drive: Drive, viscosity_cp: float, interval_ms: float, stretches: Sequence[Stretch]
) -> tuple[Floats, Floats]:
    """Velocity [snapshot, cell, RAS] in mm/s and pressure [snapshot, cell] in Pa, from rest at time 0."""
    if shutil.which(SOLVER) is None:
        raise InputError(f"OpenFOAM's {SOLVER} is not on the path. conda-forge has it, as `openfoam`.")
    with TemporaryDirectory() as scratch:
        case = Path(scratch)
        _write_mesh(case, mesh)
        _write_fields(case, mesh, drive)
        viscosity = f"transportModel Newtonian; nu {viscosity_cp / 1000 / DENSITY_KG_M3};"
        for name, text in (SETTINGS | {"constant/transportProperties": viscosity}).items():
            _write(case / name, "dictionary", text)
        done = 0
        for stretch in stretches:
            done += stretch.snapshots
            _run(case, done * interval_ms, interval_ms, stretch.steps_per_snapshot)
        return _read(case)


def _run(case: Path, end_ms: float, interval_ms: float, steps: int) -> None:
    control = f"""
        startFrom latestTime; stopAt endTime; endTime {end_ms / 1000}; deltaT {interval_ms / steps / 1000};
        writeControl runTime; writeInterval {interval_ms / 1000}; writeFormat binary; timePrecision 10;"""
    _write(case / "system/controlDict", "dictionary", control)
    with (case / "log").open("w") as log:
        status = subprocess.run([SOLVER], cwd=case, stdout=log, stderr=log, check=False).returncode
    if status:
        raise InputError(f"OpenFOAM stopped:\n{(case / 'log').read_text()[-2000:]}")


def _write(path: Path, kind: str, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"FoamFile {{ version 2.0; format ascii; class {kind}; object {path.name}; }}\n{text}\n")


def _listed(items: Iterable[object]) -> str:
    lines = list(map(str, items))
    return "\n".join([f"{len(lines)} (", *lines, ")"])


def _vectors_in_metres(millimetres: Floats) -> str:
    return _listed(f"({x:.9g} {y:.9g} {z:.9g})" for x, y, z in (millimetres / 1000).tolist())


def _write_mesh(case: Path, mesh: Mesh) -> None:
    folder, faces = case / "constant/polyMesh", mesh.faces
    _write(folder / "points", "vectorField", _vectors_in_metres(mesh.points))
    _write(
        folder / "faces", "faceList", _listed(f"4({a} {b} {c} {d})" for a, b, c, d in faces.corners.tolist())
    )
    _write(folder / "owner", "labelList", _listed(faces.owner.tolist()))
    _write(folder / "neighbour", "labelList", _listed(faces.neighbour.tolist()))
    patches = (
        f"{name} {{ type {'wall' if name == 'wall' else 'patch'}; "
        f"nFaces {span.stop - span.start}; startFace {span.start}; }}"
        for name, span in faces.patches.items()
    )
    _write(folder / "boundary", "polyBoundaryMesh", _listed(patches))


def _write_fields(case: Path, mesh: Mesh, drive: Drive) -> None:
    def table(scale: float) -> str:
        return _listed(
            f"({time} {value})" for time, value in np.c_[drive.times_ms / 1000, scale * drive.waveform]
        )

    profile = f"type fixedValue; value nonuniform List<vector> {_vectors_in_metres(drive.inlet_mm_s)};"
    driven = f"inlet {{ type scaledFixedValue; scale table {table(1)}; refValue {{ {profile} }} }}"
    for name, flow in drive.branches_ml_s.items():
        driven += f"{name} {{ type flowRateOutletVelocity; volumetricFlowRate table {table(flow / 1e6)}; }}"
    # A total pressure keeps the outlet stable when blood flows back through it.
    fields = {
        "U": (
            "volVectorField",
            "[0 1 -1 0 0 0 0]; internalField uniform (0 0 0)",
            "wall { type noSlip; } outlet { type pressureInletOutletVelocity; value $internalField; }"
            + driven,
        ),
        "p": (
            "volScalarField",
            "[0 2 -2 0 0 0 0]; internalField uniform 0",
            '".*" { type zeroGradient; } outlet { type totalPressure; p0 uniform 0; }',
        ),
        "nut": (
            "volScalarField",
            "[0 2 -1 0 0 0 0]; internalField uniform 0",
            '".*" { type zeroGradient; } wall { type fixedValue; value uniform 0; }',
        ),
    }
    for name, (kind, inside, boundary) in fields.items():
        _write(case / "0" / name, kind, f"dimensions {inside};\nboundaryField {{ {boundary} }}")


def _read(case: Path) -> tuple[Floats, Floats]:
    reader = vtkOpenFOAMReader()
    reader.SetFileName(str(case / "system/controlDict"))
    reader.SetCreateCellToPoint(False)
    reader.SetSkipZeroTime(True)
    reader.UpdateInformation()
    velocity, pressure = [], []
    for time in vtk_to_numpy(reader.GetTimeValues()).tolist():
        reader.UpdateTimeStep(time)
        fields = reader.GetOutput().GetBlock(0).GetCellData()
        velocity.append(1000 * vtk_to_numpy(fields.GetArray("U")))
        pressure.append(DENSITY_KG_M3 * vtk_to_numpy(fields.GetArray("p")))
    return np.stack([np.zeros_like(velocity[0]), *velocity]), np.stack(
        [np.zeros_like(pressure[0]), *pressure]
    )
