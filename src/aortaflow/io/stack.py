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

Kind = Literal["magnitude", "velocity", "unknown", "other"]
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
    scan: tuple[str, ...] = ()  # the same for all series of one acquisition
    moment: str = ""  # tells repeats apart where `scan` does not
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

    def describe(self) -> str:
        kinds = {"velocity": f"{self.channel.axis_name} velocity, ".lstrip(), "magnitude": "magnitude, "}
        frames = "1 frame" if self.shape[0] == 1 else f"{self.shape[0]} frames"
        return f"{kinds.get(self.channel.kind, '')}{describe_shape(self.shape[1:])}, {frames}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Acquisition:
    description: str  # holds no patient identifier
    files: tuple[File, ...]
    read: Callable[[ReadParameters, Progress], Exam]
    complete: bool  # has a magnitude and three velocities, as far as the headers tell
    patient: tuple[str, ...] = field(default=(), repr=False)
    stacks: tuple[Stack, ...] = ()
    study: tuple[Stack, ...] = ()  # all that the user may name in their place

    @property
    def identified(self) -> bool:
        return not self.stacks or any(each.channel.kind == "velocity" for each in self.stacks)
