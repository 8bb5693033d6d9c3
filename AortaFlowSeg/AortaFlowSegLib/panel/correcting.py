"""Clicks that keep or remove a vessel, the planes at the aorta's ends, and the choice among contours."""

from dataclasses import replace
from functools import partial

from aortaflow.anatomy.centreline import Centreline
from aortaflow.segmentation.edits import Edits
from AortaFlowSegLib.panel.messages import explain, on
from AortaFlowSegLib.panel.module_panel import show_node
from AortaFlowSegLib.panel.section import Panel, Section, State
from AortaFlowSegLib.panel.tasks import centreline_of
from AortaFlowSegLib.scene import placing, recipes, views
from AortaFlowSegLib.scene.masks import mask_of
from AortaFlowSegLib.scene.nodes import Node, remove_node, set_visible
from AortaFlowSegLib.scene.provenance import provenance_of
from AortaFlowSegLib.scene.recipes import Recipe
from AortaFlowSegLib.scene.segmentations import current_segmentation, make_current


class CorrectingSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self._seen: Edits | None = None
        self._buttons = {"keep": self.ui.keepButton, "remove": self.ui.removeButton}
        self._boxes = {"valve": self.ui.valveBox, "end": self.ui.endBox}
        for role, button in self._buttons.items():
            on(button, "clicked(bool)", partial(self._place, role))
        for role, box in self._boxes.items():
            on(box, "clicked(bool)", partial(self._set_plane, role))
        on(self.ui.clearButton, "clicked()", self._clear_clicks)
        on(self.ui.segmentationSelector, "nodeActivated(vtkMRMLNode*)", self._use)

    def refresh(self, state: State) -> None:
        nodes = recipes.markups_of(state.flow) if state.flow else {}
        # Clicks must stay possible when the settings give no contour: they may be the cause.
        obstacle = self.panel.obstacle(state, needs_contour=state.segmentation is None)
        for role, button in self._buttons.items():
            if button.checked and nodes.get(role) is None:
                placing.stop_placing()
            button.checked = nodes.get(role) is not None and nodes[role] is placing.being_placed()
            explain(button, obstacle)
        for role, box in self._boxes.items():
            box.checked = nodes.get(role) is not None
            explain(box, obstacle)
        explain(self.ui.clearButton, obstacle)
        explain(self.ui.segmentationSelector, self.panel.obstacle(state))
        show_node(self.ui.segmentationSelector, state.segmentation)
        if self.panel.entered and self._seen not in (None, state.recipe.edits):
            self.panel.contour.update_at_rest()
        self._seen = state.recipe.edits if state.flow else None

    def leave(self) -> None:
        self.forget()
        for node in recipes.markups_of(self.panel.flow).values():
            set_visible(node, False)

    def forget(self) -> None:
        self._seen = None
        if any(button.checked for button in self._buttons.values()):
            placing.stop_placing()

    def _place(self, role: str, wanted: bool) -> None:
        placing.stop_placing()
        if wanted:
            placing.start_placing(recipes.clicks_node(self.panel.flow, role))
        self.panel.refresh_soon()

    def _clear_clicks(self) -> None:
        placing.stop_placing()
        for role in recipes.CLICKS:
            remove_node(recipes.markups_of(self.panel.flow)[role])

    def _set_plane(self, role: str, wanted: bool) -> None:
        self.panel.refresh_soon()
        flow = self.panel.flow

        def across(line: Centreline) -> None:
            point, tangent = line.at(0.0 if role == "valve" else line.length_mm)
            recipes.set_plane(flow, role, (tuple(point.tolist()), tuple(tangent.tolist())))

        if wanted:
            still = replace(self.panel.contour.shown(), every_frame=None)
            self.panel.runner.start(centreline_of, still, then=across, needs=[flow])
        else:
            recipes.set_plane(flow, role, None)

    def _use(self, node: Node | None) -> None:
        flow = self.panel.flow
        self.panel.refresh_soon()
        if flow is None or node is current_segmentation(flow):
            return
        mask = None if node is None else mask_of(node, flow=flow)
        self.panel.contour.drop_preview()
        make_current(flow, node)
        made = provenance_of(node)
        if made and made.recipe:
            # The controls show how this contour was made; the corrections stay the exam's.
            preparation = replace(Recipe.of(flow).preparation, frame=made.recipe.preparation.frame)
            replace(made.recipe, preparation=preparation).restore(flow)
        if mask is not None:
            views.show_surface(node)
            views.show_frame(flow, mask.frame)
