"""The look that the report's figures share, and where they see the vessel from."""

from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from typing import Any, Self

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from aortaflow.anatomy.centreline import Centreline
from aortaflow.core.arrays import Floats
from aortaflow.core.geometry import unit
from aortaflow.haemodynamics.wall_coordinates import bend_normal
from aortaflow.haemodynamics.wall_maps import WallMap

# The printable width of both A4 and Letter.
WIDTH_INCHES = 7.2
DPI = 170
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
STYLE: dict[Any, Any] = {
    "font.size": 7.5,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.titley": 1.0,  # spares a search for the highest artist
    "legend.frameon": False,
    "legend.fontsize": 7,
    "lines.linewidth": 1.2,
}


def picture(draw: Callable[[Figure], None], *, height_inches: float) -> str:
    """What `draw` puts on a figure, as a PNG in a data URI. No window or OpenGL is involved."""
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(WIDTH_INCHES, height_inches), dpi=DPI)
        draw(figure)
        png = BytesIO()
        figure.savefig(png, format="png", dpi=DPI, pil_kwargs={"compress_level": 3})
    return "data:image/png;base64," + b64encode(png.getvalue()).decode()


def colour_scale(wall_map: WallMap, frame: int) -> ScalarMappable:
    """Perceptually even, and diverging about zero for a signed quantity."""
    return ScalarMappable(
        Normalize(*wall_map.scale(frame)), "coolwarm" if wall_map.quantity.signed else "viridis"
    )


def colour_bar(axes: Axes, scale: ScalarMappable, title: str, *, beside: bool = False) -> None:
    """Under the axes, or beside them."""
    place = axes.inset_axes((1.012, 0, 0.014, 1) if beside else (0.1, -0.05, 0.8, 0.025))
    bar = axes.figure.colorbar(
        scale, cax=place, orientation="vertical" if beside else "horizontal", label=title
    )
    bar.ax.locator_params(nbins=4)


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
