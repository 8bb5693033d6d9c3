"""The legend of a coloured model. Slicer's start imports this, so it imports no numerics."""

import textwrap

import slicer
from slicer.i18n import tr as _

from aortaflow.core.ticks import even_ticks
from AortaFlowSegLib.scene.nodes import FLOW_ROLE, Node, nodes_of_class

KIND = "vtkMRMLColorLegendDisplayNode"
WIDTH = 0.15  # of the view: a little under `cameras.LEGEND_SHARE`
# Slicer sizes the title's letters so that the labels fill the legend. Labels that are padded to the width of
# so many digits keep a title of that length inside it.
TITLE_LETTERS = 9


def legend_of(model: Node) -> Node | None:
    return slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(model)


def set_legend(model: Node, title: str, *, upper: bool = False) -> None:
    """At the right edge of the 3D views, with round labels."""
    legend = legend_of(model) or slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(model)
    ends = model.GetDisplayNode().GetScalarRange()
    count, decimals = even_ticks(*ends)
    digits = max(len(f"{end:.{decimals}f}") for end in ends)
    padded = digits + 2 * (TITLE_LETTERS - digits)  # a space is half as wide as a digit
    with slicer.util.NodeModify(legend):
        legend.SetTitleText(textwrap.fill(title, TITLE_LETTERS))
        legend.SetLabelFormat(f"%{padded}.{decimals}f")
        legend.SetNumberOfLabels(count)
        for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
            text.SetFontFamilyToArial()
            text.SetBold(True)
        legend.SetSize(WIDTH, 0.4)
        legend.SetPosition(0.98, 0.9 if upper else 0.08)
        _show_in_three_d(legend)


def mark_stale(model: Node, stale: bool) -> None:
    if legend := legend_of(model):
        mark = "\n" + textwrap.fill(_("OUT OF DATE"), TITLE_LETTERS)
        legend.SetTitleText(legend.GetTitleText().removesuffix(mark) + mark * stale)


def renew_legends() -> None:
    """Slicer draws a legend only in the views that are older than it, so ours are made again."""
    for old in nodes_of_class(KIND):
        model = old.GetDisplayableNode()
        if model and model.GetNodeReference(FLOW_ROLE) and old.GetPrimaryDisplayNode():
            slicer.mrmlScene.RemoveNode(old)
            legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(model)
            legend.CopyContent(old)
            _show_in_three_d(legend)


def _show_in_three_d(legend: Node) -> None:
    legend.SetViewNodeIDs([view.GetID() for view in nodes_of_class("vtkMRMLViewNode")])
