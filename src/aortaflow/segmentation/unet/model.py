"""A trained network: one .onnx file that describes itself in its metadata."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from aortaflow.core.arrays import WHOLE, Box, Floats, Integers
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam
from aortaflow.core.output import check_format_version
from aortaflow.core.packages import require
from aortaflow.segmentation.parameters import SHIPPED_MODELS
from aortaflow.segmentation.unet.features import COMPONENTS, MAGNITUDES, SPEEDS

WEIGHTS = Path(__file__).parent / "weights"
METADATA_KEY = "aortaflow"
# Older models must keep working, so a channel that features.py computes differently needs a new name.
FORMAT_VERSION = 1
SIZE_MULTIPLE = 16  # a network halves the image four times
# The output `anatomy` has logits for cells of 2 × 2 × 2 voxels. Its rows say whether each of the eight is in
# another vessel, which vessel that would be, and how near the valve's centre is.
CELL = 2
VESSEL_ROWS, NAME_ROWS, VALVE_ROW, ANATOMY_ROWS = slice(0, 8), slice(8, 12), 12, 13
UNSUPPORTED = "Dissections, stents, grafts and prosthetic valves are unsupported."

Channels = Floats | Sequence[Floats]


@dataclass(frozen=True, kw_only=True)
class Description:
    channels: tuple[str, ...]
    spacing_mm: float = 2.0  # the paper's
    architecture: dict[str, Any]  # for loading it back into torch
    simulated_exams: int = 0  # how many it has been trained on
    site_exams: tuple[str, ...] = ()  # their digests, which name nobody

    @property
    def notice(self) -> str:
        """What the panel and the report say of the model."""
        if not self.site_exams:
            return f"This U-Net has seen only simulated exams. {UNSUPPORTED}"
        after = ", after simulated ones" if self.simulated_exams else ""
        return f"A site trained this U-Net on {len(self.site_exams)} of its exams{after}. {UNSUPPORTED}"

    def to_metadata(self) -> dict[str, str]:
        stored = {
            "version": FORMAT_VERSION,
            "channels": self.channels,
            "spacing_mm": self.spacing_mm,
            "architecture": self.architecture,
            "simulated_exams": self.simulated_exams,
            "site_exams": self.site_exams,
        }
        return {METADATA_KEY: json.dumps(stored)}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], path: Path) -> Self:
        try:
            values = json.loads(metadata[METADATA_KEY])
            check_format_version(values["version"], FORMAT_VERSION, path)
            description = cls(
                channels=tuple(values["channels"]),
                spacing_mm=values["spacing_mm"],
                architecture=values["architecture"],
                simulated_exams=values["simulated_exams"],
                site_exams=tuple(values["site_exams"]),
            )
            known = set(description.channels) <= {*MAGNITUDES, *SPEEDS, *COMPONENTS}
            if known and description.spacing_mm > 0:
                return description
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise _not_a_model(path) from error
        raise _not_a_model(path)


@dataclass(frozen=True, eq=False)
class Answer:
    aorta: Floats
    anatomy: Floats | None  # [row, cells...], if the network knows more than the aorta
    corner: Integers  # the voxel of `aorta` at which the first cell starts; it may lie outside


class Model:
    def __init__(self, name: str) -> None:
        """`name` is that of a shipped model, or a file's path."""
        # onnxruntime's newer builds report to their maker unless this is set before they load.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        onnxruntime = require(
            "onnxruntime", "The U-Net", otherwise="The level set needs none (--method level-set)."
        )
        onnxruntime.disable_telemetry_events()
        self.path = model_path(name)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # failures arrive as exceptions
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(
                self.path.read_bytes(), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise _not_a_model(self.path) from error
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.description = Description.from_metadata(metadata, self.path)

    def has_seen(self, exam: Exam) -> bool:
        """Whether a site trained or validated it on this exam, so that a score there would flatter it."""
        return exam_digest(exam) in self.description.site_exams

    def __call__(self, features: Channels, window: Box = WHOLE) -> Floats:
        """The share of each voxel that is aorta, from [channel, right, anterior, superior].

        It is 0 outside the window, which alone the network sees.
        """
        return self.answer(features, window).aorta

    def answer(self, features: Channels, window: Box = WHOLE) -> Answer:
        padded, inner = pad(features, window)
        aorta, *anatomy = self._session.run(None, {"features": padded[None]})
        found = np.zeros(features[0].shape, np.float32)
        found[window] = aorta[0][inner]
        corner = np.array([(side.start or 0) - at.start for side, at in zip(window, inner, strict=True)])
        return Answer(found, anatomy[0][0] if anatomy else None, corner)


def exam_digest(exam: Exam) -> str:
    """The same in every format and order of axes that keeps the magnitude's values."""
    values = np.sort(exam.magnitude[0], axis=None).astype("<f4")
    return hashlib.sha256(values.tobytes()).hexdigest()[:20]


def model_path(name: str) -> Path:
    path = WEIGHTS / f"{name}.onnx" if name in SHIPPED_MODELS else Path(name).expanduser()
    if not path.is_file():
        raise InputError(f"There is no model {path}. Give {', '.join(SHIPPED_MODELS)} or a model's file.")
    return path


def pad(features: Channels, window: Box = WHOLE) -> tuple[Floats, tuple[slice, ...]]:
    """A window of the channels amid zeros, at a size that a network takes, and where it lies in them."""
    shape, inner = [], []
    for side, size in zip(window, features[0].shape, strict=True):
        start, stop, _ = side.indices(size)
        before = (start + zeros_before(size)) % SIZE_MULTIPLE
        end = before + stop - start
        inner.append(slice(before, end))
        shape.append(end + -end % SIZE_MULTIPLE)
    padded = np.zeros((len(features), *shape), features[0].dtype)
    for row, channel in enumerate(features):
        padded[row][*inner] = channel[window]
    return padded, tuple(inner)


def zeros_before(size: int) -> int:
    """How many centre an axis among the network's coarsest cells."""
    return -size % SIZE_MULTIPLE // 2


def _not_a_model(path: Path) -> InputError:
    return InputError(f"{path} is not a model made by `aortaflow train`, or it is damaged.")
