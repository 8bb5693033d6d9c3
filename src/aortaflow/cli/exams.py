"""The commands up to a mask. Each imports its numerics when it runs, so that `--help` is quick."""

import json
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from aortaflow.cli.terminal import (
    EXISTING,
    echo_table,
    json_option,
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
from aortaflow.core.metrics import AGREEMENT
from aortaflow.core.output import Output, fingerprint
from aortaflow.core.progress import part, progress_bar
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.io.parameters import ReadParameters
from aortaflow.segmentation.parameters import SegmentationParameters
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.training.parameters import TrainingParameters


@click.command()
@click.argument("exam", type=EXISTING)
@json_option
@options_of(ReadParameters)
def info(exam: Path, as_json: bool, **options: Any) -> None:
    """Describe an exam. The shape and spacing run along columns, rows and slices."""
    from aortaflow.io.reading import read_exam

    with progress_bar() as progress:
        found = read_exam(exam, ReadParameters(**options), progress=progress)
    warn(found.warnings)
    facts = found.facts()
    if as_json:
        click.echo(json.dumps(facts, indent=2))
        return
    for name, value in facts.items():
        text = " ".join(f"{each:g}" for each in value) if isinstance(value, list) else value
        click.echo(f"{name:<12}{'unknown' if value is None else text}")


@click.command()
@click.argument("exam", type=EXISTING)
@out_option("Folder for magnitude.seq.nrrd and velocity.seq.nrrd.", folder=True)
@click.option("--corrected", is_flag=True, help="Write the corrected velocities, marked as such.")
@options_of(ReadParameters, PreparationParameters, without=["frame"])
def convert(exam: Path, out: Path, overwrite: bool, corrected: bool, **options: Any) -> None:
    """Write an exam as Slicer sequences, in LPS and mm/s."""
    from aortaflow.corrections.prepare import prepare
    from aortaflow.io.reading import read_exam_and_files
    from aortaflow.io.sequences import MAGNITUDE_FILE, VELOCITY_FILE, write_sequences

    if not corrected and options["corrections"]:
        warn_unused(PreparationParameters.declarations(), "without --corrected")
    # No run: the sequences may be the only copy of an exam, so no other command may replace them.
    output, names = Output(out, overwrite=overwrite), [MAGNITUDE_FILE, VELOCITY_FILE]
    # Among the exam's own files, only reading tells whether those in the way are inputs.
    if not out.resolve().is_relative_to((exam if exam.is_dir() else exam.parent).resolve()):
        output.check(names)
    with progress_bar() as progress:
        found, inputs = read_exam_and_files(
            exam, ReadParameters.picked_from(options), progress=part(progress, 0, 0.3)
        )
        output = replace(output, inputs=inputs)
        output.check(names)
        if corrected:
            prepared = prepare(
                found, PreparationParameters.picked_from(options), progress=part(progress, 0.3, 0.4)
            )
            found = replace(prepared.exam, notices=prepared.notices)
        with output.staged() as scratch:
            write_sequences(found, scratch, progress=part(progress, 0.4, 1))
    warn(found.warnings)


@click.command()
@click.argument("exam", type=EXISTING)
@out_option("The mask: .seg.nrrd, .nrrd, .nii, .nii.gz or .mha; .seq.nrrd with --all-frames.", folder=False)
@options_of(SegmentationParameters, ReadParameters, PreparationParameters)
def segment(exam: Path, out: Path, overwrite: bool, **options: Any) -> None:
    """Segment the aorta."""
    from aortaflow.corrections.correction_report import with_residual_aliasing
    from aortaflow.corrections.prepare import open_exam
    from aortaflow.io.masks import check_mask_path, write_mask
    from aortaflow.segmentation.draft import segment

    parameters = SegmentationParameters.picked_from(options)
    check_mask_path(out, every_frame=parameters.all_frames)
    output = _mask_output(out, [exam], overwrite)
    warn_of_unused_methods(parameters.method)
    with progress_bar() as progress:
        prepared, inputs = open_exam(exam, options, progress=part(progress, 0, 0.6))
        mask = segment(prepared, parameters, progress=part(progress, 0.6, 1))
        with replace(output, inputs=inputs).staged() as scratch:
            write_mask(mask, scratch / out.name, times_ms=prepared.exam.times_ms)
    warn((*with_residual_aliasing(prepared, mask).warnings, *mask.warnings))
    click.echo(f"Aorta of {mask.volume_ml:.0f} ml in frame {mask.frame}: {out}")


def _mask_output(out: Path, inputs: Sequence[Path], overwrite: bool) -> Output:
    """Checked before the long work. Each mask is a run of its own, so that many can share a folder."""
    output = Output(out.parent, run=fingerprint(mask=out.name), inputs=inputs, overwrite=overwrite)
    output.check([out.name])
    return output


@click.command()
@click.argument("mask", type=EXISTING)
@click.argument("truth", type=EXISTING)
@json_option
@label_option
@truth_label_option
@landmarks_option
def compare(
    mask: Path, truth: Path, as_json: bool, label: str | None, truth_label: str | None, landmarks: Path | None
) -> None:
    """Score a mask against a ground truth, per region."""
    from aortaflow.anatomy.branches import branch_voxels
    from aortaflow.anatomy.landmarks import read_landmarks
    from aortaflow.anatomy.regions import find_anatomy
    from aortaflow.io.masks import read_mask
    from aortaflow.results.agreement import WITHOUT_BRANCHES, compare

    ours, theirs = read_mask(mask, label=label), read_mask(truth, label=truth_label)
    scores = compare(ours, theirs, find_anatomy(theirs, read_landmarks(landmarks)) if landmarks else None)
    if branch_voxels(theirs).any():
        click.echo(WITHOUT_BRANCHES, err=True)
    figures = {
        name: {each.key: getattr(score, each.key) for each in AGREEMENT} for name, score in scores.items()
    }
    if as_json:
        click.echo(json.dumps(figures, indent=2))
        return
    rows = [
        (name, *(f"{value:.3f}" if key == "dice" else f"{value:.1f}" for key, value in each.items()))
        for name, each in figures.items()
    ]
    echo_table([("Region", "Dice", "Hausdorff (mm)", "95th percentile (mm)", "Mean distance (mm)"), *rows])


@click.command()
@click.argument("masks", type=EXISTING, nargs=-1, required=True)
@out_option("The merged mask; .seq.nrrd for masks of every frame.", folder=False)
@label_option
def consensus(masks: tuple[Path, ...], out: Path, overwrite: bool, label: str | None) -> None:
    """Merge raters' masks: by STAPLE, or midway where they are evenly split."""
    from aortaflow.io.files import disk_file
    from aortaflow.io.masks import check_mask_path, read_mask, write_mask
    from aortaflow.io.volume_exams import read_volume
    from aortaflow.results.agreement import compare, consensus

    output = _mask_output(out, masks, overwrite)
    raters = [read_mask(path, label=label) for path in masks]
    moving = [each.every_frame is not None for each in raters]
    check_mask_path(out, every_frame=all(moving))
    merged = consensus(raters)
    scores = [compare(rater, merged)["whole"] for rater in raters]
    timed = all(moving) and masks[0].name.lower().endswith(".seq.nrrd")
    times_ms = read_volume(disk_file(masks[0])).times_ms if timed else None
    with output.staged() as scratch:
        write_mask(merged, scratch / out.name, times_ms=times_ms)
    if any(moving) and not all(moving):
        warn(["Only some of the masks hold every frame, so the consensus holds one."])
    rows = [
        (str(path), f"{rater.volume_ml:.0f}", f"{score.dice:.3f}", f"{score.hausdorff_mm:.1f}")
        for path, rater, score in zip(masks, raters, scores, strict=True)
    ]
    echo_table([("Rater", "Volume (ml)", "Dice with the consensus", "Hausdorff (mm)"), *rows])
    click.echo(f"Consensus of {merged.volume_ml:.0f} ml: {out}")


@click.command()
@click.argument("folder", type=EXISTING)
@out_option("The model's .onnx file. A loss plot and a record go beside it.", folder=False)
@options_of(TrainingParameters)
@scheduler_option
@workers_option
@truth_label_option
@options_of(ReadParameters, PreparationParameters)
def train(
    folder: Path, out: Path, overwrite: bool, scheduler: str | None, workers: int | None, **options: Any
) -> None:
    """Train a U-Net on a cohort, or fine-tune one.

    FOLDER has a subfolder per patient with `exam` or `exam.zip`, and `truth.*` or several `rater*.*`.
    Folds run in turn, unless --workers or --scheduler is given.
    """
    from aortaflow.jobs.executors import executor_for
    from aortaflow.training.parameters import require_torch

    parameters = TrainingParameters.picked_from(options)
    require_torch()
    from aortaflow.training.train import train

    if scheduler:
        warn_unused(["workers"], "with --scheduler")
    reading = {name: value for name, value in options.items() if name not in parameters.by_name()}
    pool = executor_for(scheduler, workers) if scheduler or workers else nullcontext()
    with pool as executor, progress_bar() as progress:
        trained = train(
            folder,
            out,
            parameters,
            options=reading,
            executor=executor,
            overwrite=overwrite,
            progress=progress,
        )
    warn(trained.warnings)
    click.echo("\n".join(trained.summary))


@click.command()
@out_option("Folder for the cohort.", folder=True)
@click.option("--count", type=click.IntRange(1, 10_000), required=True, help="How many patients.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Of the first patient.")
@options_of(SimulationParameters)
def simulate(out: Path, overwrite: bool, count: int, seed: int, **options: Any) -> None:
    """Write simulated exams with their truths, a subfolder each."""
    from aortaflow.cohort.simulated import write_cohort

    with progress_bar() as progress:
        write_cohort(
            out, count, seed, SimulationParameters(**options), overwrite=overwrite, progress=progress
        )


COMMANDS = (info, convert, segment, compare, consensus, train, simulate)
