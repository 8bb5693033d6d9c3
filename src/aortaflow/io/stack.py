"""What has been found but not yet read: stacks, and the acquisitions that they make."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from aortaflow.core.arrays import Floats
from aortaflow.core.exam import Exam, Identity
from aortaflow.core.grid import Grid
from aortaflow.core.notices import Notice
from aortaflow.core.progress import Progress
from aortaflow.io.directions import AXIS_NAMES, Vector, nearest_axis
from aortaflow.io.files import File, Steps, describe_shape
from aortaflow.io.parameters import ReadParameters

Kind = Literal["magnitude", "velocity", "angiogram", "unknown", "other"]
THROUGH_PLANE = "through-plane"
# A vendor's rule for the RAS direction of each `slab_code`.
SlabDirections = Callable[[list[str | None], "Origin", Grid], Floats]


@dataclass(frozen=True, kw_only=True)
class Channel:
    """What an image measures. What its header does not say is None."""

    kind: Kind = "velocity"
    direction: Vector | None = None  # RAS; positive values flow along it
    slab_code: str | None = None  # Siemens names an axis of the slab instead: rl, ap, fh or through
    venc_mm_s: float | None = None
    unit: str | None = None  # of the rescaled value times `gain`
    gain: float = 1.0
    nominal: bool = False  # `direction` is only the patient's axis that is nearest to the encoded one
    disputed: str = ""  # a sentence, if other readers take its sign otherwise
    is_angiogram: bool = False  # a magnitude so labelled serves only if there is no other

    @property
    def axis(self) -> Vector | str | None:
        return self.direction or self.slab_code

    @property
    def axis_name(self) -> str:
        if self.direction:
            return AXIS_NAMES[nearest_axis(self.direction)]
        return THROUGH_PLANE if self.slab_code == "through" else (self.slab_code or "").upper()


@dataclass(frozen=True, kw_only=True)
class Origin:
    """What a header says of where its images belong."""

    format: str
    study: tuple[str, ...] = field(repr=False)  # stacks of different studies are never combined
    # What the series of one scan share, unless it was blanked or renewed on the way.
    scan_id: str = ""  # the vendor's own
    acquisition: str = ""
    reference: str = ""  # the frame of reference
    time_s: float | None = None  # of the day, when the series was made
    acquired_s: float | None = None  # likewise, when its first image was acquired
    moment: str = ""  # tells two reconstructions apart, or two sets of named files
    series: frozenset[str] = frozenset()  # all that hold its images
    number: int = 0
    description: str = ""
    is_2d: bool = False
    follows_slab: bool | None = None  # whether the maker encodes along the slab's axes or the patient's
    row_and_column: tuple[Vector, Vector] | None = None  # RAS directions of the scanner's images
    slab_directions: SlabDirections | None = None
    identity: Identity | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True, eq=False)
class Layout:
    """A stack that has been found whole."""

    grid: Grid
    frames: int
    times_ms: Floats | None
    rr_ms: float | None = None
    acquired_spacing_mm: Floats | None = None
    acquired_step_ms: float = 0.0  # counts only if it is longer than the stored step
    fill: Callable[[Floats], Steps]  # reads the rescaled values into [t, k, j, i]
    notices: tuple[Notice, ...] = ()
    placed: Sequence[Any] = ()  # of DICOM: the `Placed` image of each slice and frame


@dataclass(frozen=True, kw_only=True, eq=False)
class Stack:
    """One scalar quantity over all slices and frames, whatever files it came in."""

    key: str  # what the user calls it: a series number or a file name
    name: str  # in messages
    channel: Channel
    origin: Origin
    shape: tuple[int, int, int, int]  # [t, k, j, i], as far as there are images
    plane: Floats  # RAS steps along j and i: stacks of one exam share them even if slices are missing
    files: tuple[File, ...]
    layout: Callable[[], Layout]  # refuses a stack with gaps or repeats
    is_dicom: bool = False
    corner: Vector = (0.0, 0.0, 0.0)  # RAS, of the first voxel, where the headers tell
    span_ms: float = 0.0  # from the first frame to the last, likewise
    remark: str = ""  # why it may be less than the user expects

    def describe(self) -> str:
        venc = self.channel.venc_mm_s if self.channel.kind == "velocity" else None
        facts = [
            "" if self.channel.kind == "unknown" else self.channel.kind,
            describe_shape(self.shape[1:]),
            "1 frame" if self.shape[0] == 1 else f"{self.shape[0]} frames",
            f"VENC {venc / 10:g} cm/s" if venc else "",
            self.remark,
        ]
        axis = self.channel.axis_name if self.channel.kind == "velocity" else ""
        return f"{axis} {', '.join(filter(None, facts))}".lstrip()


@dataclass(frozen=True, kw_only=True, eq=False)
class Acquisition:
    description: str  # holds no patient identifier
    files: tuple[File, ...]
    read: Callable[[ReadParameters, Progress], Exam]
    complete: bool  # has a magnitude and three velocities, as far as the headers tell
    problem: str = ""  # why it cannot be read without the user's word
    patient: tuple[str, ...] = field(default=(), repr=False)
    stacks: tuple[Stack, ...] = ()
    study: tuple[Stack, ...] = ()  # all that the user may name in their place
    parts: tuple["Acquisition", ...] = ()  # of several VENCs: each one alone

    @property
    def identified(self) -> bool:
        return not self.stacks or any(each.channel.kind == "velocity" for each in self.stacks)
