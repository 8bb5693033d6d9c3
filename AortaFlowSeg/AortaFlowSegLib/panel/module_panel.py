"""What both modules' panels share: the form, the job runner and the way they follow the scene."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import qt
import slicer

from aortaflow.jobs.child import dismiss
from AortaFlowSegLib.panel import window
from AortaFlowSegLib.panel.controls import wait_for_whole_number
from AortaFlowSegLib.panel.messages import on
from AortaFlowSegLib.panel.runner import JobRunner
from AortaFlowSegLib.scene import flows, views
from AortaFlowSegLib.scene.nodes import Node, remove_orphans
from AortaFlowSegLib.scene.preparations import forget_prepared
from AortaFlowSegLib.scene.segmentations import remove_deleted_contours
from AortaFlowSegLib.scene.sequences import browser_of
from AortaFlowSegLib.scene.vessels import remove_before_closing

MODIFIED = "ModifiedEvent"
BUSY = "Wait for the running step, or cancel it."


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
        for slider in slicer.util.findChildren(self.form, className="ctkSliderWidget"):
            wait_for_whole_number(slider)
        for section in slicer.util.findChildren(self.form, className="ctkCollapsibleButton"):
            on(section, "contentsCollapsed(bool)", lambda folded: self.refresh_soon())
        # Slicer makes its panel as wide as the form would like, and a wrapped label likes 80 letters.
        for label in slicer.util.findChildren(self.form, className="QLabel"):
            if label.wordWrap:
                policy = label.sizePolicy
                policy.setHorizontalPolicy(qt.QSizePolicy.Ignored)
                label.sizePolicy = policy
        self.runner = JobRunner(self.refresh_soon, usual_jobs, self.ui.jobArea)
        self._sections: list[PanelSection[Any, Any]] = []
        self._side_runners: list[JobRunner] = []
        self.entered = self._rearranged = False
        self._browser_in_toolbar: Node | None = None
        self._refresh_timer = qt.QTimer()
        self._refresh_timer.setSingleShot(True)
        on(self._refresh_timer, "timeout()", self._refresh_when_stable)
        self._watched: dict[tuple[Node, int | str], int] = {}
        scene = slicer.mrmlScene
        changes = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent)
        self._scene_tags = [scene.AddObserver(event, self.refresh_soon) for event in changes]
        self._scene_tags.append(scene.AddObserver(scene.StartCloseEvent, lambda *event: self.forget()))
        self._scene_tags.append(
            scene.AddObserver(scene.StartCloseEvent, lambda *event: remove_before_closing())
        )
        self.refresh_soon()

    @property
    def idle(self) -> bool:
        """Whether nothing is running or waiting to be shown."""
        running = any(runner.busy for runner in (self.runner, *self._side_runners))
        return not running and not self._refresh_timer.isActive()

    def side_runner(self) -> JobRunner:
        """For short jobs that show no progress, and leave the controls free."""
        self._side_runners.append(JobRunner(self.refresh_soon, self.runner.usual))
        return self._side_runners[-1]

    @property
    def flow(self) -> Node:
        """The velocity sequence, or None. Both modules show the same, so the views never mix patients."""
        return flows.current_flow()

    @property
    def paired(self) -> bool:
        """Whether two 3D views are wanted."""
        return False

    def enter(self) -> None:
        self.entered = True
        self.runner.expect_job()
        self.refresh_soon()

    def exit(self) -> None:
        self.entered = False
        # Segment Editor's brush would leave stripes on our oblique slice.
        if window.give_back() and self.flow is not None and views.shows_exam(self.flow):
            views.fit_slices(self.flow)
        for section in self._sections:
            section.leave()

    def fit_views(self) -> None:
        """Turn the views to the exam, which is in them."""
        raise NotImplementedError

    def refresh(self) -> None:
        """Make the controls show the scene."""
        remove_deleted_contours()
        remove_orphans()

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
        self._browser_in_toolbar = None
        self._let_go()
        forget_prepared()

    def _let_go(self) -> None:
        """Of the exam that was shown."""
        for section in self._sections:
            section.forget()

    def cleanup(self) -> None:
        self.forget()
        dismiss()
        for tag in self._scene_tags:
            slicer.mrmlScene.RemoveObserver(tag)
        self._refresh_timer.stop()

    def _refresh_when_stable(self) -> None:
        # Slicer handles events while it loads or closes a scene, and signals again when it has finished.
        if slicer.mrmlScene.IsBatchProcessing():
            return
        with _scrolled_as_now(self.form):
            self.refresh()
        if self.entered:
            self._arrange_window()
        # From a module's second visit on, Slicer's panel keeps the wrapped labels' former height.
        self.form.minimumHeight = max(self.form.heightForWidth(self.form.width), 0)

    def _arrange_window(self) -> None:
        browser = browser_of(self.flow)
        if browser is not self._browser_in_toolbar:
            self._browser_in_toolbar = browser
            if browser:
                slicer.modules.sequences.showSequenceBrowser(browser)
        if window.arrange(paired=self.paired):
            self._rearranged = True
            self.refresh_soon()  # the views' sizes are known once Qt has laid them out
        elif self._rearranged:
            self._rearranged = False
            if self.flow is not None:
                self.fit_views()


Panel = TypeVar("Panel", bound=ModulePanel)
State = TypeVar("State")


class PanelSection(Generic[Panel, State]):
    def __init__(self, panel: Panel) -> None:
        self.panel, self.ui = panel, panel.ui

    def refresh(self, state: State) -> None:
        """Make the section's controls show the state."""
        raise NotImplementedError

    def leave(self) -> None:
        """Another module takes over the views."""

    def forget(self) -> None:
        """Let go of the exam that was shown."""


@contextmanager
def _scrolled_as_now(widget: Any) -> Iterator[None]:
    """A button that is disabled passes the focus on, and Slicer's panel would scroll to where that lands."""
    while widget and not widget.inherits("QScrollArea"):
        widget = widget.parentWidget()
    bar = widget and widget.verticalScrollBar()
    position = bar and bar.value
    yield
    if bar:
        bar.value = position


def show_node(selector: Any, node: Node | None) -> None:
    """Set a node selector without signalling."""
    blocked = selector.blockSignals(True)
    selector.setCurrentNode(node)
    selector.blockSignals(blocked)
