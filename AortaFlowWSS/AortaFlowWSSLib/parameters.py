"""The parameters of a whole analysis."""

from dataclasses import dataclass

from AortaFlowWSSLib.shear.parameters import ShearParameters


@dataclass(frozen=True, kw_only=True)
class AnalysisParameters(ShearParameters):
    """Those of the wall and its shear. Flow and diameter leave nothing to choose."""
