"""An exam as a scene's sequences hold it, in a form that a child process can check and convert."""

from dataclasses import dataclass, field, replace

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.exam import Exam, Identity
from AortaFlowSegLib.formats.parameters import ReadParameters
from AortaFlowSegLib.formats.sequences import exam_from_sequences
from AortaFlowSegLib.grid import Grid


@dataclass(frozen=True, kw_only=True, eq=False)
class StoredExam:
    name: str
    grid: Grid
    magnitude: Floats = field(repr=False)
    velocity: Floats = field(repr=False)  # RAS, in its stored unit
    times_ms: Floats | None
    attributes: dict[str, str]  # of both sequences
    parameters: ReadParameters  # what the user has added
    format: str | None  # of the files that it was opened from
    identity: Identity | None = field(repr=False)
    warnings: tuple[str, ...]

    def exam(self, *, in_place: bool = False) -> Exam:
        arrays = self.grid, self.magnitude, self.velocity, self.times_ms
        exam = exam_from_sequences(
            *arrays, self.attributes, self.parameters, name=self.name, in_place=in_place
        )
        return replace(
            exam,
            format=self.format or exam.format,
            identity=self.identity,
            warnings=exam.warnings + self.warnings,
        )
