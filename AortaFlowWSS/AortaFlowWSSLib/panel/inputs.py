"""What to measure and how, the Compute button, and whether the result still fits them."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _

from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.panel.controls import ParameterControls
from AortaFlowSegLib.panel.messages import explain, on, say
from AortaFlowSegLib.panel.module_panel import show_node
from AortaFlowSegLib.scene import flows
from AortaFlowWSSLib.panel.mask_field import MaskField
from AortaFlowWSSLib.panel.section import Section, State
from AortaFlowWSSLib.parameters import AnalysisParameters
from AortaFlowWSSLib.scene.choices import CONTOUR, TRUTH, chosen, settings_of
from AortaFlowWSSLib.scene.raters import Agreements, agreement_of

if TYPE_CHECKING:
    from AortaFlowWSSLib.panel.shear_panel import ShearPanel


class InputsSection(Section):
    def __init__(self, panel: "ShearPanel") -> None:
        super().__init__(panel)
        ui, form = self.ui, self.ui.parameterArea.layout()
        self._fields = [MaskField(panel, role) for role in (CONTOUR, TRUTH)]
        self.controls = ParameterControls(AnalysisParameters, lambda name, value: self._write({name: value}))
        estimators = {"fit": _("Fitted profile"), "parabola": _("The paper's parabola")}
        self.controls.add(form, "estimator", _("Estimator:"), estimators)
        self.controls.add(form, "viscosity_cp", _("Viscosity:"))
        self.controls.add(form, "smooth_wall", _("Smooth the wall"))
        self.controls.add(form, "shift_wall", _("Let the fit shift its sampling wall"))
        ui.flowSelector.addAttribute(flows.SEQUENCE, "DataNodeClassName", flows.VECTORS)
        on(ui.flowSelector, "nodeActivated(vtkMRMLNode*)", self._pick_flow)
        on(ui.computeButton, "clicked()", panel.compute)
        on(ui.defaultsButton, "clicked()", lambda: self._write(asdict(AnalysisParameters())))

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
        for name in ("estimator", "viscosity_cp", "smooth_wall"):
            explain(self.controls[name], obstacle)
        unused = "" if parameters.estimator == "fit" else _("Only the fit shifts its wall.")
        explain(self.controls["shift_wall"], obstacle or unused)
        explain(self.ui.defaultsButton, obstacle)

    def _pick_flow(self, flow: Any) -> None:
        flows.set_current_flow(flow)
        self.panel.refresh_soon()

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
        "frame": _("the frame"),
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
