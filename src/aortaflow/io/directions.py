"""The directions along which velocity was encoded."""

import re

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError
from aortaflow.core.geometry import nearest_axes
from aortaflow.core.grid import Grid

Vector = tuple[float, float, float]

# In RAS. Scanners count RL, AP and FH as positive to the left, posterior and head.
LEFT, POSTERIOR, HEAD = (-1.0, 0.0, 0.0), (0.0, -1.0, 0.0), (0.0, 0.0, 1.0)
PATIENT_AXES = (LEFT, POSTERIOR, HEAD)
AXIS_NAMES = ("RL", "AP", "FH")
AXIS_WORDS = {"rl": LEFT, "lr": LEFT, "ap": POSTERIOR, "pa": POSTERIOR, "fh": HEAD, "hf": HEAD, "si": HEAD}
# Three unit vectors that span less volume than this multiply the noise several times when solved for.
MIN_DETERMINANT = 0.2


def words_of(text: str) -> list[str]:
    """`flow_RL2`, `R/L flow` and `flowRL` all hold the word rl."""
    joined = re.sub(r"\b([A-Za-z])/([A-Za-z])\b", r"\1\2", text)
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", joined)]


def axis_named_in(text: str) -> Vector | None:
    """The one patient axis that a description names."""
    named = {AXIS_WORDS[word] for word in words_of(text) if word in AXIS_WORDS}
    return named.pop() if len(named) == 1 else None


def from_lps(numbers: list[float]) -> Vector | None:
    """A RAS unit vector, rounded so that images of one series agree; None for no direction."""
    if len(numbers) != 3 or not any(numbers):
        return None
    x, y, z = (np.array(numbers) / np.linalg.norm(numbers)).round(5).tolist()
    return -x, -y, z


def nearest_axis(direction: Vector | Floats) -> int:
    """Which of RL, AP and FH a direction lies nearest to."""
    return int(np.abs(direction).argmax())


def grid_axes(grid: Grid) -> Floats:
    """The RAS directions of k, j and i, as rows."""
    return grid.steps / grid.spacing_mm[:, None]


def patient_order(directions: Floats) -> list[int]:
    """Which of three rows lies nearest to RL, to AP and to FH."""
    return nearest_axes(directions, np.eye(3))[0]


def slab_axes(grid: Grid) -> Floats:
    """The grid's axes nearest to RL, AP and FH, as rows that point left, posterior and to the head."""
    axes = grid_axes(grid)
    return pointing_along(axes[patient_order(axes)], np.array(PATIENT_AXES))


def pointing_along(axes: Floats, directions: Floats) -> Floats:
    """Each row of `axes`, reversed if it points against the same row of `directions`."""
    return axes * np.copysign(1, np.sum(axes * directions, axis=1, keepdims=True))


def check_independent(directions: Floats, name: str) -> None:
    if directions.shape != (3, 3) or not abs(np.linalg.det(directions)) > MIN_DETERMINANT:
        raise InputError(f"The velocity directions in {name} do not span three dimensions.")
