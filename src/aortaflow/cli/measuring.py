"""The commands that end in numbers. Each imports its numerics when it runs, so that `--help` is quick."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from aortaflow.cli.terminal import (
    EXISTING,
    CommandInSteps,
    echo_table,
    label_option,
    landmarks_option,
    options_of,
    out_option,
    scheduler_option,
    truth_label_option,
    warn,
    warn_of_unused_methods,
    warn_unused,
    workers_option,
)
from aortaflow.cohort.parameters import StudyParameters, listed
from aortaflow.core.errors import InputError
from aortaflow.core.progress import part, progress_bar
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.haemodynamics.parameters import AnalysisParameters
from aortaflow.io.parameters import ReadParameters
from aortaflow.segmentation.parameters import SegmentationParameters, unused_by
from aortaflow.training.parameters import TrainingParameters

if TYPE_CHECKING:
    from aortaflow.results.tables import Table

# The columns that fit a terminal; the files hold the rest.
SHOWN = {
    "segments": ("segment", "max_diameter_mm", "peak_velocity_cm_s", "net_flow_ml", "wss_peak_pa"),
    "regions": (
        "region",
        "wss_peak_pa",
        "wss_mean_pa",
        "parabola_wss_mean_pa",
        "net_flow_ml",
        "max_diameter_mm",
    ),
    "shunt": ("flows", "qp_qs"),
    "stenosis": ("jet", "peak_velocity_cm_s", "peak_gradient_mmhg", "mean_gradient_mmhg"),
    "pressure": ("path", "peak_drop_mmhg", "mean_drop_mmhg"),
    "comparison": ("region", "dice", "hausdorff_mm", "wss_max_difference_pa"),
}

report_option = click.option("--report/--no-report", default=True, help="Write report.html, or leave it out.")


def _planes(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[Any]:
    planes = []
    for text in texts:
        try:
            numbers = [float(each) for each in text.split(",")]
        except ValueError:
            numbers = []
        if len(numbers) not in (3, 6):
            raise click.BadParameter(f"give three numbers or six, with commas between them, not {text}.")
        planes.append((numbers[:3], numbers[3:] or None))
    return planes


def result_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(
        (
            out_option("Folder for the results.", folder=True),
            click.option("--truth", type=EXISTING, help="A ground-truth mask to compare with."),
            truth_label_option,
            landmarks_option,
            click.option(
                "--plane",
                "planes",
                multiple=True,
                callback=_planes,
                metavar="R,A,S[,NR,NA,NS]",
                help="A further plane: an RAS point in mm, and its normal unless it lies across the vessel. "
                "Repeat for more; they are named plane_1 and on.",
            ),
            click.option(
                "--pathlines-from",
                metavar="PLANE",
                help="Start pathlines at a plane, such as sinuses or plane_1.",
            ),
            click.option("--movie", is_flag=True, help="Write pathlines.gif, a loop for a slide."),
            click.option(
                "--paraview", is_flag=True, help="Write velocity, pressure and wall as a time series."
            ),
            report_option,
            click.option(
                "--identify", is_flag=True, help="Put the patient and the study date on the report."
            ),
            options_of(AnalysisParameters, ReadParameters, PreparationParameters),
        )
    ):
        command = option(command)
    return command


@click.command(cls=CommandInSteps)
@click.argument("exam", type=EXISTING)
@click.argument("mask", type=EXISTING)
@label_option
@result_options
def wss(**options: Any) -> None:
    """Measure wall shear stress, flow, diameter, pressure and energy in a mask."""
    _run(**options)


@click.command(cls=CommandInSteps)
@click.argument("exam", type=EXISTING)
@result_options
@options_of(SegmentationParameters)
def analyse(**options: Any) -> None:
    """Segment the aorta, then measure it."""
    _run(**options)


@click.command(cls=CommandInSteps)
@out_option("Folder for the exam, its truth and the results.", folder=True, default="aortaflow-demo")
@report_option
@options_of(SegmentationParameters, AnalysisParameters)
def demo(out: Path, **options: Any) -> None:
    """Simulate an exam, then analyse it against its truth."""
    from aortaflow.cohort.simulated import write_demo

    _check_folder(out, options, truth=True)
    with progress_bar() as progress:
        progress("Simulating an exam", 0)
        exam, truth = write_demo(out, overwrite=options["overwrite"])
    _run(exam=exam, truth=truth, out=out, **options)


@click.command(cls=CommandInSteps)
@click.argument("folder", type=EXISTING)
@out_option("Folder for the results. A second run into it does only what has changed.", folder=True)
@options_of(StudyParameters)
@scheduler_option
@workers_option
@label_option
@truth_label_option
# One RR for all would replace each patient's own; patients.csv gives those that the files lack.
@options_of(AnalysisParameters, ReadParameters, PreparationParameters, without=["rr_ms"])
@options_of(SegmentationParameters, without=["method", "model", "all_frames"])
@options_of(TrainingParameters, without=["folds", "leave_one_out"])
def study(
    folder: Path, out: Path, overwrite: bool, scheduler: str | None, workers: int | None, **options: Any
) -> None:
    """Run every method on a cohort: the paper's Table 1, and every biomarker.

    FOLDER has a subfolder per patient with `exam` or `exam.zip`, and `truth.*` or several `rater*.*`.
    """
    from aortaflow.cohort.page import PAGE_FILE, mean_and_sd
    from aortaflow.cohort.run import run_study
    from aortaflow.jobs.executors import executor_for

    _warn_of_unused_in_study(StudyParameters.picked_from(options), scheduler)
    with executor_for(scheduler, workers) as executor, progress_bar(log=True) as progress:
        found = run_study(folder, out, options, executor, overwrite=overwrite, progress=progress)
    warn(": ".join(filter(None, problem)) for problem in found.problems())
    if found.notices:
        warn([f"Read the warnings on single patients at the end of {PAGE_FILE}."])
    if not any(each.record for each in found.outcomes):
        raise InputError(f"No patient could be analysed. {out / 'problems.csv'} lists the causes.")
    names = list(found.table[0].summaries) if found.table else []
    rows = [
        (row.measure.title, *(mean_and_sd(row.measure, row.summaries[name]) for name in names))
        for row in found.table
        if row.region == "whole"
    ]
    if names:
        echo_table([("Whole aorta", *names), *rows])
    click.echo(f"Results: {out / PAGE_FILE}")


def _warn_of_unused_in_study(parameters: StudyParameters, scheduler: str | None) -> None:
    chosen = [each if each == "level-set" else "unet" for each in listed(parameters.methods)]
    warn_of_unused_methods(*chosen, *["unet"] * parameters.leave_one_out)
    if not parameters.leave_one_out:
        warn_unused(TrainingParameters.declarations().keys() - {"leave_one_out"}, "without --leave-one-out")
    if not parameters.others:
        warn_unused(["label"], "without --others; the truth's is --truth-label")
    if scheduler:
        warn_unused(["workers"], "with --scheduler")


def _check_folder(out: Path, options: dict[str, Any], *, truth: bool) -> None:
    from aortaflow.results.export import MOVIE_FILE
    from aortaflow.results.folder import results_output, usual_files
    from aortaflow.results.moving import COLLECTION, PARAVIEW_FOLDER

    inputs = [each for each in options.values() if isinstance(each, Path)]
    names = usual_files(
        report=options["report"],
        truth=truth,
        mask="mask" not in options,
        moving=options.get("all_frames", False),
    )
    extras = {"movie": MOVIE_FILE, "paraview": f"{PARAVIEW_FOLDER}/{COLLECTION}"}
    names += [name for option, name in extras.items() if options.get(option)]
    results_output(out, inputs=inputs, overwrite=options["overwrite"]).check(names)


def _check_pathlines_from(name: str | None, placed: int) -> None:
    """Before the long work. Whether this aorta has the plane shows only afterwards."""
    from aortaflow.anatomy.regions import PLANES

    names = (*PLANES, *(f"plane_{number + 1}" for number in range(placed)))
    if name is not None and name not in names:
        raise InputError(f"Pathlines cannot start at {name}. Choose from: {', '.join(names)}.")


def _run(*, out: Path, identify: bool = False, **options: Any) -> None:
    from aortaflow.results import pipeline
    from aortaflow.results.notes import landmark_notes, method_notes
    from aortaflow.results.tables import tables

    _check_pathlines_from(options.get("pathlines_from"), len(options.get("planes", ())))
    _check_folder(out, options, truth=bool(options.get("truth")))
    report, overwrite = options.pop("report"), options.pop("overwrite")
    extras = {name: options.pop(name) for name in ("movie", "paraview", "pathlines_from") if name in options}
    if method := options.get("method"):
        warn_of_unused_methods(method)
        unused = unused_by(method)
        options = {name: value for name, value in options.items() if name not in unused}
    if not options.get("truth"):
        warn_unused(["truth_label"], "without --truth")
        options.pop("truth_label", None)
    if not report:
        warn_unused(["identify"], "with --no-report")
    with progress_bar() as progress:
        result = pipeline.analyse(**options, progress=part(progress, 0, 0.8))
        result.save(
            out,
            report=report,
            identify=identify,
            overwrite=overwrite,
            progress=part(progress, 0.8, 1),
            **extras,
        )
    analysis = result.analysis
    warn(each.text for each in analysis.findings)
    found = tables(analysis)
    for name, keys in SHOWN.items():
        if name in found:
            _echo(found[name], keys)
    click.echo("\n".join((*landmark_notes(analysis), *method_notes(analysis))))
    click.echo(f"Results: {out / 'report.html' if report else out}")


def _echo(table: "Table", keys: tuple[str, ...]) -> None:
    """Some columns of a table. A figure that a notice undermines gets a star and a footnote."""
    shown = [index for index, column in enumerate(table.columns) if column.key in keys]
    cells = [[row[index] for index in shown] for row in table.rows]
    titles = [table.columns[index].title for index in shown]
    echo_table([titles, *([cell.text + "*" * bool(cell.flags) for cell in row] for row in cells)])
    for caveat in dict.fromkeys(flag.text for row in cells for cell in row for flag in cell.flags):
        click.echo(f"* {caveat}")
    click.echo()


COMMANDS = (demo, analyse, wss, study)
