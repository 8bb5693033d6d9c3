"""Opening and segmenting an exam from Slicer's console: nodes in, nodes out, in this process."""

from dataclasses import asdict
from typing import Any

from aortaflow.core.parameters import check_keywords
from aortaflow.core.threads import one_blas_thread
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.io.parameters import ReadParameters, read_keywords
from aortaflow.io.reading import Source, read_exam_and_files
from aortaflow.segmentation.draft import segment as segment_prepared
from aortaflow.segmentation.edits import NO_EDITS, Edits
from aortaflow.segmentation.parameters import SegmentationParameters
from AortaFlowSegLib.scene import flows, views
from AortaFlowSegLib.scene.exams import Origin, add_read_exam
from AortaFlowSegLib.scene.nodes import Node
from AortaFlowSegLib.scene.preparations import Preparation
from AortaFlowSegLib.scene.recipes import Recipe
from AortaFlowSegLib.scene.segmentations import add_mask, make_current
from AortaFlowSegLib.scene.settings import SEG_MODULE, Settings


def preparation_with(flow: Node, keywords: dict[str, Any]) -> PreparationParameters:
    """The flow's own correction switches, changed by any keywords. The frame is systole unless given."""
    stored = asdict(Settings(SEG_MODULE, flow).read(PreparationParameters))
    return PreparationParameters.picked_from(stored | {"frame": None} | keywords)


@one_blas_thread()
def load(source: Source, **keywords: Any) -> Node:
    check_keywords(keywords, ReadParameters)
    origin = Origin.of(source, ReadParameters(**read_keywords(keywords)))
    flow = add_read_exam(*read_exam_and_files(origin.source, origin.parameters), origin)
    flows.set_current_flow(flow)
    views.show_exam(flow)
    return flow


@one_blas_thread()
def segment(node: Node, *, edits: Edits = NO_EDITS, **keywords: Any) -> Node:
    check_keywords(keywords, PreparationParameters, SegmentationParameters)
    flow = flows.flow_from(node)
    recipe = Recipe(
        preparation_with(flow, keywords),
        SegmentationParameters.picked_from(keywords),
        edits,
        Recipe.of(flow).facts,
    )
    prepared = Preparation.of(flow, parameters=recipe.preparation).run(flow)
    mask = segment_prepared(prepared, recipe.segmentation, edits=edits)
    segmentation = add_mask(mask, flow, recipe=recipe)
    recipe.restore(flow)
    make_current(flow, segmentation)
    flows.set_current_flow(flow)
    views.show_surface(segmentation)
    views.show_frame(flow, mask.frame)
    return segmentation
