"""Running one job at a time while the window stays alive, such as a flow's corrections."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import qt
from slicer.i18n import tr as _

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam
from aortaflow.core.packages import MissingPackage
from aortaflow.corrections.prepared import Prepared
from aortaflow.jobs.child import stand_by
from aortaflow.jobs.job import Job, in_temporary_folder
from aortaflow.jobs.parcel import Spool
from aortaflow.jobs.piecework import Piecework
from AortaFlowSegLib.panel.messages import on
from AortaFlowSegLib.panel.packages import ensure_packages
from AortaFlowSegLib.panel.tasks import prepare_stored
from AortaFlowSegLib.scene.exams import array_shapes, frame_arrays, stored_exam
from AortaFlowSegLib.scene.nodes import Node, in_scene
from AortaFlowSegLib.scene.preparations import Preparation

POLL_MS = 30

Refused = Callable[[InputError], object]


def raise_again(error: InputError) -> None:
    raise error


class JobRunner:
    """`changed` is called at a job's start and end. Any `place` shows progress and Cancel meanwhile.

    Between jobs a process stands by. Unless the other panel started it, it has imported the `usual` ones.
    """

    def __init__(
        self, changed: Callable[[], None], usual: Sequence[Callable[..., Any]], place: Any = None
    ) -> None:
        self._place, self._changed, self.usual = place or qt.QWidget(), changed, usual
        self._shown = place is not None
        self._job: Job | Piecework | None = None
        self._needs: tuple[Node, ...] = ()
        self._handlers: tuple[Callable[..., object], ...] = ()
        self.bar = qt.QProgressBar()
        self.cancel_button = qt.QPushButton(_("Cancel"))
        self.cancel_button.toolTip = _("Stop this step. The scene stays as it is.")
        row = qt.QHBoxLayout(self._place)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.bar)
        row.addWidget(self.cancel_button)
        self._place.visible = False
        self._timer = qt.QTimer()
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
        refused: Refused = raise_again,
        needs: Iterable[Node] = (),
        **keywords: Any,
    ) -> None:
        """Run a top-level function in a child process, in place of any job that is running.

        `then` gets its value and `refused` its InputError. Deleting a node in `needs` cancels it.
        A package that it finds missing is offered, and it then runs once more.
        """
        needs = tuple(needs)

        def run(on_error: Refused) -> None:
            self.cancel()
            self._begin(Job(function, *arguments, **keywords), POLL_MS, (then, on_error), needs)

        def first_refused(error: InputError) -> None:
            if isinstance(error, MissingPackage):
                ensure_packages(_(error.purpose), error.requirement)
                run(refused)
            else:
                refused(error)

        run(first_refused)

    def collect(
        self,
        stage: str,
        items: Iterable[Any],
        count: int,
        *,
        then: Callable[[list[Any]], object],
        needs: Iterable[Node] = (),
    ) -> None:
        """The same for a lazy iterable of so many items, which are made here, between events."""
        self.cancel()
        self._begin(Piecework(stage, items, count), 0, (then, raise_again), needs)

    def _begin(
        self,
        job: Job | Piecework,
        poll_ms: int,
        handlers: tuple[Callable[..., object], ...],
        needs: Iterable[Node],
    ) -> None:
        self._job, self._handlers, self._needs = job, handlers, tuple(needs)
        self._show(*job.progress)
        self._place.visible = self._shown
        self._timer.start(poll_ms)
        self._changed()

    def expect_job(self) -> None:
        stand_by(self.usual)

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


def with_prepared(
    runner: JobRunner,
    flow: Node,
    preparation: Preparation,
    then: Callable[[Prepared], object],
    *,
    refused: Refused = raise_again,
    just_read: Exam | None = None,
) -> None:
    """Call `then` at once if the exam is cached, and otherwise after a job.

    The arrays of an exam that a job has `just_read` are still in files, so they need not be written again.
    """

    def start(magnitude: Floats, velocity: Floats) -> None:
        runner.start(
            prepare_stored,
            stored_exam(flow, magnitude, velocity),
            preparation.parameters,
            then=lambda prepared: then(preparation.remember(prepared)),
            refused=refused,
            needs=[flow],
        )

    if prepared := preparation.cached:
        then(prepared)
    elif just_read:
        start(just_read.magnitude, just_read.velocity)
    else:
        with in_temporary_folder():
            spools = [Spool(shape) for shape in array_shapes(flow)]
        runner.collect(
            "Gathering the frames",
            _spooled(flow, spools),
            flow.GetNumberOfDataNodes(),
            then=lambda written: start(*(spool.array() for spool in spools)),
            needs=[flow],
        )


def _spooled(flow: Node, spools: list[Spool]) -> Iterator[None]:
    for arrays in frame_arrays(flow):
        with in_temporary_folder():
            for spool, array in zip(spools, arrays, strict=True):
                spool.append(array)
        yield
