"""The mrStruct of Freiburg and Northwestern: a MATLAB file each for the magnitude, velocity and a mask."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam, Identity
from aortaflow.core.grid import LPS_RAS, Grid
from aortaflow.core.notices import Notice
from aortaflow.core.progress import Progress, part
from aortaflow.io.directions import words_of
from aortaflow.io.files import File, Listing, check_voxels, reading, seekable
from aortaflow.io.parameters import ReadParameters
from aortaflow.io.research import ArrayExam, assumed_steps, grid_from, opened_hdf5, possible_venc
from aortaflow.io.stack import Acquisition
from aortaflow.io.volume_exams import is_magnitude_name, name_apart_from_role

Struct = dict[str, Any]

VARIABLE = "mrStruct"
PURPOSE = "Reading MATLAB 7.3 files"
HDF5_MARK, HDF5_AT = b"\x89HDF", 512
VELOCITY_WORDS = {"vel", "velocity"}
FIELDS = ("dataAy", "vox", "edges", "orient", "patient", "user")
USER_FIELDS = ("venc_in_plane", "venc_through_plane", "TD", "size_t_step", "nominal_interval")
# By the start of `orient`. Slices are taken to rise along Siemens' through-plane velocity.
USUAL_ORIENTATIONS = {"sag": "LIP", "cor": "PIL", "tra": "SPL", "axi": "SPL"}
SLICES_FIRST = [2, 0, 1]
LOADING_SHARE = 0.7


def find_in_matlab(files: list[File], listing: Listing, progress: Progress) -> list[Acquisition]:
    """A velocity and the magnitude that is named like it. Only loading a file would tell its size."""
    velocities, magnitudes = [], {}
    for file in files:
        words = set(words_of(file.base_name))
        if "mask" in words or not (words & VELOCITY_WORDS or is_magnitude_name(file.base_name)):
            continue
        with listing.noting_problems():
            if not _holds_struct(file):
                continue
            if words & VELOCITY_WORDS:
                velocities.append(file)
            else:
                magnitudes[_exam_name(file)] = file
    if magnitudes and not velocities:
        listing.problems.append("The velocity is missing: there is no vel_struct.mat beside the magnitude.")
    return [_acquisition(each, magnitudes.get(_exam_name(each))) for each in velocities]


def _exam_name(file: File) -> tuple[str, str]:
    return file.folder, name_apart_from_role(file.base_name).lower()


def _acquisition(velocity: File, magnitude: File | None) -> Acquisition:
    return Acquisition(
        description=f"{velocity.name}; {VARIABLE}" + ("" if magnitude else "; incomplete"),
        files=(velocity, *filter(None, [magnitude])),
        read=partial(_read, velocity, magnitude),
        complete=bool(magnitude),
    )


def _is_hdf5(file: File) -> bool:
    with reading(file.name), file.open() as stream:
        return stream.read(HDF5_AT + len(HDF5_MARK))[HDF5_AT:] == HDF5_MARK


def _holds_struct(file: File) -> bool:
    if _is_hdf5(file):
        with opened_hdf5(file, PURPOSE) as stored:
            return VARIABLE in stored
    from scipy.io import whosmat

    return any(name == VARIABLE for name, *_ in _by_scipy(whosmat, file))


def _by_scipy(read: Callable[..., Any], file: File, **options: Any) -> Any:
    with reading(file.name), seekable(file) as stream, warnings.catch_warnings(action="ignore"):
        try:
            return read(stream, **options)
        except MemoryError:
            raise
        except Exception as error:  # scipy fails on damaged bytes in many ways
            raise ValueError("it is damaged, cut short or not a MATLAB file") from error


def _load(file: File) -> Struct:
    """The fields that we use, those of `user` among them, with axes of length 1 dropped."""
    if _is_hdf5(file):
        with opened_hdf5(file, PURPOSE) as stored:
            struct = _from_hdf5(stored[VARIABLE], FIELDS, file.name) if VARIABLE in stored else None
    else:
        from scipy.io import loadmat

        struct = _by_scipy(loadmat, file, variable_names=[VARIABLE], simplify_cells=True).get(VARIABLE)
    if not isinstance(struct, dict) or np.ndim(struct.get("dataAy", ())) < 3:
        raise InputError(f"{file.name} holds no {VARIABLE} with a volume in its dataAy.")
    return struct["user"] | struct if isinstance(struct.get("user"), dict) else struct


def _from_hdf5(item: Any, fields: tuple[str, ...], name: str) -> Any:
    """MATLAB reverses the axes, writes text as 16-bit codes, and an empty array as its shape."""
    if hasattr(item, "keys"):
        return {
            key: _from_hdf5(item[key], USER_FIELDS * (key == "user"), name) for key in fields if key in item
        }
    if item.attrs.get("MATLAB_empty"):
        return np.empty(0)
    check_voxels([item.size // 3], name)
    values = np.squeeze(item[()]).T
    is_text = item.attrs.get("MATLAB_class") in (b"char", "char")
    return values.astype("<u2").tobytes().decode("utf-16-le", "replace") if is_text else values


def _numbers(struct: Struct, key: str) -> Floats:
    values = np.asarray(struct.get(key, ()))
    return values.astype(float).ravel() if values.dtype.kind in "iuf" else np.empty(0)


def _positive(struct: Struct, key: str) -> float | None:
    values = _numbers(struct, key)
    return float(values[0]) if len(values) and 0 < values[0] < np.inf and not np.ptp(values) else None


def _text(struct: Struct, key: str) -> str:
    return struct[key].strip() if isinstance(struct.get(key), str) else ""


def _grid(struct: Struct, name: str, parameters: ReadParameters) -> tuple[Grid, tuple[Notice, ...]]:
    """`edges` takes row, column and slice, counted from 0, to LPS. A fourth `vox` is the slice gap."""
    vox, edges = _numbers(struct, "vox"), _numbers(struct, "edges")
    spacing = np.append(vox[2:4].sum(), vox[:2]) if len(vox) >= 3 and np.all(vox[:3] > 0) else None
    notices: tuple[Notice, ...] = ()
    if _places(edges, spacing) and not (parameters.orientation or parameters.voxel_size):
        *rows, origin = edges.reshape(4, 4)[:3].T * LPS_RAS
        steps = np.array(rows)[SLICES_FIRST]
    else:
        usual = USUAL_ORIENTATIONS.get(_text(struct, "orient")[:3].lower(), USUAL_ORIENTATIONS["sag"])
        (steps, notices), origin = assumed_steps(name, spacing, usual, parameters), np.zeros(3)
    shape = np.array(struct["dataAy"].shape)[SLICES_FIRST].tolist()
    return grid_from(name, shape, steps, origin), notices


def _places(edges: Floats, spacing: Floats | None) -> bool:
    """Scripts fill `edges` with the identity or the voxel size, or leave it as it was when they resample."""
    if len(edges) != 16 or np.array_equal(np.sign(edges), np.eye(4).ravel()):
        return False
    sides = np.linalg.norm(edges.reshape(4, 4)[:3, :3], axis=0)
    return bool(sides.all()) if spacing is None else np.allclose(np.sort(sides), np.sort(spacing), rtol=0.02)


def _venc(struct: Struct, key: str) -> float | None:
    """Some programs write cm/s and others m/s. No value is a possible VENC in both."""
    value = _positive(struct, key)
    return value and (possible_venc(value) or possible_venc(100 * value))


def _times(struct: Struct, frames: int) -> Floats | None:
    """`size_t_step` is the acquired step, which frames that were interpolated over the beat do not have."""
    step, acquired = _positive(struct, "TD"), _positive(struct, "size_t_step")
    if (
        not step
        and acquired
        and (frames - 0.5) * acquired <= (_positive(struct, "nominal_interval") or np.inf)
    ):
        step = acquired
    return np.arange(frames) * step if step else None


def _frames(values: np.ndarray, name: str) -> np.ndarray:
    """[row, column, slice] or [row, column, slice, frame] as [t, k, j, i]."""
    if values.ndim > 4:
        raise InputError(f"The dataAy of {name} has more axes than rows, columns, slices and frames.")
    return values.reshape(*values.shape[:3], -1, order="A").transpose(3, *SLICES_FIRST)


def _read(velocity: File, magnitude: File | None, parameters: ReadParameters, progress: Progress) -> Exam:
    if magnitude is None:
        raise InputError(
            f"The magnitude of {velocity.name} is missing. Put it beside it, with mag for vel in its name."
        )
    progress("Reading the images", 0.0)
    flow = _load(velocity)
    vectors = flow["dataAy"]
    if vectors.ndim not in (4, 5) or vectors.shape[3] != 3:
        raise InputError(
            f"The dataAy of {velocity.name} is not rows × columns × slices × 3 directions × frames."
        )
    anatomy = _load(magnitude)
    facts = anatomy | {key: value for key, value in flow.items() if isinstance(value, str) or np.size(value)}
    grid, notices = _grid(facts, velocity.name, parameters)
    components = {str(axis + 1): _frames(vectors[:, :, :, axis], velocity.name) for axis in SLICES_FIRST}
    in_plane, patient = _venc(facts, "venc_in_plane"), _text(facts, "patient")
    through = _venc(facts, "venc_through_plane") if "venc_through_plane" in facts else in_plane
    return ArrayExam(
        file=velocity,
        format=VARIABLE,
        grid=grid,
        magnitudes={"magnitude": _frames(anatomy["dataAy"], magnitude.name)},
        components=components,
        vencs_mm_s=[through, in_plane, in_plane],
        times_ms=_times(facts, len(components["1"])),
        rr_ms=_positive(facts, "nominal_interval"),
        notices=notices,
        identity=Identity(patient, "", "") if patient else None,
    ).exam(parameters, part(progress, LOADING_SHARE, 1))


def read_struct_labels(file: File) -> tuple[Grid, np.ndarray]:
    """A mask as [t, k, j, i]. Without `edges` it lies as its exam does when no orientation is given."""
    struct = _load(file)
    values = _frames(struct["dataAy"], file.name)
    if values.dtype.kind not in "biuf" or not len(_numbers(struct, "vox")) + len(_numbers(struct, "edges")):
        raise InputError(f"{file.name} is not a mask: it lacks real numbers or a voxel size.")
    return _grid(struct, file.name, ReadParameters())[0], np.ascontiguousarray(values)
