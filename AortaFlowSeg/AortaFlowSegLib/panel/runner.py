"""A progress bar and a Cancel button over one job at a time."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import qt
from slicer.i18n import tr as _

from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.jobs.job import Job
from AortaFlowSegLib.jobs.standby import stand_by
from AortaFlowSegLib.panel.messages import on
from AortaFlowSegLib.scene.nodes import Node, in_scene

POLL_MS = 50


def _raise(error: InputError) -> None:
    raise error


class JobRunner:
    """Fills an empty widget, which it shows only while a job runs. `changed` is called at start and end.

    Between jobs a process stands by. Unless the other panel started it, it has imported the `usual` ones.
    """

    def __init__(self, place: Any, changed: Callable[[], None], usual: Sequence[Callable[..., Any]]) -> None:
        self._place, self._changed, self._usual = place, changed, usual
        self._job: Job | None = None
        self._needs: tuple[Node, ...] = ()
        self._handlers: tuple[Callable[..., object], ...] = ()
        self.bar = qt.QProgressBar()
        self.cancel_button = qt.QPushButton(_("Cancel"))
        self.cancel_button.toolTip = _("Stop this step. The scene stays as it is.")
        row = qt.QHBoxLayout(place)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.bar)
        row.addWidget(self.cancel_button)
        place.visible = False
        self._timer = qt.QTimer()
        self._timer.interval = POLL_MS
        on(self._timer, "timeout()", self._poll)
        on(self.cancel_button, "clicked()", self.cancel)

    @property
    def busy(self) -> bool:
        return self._job is not None

    def start(
        self,
        function: Callable[..., Any],
        /,
        *arguments: Any,
        then: Callable[[Any], object],
        refused: Callable[[InputError], object] = _raise,
        needs: Iterable[Node] = (),
        **keywords: Any,
    ) -> None:
        """Run a top-level function in a child process, in place of any that is running.

        `then` gets its value and `refused` its InputError. Deleting a node in `needs` cancels it.
        """
        self.cancel()
        self._job = Job(function, *arguments, **keywords)
        self._handlers, self._needs = (then, refused), tuple(needs)
        self._show("", 0.0)
        self._place.visible = True
        self._timer.start()
        self._changed()

    def expect_job(self) -> None:
        stand_by(self._usual)

    def cancel(self) -> None:
        if self._job is not None:
            self._job.cancel()
            self._end()

    def _poll(self) -> None:
        job = self._job
        if job is None or not all(map(in_scene, self._needs)):
            self.cancel()
        elif job.running:
            self._show(*job.progress)
        else:
            then, refused = self._handlers
            self._end()
            try:
                value = job.result()
            except InputError as error:
                refused(error)
            else:
                then(value)
            if not self.busy:
                self.expect_job()

    def _show(self, stage: str, done: float) -> None:
        self.bar.format = (_(stage) if stage else _("Starting")) + "  %p%"
        self.bar.value = round(100 * done)

    def _end(self) -> None:
        self._job, self._handlers, self._needs = None, (), ()
        self._timer.stop()
        self._place.visible = False
        self._changed()
