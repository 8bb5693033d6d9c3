"""The contour over the images, for the reader to judge it."""

from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from aortaflow.core.arrays import Floats
from aortaflow.core.grid import Grid
from aortaflow.core.sampling import values_at
from aortaflow.haemodynamics.lumen import SURROUNDINGS_MM
from aortaflow.results.measurements import Analysis
from aortaflow.results.report.drawing import View, colour_bar

CONTOUR_COLOUR, TRUTH_COLOUR = "#00E5FF", "#FFD600"
PIXEL_MM = 0.75
# The curved section passes through the centreline, and flattens out this far from it.
BLEND_MM = 8.0
MOST_SECTIONS = 8
# Speed in lung and air is noise, so it fades out between these shares of the brightest blood.
AIR_FADES = (0.08, 0.22)


def draw_images(figure: Figure, analysis: Analysis) -> None:
    """Along the vessel: magnitude, speed and streamlines."""
    view = View.of_arch(analysis.anatomy.centreline)
    extent = view.extent(analysis.wall.points, SURROUNDINGS_MM * 0.8)
    points = curved_section(analysis, view, extent)
    panels = figure.subplots(
        1, 3, gridspec_kw={"left": 0, "right": 1, "bottom": 0.13, "top": 0.94, "wspace": 0.03}
    )
    draw_slice(panels[0], panels[1], analysis, points, extent)
    draw_streamlines(panels[2], analysis, view, extent)
    for axes, title in zip(panels, ("Magnitude", "Speed", "Streamlines"), strict=True):
        view.annotate(axes, "white")
        axes.set_title(title)
    for axes in panels[1:]:
        colour_bar(axes, speed_scale(analysis), "Speed (cm/s)")


def draw_sections(figure: Figure, analysis: Analysis) -> None:
    """Across the vessel at the named planes, all at one scale and seen from the feet or the front."""
    repeated = ("proximal_descending", "distal_descending")
    planes = [plane for name, plane in analysis.aortic_planes.items() if name not in repeated][:MOST_SECTIONS]
    half = max(plane.max_diameter_mm for plane in planes) / 2 + 10
    extent = (-half, half, -half, half)
    spacing = {"left": 0, "right": 1, "bottom": 0.01, "top": 0.82, "wspace": 0.03, "hspace": 0.03}
    rows = figure.subplots(2, len(planes), squeeze=False, gridspec_kw=spacing)
    for plane, magnitude, speed in zip(planes, *rows, strict=True):
        normal = plane.normal * np.sign(plane.normal @ (-0.2, 0.5, -1) or 1)
        points = plane.centre + pixel_centres(extent) @ View.facing(normal).axes[:2]
        draw_slice(magnitude, speed, analysis, points, extent)
        magnitude.set_title(fill(plane.label, 14), size=7)
        magnitude.set_axis_off()
        speed.set_axis_off()


def pixel_centres(extent: tuple[float, float, float, float]) -> Floats:
    left, right, bottom, top = extent
    edges = (
        np.linspace(low, high, round((high - low) / PIXEL_MM) + 1)
        for low, high in ((left, right), (bottom, top))
    )
    return np.stack(np.meshgrid(*((each[1:] + each[:-1]) / 2 for each in edges)), axis=-1)


def curved_section(analysis: Analysis, view: View, extent: tuple[float, float, float, float]) -> Floats:
    """RAS points of a sheet that follows the centreline's depth, since no plane holds a whole aorta."""
    flat, line = pixel_centres(extent), view.project(analysis.anatomy.centreline.points[::5])
    squares = (flat[..., :1] - line[:, 0]) ** 2 + (flat[..., 1:] - line[:, 1]) ** 2
    weights = 1 / (squares + BLEND_MM**2) ** 3
    return np.dstack([flat, weights @ line[:, 2] / weights.sum(axis=-1)]) @ view.axes


def sampled(image: np.ndarray, grid: Grid, points: Floats) -> Floats:
    return values_at(image, grid, points, outside="grid-constant")


def speed_scale(analysis: Analysis) -> ScalarMappable:
    lumen = analysis.lumen
    speeds = lumen.systolic_speed[tuple(lumen.index[lumen.inside].T)]
    return ScalarMappable(Normalize(0, max(float(np.percentile(speeds, 99.5)) / 10, 1)), "inferno")


def draw_slice(
    magnitude: Axes,
    speed: Axes,
    analysis: Analysis,
    points: Floats,
    extent: tuple[float, float, float, float],
) -> None:
    lumen = analysis.lumen
    brightest = 1.15 * float(np.percentile(lumen.magnitude[analysis.systolic_frame], 99)) or 1.0
    signal = sampled(lumen.systolic_magnitude, lumen.grid, points) / brightest
    colours = speed_scale(analysis).to_rgba(sampled(lumen.systolic_speed, lumen.grid, points) / 10)[..., :3]
    magnitude.imshow(np.dstack([signal.clip(0, 1)] * 3), extent=extent, origin="lower")
    speed.imshow(colours * np.interp(signal, AIR_FADES, (0, 1))[..., None], extent=extent, origin="lower")
    masks = [(analysis.truth.mask, TRUTH_COLOUR)] if analysis.truth else []
    for mask, colour in (*masks, (analysis.mask, CONTOUR_COLOUR)):
        fill = sampled(mask.voxels.view(np.uint8), mask.grid, points)
        if fill.min() < 0.5 < fill.max():
            for axes in (magnitude, speed):
                axes.contour(fill, [0.5], colors=colour, linewidths=0.6, extent=extent, origin="lower")


def draw_streamlines(
    axes: Axes, analysis: Analysis, view: View, extent: tuple[float, float, float, float]
) -> None:
    lines = analysis.streamlines(count=250)
    points = view.project(lines.points)
    # Every second point is enough at this size.
    starts = np.concatenate([[], *map(np.arange, lines.offsets[:-1], lines.offsets[1:] - 2)]).astype(int)[::2]
    starts = starts[points[starts, 2].argsort()]
    axes.imshow([[(0.45, 0.47, 0.5)]], extent=extent)
    colours = speed_scale(analysis).to_rgba(lines.speed_cm_s[starts + 1])
    segments = points[starts[:, None] + (0, 2), :2]
    axes.add_collection(LineCollection(list(segments), colors=colours, linewidths=0.45), autolim=False)
