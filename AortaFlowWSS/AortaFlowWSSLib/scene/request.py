"""Everything that decides a result, and its signature, by which a stale result is told."""

from collections.abc import Hashable
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
import slicer
from slicer.i18n import tr as _

from aortaflow.anatomy.landmarks import Landmarks
from aortaflow.core.errors import InputError
from aortaflow.core.mask import Mask
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.haemodynamics.parameters import AnalysisParameters
from aortaflow.io.masks import shape_checksum
from aortaflow.io.parameters import ReadParameters
from AortaFlowSegLib.scene import flows
from AortaFlowSegLib.scene.exams import origin_of
from AortaFlowSegLib.scene.masks import mask_of
from AortaFlowSegLib.scene.nodes import Node
from AortaFlowSegLib.scene.preparations import Preparation
from AortaFlowSegLib.scene.provenance import MOVED_MM, frames_of, provenance_of
from AortaFlowSegLib.scene.segmentations import SEGMENTATION, current_segmentation
from AortaFlowSegLib.scene.sequences import data_nodes
from AortaFlowSegLib.scene.settings import SEG_MODULE, Settings
from AortaFlowWSSLib.scene.markups import landmarks_of

WSS_MODULE = "AortaFlowWSS"
CONTOUR, TRUTH = "contour", "truth"
# AortaFlowSeg's contour at the time of the choice. Once that module has another, the choice follows it.
SEEN = "seen"
SYSTOLE = "systole"


def settings_of(flow: Node) -> Settings:
    return Settings(WSS_MODULE, flow)


@dataclass(frozen=True)
class Choice:
    node: Node | None = None
    label: str | None = None  # a segment or a value, where the node has several

    def mask(self, flow: Node) -> Mask:
        return mask_of(self.node, flow=flow, label=self.label)

    @property
    def version(self) -> Hashable:
        """Changes whenever the voxels or their place may have."""
        assert self.node is not None
        parent = self.node.GetParentTransformNode()
        return tuple(map(_changed_at, frames_of(self.node))), parent and parent.GetTransformToWorldMTime()


def chosen(flow: Node, role: str) -> Choice:
    settings, current = settings_of(flow), current_segmentation(flow)
    node = settings.node(role)
    if role == CONTOUR and (node is None or current not in (None, node, settings.node(SEEN))):
        return Choice(current)
    return Choice(node, node and settings.value(f"{role}_label"))


def chosen_nodes(flow: Node) -> list[Node]:
    return [node for role in (CONTOUR, TRUTH) if (node := chosen(flow, role).node)]


def choose(flow: Node, role: str, choice: Choice) -> None:
    settings = settings_of(flow)
    settings.set_node(role, choice.node)
    settings.write({f"{role}_label": choice.label})
    if role == CONTOUR:
        settings.set_node(SEEN, current_segmentation(flow))


def _changed_at(node: Node) -> Hashable:
    if not node.IsA(SEGMENTATION):
        return node.GetMTime(), node.GetImageData() and node.GetImageData().GetMTime()
    segmentation = node.GetSegmentation()
    source = segmentation.GetSourceRepresentationName()
    shapes = {
        key: segmentation.GetSegment(key).GetRepresentation(source) for key in segmentation.GetSegmentIDs()
    }
    return tuple((key, shape and shape.GetMTime()) for key, shape in shapes.items())


# By input: a dict that must stay equal, or a list of numbers that must stay close.
Signature = dict[str, Any]
NO_FRAME = -1


@dataclass(frozen=True, kw_only=True, eq=False)
class Request:
    """The inputs as they were when the work began."""

    flow: Node
    mask: Mask
    truth: Mask | None
    parameters: AnalysisParameters
    preparation: Preparation
    landmarks: Landmarks
    signature: Signature
    history: dict[str, Any]  # the parameters of reading and segmenting, for the exports

    @classmethod
    def of(
        cls,
        flow: Node,
        mask: Mask,
        truth: Mask | None,
        *,
        node: Node,
        parameters: AnalysisParameters,
        landmarks: Landmarks,
        switches: PreparationParameters | None = None,
    ) -> Self:
        """`node` holds the mask. Without `switches`, the exam's own."""
        preparation = Preparation.of(flow, parameters=switches or switches_of(flow))
        shapes = _shape(mask), _shape(truth) if truth else []
        return cls(
            flow=flow,
            mask=mask,
            truth=truth,
            parameters=parameters,
            preparation=preparation,
            landmarks=landmarks,
            signature=_signature(flow, *shapes, parameters, preparation.parameters, landmarks),
            history=_history(flow, node),
        )

    @classmethod
    def as_set(cls, flow: Node) -> Self:
        """With the exam's stored choices."""
        contour, truth = _choices(flow)
        return cls.of(
            flow,
            _read(contour, flow, contour.version)[0],
            truth.node and _read(truth, flow, truth.version)[0],
            node=contour.node,
            parameters=settings_of(flow).read(AnalysisParameters),
            landmarks=landmarks_of(flow),
        )


