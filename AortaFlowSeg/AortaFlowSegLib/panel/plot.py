"""A small plot, drawn inside a panel so that no view has to make room for it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import qt
from slicer.i18n import tr as _

from aortaflow.core.arrays import Floats
from aortaflow.core.ticks import round_step, round_up

LEFT, RIGHT, TOP, BOTTOM = 36, 42, 22, 16
# Sharp on a high-resolution screen too.
OVERSAMPLING = 2
MOST_TICKS = 6
LINE = 14  # the height of text
CURVE_COLOUR = "#e0614c"


class _Axes:
    """Turns a position and a value into a place in the picture."""

    def __init__(self, positions: Sequence[float], values: Sequence[float], width: int, height: int) -> None:
        self.width, self.height = width, height
        self.first, self.last = min(0.0, positions[0]), max(positions[-1], 1.0)
        self.low, self.high = min(0.0, *values), round_up(max(values)) if max(values) > 0 else 1.0

    def at(self, position: float, value: float) -> tuple[float, float]:
        across = (position - self.first) / (self.last - self.first)
        down = (self.high - value) / (self.high - self.low)
        return LEFT + across * (self.width - LEFT - RIGHT), TOP + down * (self.height - TOP - BOTTOM)


def over_the_beat(frames: int, times_ms: Floats | None) -> tuple[list[float], str]:
    """The positions and the unit of a curve with a value per frame."""
    return (list(range(frames)), _("frame")) if times_ms is None else (times_ms.tolist(), "ms")


def draw_curve(
    label: Any,
    values: Sequence[float],
    positions: Sequence[float],
    unit: str,
    *,
    title: str,
    chosen: int | None,
    marks: Mapping[int, str],
    reach: Sequence[float] = (),
) -> None:
    """Fill a QLabel with a curve, a line at the chosen value's index, and words at the marked ones.

    The scale also holds the values in `reach`, so that it can stand still while the curve changes.
    """
    axes = _Axes(positions, [*values, *reach], width_of(label), label.minimumHeight)
    places = [axes.at(position, value) for position, value in zip(positions, values, strict=True)]
    with painting(label) as (painter, ink):
        painter.setPen(pen(ink, 0.5))
        _draw_axes(painter, axes, unit)
        write(painter, (axes.width - RIGHT, TOP / 2), title, qt.Qt.AlignRight)
        for index, words in marks.items():
            write(painter, (places[index][0], TOP / 2), words, qt.Qt.AlignHCenter)
        if chosen is not None:
            painter.setPen(pen(ink, 1.2))
            line(painter, axes.at(positions[chosen], axes.low), axes.at(positions[chosen], axes.high))
        painter.setPen(pen(qt.QColor(CURVE_COLOUR), 2.0))
        for start, end in pairwise(places):
            line(painter, start, end)
        for index in marks:
            painter.drawEllipse(qt.QPointF(*places[index]), 3.5, 3.5)


def width_of(label: Any) -> int:
    return max(label.width, 200)


@contextmanager
def painting(label: Any) -> Iterator[tuple[Any, Any]]:
    """A painter whose picture then fills a QLabel at its least height, and the colour of text."""
    picture = qt.QPixmap(width_of(label) * OVERSAMPLING, label.minimumHeight * OVERSAMPLING)
    picture.fill(qt.QColor(0, 0, 0, 0))
    painter = qt.QPainter()
    painter.begin(picture)
    try:
        painter.scale(OVERSAMPLING, OVERSAMPLING)
        painter.setRenderHint(qt.QPainter.Antialiasing)
        yield painter, label.palette.color(qt.QPalette.WindowText)
    finally:
        painter.end()
    label.maximumHeight, label.scaledContents = label.minimumHeight, True
    label.setPixmap(picture)


def _draw_axes(painter: Any, axes: _Axes, unit: str) -> None:
    line(painter, axes.at(axes.first, 0), axes.at(axes.last, 0))
    line(painter, axes.at(axes.first, axes.low), axes.at(axes.first, axes.high))
    ends = [
        end
        for end in (axes.high, float(f"{axes.low:.2g}"))
        if abs(axes.at(0, end)[1] - axes.at(0, 0)[1]) > LINE
    ]
    for value in (0, *ends):
        write(painter, (LEFT - 5, axes.at(0, value)[1]), f"{value:g}", qt.Qt.AlignRight)
    step, row = max(round_step((axes.last - axes.first) / MOST_TICKS), 1), axes.height - BOTTOM / 2
    for tick in range(math.ceil(axes.first / step), math.floor(axes.last / step) + 1):
        x, y = axes.at(tick * step, 0)
        line(painter, (x, y), (x, y + 3))
        if x < axes.width - RIGHT - 8:  # or it would run into the unit
            write(painter, (x, row), f"{tick * step:g}", qt.Qt.AlignHCenter)
    write(painter, (axes.width - 1, row), unit, qt.Qt.AlignRight)


def pen(colour: Any, width: float) -> Any:
    pen = qt.QPen(colour)
    pen.setWidthF(width)
    return pen


def line(painter: Any, start: tuple[float, float], end: tuple[float, float]) -> None:
    painter.drawLine(qt.QPointF(*start), qt.QPointF(*end))


def write(painter: Any, anchor: tuple[float, float], text: str, side: int) -> None:
    room = 400.0
    shift = {qt.Qt.AlignLeft: 0.0, qt.Qt.AlignHCenter: room / 2, qt.Qt.AlignRight: room}[side]
    painter.drawText(
        qt.QRectF(anchor[0] - shift, anchor[1] - 10.0, room, 20.0), side | qt.Qt.AlignVCenter, text
    )
