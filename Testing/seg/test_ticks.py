"""Round numbers on scales."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aortaflow.core.ticks import even_ticks, round_up


def labels(low, high):
    count, decimals = even_ticks(low, high)
    return [f"{tick:z.{decimals}f}" for tick in np.linspace(low, high, count)]


@pytest.mark.parametrize(
    ("ends", "texts"),
    [
        ((0, 1.5), "0.0 0.5 1.0 1.5"),
        ((-2, 2), "-2 -1 0 1 2"),
        ((0, 180), "0 60 120 180"),
        ((0, 0.5), "0.0 0.1 0.2 0.3 0.4 0.5"),
        ((0, 1.37), "0.00 1.37"),
    ],
)
def test_labels_are_those_that_one_would_write(ends, texts):
    assert labels(*ends) == texts.split()


@given(st.floats(0.01, 900), st.booleans())
def test_an_automatic_scale_is_snug_and_labelled_exactly(value, signed):
    high = round_up(value)
    assert value * (1 - 1e-6) <= high <= value * 4 / 3
    shown = np.array(labels(-high * signed, high), float)
    assert len(shown) >= 3 and 0 in shown
    assert shown == pytest.approx(np.linspace(-high * signed, high, len(shown)), abs=1e-9)
