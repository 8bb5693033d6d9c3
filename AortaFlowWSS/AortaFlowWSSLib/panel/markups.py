"""What the user places on the vessel: planes across it, and the regions' landmarks."""

from dataclasses import asdict
from pathlib import Path

import qt
from slicer.i18n import tr as _

from aortaflow.anatomy.landmarks import FILE_NAME, Landmarks, read_landmarks, write_landmarks
from aortaflow.core import metrics
from aortaflow.core.notices import Notice, undermining
from aortaflow.haemodynamics.flow import Plane
from AortaFlowSegLib.panel.messages import ask_save_path, explain, on, say
from AortaFlowSegLib.scene import placing
from AortaFlowSegLib.scene.nodes import Node, set_visible
from AortaFlowWSSLib.panel.section import Panel, Section, State
from AortaFlowWSSLib.scene import markups
from AortaFlowWSSLib.scene.markups import (
    LANDMARKS,
    PLANE,
    PLANE_CLICK,
    landmark_names,
    landmarks_of,
    landmarks_path,
    markups_for,
    set_landmarks,
)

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


FILE_KIND = "JSON (*.json)"


class LandmarksSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self._record: Node | None = None
        self._note: str | None = None
        on(self.ui.landmarksBox, "clicked(bool)", lambda shown: self._set(landmarks_of(panel.flow), shown))
        on(self.ui.resetLandmarksButton, "clicked()", lambda: self._set(Landmarks(), False))
        on(self.ui.saveLandmarksButton, "clicked()", self._save)
        on(self.ui.loadLandmarksButton, "clicked()", self._load)

    def refresh(self, state: State) -> None:
        ui, flow = self.ui, state.flow
        placed = landmarks_of(flow) if flow else Landmarks()
        shown = flow is not None and any(node.GetDisplayVisibility() for node in markups_for(flow, LANDMARKS))
        record = state.result and state.result.record
        if shown and record is not None and self._record not in (None, record):
            self._set(placed, True)  # those that were not moved follow the new result
        self._record = record
        moved = [landmark_names()[name] for name, point in asdict(placed).items() if point]
        none_moved = "" if moved else _("No landmark has been moved.")
        ui.landmarksBox.checked = shown
        explain(ui.landmarksBox, self.panel.obstacle(state, needs_result=not moved))
        explain(ui.loadLandmarksButton, self.panel.obstacle(state))
        for button in (ui.resetLandmarksButton, ui.saveLandmarksButton):
            explain(button, self.panel.obstacle(state) or none_moved)
        if self._note is None and flow is not None:
            path = landmarks_path(flow)
            self._note = _("This exam has saved landmarks. Load uses them.") if path and path.exists() else ""
            ui.landmarksSection.collapsed = ui.landmarksSection.collapsed and not (self._note and not moved)
        placed_text = _("Placed by you: {names}.").format(names=", ".join(moved)) if moved else ""
        say(ui.landmarksLabel, placed_text, self._note or "")

    def forget(self) -> None:
        self._record = self._note = None

    def _set(self, placed: Landmarks, shown: bool) -> None:
        flow, result = self.panel.flow, self.panel.state.result
        set_landmarks(flow, placed, result.stored.anatomy if result and shown else None)
        for node in markups_for(flow, LANDMARKS):
            set_visible(node, shown)
        self.panel.refresh_soon()

    def _usual_path(self) -> str:
        return str(landmarks_path(self.panel.flow) or FILE_NAME)

    def _save(self) -> None:
        if path := ask_save_path(self.panel.form, _("Save the landmarks"), self._usual_path(), [".json"]):
            write_landmarks(landmarks_of(self.panel.flow), path)
            self._note = _("Written: {path}").format(path=path)
            self.panel.refresh_soon()

    def _load(self) -> None:
        if name := qt.QFileDialog.getOpenFileName(
            self.panel.form, _("Load landmarks"), self._usual_path(), FILE_KIND
        ):
            self._set(read_landmarks(Path(name)), True)
            self._note = ""
