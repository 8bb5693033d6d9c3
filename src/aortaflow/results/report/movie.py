"""Pathlines over the beat as a looping GIF, which plays in a slide without any codec."""

from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from PIL import Image

from aortaflow.core.progress import Progress, silent
from aortaflow.haemodynamics.pathlines import TICKS, TRAIL_FRAMES, Pathlines, frame_knots_ms
from aortaflow.results.measurements import Analysis
from aortaflow.results.report.drawing import View, colour_bar

HEIGHT_INCHES, DPI, MARGIN_MM = 7.2, 100, 12.0
# About a quarter of the heart's own pace, at which the eye can follow a jet.
LOOP_MS = 3200
WALL_COLOUR = "0.16"
STYLE = "dark_background", {"font.size": 11}


def write_movie(analysis: Analysis, lines: Pathlines, path: Path, *, progress: Progress = silent) -> None:
    """Seen square to the arch, inside the wall's shadow."""
    view, knots = View.of_arch(analysis.anatomy.centreline), frame_knots_ms(analysis.cycle)
    moments = np.interp(np.arange(0, len(knots) - 1, 1 / TICKS), np.arange(len(knots)), knots)
    trail_ms, pictures = TRAIL_FRAMES * lines.beat_ms / (len(knots) - 1), []
    with matplotlib.style.context(STYLE):
        canvas, axes, drawn = _stage(analysis, view)
        clock = axes.text(0.04, 0.98, "", transform=axes.transAxes, va="top")
        canvas.draw()
        background = canvas.copy_from_bbox(canvas.figure.bbox)
        for number, moment in enumerate(moments):
            progress("Drawing the movie", number / len(moments))
            trails = lines.trails(moment, trail_ms)
            flat = view.project(trails.points)
            starts = np.setdiff1d(np.arange(len(flat)), trails.offsets[1:] - 1)
            starts = starts[trails.speed_cm_s[starts].argsort()]  # or slow blood would hide a jet
            drawn.set(segments=flat[starts[:, None] + [0, 1], :2], array=trails.speed_cm_s[starts])
            clock.set_text(f"{moment:.0f} ms")
            canvas.restore_region(background)
            axes.draw_artist(drawn)
            axes.draw_artist(clock)
            pictures.append(Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB"))
    # One palette for all, or the legend would flicker.
    some = np.hstack([np.asarray(each) for each in pictures[:: len(pictures) // 5 + 1]])
    palette = Image.fromarray(some).quantize(method=Image.Quantize.MAXCOVERAGE)
    first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in pictures)
    first.save(path, "GIF", save_all=True, append_images=rest, loop=0, duration=LOOP_MS / len(pictures))


def _stage(analysis: Analysis, view: View) -> tuple[FigureCanvasAgg, Axes, LineCollection]:
    """All that stands still, and the lines to fill."""
    wall = analysis.wall
    left, right, bottom, top = view.extent(wall.points, MARGIN_MM)
    width = np.clip(0.85 * HEIGHT_INCHES * (right - left) / (top - bottom), 3.5, 12)
    canvas = FigureCanvasAgg(Figure((width, HEIGHT_INCHES), DPI))
    axes = canvas.figure.add_axes((0, 0.13, 1, 0.86), xlim=(left, right), ylim=(bottom, top), aspect="equal")
    shadow = view.project(wall.points)[wall.triangles, :2]
    axes.add_collection(PolyCollection(list(shadow), color=WALL_COLOUR, linewidths=0.5), autolim=False)
    drawn = LineCollection([], cmap="plasma", norm=Normalize(0, analysis.top_speed_cm_s), linewidths=0.9)
    axes.add_collection(drawn, autolim=False)
    view.annotate(axes, "0.8")
    colour_bar(axes, drawn, "Speed (cm/s)")
    return canvas, axes, drawn
