"""The panel's long steps, each as one call for a child process."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from aortaflow.core.errors import InputError
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from aortaflow.core.progress import Progress, silent
from aortaflow.haemodynamics.streamlines import Streamlines
from aortaflow.io.masks import read_mask
from aortaflow.results.export import write_results
from aortaflow.results.measurements import Analysis
from AortaFlowWSSLib.scene.raters import Agreements, merged


def read_masks(
    paths: Sequence[Path], label: str | None, image: Grid, *, progress: Progress = silent
) -> tuple[Mask, Agreements]:
    """One file's mask, or the consensus of several."""
    masks = {}
    for number, path in enumerate(paths, 1):
        progress("Reading the masks", (number - 1) / (len(paths) + 1))
        mask = masks[f"{number}: {path.name.split('.')[0]}"] = read_mask(path, label=label)
        if not Mask(grid=mask.grid, voxels=mask.voxels).on(image).voxels.any():
            raise InputError(f"{path.name} lies outside the image. Check that it belongs to this exam.")
    if len(masks) == 1:
        return mask, []
    progress("Merging the masks", len(paths) / (len(paths) + 1))
    return merged(masks)


def streamlines_per_frame(analysis: Analysis, *, progress: Progress = silent) -> list[Streamlines]:
    lines = []
    for frame in range(analysis.cycle.frames):
        progress("Tracing streamlines", frame / analysis.cycle.frames)
        lines.append(analysis.streamlines(frame))
    return lines


def trails_per_frame(
    analysis: Analysis, plane: str | None, *, progress: Progress = silent
) -> list[Streamlines]:
    progress("Tracing pathlines", 0.0)
    return analysis.trails(plane)


def result_files(analysis: Analysis, *, progress: Progress = silent, **options: Any) -> dict[str, bytes]:
    """The files of `write_results`, by name. Written in place, a cancelled job would leave a part."""
    with TemporaryDirectory() as scratch:
        write_results(analysis, Path(scratch), progress=progress, **options)
        files = filter(Path.is_file, Path(scratch).rglob("*"))
        return {path.relative_to(scratch).as_posix(): path.read_bytes() for path in files}
