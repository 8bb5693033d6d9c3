"""A patient's magnitude and contours on a sheet along the aorta, small enough to keep for everyone."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from AortaFlowSegLib.mask import Mask
from AortaFlowWSSLib.analysis import Analysis
from AortaFlowWSSLib.measurements.lumen import SURROUNDINGS_MM
from AortaFlowWSSLib.report.images import CONTOUR_COLOUR, TRUTH_COLOUR, curved_section, sampled
from AortaFlowWSSLib.report.view import View

WHITE = 255


def write_sketch(truth: Analysis, masks: Mapping[str, Mask], path: Path) -> None:
    view = View.of_arch(truth.anatomy.centreline)
    points = curved_section(truth, view, view.extent(truth.wall.points, SURROUNDINGS_MM))
    magnitude = sampled(truth.lumen.systolic_magnitude, truth.lumen.grid, points)
    layers = [
        magnitude / (np.percentile(magnitude, 99.5) or 1),
        *(sampled(mask.voxels.view(np.uint8), mask.grid, points) for mask in (truth.mask, *masks.values())),
    ]
    np.savez_compressed(path, layers=(np.clip(layers, 0, 1) * WHITE).astype(np.uint8), names=list(masks))


def draw_sketch(axes: Axes, path: Path, method: str) -> None:
    """A method that found nothing has no contour."""
    with np.load(path) as stored:
        magnitude, truth, *fills = stored["layers"]
        found = dict(zip(stored["names"].tolist(), fills, strict=True)).get(method)
    axes.imshow(magnitude, "gray", origin="lower")
    for fill, colour in ((truth, TRUTH_COLOUR), (found, CONTOUR_COLOUR)):
        if fill is not None and fill.min() < WHITE / 2 < fill.max():
            axes.contour(fill, [WHITE / 2], colors=colour, linewidths=0.7)
    axes.set_axis_off()
