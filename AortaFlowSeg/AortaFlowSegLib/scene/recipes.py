"""Everything that decides an automatic contour, so that a stored one can be told from a stale one."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from AortaFlowSegLib.formats.parameters import ReadParameters
from AortaFlowSegLib.preparation.parameters import PreparationParameters
from AortaFlowSegLib.scene.edits import edits_of, restore_edits
from AortaFlowSegLib.scene.nodes import Node
from AortaFlowSegLib.scene.settings import SEG_MODULE, Settings
from AortaFlowSegLib.segmentation.cleanup.edits import NO_EDITS, Edits
from AortaFlowSegLib.segmentation.parameters import SegmentationParameters


@dataclass(frozen=True)
class Recipe:
    preparation: PreparationParameters = field(default_factory=PreparationParameters)
    segmentation: SegmentationParameters = field(default_factory=SegmentationParameters)
    edits: Edits = NO_EDITS
    facts: ReadParameters = field(default_factory=ReadParameters)  # what the user added after opening

    @classmethod
    def of(cls, flow: Node) -> Self:
        """As now set for this flow."""
        settings = Settings(SEG_MODULE, flow)
        return cls(
            settings.read(PreparationParameters),
            settings.read(SegmentationParameters),
            edits_of(flow),
            settings.read(ReadParameters),
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            PreparationParameters.picked_from(stored["preparation"]),
            SegmentationParameters.picked_from(stored["segmentation"]),
            Edits(**{name: _tuples(value) for name, value in stored["edits"].items()}),
            ReadParameters.picked_from(stored["facts"]),
        )

    @property
    def velocities(self) -> tuple[PreparationParameters, ReadParameters]:
        """The part that decides the corrected velocities."""
        return replace(self.preparation, frame=None), replace(self.facts, rr_ms=None)

    @property
    def contour(self) -> tuple[SegmentationParameters, Edits]:
        """The part that acts live."""
        return self.segmentation, self.edits

    def restore(self, flow: Node) -> None:
        """Make these the flow's settings, clicks and planes."""
        Settings(SEG_MODULE, flow).write(asdict(self.preparation) | asdict(self.segmentation))
        restore_edits(flow, self.edits)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
