"""Where the report looks at the vessel from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes

from AortaFlowSegLib.anatomy.centreline import Centreline
from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.geometry import unit
from AortaFlowWSSLib.measurements.course import bend_normal

# Per RAS axis, its negative and its positive end.
SIDES = (("left", "right"), ("posterior", "anterior"), ("feet", "head"))
SCALE_BAR_MM = 20


def side_of(direction: Floats) -> str:
    axis = int(np.abs(direction).argmax())
    return SIDES[axis][int(direction[axis] > 0)]


@dataclass(frozen=True, eq=False)
class View:
    """A parallel projection."""

    axes: Floats  # rows: the RAS directions of the page's right, its top and the reader

    @classmethod
    def facing(cls, towards: Floats) -> Self:
        """From a direction, with the head up, or the chest if the view is along the body."""
        up = np.eye(3)[2 if abs(towards[2]) < 0.8 else 1]
        right = unit(np.cross(up, towards))
        return cls(np.array([right, np.cross(towards, right), towards]))

    @classmethod
    def of_arch(cls, line: Centreline) -> Self:
        """Square to the plane of the arch, from the patient's left."""
        normal = bend_normal(line)
        return cls.facing(normal if normal[0] <= 0 else -normal)

    def opposite(self) -> Self:
        return type(self)(self.axes * [[-1], [1], [-1]])

    @property
    def side(self) -> str:
        return side_of(self.axes[2])

    def project(self, points: Floats) -> Floats:
        return points @ self.axes.T

    def extent(self, points: Floats, margin_mm: float) -> tuple[float, float, float, float]:
        """Left, right, bottom and top in mm."""
        flat = self.project(points)
        low, high = flat.min(axis=0) - margin_mm, flat.max(axis=0) + margin_mm
        return low[0], high[0], low[1], high[1]

    def annotate(self, axes: Axes, colour: str) -> None:
        """The patient's directions and a scale bar, in place of the axes."""
        for place, direction in (((0.04, 0.5), -self.axes[0]), ((0.96, 0.5), self.axes[0])):
            letter = side_of(direction)[0].upper()
            axes.text(*place, letter, color=colour, ha="center", va="center", transform=axes.transAxes)
        left, bottom = axes.get_xlim()[0] + 4, axes.get_ylim()[0] + 4
        axes.plot([left, left + SCALE_BAR_MM], [bottom, bottom], color=colour, scalex=False, scaley=False)
        axes.text(left, bottom + 2, f"{SCALE_BAR_MM} mm", color=colour, size=6, va="bottom")
        axes.set_axis_off()
