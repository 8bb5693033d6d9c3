"""The steps from an exam's files to its figures, as scripts call them. Keywords are the console's."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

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
from aortaflow.results.measurements import checked_plane
from aortaflow.results.result import MeasuredResult
from aortaflow.segmentation.parameters import SegmentationParameters, unused_by

File = str | Path
Given = dict[type[Parameters], Any]  # each step's parameters, by their class


class Origin(NamedTuple):
    """How an exam or a mask was made, for the result to record, and the files that it must not replace."""

    parameters: tuple[Parameters, ...] = ()
    files: tuple[Path, ...] = ()


# Not a field of each: a copy that a script changes was no longer made that way.
_ORIGINS: WeakKeyDictionary[Exam | Prepared | Mask, Origin] = WeakKeyDictionary()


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
    return _read(path, _parameters(keywords, ReadParameters)[ReadParameters], progress)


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
    if not isinstance(exam, Exam):
        raise InputError(f"prepare takes an exam from read_exam, not a {type(exam).__name__}.")
    return _prepared(exam, _parameters(keywords, PreparationParameters), progress)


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
    given = _parameters(keywords, *_steps_before(exam), SegmentationParameters)
    return _segmented(_prepared(exam, given, part(progress, 0, 0.6)), given, part(progress, 0.6, 1))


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
    """Measure wall shear stress, flow, diameter, pressure, energy, jets and pulse wave velocity.

    WSS comes from the history and speed of the flow outside the boundary layer, or with
    `estimator="parabola"` from a parabola along each normal.
    Flow follows the 4D flow consensus (Dyverfeldt et al., JCMR 2015).
    Relative pressure is by virtual work (Marlevi et al., Sci Rep 2019).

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
    # The small inputs are checked before the long work.
    given = _parameters(keywords, *_steps_before(exam), *segmenting, AnalysisParameters)
    files = [
        Path(each).expanduser().absolute() for each in (mask, truth, landmarks) if isinstance(each, File)
    ]
    aorta, true_mask = _mask(mask, label, "label"), _mask(truth, truth_label, "truth_label")
    points = read_landmarks(Path(landmarks).expanduser()) if isinstance(landmarks, File) else landmarks
    if not isinstance(points, Landmarks | None):
        raise InputError(f"landmarks is a path or Landmarks, not a {type(points).__name__}.")
    placed = list(map(checked_plane, planes or ()))

    prepared = _prepared(exam, given, part(progress, 0, 0.45))
    if aorta is None:
        aorta = _segmented(prepared, given, part(progress, 0.45, 0.7))
    analysis = measuring.analyse(
        prepared,
        aorta,
        given[AnalysisParameters],
        truth=true_mask,
        landmarks=points,
        planes=placed,
        progress=part(progress, 0.7, 1),
    )
    read, segmented = (_ORIGINS.get(each, Origin()) for each in (prepared, aorta))
    return MeasuredResult(
        analysis,
        [*read.parameters, *segmented.parameters],
        [*read.files, *files],
        keeps_mask=not isinstance(mask, File) and aorta.automatic,
    )


def _parameters(keywords: Mapping[str, Any], *steps: type[Parameters]) -> Given:
    check_keywords(keywords, *steps)
    given: Given = {step: step.picked_from(read_keywords(keywords)) for step in steps}
    segmenting = given.get(SegmentationParameters)
    if segmenting and (unused := sorted(keywords.keys() & unused_by(segmenting.method))):
        raise InputError(f"{unused[0]} has no effect with the method {segmenting.method}.")
    return given


def _segmented(prepared: Prepared, given: Given, progress: Progress) -> Mask:
    from aortaflow.segmentation import draft  # slow to import, and not needed with a mask

    mask = draft.segment(prepared, given[SegmentationParameters], progress=progress)
    _ORIGINS[mask] = Origin((given[SegmentationParameters],))
    return mask


def _steps_before(exam: object) -> list[type[Parameters]]:
    if isinstance(exam, File):
        return [ReadParameters, PreparationParameters]
    if not isinstance(exam, Exam | Prepared):
        raise InputError(
            f"An exam is a path, or comes from read_exam or prepare; not a {type(exam).__name__}."
        )
    return [PreparationParameters] * isinstance(exam, Exam)


def _prepared(exam: File | Exam | Prepared, given: Given, progress: Progress) -> Prepared:
    if isinstance(exam, Prepared):
        return exam
    read_here = isinstance(exam, File)
    if isinstance(exam, File):
        exam, progress = _read(exam, given[ReadParameters], part(progress, 0, 0.7)), part(progress, 0.7, 1)
    prepared = preparing.prepare(exam, given[PreparationParameters], in_place=read_here, progress=progress)
    _ORIGINS[prepared] = _ORIGINS.get(exam, Origin())
    return prepared


def _read(path: File, parameters: ReadParameters, progress: Progress) -> Exam:
    exam, files = reading.read_exam_and_files(Path(path).expanduser(), parameters, progress=progress)
    _ORIGINS[exam] = Origin((parameters,), tuple(each.absolute() for each in files))
    return exam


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
