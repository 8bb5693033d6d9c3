"""Where a cohort's patients and training folds run: on this machine, or on a Dask cluster.

Each call has a process of its own: one that dies takes no other along, and memory cannot pile up.
"""

import logging
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event, Thread
from typing import Any

from aortaflow.core.errors import InputError
from aortaflow.jobs.job import Job, JobError
from aortaflow.jobs.parcel import PREFIX

# Each holds a whole exam, about 2 GB at the paper's size.
MOST_DEFAULT_WORKERS = 4
CONNECT_S = 10
POLL_S = 0.05


@contextmanager
def executor_for(scheduler: str | None = None, workers: int | None = None) -> Iterator[Executor]:
    """Local calls that are unfinished when the block ends are stopped."""
    try:
        with _local(workers) if scheduler is None else _cluster(scheduler) as executor:
            yield executor
    except JobError as error:
        raise InputError(cause_in(error)) from error
    except CancelledError as error:
        raise InputError("The Dask scheduler was lost. Run the same command again to resume.") from error


def cause_of(future: Future[Any]) -> str:
    """Why a call failed, in one line; empty if it did not."""
    error = future.exception()
    return "" if error is None else cause_in(error)


def cause_in(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    kind = "" if isinstance(error, JobError) else f"{type(error).__name__}: "
    return "The work stopped unexpectedly. " + kind + str(error).strip().rpartition("\n")[2]


@contextmanager
def _local(workers: int | None) -> Iterator[Executor]:
    threads, stop = ThreadPoolExecutor(workers or min(os.cpu_count() or 1, MOST_DEFAULT_WORKERS)), Event()
    try:
        yield _ProcessPerCall(threads, stop)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        stop.set()
        threads.shutdown()


@contextmanager
def _cluster(scheduler: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError('--scheduler needs Dask. In the checkout, run: pip install ".[cluster]"') from error
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # a lost scheduler logs a traceback
    try:
        client = Client(scheduler, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}. Give it as tcp://HOST:PORT.") from error
    with client:
        yield _ProcessPerCall(client.get_executor(pure=False))


class _ProcessPerCall(Executor):
    def __init__(self, launchers: Executor, stop: Event | None = None) -> None:
        self._launchers, self._stop = launchers, stop

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        return self._launchers.submit(_in_child, partial(function, *arguments, **keywords), self._stop)


def _in_child(call: Callable[[], Any], stop: Event | None) -> Any:
    job, stop = Job(_while_wanted, call, os.getpid()), stop or Event()
    while job.running:
        if stop.wait(POLL_S):
            job.cancel()
            raise CancelledError
    return job.result()


def _while_wanted(call: Callable[[], Any], owner: int) -> Any:
    if os.name == "posix":  # on Windows, os.kill has no harmless signal
        Thread(target=_end_with, args=[owner], daemon=True).start()
    return call()


def _end_with(owner: int) -> None:
    """A child that outlived a killed run would write into the results of the next."""
    parent = os.getppid()  # the owner, or a launcher between the two
    with suppress(OSError):
        while os.getppid() == parent:
            os.kill(owner, 0)
            time.sleep(POLL_S)
    scratch = Path(tempfile.gettempdir())
    if scratch.name.startswith(PREFIX):  # the job's own folder, which may hold an unpacked exam
        shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)
