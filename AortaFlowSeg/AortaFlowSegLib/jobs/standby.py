"""The one child that waits for the panels' next job, which then starts without half a second of imports."""

from collections.abc import Sequence
from contextlib import suppress

from AortaFlowSegLib.jobs.child import Child, Function

_waiting: list[Child] = []


def stand_by(expected: Sequence[Function]) -> None:
    """It holds no exam, and ends by itself if no job comes."""
    with suppress(OSError):  # the job will meet the same trouble, and tell of it
        _waiting.append(take_child(expected))


def take_child(expected: Sequence[Function]) -> Child:
    if _waiting and _waiting[0].will_wait:
        return _waiting.pop()
    dismiss()
    return Child(expected)


def dismiss() -> None:
    if _waiting:
        _waiting.pop().end()
