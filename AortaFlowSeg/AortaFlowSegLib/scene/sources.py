"""Where an exam came from: for its name, for a DICOM export, and so that no export replaces it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.formats.parameters import ReadParameters
from AortaFlowSegLib.formats.reading import Source
from AortaFlowSegLib.formats.volumes.headers import is_volume
from AortaFlowSegLib.scene.exams import add_exam
from AortaFlowSegLib.scene.nodes import Node
from AortaFlowSegLib.scene.settings import SEG_MODULE, Settings


@dataclass(frozen=True)
class Origin:
    paths: list[Path]
    parameters: ReadParameters

    @classmethod
    def of(cls, source: Source, parameters: ReadParameters) -> "Origin":
        paths = [source] if isinstance(source, str | Path) else source
        return cls([Path(each).expanduser().absolute() for each in paths], parameters)

    @property
    def source(self) -> Source:
        return self.paths[0] if len(self.paths) == 1 else self.paths

    @property
    def name(self) -> str:
        """That of the zip or the folder; in a cohort, where each is called "exam", that of the patient's."""
        if len(self.paths) != 1:
            return "4D flow"
        path = self.paths[0]
        named = path if path.is_dir() or path.suffix.lower() == ".zip" else path.parent
        name = named.name if named.is_dir() else named.stem
        return (named.parent.name if name.lower() == "exam" else name) or "4D flow"


def add_read_exam(
    exam: Exam, files: list[Path], origin: Origin, frames: Iterable[tuple[Node, Node]] | None = None
) -> Node:
    flow = add_exam(exam, origin.name, frames)
    Settings(SEG_MODULE, flow).write(
        {
            "origin": {"paths": list(map(str, origin.paths)), "parameters": asdict(origin.parameters)},
            "volume_files": [str(file) for file in files if is_volume(file.name)],
        }
    )
    return flow


def origin_of(flow: Node) -> Origin | None:
    stored = Settings(SEG_MODULE, flow).value("origin")
    return stored and Origin.of(stored["paths"], ReadParameters.picked_from(stored["parameters"]))


def input_files(flow: Node) -> list[Path]:
    """The exam's files that an export could be named like."""
    return [Path(each) for each in Settings(SEG_MODULE, flow).value("volume_files", [])]
