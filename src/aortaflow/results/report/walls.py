"""Pictures of the wall, in three dimensions and unrolled."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D

from aortaflow.anatomy.regions import label_of
from aortaflow.core.arrays import Floats
from aortaflow.haemodynamics.wall_coordinates import bend_normal, unroll
from aortaflow.results.measurements import Analysis
from aortaflow.results.regions import WallResult
from aortaflow.results.report.drawing import DPI, View, colour_bar, colour_scale, side_of

NOT_WALL = (0.8, 0.8, 0.8, 1.0)
# Shading is kept faint, so that a colour can still be read off the scale.
AMBIENT = 0.65
# Twice the printed size, which smooths the outline when it is reduced.
LONGER_SIDE_PIXELS = 6 * DPI
MARGIN_MM = 10.0
UNROLLED_MAPS = ("WSS", "AxialWSS", "CircumferentialWSS", "OSI")


def draw_walls(figure: Figure, analysis: Analysis) -> None:
    view, frame = View.of_arch(analysis.anatomy.centreline), analysis.systolic_frame
    panels = (
        ("WSS", view, f"Systole, from {view.side}"),
        ("WSS", view.opposite(), f"Systole, from {view.opposite().side}"),
        ("TAWSS", view, "Whole beat"),
        ("OSI", view, "Whole beat"),
    )
    for axes, (name, seen, title) in zip(side_by_side(figure), panels, strict=True):
        shown = analysis.maps[name]
        extent = seen.extent(analysis.wall.points, MARGIN_MM)
        draw_wall(axes, analysis.measured, shown.at(frame), colour_scale(shown, frame), seen, extent)
        colour_bar(axes, colour_scale(shown, frame), shown.title)
        axes.set_title(title)


def draw_comparison(figure: Figure, analysis: Analysis) -> None:
    truth, frame, maps = analysis.truth, analysis.systolic_frame, analysis.maps
    assert truth is not None
    view = View.of_arch(analysis.anatomy.centreline)
    extent = view.extent(np.vstack([analysis.wall.points, truth.wall.points]), MARGIN_MM)
    panels = (
        (analysis.measured, maps["WSS"], maps["WSS"], "This contour"),
        (truth, truth.surface.maps["WSS"], maps["WSS"], "Ground truth"),
        (analysis.measured, maps["WSSDifference"], maps["WSSDifference"], "Difference"),
        (analysis.measured, maps["SurfaceDistance"], maps["SurfaceDistance"], "Distance"),
    )
    for axes, (owner, shown, scaled_as, title) in zip(side_by_side(figure), panels, strict=True):
        draw_wall(axes, owner, shown.at(frame), colour_scale(scaled_as, frame), view, extent)
        colour_bar(axes, colour_scale(scaled_as, frame), shown.title)
        axes.set_title(title)


def side_by_side(figure: Figure) -> list[Axes]:
    return list(
        figure.subplots(
            1, 4, gridspec_kw={"left": 0, "right": 1, "bottom": 0.15, "top": 0.93, "wspace": 0.04}
        )
    )


def draw_wall(
    axes: Axes,
    owner: WallResult,
    values: Floats,
    scale: ScalarMappable,
    view: View,
    extent: tuple[float, float, float, float],
) -> None:
    """Triangles painted from back to front, by the rasteriser that matplotlib draws everything with."""
    wall = owner.wall
    colours = np.tile(NOT_WALL, (len(wall.points), 1))
    colours[owner.shear.is_wall] = scale.to_rgba(values)
    colours[:, :3] *= AMBIENT + (1 - AMBIENT) * np.abs(wall.normals @ view.axes[2]).clip(max=1)[:, None]
    corners = view.project(wall.points)[wall.triangles]
    front = np.flatnonzero(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, 2] > 0)
    order = front[corners[front, :, 2].sum(axis=1).argsort()]
    left, right, bottom, top = extent
    zoom = LONGER_SIDE_PIXELS / max(right - left, top - bottom)
    renderer = RendererAgg(round(zoom * (right - left)), round(zoom * (top - bottom)), DPI)
    to_pixels = Affine2D().translate(-left, -bottom).scale(zoom)
    renderer.draw_gouraud_triangles(
        renderer.new_gc(), corners[order, :, :2], colours[wall.triangles[order]], to_pixels
    )
    axes.imshow(np.array(renderer.buffer_rgba()), extent=extent, interpolation="bilinear")
    view.annotate(axes, "0.3")


def draw_unrolled(figure: Figure, analysis: Analysis) -> None:
    line, frame = analysis.anatomy.centreline, analysis.systolic_frame
    flat = unroll(analysis.wall, analysis.shear.is_wall, line)
    rows = figure.subplots(
        len(UNROLLED_MAPS),
        sharex=True,
        gridspec_kw={"left": 0.06, "right": 0.895, "bottom": 0.085, "top": 0.93, "hspace": 0.16},
    )
    normal = bend_normal(line)
    sides = ("inner", side_of(normal), "outer", side_of(-normal), "inner")
    spans = analysis.levels.parts_mm | {
        name: span for name, span in analysis.anatomy.spans_mm.items() if name in ("descending", "abdominal")
    }
    for axes, name in zip(rows, UNROLLED_MAPS, strict=True):
        shown = analysis.maps[name]
        scale = colour_scale(shown, frame)
        image = scale.to_rgba(flat.image(shown.at(frame)), bytes=True)
        axes.imshow(image, extent=(0, line.length_mm, -180, 180), origin="lower", aspect="auto")
        axes.set_facecolor(NOT_WALL)
        axes.set_yticks(np.linspace(-180, 180, 5), sides if spans else ("−180°", "", "0°", "", "180°"))
        axes.vlines([start for start, _ in spans.values()], -180, 180, color="white", linewidth=0.6)
        colour_bar(
            axes,
            scale,
            shown.title.replace(" WSS", "").replace("Oscillatory shear index", "OSI"),
            beside=True,
        )
    for name, span in spans.items():
        rows[0].text(
            sum(span) / 2,
            190,
            label_of(name).replace(" ascending", "\nasc."),
            ha="center",
            va="bottom",
            size=6.5,
        )
    rows[-1].set_xlabel("Along the centreline (mm)")
