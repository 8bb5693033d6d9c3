"""What an export needs of the scene besides the analysis."""

from dataclasses import replace
from pathlib import Path

from AortaFlowSegLib.blas import one_blas_thread
from AortaFlowSegLib.exam import Identity
from AortaFlowSegLib.formats.parameters import ReadParameters
from AortaFlowSegLib.parameters import Parameters
from AortaFlowSegLib.scene.settings import SEG_MODULE, Settings
from AortaFlowSegLib.scene.sources import input_files
from AortaFlowSegLib.segmentation.parameters import SegmentationParameters
from AortaFlowWSSLib.analysis import Analysis
from AortaFlowWSSLib.export.results import results_folder, write_results
from AortaFlowWSSLib.scene.results import Result


def exported_analysis(result: Result, *, identify: bool) -> Analysis:
    identity = Settings(SEG_MODULE, result.flow).value("identity") if identify else None
    return replace(result.analysis, identity=identity and Identity(**identity))


def recorded_parameters(result: Result) -> list[Parameters]:
    history = result.facts["history"]
    segmenting = [SegmentationParameters.picked_from(history["segmenting"])] if history["segmenting"] else []
    return [ReadParameters.picked_from(history["reading"]), *segmenting]


@one_blas_thread()
def export(result: Result, folder: str | Path, *, report: bool, identify: bool) -> None:
    analysis, parameters = exported_analysis(result, identify=identify), recorded_parameters(result)
    with results_folder(Path(folder).expanduser(), inputs=input_files(result.flow)) as scratch:
        write_results(analysis, scratch, report=report, identify=identify, parameters=parameters)
