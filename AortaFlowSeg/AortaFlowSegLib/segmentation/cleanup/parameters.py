"""What can be set in the clean-up of either method's outline."""

from dataclasses import dataclass

from AortaFlowSegLib.parameters import Parameters, parameter


@dataclass(frozen=True, kw_only=True)
class CleanupParameters(Parameters):
    opening_radius_mm: float = parameter(
        3.0, "Parts too thin to hold a ball of this radius are removed.", unit="mm", limits=(0, 10)
    )
    aorta_only: bool = parameter(
        True, "Cut at the valve, drop the heart and other vessels, and fill cavities."
    )
    grow_mm: float = parameter(
        0.0, "Move the wall outward, or inward if negative.", unit="mm", limits=(-5, 5)
    )
