"""Python packages that Slicer lacks, installed on first use and only with the user's consent."""

import importlib.metadata
import platform
import sys
from collections.abc import Callable
from subprocess import CalledProcessError
from typing import TypeVar

import slicer
from packaging.requirements import Requirement
from slicer.i18n import tr as _

from aortaflow.core.errors import InputError
from aortaflow.core.packages import REQUIREMENTS, MissingPackage

TITLE = "AortaFlow"
ONNXRUNTIME = REQUIREMENTS["onnxruntime"]
PYDICOM = "pydicom>=3.0.1"  # 3.0.0 downloads files as it is imported

Value = TypeVar("Value")


def ensure_pydicom() -> None:
    ensure_packages(_("AortaFlow"), PYDICOM)


def has_pydicom() -> bool:
    return _installed(Requirement(PYDICOM))


def offering_packages(work: Callable[[], Value]) -> Value:
    """Do the work, and again once the package that it found missing has been installed."""
    try:
        return work()
    except MissingPackage as error:
        ensure_packages(_(error.purpose), error.requirement)
    return work()


def ensure_method(method: str) -> None:
    if method == "unet":
        ensure_packages(_("The U-Net"), ONNXRUNTIME, otherwise=_("The level set needs no installation."))


def ensure_packages(purpose: str, *requirements: str, otherwise: str = "") -> None:
    """Offer to install what is missing. `purpose` starts a sentence, as "The U-Net" does."""
    missing = [each for each in requirements if not _installed(Requirement(each))]
    if not missing:
        return
    words = {"purpose": purpose, "packages": ", ".join(missing)}
    question = _("{purpose} needs {packages}. Download and install it now? No exam data is sent.")
    if not slicer.util.confirmOkCancelDisplay(question.format(**words), TITLE):
        refusal = _("{purpose} cannot run without {packages}.").format(**words)
        raise InputError(f"{refusal} {otherwise}".strip())
    try:
        slicer.util.pip_install(missing, requester=TITLE)
    except CalledProcessError as error:
        raise InputError(_offline_advice(missing)) from error
    importlib.invalidate_caches()


def _installed(requirement: Requirement) -> bool:
    try:
        return requirement.specifier.contains(importlib.metadata.version(requirement.name), prereleases=True)
    except importlib.metadata.PackageNotFoundError:
        return False


def _offline_advice(missing: list[str]) -> str:
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    # Slicer for macOS is an Intel program, also on Apple silicon.
    known = {"Windows": ["win_amd64"], "Darwin": ["macosx_13_0_x86_64"]}
    # pip takes a macOS tag to include the older ones, but not a Linux tag.
    linux = [f"manylinux{glibc}_{platform.machine()}" for glibc in ("_2_28", "2014")]
    tags = known.get(platform.system(), linux)
    names = " ".join(f'"{each}"' for each in missing)
    target = f"--only-binary :all: --python-version {python} --platform {' --platform '.join(tags)}"
    return _(
        "The installation failed; perhaps there is no network.\n\n"
        "On a connected computer, this fetches the .whl files for Python {python} on {tag}:\n{download}\n\n"
        "Bring the folder here and enter in Slicer's Python console:\n{install}"
    ).format(
        python=python,
        tag=tags[0],
        download=f"pip download {names} {target} -d wheels",
        # A raw string, for the backslashes of a Windows path.
        install=f"slicer.util.pip_install(['--no-index', '--find-links', r'FOLDER'] + {missing})",
    )
