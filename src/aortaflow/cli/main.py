"""The `aortaflow` command."""

import io
import sys
from typing import NoReturn

import click

from aortaflow import __version__
from aortaflow.cli import exams as segmentation_commands
from aortaflow.cli import measuring as wss_commands
from aortaflow.core.errors import InputError
from aortaflow.core.threads import tune_own_process

FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130


@click.group(
    commands=[*wss_commands.COMMANDS, *segmentation_commands.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="AortaFlow")
def aortaflow() -> None:
    """Segment the aorta in 4D flow MRI and map its wall shear stress. For research use only.

    EXAM is a folder, a zip or one file of an exam. Start with `aortaflow demo`.
    """


def main(arguments: list[str] | None = None) -> None:
    tune_own_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A Windows pipe cannot encode δ or ≥.
        sys.stdout.reconfigure(errors="replace")
    try:
        aortaflow.main(arguments, "aortaflow", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        _stop(f"Error: {error.format_message()}", BAD_INPUT)
    except InputError as error:
        _stop(f"Error: {error}", BAD_INPUT)
    except OSError as error:
        _stop(f"Error: {error}", BAD_INPUT)
    except MemoryError:
        _stop("Error: There is not enough memory. Close other programs and try again.", FAILED)
    except click.Abort:
        _stop("Stopped.", INTERRUPTED)


def _stop(message: str, status: int) -> NoReturn:
    click.echo(message, err=True)
    sys.exit(status)
