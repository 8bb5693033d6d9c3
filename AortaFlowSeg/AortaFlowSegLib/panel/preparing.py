"""Getting a flow's corrected exam without freezing the window."""

from collections.abc import Callable

from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.panel.runner import JobRunner
from AortaFlowSegLib.preparation.prepare import prepare
from AortaFlowSegLib.preparation.prepared import Prepared
from AortaFlowSegLib.scene.exams import exam_of
from AortaFlowSegLib.scene.nodes import Node
from AortaFlowSegLib.scene.preparations import Preparation


def with_prepared(
    runner: JobRunner,
    flow: Node,
    preparation: Preparation,
    then: Callable[[Prepared], object],
    *,
    just_read: Exam | None = None,
) -> None:
    """Call `then` at once if the exam is cached, and otherwise after a job.

    The arrays of an exam that a job has `just_read` are still in files, so they need not be written again.
    """
    if prepared := preparation.cached:
        then(prepared)
        return
    runner.start(
        prepare,
        exam_of(flow, arrays_from=just_read),
        preparation.parameters,
        then=lambda prepared: then(preparation.remember(prepared)),
        needs=[flow],
    )
