"""Our layouts of views: a large 3D view or two, beside the slice through the arch."""

import slicer

from AortaFlowSegLib.scene.nodes import Node

# Slicer's own layouts end at 100.
SINGLE, PAIRED = OUR_LAYOUTS = 4051, 4052

THREE_D = """<item splitSize="{share}"><view class="vtkMRMLViewNode" singletontag="{name}">
    <property name="viewlabel" action="default">{name}</property></view></item>"""
SLICE = """<item splitSize="{share}"><view class="vtkMRMLSliceNode" singletontag="{name}">
    <property name="orientation" action="default">{orientation}</property></view></item>"""
# In one row, since an aorta is tall and narrow.
ROWS = {
    SINGLE: (
        THREE_D.format(share=500, name=1),
        SLICE.format(share=290, name="Yellow", orientation="Sagittal"),
        SLICE.format(share=210, name="Red", orientation="Axial"),
    ),
    PAIRED: (
        THREE_D.format(share=380, name=1),
        THREE_D.format(share=380, name=2),
        SLICE.format(share=240, name="Yellow", orientation="Sagittal"),
    ),
}


def layout_node() -> Node:
    return slicer.app.layoutManager().layoutLogic().GetLayoutNode()


def register_layouts() -> None:
    for layout, row in ROWS.items():
        description = f'<layout type="horizontal" split="true">{"".join(row)}</layout>'
        layout_node().AddLayoutDescription(layout, description)