def switches_of(flow: Node) -> PreparationParameters:
    """AortaFlowSeg's frame is only where the contour is drawn. Systole is found, unless it is chosen here."""
    return replace(Preparation.of(flow).parameters, frame=settings_of(flow).value(SYSTOLE))


def signature_now(flow: Node) -> Signature:
    """That of `Request.as_set`, without reading again what has not changed."""
    contour, truth = (_read(each, flow, each.version)[1] if each.node else [] for each in _choices(flow))
    parameters, switches = settings_of(flow).read(AnalysisParameters), switches_of(flow)
    return _signature(flow, contour, truth, parameters, switches, landmarks_of(flow))


def changed_inputs(then: Signature, now: Signature) -> list[str]:
    """A parameter or landmark that is newer than the result counts as having had its default."""
    kinds = {"exam": ReadParameters, "corrections": PreparationParameters, "parameters": AnalysisParameters}
    then = then | {name: asdict(kind()) | then.get(name, {}) for name, kind in kinds.items()}
    earlier = then.get("landmarks", [])
    then["landmarks"] = earlier + [[np.nan] * 3] * (len(now["landmarks"]) - len(earlier))

    def same(first: Any, second: Any) -> bool:
        if isinstance(second, dict):
            return bool(first == second)
        return len(first) == len(second) and np.allclose(first, second, 0, MOVED_MM, equal_nan=True)

    return [name for name, value in now.items() if not same(then.get(name, []), value)]


def forget_signatures() -> None:
    _read.cache_clear()
    _checksum.cache_clear()


def _choices(flow: Node) -> tuple[Choice, Choice]:
    flows.check_flow(flow)
    contour = chosen(flow, CONTOUR)
    if contour.node is None:
        raise InputError(_("Choose a segmentation of the aorta, or make one in AortaFlowSeg."))
    return contour, chosen(flow, TRUTH)


def _signature(
    flow: Node,
    contour: list[float],
    truth: list[float],
    parameters: AnalysisParameters,
    switches: PreparationParameters,
    landmarks: Landmarks,
) -> Signature:
    facts = Settings(SEG_MODULE, flow).read(ReadParameters)
    return {
        CONTOUR: contour,
        TRUTH: truth,
        "exam": asdict(facts) | {"checksum": _checksum(flow, flows.data_version(flow))},
        "corrections": asdict(replace(switches, frame=None)),
        "frame": {"frame": switches.frame},
        "parameters": asdict(parameters),
        "landmarks": [list(point or [np.nan] * 3) for point in asdict(landmarks).values()],
    }


def _shape(mask: Mask) -> list[float]:
    """The frame first. The same after saving, which crops a segment and may reverse its slices."""
    points = mask.grid.to_ras(np.argwhere(mask.voxels))
    moving = 0 if mask.every_frame is None else int(np.count_nonzero(mask.every_frame))
    place = [*points.mean(axis=0).tolist(), *points.std(axis=0).tolist()]
    return [NO_FRAME if mask.frame is None else mask.frame, shape_checksum(mask.voxels), moving, *place]


@lru_cache(maxsize=2)
def _read(choice: Choice, flow: Node, version: Hashable) -> tuple[Mask, list[float]]:
    mask = choice.mask(flow)
    return mask, _shape(mask)


@lru_cache(maxsize=1)
def _checksum(flow: Node, version: Hashable) -> int:
    """Of the magnitude and the velocities, but for their sign bits: saving may turn 0 into -0."""
    frames = (slicer.util.arrayFromVolume(each) for each in data_nodes(flow) if each.IsA(flows.VECTORS))
    sums = (int(np.asarray(each, np.float32).view(np.uint32).sum(dtype=np.uint32)) for each in frames)
    return (flows.exam_checksum(flow) + sum(sums)) % 2**31


def _history(flow: Node, node: Node) -> dict[str, Any]:
    origin, made = origin_of(flow), provenance_of(node)
    added, defaults = asdict(Settings(SEG_MODULE, flow).read(ReadParameters)), asdict(ReadParameters())
    reading = asdict(origin.parameters) if origin else defaults
    return {
        "reading": reading | {name: value for name, value in added.items() if value != defaults[name]},
        "segmenting": asdict(made.recipe.segmentation) if made and made.recipe else None,
    }
