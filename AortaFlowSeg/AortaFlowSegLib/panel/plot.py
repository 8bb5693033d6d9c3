"""A small plot, drawn inside a panel so that no view has to make room for it."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import qt

LEFT, RIGHT, TOP, BOTTOM = 36, 22, 22, 16
# Sharp on a high-resolution screen too.
OVERSAMPLING = 2
MOST_TICKS = 13
CURVE_COLOUR = "#e0614c"


class _Axes:
    """Turns an index and a value into a place in the picture."""

    def __init__(self, values: Sequence[float], width: int, height: int) -> None:
        self.width, self.height, self.last = width, height, len(values) - 1
        self.low, self.high = min(0.0, *values), max(values) if max(values) > 0 else 1.0

    def at(self, index: float, value: float) -> tuple[float, float]:
        across, down = index / max(self.last, 1), (self.high - value) / (self.high - self.low)
        return LEFT + across * (self.width - LEFT - RIGHT), TOP + down * (self.height - TOP - BOTTOM)


def draw_curve(
    label: Any,
    values: Sequence[float],
    *,
    title: str,
    chosen: int | None,
    marks: Mapping[int, str],
    ticks: Sequence[str] | None = None,
) -> None:
    """Fill a QLabel with evenly spaced values, a line at the chosen one, and words at the marked ones.

    The values are numbered from 0, as frames are, unless `ticks` has a text for each.
    """
    axes = _Axes(values, max(label.width, 200), label.minimumHeight)
    picture = qt.QPixmap(axes.width * OVERSAMPLING, axes.height * OVERSAMPLING)
    picture.fill(qt.QColor(0, 0, 0, 0))
    ink = label.palette.color(qt.QPalette.WindowText)
    painter = qt.QPainter()
    painter.begin(picture)
    try:
        painter.scale(OVERSAMPLING, OVERSAMPLING)
        painter.setRenderHint(qt.QPainter.Antialiasing)
        painter.setPen(_pen(ink, 0.5))
        _draw_axes(painter, axes, ticks or [str(index) for index in range(len(values))])
        _write(painter, (axes.width - RIGHT, TOP / 2), title, qt.Qt.AlignRight)
        for index, words in marks.items():
            x, y = axes.at(index, values[index])
            _write(painter, (x, y - 12), words, qt.Qt.AlignHCenter)
        if chosen is not None:
            painter.setPen(_pen(ink, 1.2))
            _line(painter, axes.at(chosen, axes.low), axes.at(chosen, axes.high))
        painter.setPen(_pen(qt.QColor(CURVE_COLOUR), 2.0))
        for start, end in pairwise(axes.at(index, value) for index, value in enumerate(values)):
            _line(painter, start, end)
        for index in marks:
            painter.drawEllipse(qt.QPointF(*axes.at(index, values[index])), 3.5, 3.5)
    finally:
        painter.end()
    label.maximumHeight, label.scaledContents = axes.height, True
    label.setPixmap(picture)


def _draw_axes(painter: Any, axes: _Axes, ticks: Sequence[str]) -> None:
    _line(painter, axes.at(0, 0), axes.at(axes.last, 0))
    _line(painter, axes.at(0, axes.low), axes.at(0, axes.high))
    decimals = 0 if axes.high >= 10 else 1 if axes.high >= 1 else 2
    has_room = axes.at(0, axes.low)[1] - axes.at(0, 0)[1] > BOTTOM
    for value in (0, axes.high, *[axes.low] * has_room):
        text = f"{value:.{decimals}f}" if value else "0"
        _write(painter, (LEFT - 5, axes.at(0, value)[1]), text, qt.Qt.AlignRight)
    for index in range(0, len(ticks), 1 + len(ticks) // MOST_TICKS):
        _write(painter, (axes.at(index, 0)[0], axes.height - BOTTOM / 2), ticks[index], qt.Qt.AlignHCenter)


def _pen(colour: Any, width: float) -> Any:
    pen = qt.QPen(colour)
    pen.setWidthF(width)
    return pen


def _line(painter: Any, start: tuple[float, float], end: tuple[float, float]) -> None:
    painter.drawLine(qt.QPointF(*start), qt.QPointF(*end))


def _write(painter: Any, anchor: tuple[float, float], text: str, side: int) -> None:
    room = 400.0
    shift = {qt.Qt.AlignLeft: 0.0, qt.Qt.AlignHCenter: room / 2, qt.Qt.AlignRight: room}[side]
    painter.drawText(
        qt.QRectF(anchor[0] - shift, anchor[1] - 10.0, room, 20.0), side | qt.Qt.AlignVCenter, text
    )
