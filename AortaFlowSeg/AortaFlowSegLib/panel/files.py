"""Asking where to write a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from AortaFlowSegLib.panel.messages import TITLE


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
