"""How long work tells its caller how far it has come."""

from collections.abc import Callable

# Called with the stage, in words for the user, and the share of the whole work done, from 0 to 1.
Progress = Callable[[str, float], None]


def silent(stage: str, done: float) -> None:
    """Report nothing."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """The progress of a step that fills `start` to `end` of a longer piece of work."""
    return lambda stage, done: progress(stage, start + done * (end - start))
