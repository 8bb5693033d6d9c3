"""The regions' figures as a table node."""

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkStringArray

from AortaFlowSegLib.scene.nodes import Node, add_node
from AortaFlowWSSLib.analysis import Analysis
from AortaFlowWSSLib.export.notes import method_notes
from AortaFlowWSSLib.export.table import Cell, Column
from AortaFlowWSSLib.export.tables import tables


def add_table(analysis: Analysis, name: str, flow: Node) -> Node:
    """Columns are named like the keys of results.json. What cannot be known is NaN."""
    node, found = add_node("vtkMRMLTableNode", name, flow), tables(analysis)
    cells: dict[Column, tuple[Cell, ...]] = {}
    for table in filter(None, (found["regions"], found.get("comparison"))):
        cells |= dict(zip(table.columns, zip(*table.rows, strict=True), strict=True))
    for column, values in cells.items():
        if column.decimals is None:
            _add_texts(node, column.key, [cell.text for cell in values])
        else:
            array = numpy_to_vtk(np.array([cell.value for cell in values], float), deep=True)
            array.SetName(column.key)
            node.AddColumn(array)
            node.SetColumnUnitLabel(column.key, column.unit)
        node.SetColumnTitle(column.key, column.label)
    rows = list(zip(*cells.values(), strict=True))
    caveats = [dict.fromkeys(flag.caveat for cell in row for flag in cell.flags) for row in rows]
    _add_texts(node, "flags", [" ".join(each) for each in caveats])
    _add_texts(node, "notes", [" ".join(method_notes(analysis))] * len(rows))
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetLocked(True)
    return node


def _add_texts(node: Node, name: str, texts: list[str]) -> None:
    array = vtkStringArray()
    array.SetName(name)
    for text in texts:
        array.InsertNextValue(text)
    node.AddColumn(array)
