"""Our layouts of views: a large 3D view beside the slice through the arch, or two 3D views."""

import slicer

# Slicer's menu does not offer this layout, so it can be ours for a while. A scene that is saved meanwhile
# opens in any Slicer, which would show no views for a number of our own.
OUR_LAYOUT = slicer.vtkMRMLLayoutNode.SlicerLayoutDefaultView

THREE_D = """<item splitSize="{share}"><view class="vtkMRMLViewNode" singletontag="{name}">
    <property name="viewlabel" action="default">{name}</property></view></item>"""
SAGITTAL = """<item splitSize="380"><view class="vtkMRMLSliceNode" singletontag="Yellow">
    <property name="orientation" action="default">Sagittal</property></view></item>"""
# Side by side, since an aorta is tall and narrow. A third view would not fit a small screen.
ROW = '<layout type="horizontal" split="true">{}{}</layout>'
SINGLE = ROW.format(THREE_D.format(share=620, name=1), SAGITTAL)
PAIRED = ROW.format(THREE_D.format(share=500, name=1), THREE_D.format(share=500, name=2))


def describe_our_layout(description: str) -> str:
    """Returns the description that it had."""
    node = slicer.app.layoutManager().layoutLogic().GetLayoutNode()
    former = node.GetLayoutDescription(OUR_LAYOUT)
    node.SetLayoutDescription(OUR_LAYOUT, description)
    return former
