"""What a user sets of the U-Net."""

from dataclasses import dataclass

from AortaFlowSegLib.parameters import Parameters, parameter

SHIPPED_MODELS = ("flow", "magnitude")


@dataclass(frozen=True, kw_only=True)
class UNetParameters(Parameters):
    model: str = parameter("flow", "The U-Net: flow, magnitude, or a file made by `aortaflow train`.")
    threshold: float = parameter(
        0.5, "The U-Net's probability from which a voxel is aorta.", limits=(0.01, 0.99)
    )
