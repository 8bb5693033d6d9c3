"""The legend of a coloured model. Slicer's start imports this, so it imports no numerics."""

import slicer

from AortaFlowSegLib.scene.nodes import FLOW_ROLE, Node, nodes_of_class
from AortaFlowSegLib.ticks import even_ticks

KIND = "vtkMRMLColorLegendDisplayNode"
# With the short titles, this keeps a legend within `cameras.LEGEND_PIXELS`.
FONT_SIZE = 13


def legend_of(model: Node) -> Node | None:
    return slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(model)


def set_legend(model: Node, title: str, *, upper: bool = False) -> None:
    """At the right edge of the 3D views, with round labels."""
    legend = legend_of(model) or slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(model)
    count, decimals = even_ticks(*model.GetDisplayNode().GetScalarRange())
    with slicer.util.NodeModify(legend):
        legend.SetTitleText(title)
        legend.SetLabelFormat(f"%.{decimals}f")
        legend.SetNumberOfLabels(count)
        for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
            text.SetFontFamilyToArial()
            text.SetFontSize(FONT_SIZE)
            text.SetBold(True)
        legend.SetSize(0.13, 0.4)
        legend.SetPosition(0.99, 0.9 if upper else 0.08)
        _show_in_three_d(legend)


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
