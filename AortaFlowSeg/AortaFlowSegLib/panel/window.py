"""Slicer's window while either module is open: our layout of views, and the user's own again afterwards."""

from dataclasses import dataclass, field
from typing import Any

import slicer

from AortaFlowSegLib.scene import cameras
from AortaFlowSegLib.scene.nodes import nodes_of_class

MODULE = "AortaFlowSeg"
# Seldom used, so it can be ours for a while. A scene that is saved meanwhile opens anywhere as one large 3D
# view; for a number of our own, Slicer would show no views.
OUR_LAYOUT = slicer.vtkMRMLLayoutNode.SlicerLayoutTabbed3DView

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


MODULES = ("AortaFlowSeg", "AortaFlowWSS")


@dataclass
class _Borrowed:
    """What the user had, and what we did to it."""

    layout: int
    description: str  # Slicer's own, of the layout that we use
    probe_was_folded: bool
    linked: list[str]  # the IDs of the 3D views that turned together
    ours: str = ""  # the description last set; the user may have chosen another layout since
    observers: list[tuple[Any, int]] = field(default_factory=list)


_borrowed: list[_Borrowed] = []


def arrange(*, paired: bool) -> bool:
    """Take over the window, or change to two 3D views or back. Returns whether the views were changed."""
    manager, wanted = slicer.app.layoutManager(), PAIRED if paired else SINGLE
    if manager is None or (_borrowed and _borrowed[0].ours == wanted):
        return False
    if not _borrowed:
        _borrow(manager)
    _borrowed[0].ours = wanted
    describe_our_layout(wanted)
    manager.setLayout(OUR_LAYOUT)
    _link_views(paired)
    for index in range(manager.threeDViewCount):
        _keep_fitted(manager.threeDWidget(index))
    return True


def give_back() -> bool:
    """Unless the other module comes next; says whether. A layout that the user chose meanwhile stays."""
    if not _borrowed or slicer.util.selectedModule() in MODULES:
        return False
    borrowed, manager = _borrowed.pop(), slicer.app.layoutManager()
    for subject, tag in borrowed.observers:
        subject.RemoveObserver(tag)
    for view in nodes_of_class("vtkMRMLViewNode"):
        view.SetLinkedControl(view.GetID() in borrowed.linked)
    if manager.layout == OUR_LAYOUT:
        manager.setLayout(borrowed.layout)
    describe_our_layout(borrowed.description)
    for probe in _data_probes():
        probe.collapsed = probe.collapsed and borrowed.probe_was_folded
    return True


def _borrow(manager: Any) -> None:
    probes, scene = _data_probes(), slicer.mrmlScene
    borrowed = _Borrowed(
        manager.layout,
        describe_our_layout(SINGLE),
        all(probe.collapsed for probe in probes),
        [view.GetID() for view in nodes_of_class("vtkMRMLViewNode") if view.GetLinkedControl()],
    )
    # On a small screen it would take a third of the panel.
    for probe in probes:
        probe.collapsed = True

    def replaced(*event: object) -> None:
        borrowed.ours = ""

    for event in (scene.EndImportEvent, scene.EndCloseEvent):
        borrowed.observers.append((scene, scene.AddObserver(event, replaced)))
    _borrowed.append(borrowed)


def _keep_fitted(widget: Any) -> None:
    window, view = widget.threeDView().renderWindow(), widget.mrmlViewNode()
    if all(subject is not window for subject, _ in _borrowed[0].observers):
        tag = window.AddObserver("WindowResizeEvent", lambda *event: cameras.fit_again(view))
        _borrowed[0].observers.append((window, tag))


def _link_views(linked: bool) -> None:
    for view in nodes_of_class("vtkMRMLViewNode"):
        view.SetLinkedControl(linked)


def _data_probes() -> list[Any]:
    return slicer.util.findChildren(slicer.util.mainWindow(), name="DataProbeCollapsibleWidget")


def shown_panel() -> Any:
    if slicer.util.mainWindow():
        slicer.util.selectModule(MODULE)
    return slicer.util.getModuleWidget(MODULE).panel
