"""What the user is told and asked."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from aortaflow.core.errors import InputError
from aortaflow.core.notices import MODEL_SCOPE, Notice
from aortaflow.core.threads import one_blas_thread

TITLE = "AortaFlow"


def tell(text: str, **options: Any) -> None:
    """One plain message. Unlike `errorDisplay` it is not logged, since it may name a patient's folder."""
    options |= {"textFormat": qt.Qt.PlainText, "textInteractionFlags": qt.Qt.TextSelectableByMouse}
    slicer.util.messageBox(text, windowTitle=TITLE, icon=qt.QMessageBox.Warning, **options)


@contextmanager
def errors_shown() -> Iterator[None]:
    """Show what goes wrong in the block. Bad input ends there; a fault of ours goes on to the error log."""
    try:
        yield
    except InputError as error:
        tell(str(error))
    except Exception:
        text = _("AortaFlow met an unexpected error. Please report the details.")
        tell(text, detailedText=traceback.format_exc())
        raise


@contextmanager
def busy_cursor() -> Iterator[None]:
    """Unlike `slicer.util.WaitCursor` it handles no events, so no other slot runs in between."""
    qt.QApplication.setOverrideCursor(qt.Qt.WaitCursor)
    try:
        yield
    finally:
        qt.QApplication.restoreOverrideCursor()


def on(source: Any, signal: str, action: Callable[..., object]) -> None:
    """Connect a signal to an action whose errors are shown. The action takes the signature's arguments."""

    def slot(*arguments: Any) -> None:
        with errors_shown(), one_blas_thread():
            action(*arguments)

    # PythonQt only prints a line when the signature is wrong.
    if not source.connect(signal, slot):
        raise ValueError(f"{source.className()} has no signal {signal}")


def explain(button: Any, obstacle: str) -> None:
    """Enable a control, or disable it and have its tooltip say why."""
    usual = button.toolTip.partition("\n\n")[0]
    button.enabled = not obstacle
    button.toolTip = f"{usual}\n\n{obstacle}" if obstacle else usual


def say_notices(box: Any, plain_label: Any, notices: Sequence[Notice]) -> None:
    """A model's standing notice is kept apart, so that a coloured box always means something to look at."""
    say(box, *dict.fromkeys(each.text for each in notices if each.code != MODEL_SCOPE))
    say(plain_label, *(each.text for each in notices if each.code == MODEL_SCOPE))


def say(label: Any, *lines: str) -> None:
    """Fill a label with the lines that are not empty, or hide it."""
    label.textFormat = qt.Qt.PlainText
    label.text = "\n".join(line for line in lines if line)
    label.visible = any(lines)


def ask_save_path(parent: Any, title: str, name: str | Path, extensions: Sequence[str]) -> Path | None:
    """A name that ends in none of the extensions gets the one that is chosen in the dialog.

    A bare name is offered where Slicer saves scenes. Qt would offer the folder of Slicer's program.
    """
    filters = {f"{each} (*{each})": each for each in extensions}
    dialog = qt.QFileDialog(parent, title, str(Path(slicer.app.defaultScenePath) / name), ";;".join(filters))
    dialog.acceptMode = qt.QFileDialog.AcceptSave
    accepted = dialog.exec_()
    names, chosen = dialog.selectedFiles(), dialog.selectedNameFilter()
    dialog.deleteLater()
    if not accepted:
        return None
    if names[0].lower().endswith(tuple(extensions)):
        return Path(names[0])
    path = Path(names[0] + filters.get(chosen, extensions[0]))
    # The dialog has asked about the name as it was typed. Slicer logs the question, so it names no file.
    question = _("A file of this name is already there, perhaps another patient's. Replace it?")
    return path if not path.exists() or slicer.util.confirmOkCancelDisplay(question, TITLE) else None
