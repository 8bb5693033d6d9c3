"""What a user can say about an exam that its files do not."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from aortaflow.core.errors import InputError
from aortaflow.core.parameters import Parameters, parameter

# Wider than any protocol for blood, and narrow enough to catch a value typed in m/s or mm/s.
VENC_LIMITS_CM_S = (10.0, 999.0)
# From 300 down to 20 beats a minute.
RR_LIMITS_MS = (200.0, 3000.0)
UNIT_NAMES = ("mm/s", "cm/s", "m/s", "radians", "milliradians", "phase-4096", "phase-12-bit")


@dataclass(frozen=True, kw_only=True)
class ReadParameters(Parameters):
    venc: str | None = parameter(
        None, "VENC, if the files lack it: one value, or three in the order RL,AP,FH.", unit="cm/s"
    )
    rr_ms: float | None = parameter(None, "Length of a heartbeat.", unit="ms", limits=RR_LIMITS_MS)
    frame_step_ms: float | None = parameter(
        None, "Time from one frame to the next, if the files lack frame times.", unit="ms", limits=(1, 1000)
    )
    acquisition: int | None = parameter(
        None, "Which acquisition to open when there are several, counted from 1.", limits=(1, 10_000)
    )
    series: str | None = parameter(
        None,
        "Which series is which: MAGNITUDE,RL,AP,FH, by series number or file name. Velocity is positive "
        "as its header states, or else to the left, posterior and head; a minus before a series reverses it.",
    )
    velocity_axes: str | None = parameter(
        None,
        "Whether series named RL, AP and FH follow the patient's axes or the nearest axes of a tilted slab.",
        choices=("patient", "slab"),
    )
    velocity_unit: str | None = parameter(
        None,
        "Unit of the velocity images, if the files lack it. The VENC is 4096 in phase-4096; "
        "phase-12-bit runs from 0 to 4095 with 2048 at rest.",
        choices=UNIT_NAMES,
    )
    orientation: str | None = parameter(
        None,
        "For HDF5 and MATLAB files that lack it: where the slice, row and column numbers rise, "
        "as three letters of R, L, A, P, S (head) and I (feet), such as LIP.",
    )
    voxel_size: str | None = parameter(
        None,
        "For HDF5 and MATLAB files that lack it: one value, or the steps between slices, rows and columns.",
        unit="mm",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.venc_mm_s()
        self.series_names()

    def venc_mm_s(self) -> list[float] | None:
        """The VENC along RL, AP and FH."""
        if not self.venc:
            return None
        low, high = VENC_LIMITS_CM_S
        try:
            values = [float(value) for value in self.venc.split(",")]
        except ValueError:
            values = []
        if len(values) not in (1, 3) or not all(low <= value <= high for value in values):
            raise InputError(
                f"venc must be one or three numbers from {low:g} to {high:g} cm/s, "
                f"such as 150 or 150,150,100, not {self.venc!r}."
            )
        return [10 * value for value in values] * (3 // len(values))

    def series_names(self) -> list[str] | None:
        """The series of the magnitude, RL, AP and FH, each with its minus if it has one."""
        if not self.series:
            return None
        names = [name.strip() for name in self.series.split(",")]
        if len(names) != 4 or len({name.removeprefix("-") for name in names} - {""}) != 4:
            raise InputError(
                f"series must name four different series as MAGNITUDE,RL,AP,FH, not {self.series!r}."
            )
        return names


def read_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A script gives the VENC and the voxel size as one number or three, and a command as text."""
    texts = {
        name: ",".join(map(str, value if isinstance(value, Iterable) else [value]))
        for name in ("venc", "voxel_size")
        if not isinstance(value := keywords.get(name), str | None)
    }
    return {**keywords, **texts}
