import os
import subprocess
import sys
from functools import partial

import pytest

from aortaflow.core.errors import InputError
from aortaflow.jobs.executors import cause_of, executor_for
from support.processes import has_ended, until

# A call that tells its process's number, then hangs.
HANG = "import os, time, pathlib; pathlib.Path({!r}).write_text(f'{{os.getpid()}} '); time.sleep(600)"


def started(path):
    until(lambda: path.exists() and path.read_text().endswith(" "))
    return int(path.read_text())


def test_a_call_that_dies_takes_no_other_along():
    with executor_for(workers=1) as executor:
        dying, living = executor.submit(os._exit, 9), executor.submit(partial(pow, 2, 5))
        assert "status 9" in cause_of(dying)
        assert living.result() == 32


def test_a_crash_that_nobody_catches_is_one_plain_line():
    with (
        pytest.raises(InputError, match=r"^The work stopped.*ZeroDivisionError.*$"),
        executor_for() as executor,
    ):
        executor.submit(divmod, 1, 0).result()


def test_leaving_stops_what_runs_and_starts_nothing_more(tmp_path):
    with executor_for(workers=1) as executor:
        for name in ("first", "second"):
            executor.submit(exec, HANG.format(str(tmp_path / name)))
        pid = started(tmp_path / "first")
    assert has_ended(pid)
    assert not (tmp_path / "second").exists()


@pytest.mark.skipif(os.name != "posix", reason="Only there does a child watch its parent.")
def test_a_killed_run_leaves_no_process_and_no_scratch(tmp_path):
    script = (
        "import sys; from aortaflow.jobs.executors import executor_for\n"
        "with executor_for() as executor: executor.submit(exec, sys.argv[1]).result()"
    )
    command = [sys.executable, "-c", script, HANG.format(str(tmp_path / "pid"))]
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(tmp_path)}) as run:
        try:
            pid = started(tmp_path / "pid")
        finally:
            run.kill()
    until(lambda: has_ended(pid))
    assert [path.name for path in tmp_path.iterdir()] == ["pid"]
