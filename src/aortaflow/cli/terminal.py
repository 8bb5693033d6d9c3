"""What the commands share: options from declared parameters, a progress bar, and messages."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from aortaflow.cohort.parameters import StudyParameters
from aortaflow.core.parameters import Declaration, Parameters
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.haemodynamics.parameters import AnalysisParameters
from aortaflow.io.parameters import ReadParameters
from aortaflow.segmentation.parameters import (
    METHOD_PARAMETERS,
    SegmentationParameters,
)
from aortaflow.training.parameters import TrainingParameters

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

EXISTING = click.Path(exists=True, path_type=Path)
SHORT_NAMES = {"rr_ms": "--rr"}
# Each step's heading in --help, its parameters, and its other options.
STEPS: dict[str, tuple[type[Parameters], tuple[str, ...]]] = {
    "Study": (StudyParameters, ("scheduler", "workers")),
    "Reading": (ReadParameters, ()),
    "Corrections": (PreparationParameters, ()),
    "Segmentation": (SegmentationParameters, ()),
    "Training": (TrainingParameters, ()),
    "Measuring": (AnalysisParameters, ("label", "truth", "truth_label", "landmarks", "planes")),
    "Output": (Parameters, ("out", "overwrite", "report", "identify", "movie", "paraview", "pathlines_from")),
}


class CommandInSteps(click.Command):
    """Lists its options by step."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        left = {each.name: row for each in self.get_params(ctx) if (row := each.get_help_record(ctx))}
        steps = {title: [*cls.declarations(), *others] for title, (cls, others) in STEPS.items()}
        for title, names in (*steps.items(), ("Other options", list(left))):
            if rows := [left.pop(name) for name in names if name in left]:
                with formatter.section(title):
                    formatter.write_dl(rows)


def options_of(*classes: type[Parameters], without: Sequence[str] = ()) -> Decorator:
    """One option for each parameter. The parameter checks its own range."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for declared in reversed([each for cls in classes for each in cls.declarations().values()]):
            if declared.name not in without:
                command = _option(declared)(command)
        return command

    return decorate


def _option(declared: Declaration) -> Decorator:
    word = declared.name.replace("_", "-")
    flag = f"--{word}/--no-{word}" if declared.kind is bool else SHORT_NAMES.get(declared.name, f"--{word}")
    limits = "{:g} to {:g}".format(*declared.limits) if declared.limits else ""
    scale = f"{limits} {declared.unit}".strip()
    return click.option(
        flag,
        declared.name,
        type=click.Choice(declared.choices) if declared.choices else declared.kind,
        default=declared.default,
        show_default=True,
        help=f"{declared.help} ({scale})" if scale else declared.help,
    )


def out_option(help: str, *, folder: bool, default: str | None = None) -> Decorator:
    path = click.Path(file_okay=not folder, dir_okay=folder, path_type=Path)
    given: dict[str, Any] = {"default": default, "show_default": True} if default else {"required": True}
    overwrite = click.option(
        "--overwrite",
        is_flag=True,
        help="Replace or remove files in the way that AortaFlow did not write, or that have been changed.",
    )
    return lambda command: click.option("--out", type=path, help=help, **given)(overwrite(command))


label_option = click.option("--label", help="Name or value of the aorta, in a mask file that holds several.")
truth_label_option = click.option("--truth-label", help="The same, for the ground truth.")
landmarks_option = click.option(
    "--landmarks", type=EXISTING, help="A landmarks.json that places the valve, arch end or diaphragm."
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="A Dask scheduler whose workers see the same folders."
)
workers_option = click.option(
    "--workers", type=click.IntRange(1), help="Local processes. By default one per core, up to four."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")


def warn_unused(names: Iterable[str], reason: str) -> None:
    """Of those among these parameters that the user typed."""
    context, unused = click.get_current_context(), set(names)
    warn(
        f"{'/'.join([*each.opts, *each.secondary_opts])} has no effect {reason}."
        for each in context.command.params
        if each.name in unused and context.get_parameter_source(each.name) is ParameterSource.COMMANDLINE
    )


def warn_of_unused_methods(*chosen: str) -> None:
    for method, name in (("level-set", "level set"), ("unet", "U-Net")):
        if method not in chosen:
            warn_unused(METHOD_PARAMETERS[method].declarations(), f"here, since the {name} is not chosen")


def warn(warnings: Iterable[str]) -> None:
    for warning in dict.fromkeys(warnings):
        click.echo(f"Warning: {warning}", err=True)


def echo_table(rows: Sequence[Sequence[str]]) -> None:
    """Columns of text: the first to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *others in rows:
        cells = (text.rjust(width) for text, width in zip(others, widths[1:], strict=True))
        click.echo("  ".join([first.ljust(widths[0]), *cells]).rstrip())
