"""The errors that users are meant to read, and those that they can answer."""

from collections.abc import Mapping


class InputError(Exception):
    """Input that cannot be used. The message is plain, names the cause and says what to do."""


class Question(InputError):
    """Reading goes on once `parameter` is set. `choices` maps its possible values to words for people.

    It carries what a panel needs to ask, and survives pickling.
    """

    parameter: str

    def __init__(self, message: str, choices: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.choices = dict(choices or {})

    def __str__(self) -> str:
        lines = [f"  {value}: {words}" for value, words in self.choices.items()]
        return "\n".join([super().__str__(), *lines])


class WhichAcquisition(Question):
    parameter = "acquisition"


class WhichSeries(Question):
    """Answered by four of the choices, joined by commas: magnitude, RL, AP, FH."""

    parameter = "series"


class WhichAxes(Question):
    parameter = "velocity_axes"


class WhichVenc(Question):
    parameter = "venc"


class WhichUnit(Question):
    parameter = "velocity_unit"


class WhichFrameStep(Question):
    parameter = "frame_step_ms"


class WhichOrientation(Question):
    parameter = "orientation"


class WhichVoxelSize(Question):
    parameter = "voxel_size"


class WhichLabel(Question):
    """Answered by the `label` of `read_mask`."""

    parameter = "label"
