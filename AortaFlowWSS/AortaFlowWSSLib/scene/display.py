"""How a result is drawn: the coloured wall, and the arrows and lines that play with it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import slicer
from slicer.i18n import tr as _

from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.geometry import interpolate_rows
from aortaflow.haemodynamics.streamlines import Streamlines
from aortaflow.haemodynamics.wall_maps import Surface
from aortaflow.results.measurements import Analysis
from aortaflow.results.meshes import cells, streamlines_polydata, with_points
from AortaFlowSegLib.scene import views
from AortaFlowSegLib.scene.nodes import Node, nodes_of_class, set_visible
from AortaFlowSegLib.scene.segmentations import SEGMENTATION, current_segmentation
from AortaFlowWSSLib.scene import legends
from AortaFlowWSSLib.scene.legends import set_legend
from AortaFlowWSSLib.scene.request import chosen_nodes, settings_of
from AortaFlowWSSLib.scene.results import ARROWS, LINES, PATHLINES, STREAMLINES, Result

# Perceptually even colour maps.
# They are the scene's own nodes, so a saved scene has its colours in any Slicer.

# At even steps. Viridis is by Smith and van der Walt, plasma too (both CC0); cool-warm is Moreland's.
PALETTES = {
    "viridis": "440154 472d7b 3b528b 2c728e 21918c 28ae80 5ec962 addc30 fde725",
    "cool-warm": "3b4cc0 6282ea 8db0fe b8d0f9 dddddd f5c4ad f49a7b de604d b40426",
    "plasma": "0d0887 4c02a1 7e03a8 aa2395 cc4778 e66c5c f89540 fdc527 f0f921",
}
KIND, PALETTE = "vtkMRMLProceduralColorNode", "AortaFlow.palette"


def colour_model(model: Node, array: str, palette: str, scale: tuple[float, float]) -> None:
    display = model.GetDisplayNode()
    colours = _colour_node(palette)
    with slicer.util.NodeModify(display):
        display.SetActiveScalarName(array)
        display.SetAndObserveColorNodeID(colours.GetID())
        display.SetScalarRangeFlag(display.UseManualScalarRange)
        display.SetScalarRange(*scale)
        display.SetScalarVisibility(True)
        # Deep shadows would pass for low values.
        display.SetAmbient(0.45)
        display.SetDiffuse(0.6)


def palette_colours(palette: str, places: Floats) -> Integers:
    """RGB bytes [n, 3] at places from 0 to 1."""
    knots = np.array([list(bytes.fromhex(code)) for code in PALETTES[palette].split()])
    return np.rint(interpolate_rows(places, np.linspace(0, 1, len(knots)), knots)).astype(int)


def _colour_node(palette: str) -> Node:
    for node in nodes_of_class(KIND):
        if node.GetAttribute(PALETTE) == palette:
            return node
    node = slicer.mrmlScene.AddNewNodeByClass(KIND, f"AortaFlow {palette}")
    node.SetType(node.User)
    node.SetAttribute(PALETTE, palette)
    node.SetHideFromEditors(False)  # or Slicer's Save dialog would leave it out
    codes = PALETTES[palette].split()
    for place, code in zip(np.linspace(0, 1, len(codes)).tolist(), codes, strict=True):
        node.GetColorTransferFunction().AddRGBPoint(place, *(part / 255 for part in bytes.fromhex(code)))
    return node


WSS, TRUTH_WSS = "WSS", "TruthWSS"
# Faint enough to see streamlines through both sides of the wall.
GLASS_OPACITY = 0.2
LEGEND_TITLES = {
    "WSS": "WSS",
    "AxialWSS": "Axial",
    "CircumferentialWSS": "Circ.",
    "WSSAngle": "Angle",
    "TAWSS": "TAWSS",
    "OSI": "OSI",
    "Pressure": "Pressure",
    "WallShift": "Shift",
    "WSSDifference": "Diff.",
    "SurfaceDistance": "Dist.",
}


@dataclass(frozen=True, kw_only=True)
class WallDisplay:
    """The user's choices, which outlast a result."""

    map: str = WSS
    side_by_side: bool = False
    scales: dict[str, list[float]] = field(default_factory=dict)  # those that are not automatic

    @classmethod
    def of(cls, result: Result) -> Self:
        """As far as this result can follow them."""
        stored = settings_of(result.flow).value("look", {})
        look = cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})
        paired = look.side_by_side and result.truth_model is not None
        known = look.map in map_names(result) and not (paired and look.map == TRUTH_WSS)
        return replace(look, map=look.map if known else WSS, side_by_side=paired)

    @property
    def array(self) -> str:
        """The truth's WSS is shown on its own wall, on the scale of ours."""
        return WSS if self.map == TRUTH_WSS else self.map

    def scale(self, analysis: Analysis) -> tuple[float, float]:
        """Automatic scales suit systole and both walls, and stay as they are while the beat plays."""
        if self.array in self.scales:
            low, high = self.scales[self.array]
            return low, high
        surfaces = [each.surface for each in (analysis.measured, analysis.truth) if each]
        maps = [each.maps[self.array] for each in surfaces if self.array in each.maps]
        return max((each.scale(analysis.systolic_frame) for each in maps), key=lambda ends: ends[1])


