"""From an exam's files to a prepared exam, in one call."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from AortaFlowSegLib.formats.parameters import ReadParameters
from AortaFlowSegLib.formats.reading import read_exam_and_files
from AortaFlowSegLib.preparation.parameters import PreparationParameters
from AortaFlowSegLib.preparation.prepare import prepare
from AortaFlowSegLib.preparation.prepared import Prepared
from AortaFlowSegLib.progress import Progress, part, silent

SEGMENTING = ("AortaFlowSegLib.segmentation.segment",)


def open_exam(
    path: Path, options: Mapping[str, Any], *, later_modules: Sequence[str] = (), progress: Progress = silent
) -> tuple[Prepared, list[Path]]:
    """The prepared exam, and its files, which no output may replace. `options` may hold other steps' too.

    Inflating an exam leaves the interpreter free, so the `later_modules` are imported meanwhile.
    """
    reading, preparation = ReadParameters.picked_from(options), PreparationParameters.picked_from(options)
    exam, files = read_exam_and_files(
        path,
        reading,
        while_inflating=lambda: [import_module(name) for name in later_modules],
        progress=part(progress, 0, 0.7),
    )
    return prepare(exam, preparation, in_place=True, progress=part(progress, 0.7, 1)), files
