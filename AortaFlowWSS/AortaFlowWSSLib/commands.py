"""The commands that end in numbers. Each imports its numerics when it runs, so that `--help` is quick."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.formats.parameters import ReadParameters
from AortaFlowSegLib.preparation.parameters import PreparationParameters
from AortaFlowSegLib.segmentation.parameters import SegmentationParameters
from AortaFlowSegLib.terminal import (
    EXISTING,
    echo_table,
    label_option,
    landmarks_option,
    options_of,
    out_option,
    progress_bar,
    scheduler_option,
    truth_label_option,
    warn,
    workers_option,
)
from AortaFlowSegLib.training.parameters import TrainingParameters
from AortaFlowWSSLib.parameters import AnalysisParameters
from AortaFlowWSSLib.study.parameters import StudyParameters

if TYPE_CHECKING:
    from AortaFlowWSSLib.export.table import Table

# The columns that fit a terminal; the files hold the rest.
SHOWN = ("region", "wss_mean_pa", "wss_p95_pa", "wss_max_pa", "net_flow_ml", "max_diameter_mm")
SHOWN_WITH_TRUTH = ("region", "dice", "hausdorff_mm", "wss_max_difference_pa")

report_option = click.option("--report/--no-report", default=True, help="Write report.html, or leave it out.")


def result_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(
        (
            out_option("Folder for the results.", folder=True),
            click.option("--truth", type=EXISTING, help="A ground-truth mask to compare with."),
            truth_label_option,
            landmarks_option,
            report_option,
            click.option(
                "--identify", is_flag=True, help="Put the patient and the study date on the report."
            ),
            options_of(AnalysisParameters, ReadParameters, PreparationParameters),
        )
    ):
        command = option(command)
    return command


@click.command()
@click.argument("exam", type=EXISTING)
@click.argument("mask", type=EXISTING)
@label_option
@result_options
def wss(**options: Any) -> None:
    """Measure wall shear stress, flow and diameter in a mask."""
    _run(**options)


@click.command()
@click.argument("exam", type=EXISTING)
@result_options
@options_of(SegmentationParameters)
def analyse(**options: Any) -> None:
    """Segment the aorta, then measure it."""
    _run(**options)


@click.command()
@out_option("Folder for the exam, its truth and the results.", folder=True, default="aortaflow-demo")
@report_option
@options_of(SegmentationParameters, AnalysisParameters)
def demo(out: Path, **options: Any) -> None:
    """Simulate an exam, then analyse it against its truth."""
    from AortaFlowSegLib.simulation.cohort import write_demo

    with progress_bar() as progress:
        progress("Simulating an exam", 0)
        exam, truth = write_demo(out)
    _run(exam=exam, truth=truth, out=out, **options)


@click.command()
@click.argument("folder", type=EXISTING)
@out_option("Folder for the results. A second run into it does only what has changed.", folder=True)
@options_of(StudyParameters)
@scheduler_option
@workers_option
@label_option
@truth_label_option
@options_of(AnalysisParameters, ReadParameters, PreparationParameters)
@options_of(SegmentationParameters, without=["method", "model", "all_frames"])
@options_of(TrainingParameters, without=["folds", "leave_one_out"])
def study(folder: Path, out: Path, scheduler: str | None, workers: int | None, **options: Any) -> None:
    """Run every method on a cohort: the paper's Table 1, and every biomarker.

    FOLDER has a subfolder per patient with `exam` or `exam.zip`, and `truth.*` or several `rater*.*`.
    """
    from AortaFlowSegLib.executors import executor_for
    from AortaFlowWSSLib.study.page import PAGE_FILE, mean_and_sd
    from AortaFlowWSSLib.study.run import run_study

    with executor_for(scheduler, workers) as executor, progress_bar() as progress:
        found = run_study(folder, out, options, executor, progress=progress)
    warn(f"{', '.join(filter(None, who))}: {cause}" for *who, cause in found.problems())
    if not any(each.record for each in found.outcomes):
        raise InputError(f"No patient could be analysed. {out / 'problems.csv'} lists the causes.")
    rows = [
        (row.measure.title, *(mean_and_sd(row.measure, each) for each in row.summaries.values()))
        for row in found.table
        if row.region == "whole"
    ]
    if rows:
        echo_table([("Whole aorta", *found.table[0].summaries), *rows])
    click.echo(f"Results: {out / PAGE_FILE}")


def _run(*, out: Path, report: bool, identify: bool = False, **options: Any) -> None:
    from AortaFlowWSSLib.export.notes import method_notes
    from AortaFlowWSSLib.export.tables import tables
    from AortaFlowWSSLib.pipeline import Sources, analyse_files

    sources = Sources(**{each.name: options[each.name] for each in fields(Sources) if each.name in options})
    with progress_bar() as progress:
        analysis = analyse_files(sources, out, options, report=report, identify=identify, progress=progress)
    warn(analysis.warnings)
    found = tables(analysis)
    for name, keys in (("regions", SHOWN), ("comparison", SHOWN_WITH_TRUTH)):
        if name in found:
            _echo(found[name], keys)
    click.echo("\n".join(method_notes(analysis)))
    click.echo(f"Results: {out / 'report.html' if report else out}")


def _echo(table: "Table", keys: tuple[str, ...]) -> None:
    """Some columns of a table. A figure that the acquisition undermines gets a star and a footnote."""
    shown = [index for index, column in enumerate(table.columns) if column.key in keys]
    cells = [[row[index] for index in shown] for row in table.rows]
    titles = [table.columns[index].title for index in shown]
    echo_table([titles, *([cell.text + "*" * bool(cell.flags) for cell in row] for row in cells)])
    for caveat in dict.fromkeys(flag.caveat for row in cells for cell in row for flag in cell.flags):
        click.echo(f"* {caveat}")
    click.echo()


COMMANDS = (demo, analyse, wss, study)
