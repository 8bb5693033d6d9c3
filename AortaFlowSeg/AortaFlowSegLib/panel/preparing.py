"""Getting a flow's corrected exam without freezing the window."""

from collections.abc import Callable, Iterator

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.jobs.job import in_temporary_folder
from AortaFlowSegLib.jobs.parcel import Spool
from AortaFlowSegLib.jobs.tasks import prepare_stored
from AortaFlowSegLib.panel.runner import JobRunner, Refused, raise_again
from AortaFlowSegLib.preparation.prepared import Prepared
from AortaFlowSegLib.scene.exams import array_shapes, frame_arrays, stored_exam
from AortaFlowSegLib.scene.nodes import Node
from AortaFlowSegLib.scene.preparations import Preparation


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
