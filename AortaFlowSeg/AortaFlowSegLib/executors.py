"""Where a cohort's patients and training folds run: in local processes, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.jobs.job import Job

# Each holds a whole exam, about 2 GB at the paper's size.
MOST_DEFAULT_WORKERS = 4
CONNECT_S = 10


@contextmanager
def executor_for(scheduler: str | None = None, workers: int | None = None) -> Iterator[Executor]:
    if scheduler is None:
        local = _ProcessPerCall(workers or min(os.cpu_count() or 1, MOST_DEFAULT_WORKERS))
        try:
            yield local
        finally:
            local.shutdown(cancel_futures=True)
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError('--scheduler needs Dask. In the checkout, run: pip install ".[cluster]"') from error
    try:
        client = Client(scheduler, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}. Give it as tcp://HOST:PORT.") from error
    with client:
        yield client.get_executor(pure=False)


def cause_of(future: Future[Any]) -> str:
    """Why a call failed, in one line; empty if it did not."""
    error = future.exception()
    if error is None or isinstance(error, InputError):
        return str(error or "")
    last_line = str(error).strip().rpartition("\n")[2]
    return f"The work stopped unexpectedly ({type(error).__name__}): {last_line}"


class _ProcessPerCall(ThreadPoolExecutor):
    """A process of its own for each call: one that dies takes no other along, and memory cannot pile up."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        return super().submit(lambda: Job(function, *arguments, **keywords).result())
