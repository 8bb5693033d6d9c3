"""The look that all figures share, and how a figure gets into a page."""

from base64 import b64encode
from collections.abc import Callable
from io import BytesIO
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from AortaFlowWSSLib.measurements.maps import WallMap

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
