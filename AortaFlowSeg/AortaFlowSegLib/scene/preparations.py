"""The corrected exam of a flow. Both modules get it here, so they work on the same velocities.

The scene keeps the originals and the switches. The corrected arrays of the latest exam are only cached.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from aortaflow.core.mask import Mask
from aortaflow.core.progress import Progress, silent
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.corrections.prepare import prepare
from aortaflow.corrections.prepared import Prepared
from aortaflow.io.parameters import ReadParameters
from AortaFlowSegLib.scene import flows
from AortaFlowSegLib.scene.exams import exam_of
from AortaFlowSegLib.scene.nodes import Node
from AortaFlowSegLib.scene.settings import SEG_MODULE, Settings

_cache: dict[Hashable, Prepared] = {}


@dataclass(frozen=True)
class Preparation:
    """A flow's data and switches at one moment. Two that are equal give the same `Prepared`."""

    data: Hashable
    parameters: PreparationParameters

    @classmethod
    def of(
        cls, flow: Node, mask: Mask | None = None, *, parameters: PreparationParameters | None = None
    ) -> "Preparation":
        """By default with the flow's own switches. A mask that knows its frame sets the frame to work on."""
        settings = Settings(SEG_MODULE, flow)
        parameters = parameters or settings.read(PreparationParameters)
        if mask is not None and mask.frame is not None:
            parameters = replace(parameters, frame=mask.frame)
        return cls((flows.data_version(flow), settings.read(ReadParameters)), parameters)

    @property
    def cached(self) -> Prepared | None:
        prepared = _cache.get(self._key)
        if prepared is None:
            return None
        chosen = self.parameters.frame
        frame = prepared.systolic_frame if chosen is None else prepared.exam.check_frame(chosen)
        return replace(prepared, frame=frame, parameters=self.parameters)

    def remember(self, prepared: Prepared) -> Prepared:
        forget_prepared()
        _cache[self._key] = prepared
        return prepared

    def run(self, flow: Node, *, progress: Progress = silent) -> Prepared:
        """In this process, unless it is cached."""
        # The exam is gathered anew from the scene's frames, so it needs no second copy.
        return self.cached or self.remember(
            prepare(exam_of(flow), self.parameters, in_place=True, progress=progress)
        )

    @property
    def _key(self) -> Hashable:
        # The frame changes no correction.
        return self.data, replace(self.parameters, frame=None)


def forget_prepared() -> None:
    _cache.clear()
