"""A small plot over the beat, drawn inside a panel so that no view has to make room for it."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import qt

LEFT, RIGHT, TOP, BOTTOM = 36, 22, 22, 16
# Sharp on a high-resolution screen too.
OVERSAMPLING = 2
CURVE_COLOUR = "#e0614c"


def draw_curve(
    label: Any, values: Sequence[float], *, title: str, chosen: int, marks: Mapping[int, str]
) -> None:
    """Fill a QLabel with one value per frame, a line at the chosen frame, and words at the marked ones."""
    width, height = max(label.width, 200), label.minimumHeight
    low, high = min(0.0, *values), max(1.0, *values)

    def at(frame: float, value: float) -> tuple[float, float]:
        across = frame / max(len(values) - 1, 1)
        return LEFT + across * (width - LEFT - RIGHT), TOP + (high - value) / (high - low) * (
            height - TOP - BOTTOM
        )

    picture = qt.QPixmap(width * OVERSAMPLING, height * OVERSAMPLING)
    picture.fill(qt.QColor(0, 0, 0, 0))
    ink = label.palette.color(qt.QPalette.WindowText)
    painter = qt.QPainter()
    painter.begin(picture)
    try:
        painter.scale(OVERSAMPLING, OVERSAMPLING)
        painter.setRenderHint(qt.QPainter.Antialiasing)
        painter.setPen(_pen(ink, 0.5))
        _line(painter, at(0, 0), at(len(values) - 1, 0))
        _line(painter, at(0, low), at(0, high))
        _write(painter, (width - RIGHT, TOP + 6), title, qt.Qt.AlignRight)
        for value in (0, high):
            _write(painter, (LEFT - 5, at(0, value)[1]), f"{value:.0f}", qt.Qt.AlignRight)
        for frame in {*range(0, len(values), 1 + len(values) // 13)}:
            _write(painter, (at(frame, 0)[0], height - BOTTOM / 2), str(frame), qt.Qt.AlignHCenter)
        for frame, words in marks.items():
            x, y = at(frame, values[frame])
            _write(painter, (x, y - 12), words, qt.Qt.AlignHCenter)
        painter.setPen(_pen(ink, 1.2))
        _line(painter, at(chosen, low), at(chosen, high))
        painter.setPen(_pen(qt.QColor(CURVE_COLOUR), 2.0))
        for start, end in pairwise(at(frame, value) for frame, value in enumerate(values)):
            _line(painter, start, end)
        for frame in marks:
            painter.drawEllipse(qt.QPointF(*at(frame, values[frame])), 3.5, 3.5)
    finally:
        painter.end()
    label.maximumHeight, label.scaledContents = height, True
    label.setPixmap(picture)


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
