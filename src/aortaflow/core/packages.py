"""Packages that Slicer does not bundle, imported when they are first needed."""

import importlib
from typing import Any

from aortaflow.core.errors import InputError

REQUIREMENTS = {"h5py": "h5py>=3.11", "nibabel": "nibabel>=5.3", "onnxruntime": "onnxruntime>=1.23"}


class MissingPackage(InputError):
    """The work can be tried again once `requirement` is installed. It survives pickling."""

    def __init__(self, message: str, purpose: str = "", requirement: str = "") -> None:
        super().__init__(message)
        self.purpose, self.requirement = purpose, requirement


def require(module: str, purpose: str, *, otherwise: str = "") -> Any:
    """The imported module. `purpose` starts a sentence, as "The U-Net" does."""
    package = module.partition(".")[0]
    requirement = REQUIREMENTS[package]
    importlib.invalidate_caches()  # it may have been installed since this process began
    try:
        importlib.import_module(package)
        return importlib.import_module(module)
    except Exception as error:  # a build for another system or another numpy fails in many ways
        if isinstance(error, ModuleNotFoundError) and error.name == package:
            advice = f'{purpose} needs {package}: pip install "{requirement}". {otherwise}'
            raise MissingPackage(advice.strip(), purpose, requirement) from error
        cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        raise InputError(
            f"{purpose} needs {package}, which is installed but fails to load ({cause}). "
            f"Install it again. {otherwise}".strip()
        ) from error
