"""Everything that can be set in a segmentation."""

from dataclasses import dataclass
from typing import Any

from aortaflow.core.parameters import Parameters, parameter

# The method as published. Its δ and ε have no unit there, and are read as mm/s.
PAPER: dict[str, Any] = {
    "delta_cm_s": 27.5,
    "epsilon_cm_s": 0.05,
    "discontinuity_weight": 1.0,
    "curvature_weight": 0.0,
    "edge_weight": 0.0,
    "follow_aorta": False,
    "aorta_only": False,
}

# What a user sets of the U-Net.
SHIPPED_MODELS = ("flow", "magnitude")

# What can be set in the clean-up of either method's outline.
METHODS = ("unet", "level-set")


@dataclass(frozen=True, kw_only=True)
class LevelSetParameters(Parameters):
    delta_cm_s: float | None = parameter(
        None,
        "δ: blood faster than this draws the contour outward. Default: the median speed on the wall.",
        unit="cm/s",
        limits=(0, 150),
    )
    epsilon_cm_s: float | None = parameter(
        None,
        "ε: half the width of the step from slow to fast. Default: half the automatic δ.",
        unit="cm/s",
        limits=(0.01, 50),
    )
    sigma_mm: float | None = parameter(
        None,
        "σ: the distance over which directions of flow are compared. Default: one voxel.",
        unit="mm",
        limits=(0.5, 8),
    )
    gamma: float = parameter(
        0.2, "γ: the weight of speed in the angiogram that seeds the contour.", limits=(0, 1)
    )
    seed_threshold: float | None = parameter(
        None,
        "The contour starts above this share of the angiogram's bright end. Default: Otsu's threshold.",
        limits=(0, 1),
    )
    iterations: int = parameter(200, "Steps of the contour, each at most 0.4 voxel.", limits=(0, 1000))
    discontinuity_weight: float = parameter(
        0.5, "How strongly flow without one direction (R) pushes the contour inward.", limits=(0, 4)
    )
    curvature_weight: float = parameter(0.5, "How strongly bumps and dents are smoothed.", limits=(0, 4))
    edge_weight: float = parameter(
        1.0,
        "How strongly the contour is held to the wall traced in the magnitude and the whole pulse.",
        limits=(0, 4),
    )
    follow_aorta: bool = parameter(True, "Trace the aorta first, and keep the contour near its wall.")


@dataclass(frozen=True, kw_only=True)
class UNetParameters(Parameters):
    model: str = parameter("flow", "The U-Net: flow, magnitude, or a file made by `aortaflow train`.")
    threshold: float = parameter(
        0.5, "The U-Net's probability from which a voxel is aorta.", limits=(0.01, 0.99)
    )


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


@dataclass(frozen=True, kw_only=True)
class SegmentationParameters(CleanupParameters, LevelSetParameters, UNetParameters):
    method: str = parameter("unet", "How the aorta is found.", choices=METHODS)
    all_frames: bool = parameter(False, "Segment every frame, so that the wall moves.")


METHOD_PARAMETERS: dict[str, type[Parameters]] = {"level-set": LevelSetParameters, "unet": UNetParameters}


def unused_by(method: str) -> set[str]:
    """The names of the other method's parameters."""
    return {
        name for other, kind in METHOD_PARAMETERS.items() if other != method for name in kind.declarations()
    }
