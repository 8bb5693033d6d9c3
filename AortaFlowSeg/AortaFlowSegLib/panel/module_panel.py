"""What both modules' panels share: the form, the job runner and the way they follow the scene."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import qt
import slicer

from AortaFlowSegLib.jobs.standby import dismiss
from AortaFlowSegLib.panel.messages import on
from AortaFlowSegLib.panel.runner import JobRunner
from AortaFlowSegLib.scene.nodes import Node

MODIFIED = "ModifiedEvent"


class ModulePanel:
    """The scene holds the state. Any change to it asks for one `refresh`, which reads it all again.

    The .ui file needs an empty QWidget named `jobArea`, where progress and Cancel appear.
    """

    def __init__(self, form_path: str, layout: Any, usual_jobs: Sequence[Callable[..., Any]]) -> None:
        self.form = slicer.util.loadUI(form_path)
        layout.addWidget(self.form)
        self.ui = slicer.util.childWidgetVariables(self.form)
        for selector in slicer.util.findChildren(self.form, className="qMRMLNodeComboBox"):
            selector.setMRMLScene(slicer.mrmlScene)
        self.runner = JobRunner(self.ui.jobArea, self.refresh_soon, usual_jobs)
        self._refresh_timer = qt.QTimer()
        self._refresh_timer.setSingleShot(True)
        on(self._refresh_timer, "timeout()", self._refresh_when_stable)
        self._watched: dict[tuple[Node, int | str], int] = {}
        scene = slicer.mrmlScene
        changes = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent)
        self._scene_tags = [scene.AddObserver(event, self.refresh_soon) for event in changes]
        self._scene_tags.append(scene.AddObserver(scene.StartCloseEvent, lambda *event: self.forget()))
        self.refresh_soon()

    @property
    def idle(self) -> bool:
        """Whether nothing is running or waiting to be shown."""
        return not self.runner.busy and not self._refresh_timer.isActive()

    def refresh(self) -> None:
        """Make the controls show the scene."""
        raise NotImplementedError

    def refresh_soon(self, *event: object) -> None:
        self._refresh_timer.start(0)

    def watch(self, events: Iterable[tuple[Node | None, int | str]]) -> None:
        """Refresh on exactly these events of nodes, in place of those watched before."""
        wanted = {(node, event) for node, event in events if node is not None}
        for node, event in self._watched.keys() - wanted:
            node.RemoveObserver(self._watched.pop((node, event)))
        for node, event in wanted - self._watched.keys():
            self._watched[node, event] = node.AddObserver(event, self.refresh_soon)

    def forget(self) -> None:
        """The scene is closing, or the module: stop work, and let go of nodes and arrays."""
        self.runner.cancel()
        self.watch(())

    def cleanup(self) -> None:
        self.forget()
        dismiss()
        for tag in self._scene_tags:
            slicer.mrmlScene.RemoveObserver(tag)
        self._refresh_timer.stop()

    def _refresh_when_stable(self) -> None:
        # Slicer handles events while it loads or closes a scene, and signals again when it has finished.
        if not slicer.mrmlScene.IsBatchProcessing():
            self.refresh()


def show_node(selector: Any, node: Node | None) -> None:
    """Set a node selector without signalling."""
    blocked = selector.blockSignals(True)
    selector.setCurrentNode(node)
    selector.blockSignals(blocked)
