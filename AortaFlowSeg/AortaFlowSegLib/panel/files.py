"""Asking where to write a file."""

from pathlib import Path
from typing import Any

import qt
import slicer


def ask_save_path(parent: Any, title: str, name: str | Path, filters: str) -> Path | None:
    """A bare name is offered where Slicer saves scenes. Qt would offer the folder of Slicer's program."""
    offered = Path(slicer.app.defaultScenePath) / name
    chosen = qt.QFileDialog.getSaveFileName(parent, title, str(offered), filters)
    return Path(chosen) if chosen else None
