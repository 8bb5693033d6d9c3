"""The quantities that can colour a wall."""

from dataclasses import dataclass, field

import numpy as np

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.ticks import round_up

# A colour scale that ends at the very maximum would spend its colours on a few points.
SCALE_PERCENTILE = 99


@dataclass(frozen=True)
class Quantity:
    label: str
    unit: str
    signed: bool = False  # wants a diverging colour map centred on 0
    limits: tuple[float, float] | None = None  # where the scale does not depend on the exam


# Keyed by the name of the point array.
QUANTITIES = {
    "WSS": Quantity("WSS", "Pa"),
    "AxialWSS": Quantity("Axial WSS", "Pa", signed=True),
    "CircumferentialWSS": Quantity("Circumferential WSS", "Pa", signed=True),
    "WSSAngle": Quantity("WSS angle", "°", limits=(0, 180)),
    "TAWSS": Quantity("Time-averaged WSS", "Pa"),
    "OSI": Quantity("Oscillatory shear index", "", limits=(0, 0.5)),
    "WallShift": Quantity("Shift of the sampling wall", "mm", signed=True),
    "TruthWSS": Quantity("WSS on the truth", "Pa"),
    "WSSDifference": Quantity("WSS minus the truth's", "Pa", signed=True),
    "SurfaceDistance": Quantity("Distance to the truth", "mm"),
}


@dataclass(frozen=True, eq=False)
class WallMap:
    quantity: Quantity
    values: Floats = field(repr=False)  # [t, n], or [n] if it is one for the whole beat

    @property
    def title(self) -> str:
        label, unit = self.quantity.label, self.quantity.unit
        return f"{label} ({unit})" if unit else label

    @property
    def per_frame(self) -> bool:
        return self.values.ndim == 2

    def at(self, frame: int) -> Floats:
        return self.values[frame] if self.per_frame else self.values

    def scale(self, frame: int) -> tuple[float, float]:
        """The ends of a colour scale that suits a frame."""
        if self.quantity.limits:
            return self.quantity.limits
        top = round_up(float(np.percentile(np.abs(self.at(frame)), SCALE_PERCENTILE)) or 1.0)
        return (-top if self.quantity.signed else 0.0), top


def named_maps(**values: Floats) -> dict[str, WallMap]:
    return {name: WallMap(QUANTITIES[name], np.asarray(each, np.float32)) for name, each in values.items()}
