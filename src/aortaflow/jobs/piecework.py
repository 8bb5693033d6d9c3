"""Work that stays in the window's own process, and so is done a little at a time."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

# Between turns the window handles its events.
TURN_S = 0.04


def in_turns(function: Callable[[], Any]) -> Iterator[Any]:
    """Nones while a thread runs the function, and then its value. It must not touch the scene.

    In Slicer a thread advances only while the window waits for it, as it does here for a turn at a time.
    """
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(function)
        while not wait([future], TURN_S).done:
            yield None
    yield future.result()


class Piecework:
    """Collects a lazy iterable's items. It is polled like a `Job`, and each poll takes one turn."""

    def __init__(self, stage: str, items: Iterable[Any], count: int) -> None:
        self._stage, self._items, self._count = stage, iter(items), count
        self._collected: list[Any] = []
        self._error: Exception | None = None

    @property
    def running(self) -> bool:
        deadline, before = time.monotonic() + TURN_S, len(self._collected)
        try:
            for item in self._items:
                self._collected.append(item)
                if time.monotonic() > deadline:
                    break
        except Exception as error:
            self._error = error
        return self._error is None and len(self._collected) > before

    @property
    def progress(self) -> tuple[str, float]:
        return self._stage, len(self._collected) / self._count

    def result(self) -> list[Any]:
        if self._error is not None:
            raise self._error
        return self._collected

    def cancel(self) -> None:
        self._items, self._collected = iter(()), []
