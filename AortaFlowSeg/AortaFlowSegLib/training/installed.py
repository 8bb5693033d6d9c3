"""A plain message where the `train` extra is missing."""

from importlib.util import find_spec

from AortaFlowSegLib.errors import InputError


def require_torch() -> None:
    if not (find_spec("torch") and find_spec("onnx")):
        raise InputError('Training needs torch and onnx. In the checkout, run: pip install ".[train]"')
