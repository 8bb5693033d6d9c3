"""From an exam's files to a folder of results."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aortaflow.anatomy.landmarks import read_landmarks
from aortaflow.core.progress import Progress, part, silent
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.corrections.prepare import open_exam
from aortaflow.haemodynamics.parameters import AnalysisParameters
from aortaflow.io.masks import read_mask, write_mask
from aortaflow.io.parameters import ReadParameters
from aortaflow.segmentation.parameters import SegmentationParameters

if TYPE_CHECKING:
    from aortaflow.results.analysis import Analysis

MASK_FILE = "aorta.seg.nrrd"
MOVING_MASK_FILE = "aorta.seq.nrrd"


@dataclass(frozen=True, kw_only=True)
class Sources:
    exam: Path
    mask: Path | None = None  # without one, the aorta is segmented
    label: str | None = None
    truth: Path | None = None
    truth_label: str | None = None
    landmarks: Path | None = None


def analyse_files(
    sources: Sources,
    out: Path,
    options: Mapping[str, Any],
    *,
    report: bool = True,
    identify: bool = False,
    progress: Progress = silent,
) -> "Analysis":
    """`options` holds parameters of any step, by name. The small inputs are checked before the long work."""
    parameters = AnalysisParameters.picked_from(options)
    segmentation = SegmentationParameters.picked_from(options)
    recorded = [ReadParameters.picked_from(options), PreparationParameters.picked_from(options)]
    given = read_mask(sources.mask, label=sources.label) if sources.mask else None
    truth = read_mask(sources.truth, label=sources.truth_label) if sources.truth else None
    landmarks = read_landmarks(sources.landmarks) if sources.landmarks else None

    prepared, inputs = open_exam(sources.exam, options, progress=part(progress, 0, 0.35))
    from aortaflow.results.analysis import analyse
    from aortaflow.results.export import results_folder, write_results

    if (mask := given) is None:
        from aortaflow.segmentation.draft import segment

        mask = segment(prepared, segmentation, progress=part(progress, 0.35, 0.55))
    analysis = analyse(
        prepared, mask, parameters, truth=truth, landmarks=landmarks, progress=part(progress, 0.55, 0.8)
    )

    inputs += filter(None, (sources.mask, sources.truth, sources.landmarks))
    with results_folder(out, inputs=inputs) as folder:
        if given is None:
            write_mask(mask, folder / MASK_FILE)
            if mask.every_frame is not None:
                write_mask(mask, folder / MOVING_MASK_FILE, times_ms=prepared.exam.times_ms)
        write_results(
            analysis,
            folder,
            report=report,
            identify=identify,
            parameters=recorded if given else [*recorded, segmentation],
            progress=part(progress, 0.8, 1),
        )
    return analysis
