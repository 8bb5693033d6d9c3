"""Arrows and streamlines, which play with the wall."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from aortaflow.core.arrays import Integers
from aortaflow.core.ticks import round_up
from aortaflow.haemodynamics.streamlines import Streamlines
from aortaflow.haemodynamics.wall_maps import Surface
from aortaflow.results.meshes import cells, streamlines_polydata, with_points
from AortaFlowWSSLib.scene.display import colour_model
from AortaFlowWSSLib.scene.legends import set_legend
from AortaFlowWSSLib.scene.results import ARROWS, STREAMLINES, Result

ARROW_SPACING_MM = 6.0
# Of an arrow for the WSS at the top of the automatic scale; none is longer.
ARROW_LENGTH_MM = 9.0
# Above the wall, which would otherwise hide half of each line.
LIFT_MM = 0.4
BARB_BACK, BARB_OUT = 0.3, 0.15  # shares of the arrow's length


def add_arrows(result: Result) -> None:
    analysis = result.stored
    surface = analysis.surface
    _low, top_pa = analysis.maps["WSS"].scale(analysis.systolic_frame)
    spread = np.unique(np.floor(surface.points / ARROW_SPACING_MM), axis=0, return_index=True)[1]
    meshes = (_arrows(surface, frame, spread, top_pa) for frame in range(analysis.cycle.frames))
    model = result.add_film(ARROWS, meshes, "WSS arrows")
    model.GetDisplayNode().SetColor(1, 1, 1)
    _draw_as_lines(model)


def add_streamlines(result: Result, frames: Iterable[Streamlines]) -> None:
    model = result.add_film(STREAMLINES, map(streamlines_polydata, frames), "streamlines")
    colour_model(model, "Speed", "plasma", (0.0, round_up(result.regions["whole"].peak_velocity_cm_s or 1)))
    set_legend(model, _("Speed (cm/s)"), upper=True)
    _draw_as_lines(model)


def _draw_as_lines(model: Any) -> None:
    model.GetDisplayNode().SetLighting(False)
    model.GetDisplayNode().SetLineWidth(1.5)


def _arrows(surface: Surface, frame: int, chosen: Integers, top_pa: float) -> Any:
    """Each is one polyline in the wall's plane: tail, tip, a barb, the tip again and the other barb."""
    normals, vectors = surface.normals[chosen], surface.vectors_pa[frame, chosen]
    along = ARROW_LENGTH_MM * vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), top_pa)
    across = BARB_OUT * np.cross(normals, along)
    tip = surface.points_at(frame)[chosen] + LIFT_MM * normals + along / 2
    neck = tip - BARB_BACK * along
    points = np.stack([tip - along, tip, neck + across, tip, neck - across], axis=1).reshape(-1, 3)
    mesh = with_points(points)
    mesh.SetLines(cells(np.arange(0, len(points) + 1, 5), np.arange(len(points))))
    return mesh
