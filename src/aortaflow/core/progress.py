"""How long work tells its caller how far it has come."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Called with the stage, in words for the user, and the share of the whole work done, from 0 to 1.
Progress = Callable[[str, float], None]


def silent(stage: str, done: float) -> None:
    """Report nothing."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """The progress of a step that fills `start` to `end` of a longer piece of work."""
    return lambda stage, done: progress(stage, start + done * (end - start))


@contextmanager
def progress_bar(*, log: bool = False) -> Iterator[Progress]:
    """A bar on stderr, if that is a terminal; otherwise, with `log`, a line for each stage."""
    from tqdm import tqdm

    layout = "{desc:<36.36} {bar} {percentage:3.0f}% {elapsed}"
    with tqdm(total=1.0, bar_format=layout, leave=False, disable=None) as bar:

        def show(stage: str, done: float) -> None:
            bar.n = min(done, 1.0)
            bar.set_description_str(stage)
            if log and bar.disable:
                print(stage, file=sys.stderr)

        yield show
