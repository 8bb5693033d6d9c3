"""Dividing patients, never their frames or crops."""

from collections.abc import Iterable

import numpy as np

from AortaFlowSegLib.errors import InputError


def folds_of(names: Iterable[str], count: int, seed: int) -> list[tuple[str, ...]]:
    """Groups of nearly equal size that hold each patient once."""
    shuffled = _shuffled(names, seed)
    if not 2 <= count <= len(shuffled):
        raise InputError(f"Cross-validation needs {max(count, 2)} patients or more, not {len(shuffled)}.")
    return [tuple(sorted(shuffled[fold::count])) for fold in range(count)]


def keep_aside(names: Iterable[str], share: float, seed: int) -> tuple[list[str], list[str]]:
    """The patients to train on, and those to validate on."""
    shuffled = _shuffled(names, seed)
    aside = min(round(share * len(shuffled)), len(shuffled) - 1)
    return sorted(shuffled[aside:]), sorted(shuffled[:aside])


def _shuffled(names: Iterable[str], seed: int) -> list[str]:
    ordered = sorted(names)
    return [ordered[index] for index in np.random.default_rng(seed).permutation(len(ordered))]
