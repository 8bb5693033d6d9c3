"""Running `aortaflow` in this process."""

import io
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace

from aortaflow.cli.main import main


def aortaflow(*arguments, status=0):
    out, err, ended = io.StringIO(), io.StringIO(), 0
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main([str(each) for each in arguments])
        except SystemExit as stop:
            ended = stop.code
    assert ended == status, err.getvalue()
    return SimpleNamespace(out=out.getvalue(), err=err.getvalue())


def refusal(*arguments):
    """The one message of a command that must refuse its input."""
    ran = aortaflow(*arguments, status=2)
    assert not ran.out
    assert ran.err.startswith("Error: ")
    assert ran.err.count("Error: ") == 1
    return ran.err
