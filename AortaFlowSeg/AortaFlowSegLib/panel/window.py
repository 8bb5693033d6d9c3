"""Slicer's window while either module is open: our layout of views, and the user's own again afterwards."""

from dataclasses import dataclass, field
from typing import Any

import slicer

from AortaFlowSegLib.scene import cameras
from AortaFlowSegLib.scene.layouts import OUR_LAYOUTS, PAIRED, SINGLE, layout_node, register_layouts
from AortaFlowSegLib.scene.nodes import nodes_of_class

MODULES = ("AortaFlowSeg", "AortaFlowWSS")


@dataclass
class _Borrowed:
    """What the user had, and what we did to it."""

    layout: int
    probe_was_folded: bool
    ours: int | None = None  # the layout last set; the user may have chosen another since
    observers: list[tuple[Any, int]] = field(default_factory=list)


_borrowed: list[_Borrowed] = []


def arrange(*, paired: bool) -> bool:
    """Take over the window, or change to two 3D views or back. Returns whether the views were changed."""
    manager, wanted = slicer.app.layoutManager(), PAIRED if paired else SINGLE
    if manager is None or (_borrowed and _borrowed[0].ours == wanted):
        return False
    if not _borrowed:
        _borrow(manager)
    register_layouts()
    _borrowed[0].ours = wanted
    manager.setLayout(wanted)
    _link_views(paired)
    for index in range(manager.threeDViewCount):
        _keep_fitted(manager.threeDWidget(index))
    return True


def give_back() -> None:
    """Unless the other module comes next. A layout that the user chose meanwhile stays."""
    if not _borrowed or slicer.util.selectedModule() in MODULES:
        return
    borrowed, manager = _borrowed.pop(), slicer.app.layoutManager()
    for subject, tag in borrowed.observers:
        subject.RemoveObserver(tag)
    if borrowed.ours == PAIRED:
        _link_views(False)
    if manager.layout in OUR_LAYOUTS:
        manager.setLayout(borrowed.layout)
    for probe in _data_probes():
        probe.collapsed = probe.collapsed and borrowed.probe_was_folded


def _borrow(manager: Any) -> None:
    probes, scene = _data_probes(), slicer.mrmlScene
    borrowed = _Borrowed(manager.layout, all(probe.collapsed for probe in probes))
    # On a small screen it would take a third of the panel.
    for probe in probes:
        probe.collapsed = True
    on_screen: list[int] = []

    def saving(*event: object) -> None:
        """A Slicer without this extension would show no views for a layout of ours."""
        if manager.layout in OUR_LAYOUTS:
            on_screen.append(manager.layout)
            _note_layout(borrowed.layout)

    def saved(*event: object) -> None:
        if on_screen:
            _note_layout(on_screen.pop())

    def replaced(*event: object) -> None:
        borrowed.ours = None

    events = {
        scene.StartSaveEvent: saving,
        scene.EndSaveEvent: saved,
        scene.EndImportEvent: replaced,
        scene.EndCloseEvent: replaced,
    }
    borrowed.observers += [(scene, scene.AddObserver(event, action)) for event, action in events.items()]
    _borrowed.append(borrowed)


def _note_layout(layout: int) -> None:
    """In the node alone: the window is not told."""
    node = layout_node()
    node.DisableModifiedEventOn()
    node.SetViewArrangement(layout)
    node.DisableModifiedEventOff()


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
