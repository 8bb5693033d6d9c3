"""An exam that is ready for segmentation and measurement."""

from dataclasses import dataclass, field

from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.exam import Exam
from aortaflow.core.notices import HasNotices, Notice
from aortaflow.corrections.parameters import PreparationParameters


@dataclass(frozen=True, kw_only=True)
class Corrections:
    """What each correction did, in plain values. A number is None where its step did not run."""

    offset_text: str
    offset_reliable: bool  # if not, flow volumes cannot be trusted
    offset_cm_s: float | None = None  # root mean square of what was subtracted in the vessels
    unwrap_text: str
    wraps_fixed: int | None = None  # voxels, each counted once per frame
    wraps_left: int | None = None
    direction_text: str
    direction_verdict: str = "unchecked"  # or "confirmed", "inconclusive", "changed", "set"
    directions: str = "+1,+2,+3"  # the mapping in use, as `PreparationParameters.directions` takes it
    reversed_frames: tuple[int, ...] = ()
    resolution_text: str = ""

    @property
    def texts(self) -> tuple[str, ...]:
        """One sentence or two per correction, for a report."""
        return tuple(
            filter(None, (self.direction_text, self.offset_text, self.unwrap_text, self.resolution_text))
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Prepared(HasNotices):
    exam: Exam  # corrected
    vessels: Booleans = field(repr=False)  # [k, j, i], rough: every vessel and chamber with clear flow
    static: Booleans = field(repr=False)  # [k, j, i], the tissue that the offset was fitted to
    noise_mm_s: float  # standard deviation of one velocity component in blood
    systolic_frame: int  # as found
    frame: int  # the one to work on: the user's, or the systolic
    ascending_mm_s: Floats = field(repr=False)  # [t], mean velocity through the plane below
    ascending_point: Floats  # RAS centre of a plane across the ascending aorta
    ascending_normal: Floats  # downstream
    ascending_found: bool  # if not, the plane crosses the strongest flow, as in a plain tube
    corrections: Corrections
    notices: tuple[Notice, ...]  # a change of directions first; includes the exam's own
    parameters: PreparationParameters = field(default_factory=PreparationParameters)

    @property
    def frame_chosen(self) -> bool:
        """Whether the user gave the frame, even if it is the systolic one."""
        return self.parameters.frame is not None
