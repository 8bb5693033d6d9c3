"""Perceptually even colour maps.

They are the scene's own nodes, so a saved scene has its colours in any Slicer.
"""

import numpy as np
import slicer

from AortaFlowSegLib.scene.nodes import Node, nodes_of_class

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
