"""What can be chosen about an analysis."""

from dataclasses import dataclass

from aortaflow.core.parameters import Parameters, parameter


@dataclass(frozen=True, kw_only=True)
class ShearParameters(Parameters):
    estimator: str = parameter(
        "boundary-layer",
        "How the velocity's slope at the wall is found: from the flow outside the boundary layer, which "
        "gives the true size; or from the voxels alone, which reads low, by a fitted profile or the "
        "paper's parabola.",
        choices=("boundary-layer", "fit", "parabola"),
    )
    viscosity_cp: float = parameter(3.2, "Dynamic viscosity of blood.", unit="cP", limits=(0.5, 20.0))
    smooth_wall: bool = parameter(True, "Smooth the voxels' steps out of the wall, without shrinking it.")
    shift_wall: bool = parameter(
        True, "Let the fit look for the wall up to one voxel from the contour, where the flow comes to rest."
    )


@dataclass(frozen=True, kw_only=True)
class AnalysisParameters(ShearParameters):
    """Those of the wall and its shear. Flow and diameter leave nothing to choose."""
