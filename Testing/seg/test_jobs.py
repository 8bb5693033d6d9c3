import gc
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aortaflow.jobs import child, parcel, worker
from aortaflow.jobs.job import Job, JobError
from support import work
from support.processes import has_ended, until


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The temporary folder, with an awkward name. It must be empty again at the end."""
    folder = tmp_path / "données 患者"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    gc.collect()
    assert not list(folder.iterdir())


def test_an_array_is_written_once_and_its_file_goes_with_it(scratch):
    sent = np.arange(600_000, dtype=np.float32).reshape(3, -1)
    same, doubled = Job(work.echo_and_double, sent).result()
    assert np.array_equal(same, sent)
    assert len(list(scratch.iterdir())) == 2

    again, quadrupled = Job(work.echo_and_double, doubled).result()
    assert np.array_equal(quadrupled, sent * 4)
    assert np.shares_memory(again, doubled)
    assert len(list(scratch.iterdir())) == 3
    del same
    assert len(list(scratch.iterdir())) == 2


def test_what_a_crash_left_is_deleted_a_day_later_and_a_live_array_still_crosses(scratch):
    sent = np.ones(600_000, np.float32)
    mapped = Job(work.divide, sent, by=1).result()
    (file,) = scratch.iterdir()
    os.utime(file, (0, 0))
    assert np.array_equal(Job(work.divide, mapped, by=2).result(), sent / 2)
    assert not file.exists()


def test_a_refusal_keeps_its_class_and_its_data(scratch):
    with pytest.raises(work.Choice, match="é or 心") as raised:
        Job(work.refuse).result()
    assert raised.value.options == ("é", "心")


def test_a_fault_and_a_crash_are_reported(scratch):
    with pytest.raises(JobError, match="ZeroDivisionError"):
        Job(work.divide, 1, by=0).result()
    with pytest.raises(JobError, match="status 3"):
        Job(work.die).result()


@pytest.mark.skipif(sys.platform == "win32", reason="the launcher here is a shell script")
def test_cancel_ends_the_interpreter_behind_a_launcher(scratch, tmp_path, monkeypatch):
    launcher = tmp_path / "PythonSlicer"
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(launcher))
    job = Job(work.wait_for_ever)
    while job.running and not job.progress[1]:
        time.sleep(0.02)
    pid, done = job.progress
    assert done == 0.25
    job.cancel()
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid), 0)


def test_the_next_job_deletes_the_folder_of_one_that_a_crash_left(scratch):
    left = [Path(tempfile.gettempdir()) / name for name in ("aortaflow-job-old", "aortaflow-results")]
    for folder in left:
        folder.mkdir()
        (folder / "call").touch()
        os.utime(folder / "call", (0, 0))
    Job(work.wait_for_ever).cancel()
    assert [folder.exists() for folder in left] == [False, True]
    shutil.rmtree(left[1])


def test_cancel_before_the_child_has_started(scratch):
    job = Job(work.wait_for_ever)
    job.cancel()
    assert not job.running


def standing_by(*expected):
    child.stand_by(expected)
    (waiting,) = child._waiting
    return waiting.process


def test_a_job_runs_in_the_child_that_stood_by_even_if_another_was_expected(scratch):
    waiting = standing_by(parcel.pack)
    assert standing_by(parcel.pack) is waiting
    assert Job(work.own_pid).result() == waiting.pid


def test_a_standby_that_died_or_has_waited_long_is_replaced(scratch, monkeypatch):
    waiting = standing_by()
    waiting.kill()
    waiting.wait()
    assert Job(work.divide, 6, by=2).result() == 3

    waiting = standing_by()
    monkeypatch.setattr(worker, "PATIENCE_S", 0)
    assert Job(work.own_pid).result() != waiting.pid
    assert waiting.poll() is not None


def test_a_standby_ends_with_its_parent():
    code = (
        "import time; from aortaflow.jobs import child, worker\n"
        "child.stand_by([]); (waiting,) = child._waiting\n"
        "while not (waiting.folder / worker.PID).exists(): time.sleep(0.02)\n"
        "time.sleep(2); print(waiting.process.pid)"  # by then it is waiting for a call
    )
    pid = int(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)
    until(lambda: has_ended(pid), seconds=60)


def test_a_call_that_cannot_be_sent_leaves_no_process(scratch):
    waiting = standing_by()
    with pytest.raises(TypeError, match="pickle"):
        Job(work.divide, (each for each in ()), by=1)
    assert waiting.poll() is not None


@given(
    rows=st.integers(0, 700),
    dtype=st.sampled_from([bool, np.int16, np.float32, np.float64]),
    view=st.sampled_from([lambda a: a, np.transpose, lambda a: a[::-2], lambda a: a[1:]]),
)
def test_any_layout_survives_a_parcel(tmp_path_factory, rows, dtype, view):
    path = tmp_path_factory.mktemp("parcel") / "value"
    array = view(np.random.default_rng(rows).integers(0, 3, (rows, 1000)).astype(dtype))
    parcel.pack({"array": array}, path)
    back = parcel.unpack(path)["array"]
    assert back.dtype == array.dtype
    assert np.array_equal(back, array)
    for file in path.parent.iterdir():
        file.unlink()


def test_a_job_keeps_the_file_of_an_array_that_its_caller_replaces():
    fields = [Job(work.ones, 2**18).result()]
    job = Job(work.total, fields)
    fields.clear()
    assert job.result() == 2**18
