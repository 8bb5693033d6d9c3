"""Measuring and exporting from Slicer's console: nodes in, nodes out, in this process."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from aortaflow.anatomy.landmarks import Landmarks
from aortaflow.core.exam import Identity
from aortaflow.core.mask import Mask
from aortaflow.core.output import Output
from aortaflow.core.parameters import Parameters, check_keywords
from aortaflow.core.threads import one_blas_thread
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.haemodynamics.parameters import AnalysisParameters
from aortaflow.io.masks import read_mask
from aortaflow.io.parameters import ReadParameters
from aortaflow.results.analysis import analyse
from aortaflow.results.export import write_results
from aortaflow.results.folder import results_output
from aortaflow.results.measurements import Analysis, PlacedPlane, checked_plane
from aortaflow.segmentation.parameters import SegmentationParameters
from AortaFlowSegLib.scene import flows
from AortaFlowSegLib.scene.exams import input_files
from AortaFlowSegLib.scene.logic import preparation_with
from AortaFlowSegLib.scene.nodes import Node
from AortaFlowSegLib.scene.segmentations import TRUTH_COLOUR, add_mask
from AortaFlowSegLib.scene.sequences import proxy_of
from AortaFlowSegLib.scene.settings import SEG_MODULE, Settings
from AortaFlowWSSLib.scene import display, markups, raters
from AortaFlowWSSLib.scene.markups import landmarks_of, set_landmarks
from AortaFlowWSSLib.scene.request import CONTOUR, SYSTOLE, TRUTH, Choice, Request, choose, settings_of
from AortaFlowWSSLib.scene.results import PATHLINES, Result, current_record, store_result


def exported_analysis(result: Result, *, identify: bool) -> Analysis:
    identity = Settings(SEG_MODULE, result.flow).value("identity") if identify else None
    return replace(result.analysis, identity=identity and Identity(**identity))


def recorded_parameters(result: Result) -> list[Parameters]:
    history = result.facts["history"]
    segmenting = [SegmentationParameters.picked_from(history["segmenting"])] if history["segmenting"] else []
    return [ReadParameters.picked_from(history["reading"]), *segmenting]


def output_for(result: Result, folder: Path, *, overwrite: bool = False) -> Output:
    masks = [each.mask for each in (result.stored.measured, result.stored.truth) if each]
    return results_output(folder, inputs=input_files(result.flow), masks=masks, overwrite=overwrite)


@one_blas_thread()
def export(
    result: Result, folder: str | Path, *, identify: bool, overwrite: bool = False, **options: Any
) -> None:
    """`options` are those of `write_results`."""
    analysis, parameters = exported_analysis(result, identify=identify), recorded_parameters(result)
    with output_for(result, Path(folder).expanduser(), overwrite=overwrite).staged() as scratch:
        write_results(analysis, scratch, identify=identify, parameters=parameters, **options)


@one_blas_thread()
def show_pathlines(result: Result, plane: str | None) -> Node:
    model = display.add_lines(result, plane or PATHLINES, result.analysis.trails(plane))
    display.reveal(result)
    return model


@one_blas_thread()
def compute(
    node: Node,
    aorta: Node,
    truth: Node | str | Path | Sequence[Node | str | Path] | None = None,
    *,
    label: str | int | None = None,
    truth_label: str | int | None = None,
    landmarks: Landmarks | None = None,
    planes: Sequence[PlacedPlane] | None = None,
    **keywords: Any,
) -> Result:
    """The scene changes only once the analysis has succeeded. What was used then shows in the panel."""
    check_keywords(keywords, AnalysisParameters, PreparationParameters)
    flow, contour = flows.flow_from(node), _choice(aorta, label)
    given = truth if isinstance(truth, list | tuple) else [] if truth is None else [truth]
    mask, true_masks = contour.mask(flow), [_truth_in(each, truth_label, flow) for each in given]
    true_mask, agreements = next(iter(true_masks), None), raters.Agreements()
    if len(given) > 1:
        true_mask, agreements = raters.merged({f"Rater {n}": each for n, each in enumerate(true_masks, 1)})
    request = Request.of(
        flow,
        mask,
        true_mask,
        node=contour.node,
        parameters=AnalysisParameters.picked_from(keywords),
        landmarks=landmarks or landmarks_of(flow),
        switches=preparation_with(flow, keywords),
    )
    placed = None if planes is None else list(map(checked_plane, planes))
    prepared = request.preparation.run(flow)
    analysis = analyse(prepared, mask, request.parameters, truth=true_mask, landmarks=request.landmarks)

    result = store_result(analysis, request, keep=True)
    choose(flow, CONTOUR, contour)
    if true_mask and (agreements or isinstance(given[0], str | Path)):
        added = add_mask(true_mask, flow, name="consensus" if agreements else "truth", colour=TRUTH_COLOUR)
        raters.note_agreement(added, agreements)
        choose(flow, TRUTH, Choice(added))
    else:
        choose(flow, TRUTH, _choice(given[0], truth_label) if given else Choice())
    settings_of(flow).write(asdict(request.parameters) | {SYSTOLE: request.preparation.parameters.frame})
    if landmarks is not None:
        set_landmarks(flow, landmarks)
    if placed is not None:
        markups.remove_markups(flow, markups.PLANE)
        for point, normal in placed:
            markups.add_plane(flow, analysis, point, normal)
    flows.set_current_flow(flow)
    display.paint(result)
    display.present(result)
    return result


def result_of(node: Node) -> Result | None:
    record = current_record(flows.flow_from(node))
    return record and Result(record)


def _truth_in(source: Node | str | Path, label: str | int | None, flow: Node) -> Mask:
    if isinstance(source, str | Path):
        return read_mask(Path(source).expanduser(), label=None if label is None else str(label))
    return _choice(source, label).mask(flow)


def _choice(node: Node, label: str | int | None) -> Choice:
    """A sequence of masks stands for its proxy, which is what the panel's lists hold."""
    is_sequence = hasattr(node, "IsA") and node.IsA(flows.SEQUENCE)
    return Choice((is_sequence and proxy_of(node)) or node, None if label is None else str(label))