def map_names(result: Result) -> list[str]:
    return [name for name in result.stored.maps if name != TRUTH_WSS or result.truth_model]


def shown_wall(result: Result) -> tuple[Node, Surface]:
    """The model and the surface that the chosen map lies on."""
    truth = result.stored.truth
    if truth and WallDisplay.of(result).map == TRUTH_WSS:
        return result.truth_model, truth.surface
    return result.model, result.stored.surface


def change_look(result: Result, **changes: Any) -> None:
    settings_of(result.flow).write({"look": asdict(replace(WallDisplay.of(result), **changes))})
    paint(result)
    reveal(result)


def paint(result: Result) -> None:
    look, analysis = WallDisplay.of(result), result.stored
    for model, measured in ((result.model, analysis.measured), (result.truth_model, analysis.truth)):
        if model is None or measured is None:
            continue
        # A difference or a distance is known on our wall alone.
        own = look if look.array in measured.surface.maps else replace(look, map=WSS)
        wall_map = measured.surface.maps[own.array]
        palette = "cool-warm" if wall_map.quantity.signed else "viridis"
        colour_model(model, own.array, palette, own.scale(analysis))
        unit, title = wall_map.quantity.unit, _(LEGEND_TITLES[own.array])
        title += f" ({unit})" if unit else ""
        legends.set_legend(model, title if model is result.model else _("Truth's {map}").format(map=title))


def reveal(result: Result) -> None:
    """Show the result, and hide what would cover it: other walls, and the contours' own surfaces."""
    flow, look = result.flow, WallDisplay.of(result)
    views.hide_walls(flow)
    for node in (current_segmentation(flow), *chosen_nodes(flow)):
        if node is not None and node.IsA(SEGMENTATION) and node.GetDisplayNode():
            node.GetDisplayNode().SetVisibility3D(False)
    on_truth = look.map == TRUTH_WSS
    lines, arrows = result.film(PATHLINES) or result.film(STREAMLINES), result.film(ARROWS)
    for model in (result.model, lines, arrows):
        _place(model, not on_truth, "1" if look.side_by_side else None)
    _place(result.truth_model, on_truth or look.side_by_side, "2" if look.side_by_side else None)
    result.model.GetDisplayNode().SetOpacity(GLASS_OPACITY if lines else 1.0)


def present(result: Result) -> None:
    """Bring a result into the views, at systole."""
    if not views.shows_exam(result.flow):
        views.show_exam(result.flow)
    reveal(result)
    views.show_frame(result.flow, result.stored.systolic_frame)
    look_at(result)


def look_at(result: Result) -> None:
    """Face the arch, with slices through the widest place."""
    widest = result.stored.planes.get("widest")
    views.look_at(result.stored.mask, widest.centre if widest else None)


def mark_stale(result: Result, stale: bool) -> None:
    """In the legends, which are seen from other modules too."""
    for model in filter(None, (result.model, result.truth_model)):
        legends.mark_stale(model, stale)


def _place(model: Node | None, visible: bool, three_d_view: str | None) -> None:
    """In all views, or in the one of this name."""
    if model is None:
        return
    # By its ID, since the layout may not have made that view yet.
    model.GetDisplayNode().SetViewNodeIDs([f"vtkMRMLViewNode{three_d_view}"] if three_d_view else [])
    set_visible(model, visible)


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


def remove_lines(result: Result) -> None:
    for role in (STREAMLINES, PATHLINES):
        result.remove_film(role)


def add_lines(result: Result, kind: str, frames: Iterable[Streamlines]) -> Node:
    """In the place of any others."""
    remove_lines(result)
    role = STREAMLINES if kind == STREAMLINES else PATHLINES
    model = result.add_film(role, map(streamlines_polydata, frames), role)
    result.record.SetAttribute(LINES, kind)
    colour_model(model, "Speed", "plasma", (0.0, result.stored.top_speed_cm_s))
    set_legend(model, _("Speed (cm/s)"), upper=True)
    _draw_as_lines(model)
    return model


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
