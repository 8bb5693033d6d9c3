"""Running several pieces of reading or writing under one progress bar."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from threading import Event

from aortaflow.core.progress import Progress

# Work that is done as it is iterated, and yields the share done so far.
Steps = Iterator[float]

REPORT_EVERY_S = 0.1


def run_in_turn(work: Sequence[Steps], stage: str, progress: Progress) -> None:
    for index, steps in enumerate(work):
        for done in steps:
            progress(stage, (index + done) / len(work))


def run_together(work: Sequence[Steps], stage: str, progress: Progress) -> None:
    """A thread each, for zlib, which releases the GIL. Only the calling thread reports progress."""
    shares = [0.0] * len(work)
    stop = Event()

    def run(index: int) -> None:
        for done in work[index]:
            shares[index] = done
            if stop.is_set():
                return

    with ThreadPoolExecutor(len(work)) as pool:
        try:
            running = {pool.submit(run, index) for index in range(len(work))}
            while running:
                ended, running = wait(running, REPORT_EVERY_S, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                progress(stage, min(shares))
        finally:
            stop.set()
