"""Planes that the user puts across the vessel."""

from slicer.i18n import tr as _

from aortaflow.core import metrics
from aortaflow.core.notices import Notice, undermining
from aortaflow.haemodynamics.flow import Plane
from AortaFlowSegLib.panel.messages import explain, on, say
from AortaFlowSegLib.scene import placing
from AortaFlowWSSLib.panel.section import Panel, Section, State
from AortaFlowWSSLib.scene import markups
from AortaFlowWSSLib.scene.markups import PLANE, PLANE_CLICK

SUMMARY = (metrics.NET_FLOW, metrics.PEAK, metrics.LARGEST)


class PlanesSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        on(self.ui.planeButton, "clicked(bool)", self._place)
        on(self.ui.clearPlanesButton, "clicked()", lambda: markups.remove_markups(panel.flow, PLANE))

    def refresh(self, state: State) -> None:
        ui, flow, obstacle = self.ui, state.flow, self.panel.obstacle(state, needs_result=True)
        clicks = markups.markups_for(flow, PLANE_CLICK) if flow else []
        ui.planeButton.checked = placing.being_placed() in clicks
        if clicks and not ui.planeButton.checked:
            point = markups.clicked_point(flow, PLANE_CLICK)
            markups.remove_markups(flow, PLANE_CLICK)
            if point is not None and state.result:
                markups.add_plane(flow, state.result.stored, point)
                return  # the new node asks for another refresh, which measures it
        planes = markups.markups_for(flow, PLANE) if flow else []
        explain(ui.planeButton, obstacle)
        explain(ui.clearPlanesButton, "" if planes else _("No plane has been added."))
        lines = []
        if state.result:
            markups.number_planes(flow)
            analysis = state.result.analysis
            lines = [
                _summary(each, analysis.notices_at(key, each.distance_mm))
                for key, each in analysis.planes.items()
                if "plane_" in key
            ]
        say(ui.planesLabel, *lines)

    def _place(self, wanted: bool) -> None:
        placing.stop_placing()
        markups.remove_markups(self.panel.flow, PLANE_CLICK)
        if wanted:
            placing.start_placing(markups.add_markups(self.panel.flow, PLANE_CLICK, _("New plane")))
        self.panel.refresh_soon()


def _summary(plane: Plane, notices: tuple[Notice, ...]) -> str:
    """Flagged figures are starred, as in the Flow table, which says why."""
    texts = []
    for column in SUMMARY:
        value = column.text(getattr(plane, column.key)) + "*" * bool(undermining(notices, column.key))
        texts.append(f"{_(column.label).lower()} {value} {column.unit}")
    return f"{plane.label}: {', '.join(texts)}"
