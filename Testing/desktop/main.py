"""Runs inside Slicer, started by `run`. A check is a coroutine, so that it goes on under a modal dialog."""

import inspect
import os
import sys
import traceback
from collections import Counter
from pathlib import Path
from unittest import SkipTest

import ctk
import qt
import slicer

sys.path.append(str(Path(__file__).parent))

import formats
import regressions
import stalls
import tutorial
import user
import workup

WORDS = os.environ["AORTAFLOW_CHECKS"].split()
FAILURES = Path(os.environ["AORTAFLOW_FAILURES"])
# Slicer logs these for a scene with an oblique slice, and when a folder of sequences is deleted.
SLICERS_OWN = ("invalid orientation preset name: Reformat", "Cannot record node modification")

errors = []


def chosen_checks():
    if WORDS == ["--pictures"]:
        return [tutorial.make_pictures]
    if WORDS == ["--stalls"]:
        return [stalls.alone, stalls.beside_a_busy_program]
    found = [
        each
        for module in (tutorial, regressions, formats, workup)
        for name, each in vars(module).items()
        if name.startswith("check_") and inspect.iscoroutinefunction(each)
    ]
    return [each for each in found if not WORDS or any(word in each.__name__ for word in WORDS)]


def note_error(level):
    log = slicer.app.errorLogModel()
    text = log.logEntryDescription(log.logEntryCount() - 1)
    if level >= ctk.ctkErrorLogLevel.Error and not any(each in text for each in SLICERS_OWN):
        errors.append(text)


async def outcome_of(check):
    name = check.__name__.removeprefix("check_")
    errors.clear()
    try:
        await check()
        await user.pause()
        assert not qt.QApplication.activeModalWidget(), "A dialog is still open"
        assert not errors, "Slicer logged errors"
    except SkipTest as reason:
        user.report(f"skipped {name}: {reason}")
        return "skipped"
    except Exception:
        user.screenshot().save(str(FAILURES / f"{name}.png"))
        details = "".join(
            [traceback.format_exc(), *(f"{text}\n" for text in list(dict.fromkeys(errors))[:40])]
        )
        user.report(f"FAILED {name}; see {FAILURES / name}.png\n{details}")
        return "failed"
    user.report(f"ok {name}")
    return "passed"


async def run_all():
    Path("settings").write_text(
        f"{slicer.app.slicerRevisionUserSettingsFilePath}\n{qt.QSettings().fileName()}\n"
    )
    slicer.util.mainWindow().showNormal()
    assert slicer.app.errorLogModel().connect("entryAdded(ctkErrorLogLevel::LogLevel)", note_error)
    outcomes = Counter()
    for check in chosen_checks():
        await user.start_afresh()
        outcomes[await outcome_of(check)] += 1
    await user.start_afresh()
    skipped = f", {outcomes['skipped']} skipped" if outcomes["skipped"] else ""
    user.report(f"{outcomes['passed']} passed, {outcomes['failed']} failed{skipped}")


def advance(coroutine):
    """It yields the milliseconds until it wants to go on."""
    try:
        delay_ms = coroutine.send(None)
    except Exception as end:
        if not isinstance(end, StopIteration):
            user.report(traceback.format_exc())
        slicer.util.exit()
    else:
        qt.QTimer.singleShot(delay_ms, lambda: advance(coroutine))


qt.QTimer.singleShot(500, lambda: advance(run_all()))
