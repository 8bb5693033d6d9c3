"""What to measure and how, the Compute button, and whether the result still fits them."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from aortaflow.core.errors import InputError, WhichLabel
from aortaflow.core.mask import Mask
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.haemodynamics.parameters import AnalysisParameters
from aortaflow.io.masks import READ_MASK_EXTENSIONS, SEGMENT_COLOUR
from AortaFlowSegLib.panel.controls import ParameterControls, fill_list
from AortaFlowSegLib.panel.messages import explain, on, say
from AortaFlowSegLib.panel.module_panel import show_node
from AortaFlowSegLib.scene import flows
from AortaFlowSegLib.scene.masks import mask_of
from AortaFlowSegLib.scene.nodes import FLOW_ROLE, Node, set_visible
from AortaFlowSegLib.scene.segmentations import SEGMENTATION, TRUTH_COLOUR, add_mask
from AortaFlowWSSLib.panel.section import Panel, Section, State
from AortaFlowWSSLib.panel.tasks import read_masks
from AortaFlowWSSLib.scene import raters
from AortaFlowWSSLib.scene.raters import Agreements, agreement_of
from AortaFlowWSSLib.scene.request import CONTOUR, SYSTOLE, TRUTH, Choice, choose, chosen, settings_of


class MaskField(Section):
    """For a role, the form has its `Selector`, `FileButton`, `SegmentLabel` and `SegmentBox`."""

    def __init__(self, panel: Panel, role: str) -> None:
        super().__init__(panel)
        self._role = role
        self._selector, self._button, self._caption, self._box = (
            getattr(self.ui, role + part) for part in ("Selector", "FileButton", "SegmentLabel", "SegmentBox")
        )
        # Files that wait for the user to say which of their labels is meant.
        self._waiting: tuple[list[Path], Mapping[str, str]] | None = None
        on(self._selector, "nodeActivated(vtkMRMLNode*)", self._pick)
        on(self._button, "clicked()", self._browse)
        on(self._box, "activated(int)", lambda index: self._pick_label(self._box.itemData(index)))

    def refresh(self, state: State) -> None:
        choice = chosen(state.flow, self._role) if state.flow else Choice()
        show_node(self._selector, choice.node)
        labels = self._waiting[1] if self._waiting else self._labels(choice.node)
        self._caption.visible = self._box.visible = len(labels) > 1
        fill_list(self._box, {"": _("Choose"), **labels}, "" if self._waiting else choice.label or "")
        for control in (self._selector, self._button, self._box):
            explain(control, self.panel.obstacle(state))

    def forget(self) -> None:
        self._waiting = None

    def _labels(self, node: Node | None) -> Mapping[str, str]:
        if node is None:
            return {}
        if not node.IsA(SEGMENTATION):
            return settings_of(self.panel.flow).value(f"{self._role}_labels", {})
        segmentation = node.GetSegmentation()
        return {key: segmentation.GetSegment(key).GetName() for key in segmentation.GetSegmentIDs()}

    def _pick(self, node: Node | None) -> None:
        """A node that cannot be used is refused, and the former choice stays."""
        self._waiting, labels = None, {}
        self.panel.refresh_soon()
        try:
            if node is not None:
                mask_of(node, flow=self.panel.flow)
        except WhichLabel as question:
            labels = question.choices
        self._use(Choice(node))
        settings_of(self.panel.flow).write({f"{self._role}_labels": labels})

    def _pick_label(self, label: str) -> None:
        flow = self.panel.flow
        if self._waiting is None:
            choose(flow, self._role, Choice(chosen(flow, self._role).node, label or None))
        elif label:
            self._read(self._waiting[0], label)

    def _use(self, choice: Choice) -> None:
        flow = self.panel.flow
        former = chosen(flow, self._role).node
        if former is not None and former.GetNodeReference(FLOW_ROLE):
            set_visible(former, False)
        choose(flow, self._role, choice)
        set_visible(choice.node, True)

    def _browse(self) -> None:
        kinds = _("Masks") + " ({})".format(" ".join("*" + each for each in READ_MASK_EXTENSIONS))
        kinds += ";;" + _("All files") + " (*)"  # DICOM often has no extension
        if self._role == TRUTH:
            title = _("Open a ground truth, or several raters' masks")
            names = qt.QFileDialog.getOpenFileNames(self.panel.form, title, "", kinds)
        else:
            names = [qt.QFileDialog.getOpenFileName(self.panel.form, _("Open a segmentation"), "", kinds)]
        if any(names):
            self._read([Path(name) for name in names], None)

    def _read(self, paths: list[Path], label: str | None) -> None:
        flow, self._waiting = self.panel.flow, None
        image = flows.grid_of_exam(flow)

        def add(found: tuple[Mask, raters.Agreements]) -> None:
            mask, agreements = found
            name = _("consensus") if agreements else paths[0].name.split(".")[0]
            node = add_mask(
                mask, flow, name=name, colour=TRUTH_COLOUR if self._role == TRUTH else SEGMENT_COLOUR
            )
            if agreements:
                raters.note_agreement(node, agreements)
            self._use(Choice(node))

        def refused(error: InputError) -> None:
            if not isinstance(error, WhichLabel) or label is not None:
                raise error
            self._waiting = paths, error.choices
            raise InputError(_("The file holds several masks. Choose one in the Segment list."))

        self.panel.runner.start(read_masks, paths, label, image, then=add, refused=refused, needs=[flow])


class InputsSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        ui, form = self.ui, self.ui.parameterArea.layout()
        self._fields = [MaskField(panel, role) for role in (CONTOUR, TRUTH)]
        self.controls = ParameterControls(AnalysisParameters, lambda name, value: self._write({name: value}))
        names = {
            "boundary-layer": _("Boundary layer"),
            "fit": _("Fitted profile"),
            "parabola": _("The paper's parabola"),
        }
        estimators = {
            each: names[each] for each in AnalysisParameters.declarations()["estimator"].choices or ()
        }
        self.controls.add(form, "estimator", _("Estimator:"), estimators)
        self.controls.add(form, "viscosity_cp", _("Viscosity:"))
        self.controls.add(form, "smooth_wall", _("Smooth the wall"))
        self.controls.add(form, "shift_wall", _("Let the fit shift its sampling wall"))
        self.systole = ParameterControls(PreparationParameters, self._choose_systole)
        self.systole.add(form, "frame", _("Systolic frame:"), typed=True)
        self.systole["frame"].placeholderText = _("found from the flow")
        ui.flowSelector.addAttribute(flows.SEQUENCE, "DataNodeClassName", flows.VECTORS)
        on(ui.flowSelector, "nodeActivated(vtkMRMLNode*)", self._pick_flow)
        on(ui.computeButton, "clicked()", panel.compute)
        on(
            ui.defaultsButton,
            "clicked()",
            lambda: self._write(asdict(AnalysisParameters()) | {SYSTOLE: None}),
        )

    def refresh(self, state: State) -> None:
        ui, flow, obstacle = self.ui, state.flow, self.panel.obstacle(state)
        show_node(ui.flowSelector, flow)
        explain(ui.flowSelector, obstacle if flow else "")
        for field in self._fields:
            field.refresh(state)
        say(ui.ratersLabel, _agreement_text(agreement_of(flow and chosen(flow, TRUTH).node)))
        explain(ui.computeButton, obstacle or state.problem)
        say(ui.problemLabel, state.problem, state.unreadable)
        say(ui.staleLabel, _stale_text(state))
        self._show_parameters(state, obstacle)

    def forget(self) -> None:
        for field in self._fields:
            field.forget()

    def _show_parameters(self, state: State, obstacle: str) -> None:
        parameters = AnalysisParameters()
        try:
            parameters = settings_of(state.flow).read(AnalysisParameters) if state.flow else parameters
        except InputError as error:
            obstacle = str(error)
        self.controls.show(parameters)
        self.systole.show(PreparationParameters(frame=state.flow and settings_of(state.flow).value(SYSTOLE)))
        explain(self.systole["frame"], obstacle)
        for name in ("estimator", "viscosity_cp", "smooth_wall"):
            explain(self.controls[name], obstacle)
        unused = "" if parameters.estimator == "fit" else _("Only the fit shifts its wall.")
        explain(self.controls["shift_wall"], obstacle or unused)
        explain(self.ui.defaultsButton, obstacle)

    def _pick_flow(self, flow: Any) -> None:
        flows.set_current_flow(flow)
        self.panel.refresh_soon()

    def _choose_systole(self, name: str, frame: int | None) -> None:
        self.panel.refresh_soon()
        if frame is not None and not 0 <= frame < (frames := self.panel.flow.GetNumberOfDataNodes()):
            raise InputError(_("This exam has frames 0 to {last}.").format(last=frames - 1))
        self._write({SYSTOLE: frame})

    def _write(self, values: dict[str, Any]) -> None:
        settings_of(self.panel.flow).write(values)


def _stale_text(state: State) -> str:
    if not state.stale:
        return ""
    names = {
        CONTOUR: _("the segmentation"),
        TRUTH: _("the ground truth"),
        "exam": _("the exam's data"),
        "corrections": _("the velocity corrections"),
        "frame": _("the systolic frame"),
        "parameters": _("the settings"),
        "landmarks": _("the landmarks"),
    }
    changed = ", ".join(names[each] for each in state.changed) or _("its inputs")
    return _("Out of date. Changed since this result: {changed}. Compute again.").format(changed=changed)


def _agreement_text(agreements: Agreements) -> str:
    between = [each["dice"] for each in agreements if each["second"]]
    if not between:
        return ""
    ends = "–".join(dict.fromkeys(f"{end:.2f}" for end in (min(between), max(between))))
    return _("Consensus of {count} raters. Dice between them: {dice}.").format(
        count=len(agreements) - len(between), dice=ends
    )
