"""The steps from an exam's files to its figures, as scripts call them. Keywords are the console's."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from aortaflow.anatomy.landmarks import Landmarks, read_landmarks
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam
from aortaflow.core.mask import Mask
from aortaflow.core.parameters import Parameters, check_keywords
from aortaflow.core.progress import Progress, part, silent
from aortaflow.core.threads import one_blas_thread
from aortaflow.corrections import prepare as preparing
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.corrections.prepared import Prepared
from aortaflow.haemodynamics.parameters import AnalysisParameters
from aortaflow.io import reading
from aortaflow.io.masks import read_mask
from aortaflow.io.parameters import ReadParameters, read_keywords
from aortaflow.results import analysis as measuring
from aortaflow.results.result import MeasuredResult
from aortaflow.segmentation.parameters import SegmentationParameters, unused_by

File = str | Path


def read_exam(path: File, *, progress: Progress = silent, **keywords: Any) -> Exam:
    """Read a 4D flow exam as it is stored. A VENC or a unit is never guessed.

    Args:
        path: A folder or zip of DICOM, NIfTI or NRRD files, or one such file.
        progress: Called with a step's name and the share done.
        **keywords: The options of reading, such as `venc` (cm/s), `rr_ms` and `acquisition`.

    Raises:
        Question: If the files leave something open that a keyword can settle.
        InputError: If they cannot be used.

    Example:
        >>> exam = af.read_exam("patient01.zip", rr_ms=820)
    """
    check_keywords(keywords, ReadParameters)
    parameters = ReadParameters(**read_keywords(keywords))
    return reading.read_exam(Path(path).expanduser(), parameters, progress=progress)


@one_blas_thread()
def prepare(exam: Exam, *, progress: Progress = silent, **keywords: Any) -> Prepared:
    """Correct background phase, velocity aliasing and velocity directions in a copy, and find systole.

    Background phase is a polynomial fitted to static tissue (Walker et al., JMRI 1993). Aliasing is undone
    by graph cuts (Bioucas-Dias and Valadão, IEEE Trans Image Process 2007).

    Args:
        exam: From `read_exam`.
        progress: Called with a step's name and the share done.
        **keywords: The options of the corrections, such as `unwrap=False`, and `frame` to choose systole.

    Example:
        >>> exam = af.prepare(af.read_exam("patient01.zip"))
    """
    check_keywords(keywords, PreparationParameters)
    if not isinstance(exam, Exam):
        raise InputError(f"prepare takes an exam from read_exam, not a {type(exam).__name__}.")
    return preparing.prepare(exam, PreparationParameters(**keywords), progress=progress)


@one_blas_thread()
def segment(exam: File | Exam | Prepared, *, progress: Progress = silent, **keywords: Any) -> Mask:
    """Segment the aorta at systole. Look at the mask's `notices`, and at the contour.

    The methods are a 3D U-Net (Çiçek et al., MICCAI 2016), trained on simulated exams only, and a level
    set (Osher and Sethian, J Comput Phys 1988) that starts from a traced vessel.

    Args:
        exam: From `prepare`. An exam as read, or its path, is prepared first.
        progress: Called with a step's name and the share done.
        **keywords: The options of segmenting, such as `method="level-set"`, and of any step still to do.

    Example:
        >>> mask = af.segment(exam, method="level-set")
    """
    check_keywords(keywords, *_steps_before(exam), SegmentationParameters)
    parameters = _segmenting(keywords)
    prepared, _ = _prepared(exam, keywords, part(progress, 0, 0.6))
    return _segmented(prepared, parameters, part(progress, 0.6, 1))


@one_blas_thread()
def analyse(
    exam: File | Exam | Prepared,
    mask: File | Mask | None = None,
    *,
    truth: File | Mask | None = None,
    label: str | int | None = None,
    truth_label: str | int | None = None,
    landmarks: File | Landmarks | None = None,
    planes: Sequence[Any] = (),
    progress: Progress = silent,
    **keywords: Any,
) -> MeasuredResult:
    """Measure wall shear stress, flow, diameter and pulse wave velocity.

    WSS comes from a velocity profile fitted near the wall, or with `estimator="parabola"` from a parabola
    along each normal. Flow follows the 4D flow consensus (Dyverfeldt et al., JCMR 2015).

    Args:
        exam: A path, an exam as read, or a prepared one. The steps that it lacks are run.
        mask: The aorta, or its file, on any grid. Without one, the exam is segmented.
        truth: A ground truth to compare with. The regions are then cut on it.
        label: Chooses among several labels of the mask's file, by name or value.
        truth_label: The same for the truth.
        landmarks: Where the regions meet, or a file of them. Those left out are found.
        planes: Further planes, each an RAS point in mm and a normal, or None to cut across the vessel.
        progress: Called with a step's name and the share done.
        **keywords: The options of any step that is run, such as `rr_ms`, `method` and `viscosity_cp`.

    Raises:
        InputError: Also for a keyword that is unknown, or belongs to a step that is not run.

    Example:
        >>> result = af.analyse("patient01.zip", rr_ms=820)
        >>> result.regions["ascending"].wss_mean_pa
    """
    segmenting = [SegmentationParameters] * (mask is None)
    steps: list[type[Parameters]] = [*_steps_before(exam), *segmenting, AnalysisParameters]
    check_keywords(keywords, *steps)
    # The small inputs are checked before the long work.
    given = {step: step.picked_from(read_keywords(keywords)) for step in steps}
    files = [
        Path(each).expanduser().absolute() for each in (mask, truth, landmarks) if isinstance(each, File)
    ]
    aorta, true_mask = _mask(mask, label, "label"), _mask(truth, truth_label, "truth_label")
    points = read_landmarks(Path(landmarks).expanduser()) if isinstance(landmarks, File) else landmarks
    if not isinstance(points, Landmarks | None):
        raise InputError(f"landmarks is a path or Landmarks, not a {type(points).__name__}.")
    placed, segmentation = list(map(measuring.checked_plane, planes or ())), _segmenting(keywords)

    prepared, exam_files = _prepared(exam, keywords, part(progress, 0, 0.45))
    if aorta is None:
        aorta = _segmented(prepared, segmentation, part(progress, 0.45, 0.7))
    analysis = measuring.analyse(
        prepared,
        aorta,
        AnalysisParameters.picked_from(keywords),
        truth=true_mask,
        landmarks=points,
        planes=placed,
        progress=part(progress, 0.7, 1),
    )
    recorded = [given[step] for step in (ReadParameters, SegmentationParameters) if step in given]
    inputs = [*(each.absolute() for each in exam_files), *files]
    return MeasuredResult(
        analysis,
        recorded,
        inputs,
        keeps_mask=not isinstance(mask, File) and aorta.automatic,
        masks_given=isinstance(mask, Mask) or isinstance(truth, Mask),
    )


def _segmenting(keywords: Mapping[str, Any]) -> SegmentationParameters:
    parameters = SegmentationParameters.picked_from(keywords)
    if unused := sorted(keywords.keys() & unused_by(parameters.method)):
        raise InputError(f"{unused[0]} has no effect with the method {parameters.method}.")
    return parameters


def _segmented(prepared: Prepared, parameters: SegmentationParameters, progress: Progress) -> Mask:
    from aortaflow.segmentation import draft  # slow to import, and not needed with a mask

    return draft.segment(prepared, parameters, progress=progress)


def _steps_before(exam: object) -> list[type[Parameters]]:
    if isinstance(exam, File):
        return [ReadParameters, PreparationParameters]
    if not isinstance(exam, Exam | Prepared):
        raise InputError(
            f"An exam is a path, or comes from read_exam or prepare; not a {type(exam).__name__}."
        )
    return [PreparationParameters] * isinstance(exam, Exam)


def _prepared(
    exam: File | Exam | Prepared, keywords: Mapping[str, Any], progress: Progress
) -> tuple[Prepared, list[Path]]:
    if isinstance(exam, File):
        return preparing.open_exam(Path(exam).expanduser(), read_keywords(keywords), progress=progress)
    if isinstance(exam, Exam):
        return preparing.prepare(exam, PreparationParameters.picked_from(keywords), progress=progress), []
    return exam, []


def _mask(source: File | Mask | None, label: str | int | None, keyword: str) -> Mask | None:
    if isinstance(source, File):
        return read_mask(Path(source).expanduser(), label=label)
    if label is not None:
        raise InputError(f"{keyword} chooses within a mask's file, and none is given.")
    if not isinstance(source, Mask | None):
        raise InputError(f"A mask is a path or a Mask, not a {type(source).__name__}.")
    if source is not None and (
        source.voxels.dtype != bool or source.voxels.shape != tuple(source.grid.shape)
    ):
        raise InputError(
            f"A mask's voxels must be Booleans of its grid's shape [k, j, i], {source.grid.shape}; "
            f"these are {source.voxels.dtype} of {source.voxels.shape}."
        )
    return source
