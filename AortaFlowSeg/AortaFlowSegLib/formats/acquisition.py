"""One 4D flow acquisition that has been found but not yet read."""

from collections.abc import Callable
from dataclasses import dataclass, field

from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.formats.files import File
from AortaFlowSegLib.formats.parameters import ReadParameters
from AortaFlowSegLib.formats.stack import Stack
from AortaFlowSegLib.progress import Progress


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
