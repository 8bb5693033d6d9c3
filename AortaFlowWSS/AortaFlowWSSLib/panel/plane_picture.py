"""A plane's view, in the place of the plot: colour for the flow through it, arrows for the flow within."""

from typing import Any

import numpy as np
import qt
from slicer.i18n import tr as _

from aortaflow.core.arrays import Floats
from aortaflow.haemodynamics.plane_view import PIXELS, PlaneView
from AortaFlowSegLib.panel.plot import LINE, line, painting, pen, write
from AortaFlowWSSLib.scene.display import BARB_BACK, BARB_OUT, palette_colours

# Per RAS axis, the letters of its negative and its positive end.
LETTERS = ("LR", "PA", "FH")
BAR_WIDTH, GAP = 10.0, 8.0


def draw_plane(label: Any, view: PlaneView, frame: int, title: str) -> None:
    side, top = float(label.minimumHeight - LINE), view.top_cm_s
    pixel = side / PIXELS
    with painting(label) as (painter, ink):
        # Smoothing would leave seams between the pixels.
        painter.setRenderHint(qt.QPainter.Antialiasing, False)
        corners = np.argwhere(view.inside)[:, ::-1] * [pixel, -pixel] + [0, side + LINE - pixel]
        _fill(painter, corners, (pixel, pixel), view.through_cm_s[frame, view.inside] / top)
        bar, shares = side + LINE + GAP, np.linspace(1, -1, PIXELS)
        corners = np.column_stack([np.full(PIXELS, bar), LINE + pixel * np.arange(PIXELS)])
        _fill(painter, corners, (BAR_WIDTH, pixel), shares)
        painter.setRenderHint(qt.QPainter.Antialiasing)
        painter.setPen(pen(qt.QColor(0, 0, 0), 0.7))
        middles, vectors = (each * [pixel, -pixel] for each in view.arrows(frame))
        for middle, vector in zip(
            middles + np.array([pixel / 2, side + LINE - pixel / 2]), vectors, strict=True
        ):
            tip, across = middle + vector / 2, 1.5 * BARB_OUT * vector[::-1] * [1, -1]
            for end in (tip - vector, tip - BARB_BACK * vector + across, tip - BARB_BACK * vector - across):
                line(painter, tip.tolist(), end.tolist())
        painter.setPen(pen(ink, 0.5))
        right, up = (LETTERS[np.abs(way).argmax()][int(way[np.abs(way).argmax()] > 0)] for way in view.axes)
        write(painter, (side / 2, LINE / 2), up, qt.Qt.AlignHCenter)
        write(painter, (side + 2, LINE + side / 2), right, qt.Qt.AlignLeft)
        texts = {
            LINE / 2: title,
            1.6 * LINE: _("{speed:g} cm/s downstream").format(speed=top),
            LINE + side / 2: _("0; seen from upstream"),
            side + LINE / 2: _("{speed:g} cm/s upstream").format(speed=top),
        }
        for height, text in texts.items():
            write(painter, (bar + BAR_WIDTH + 4, height), text, qt.Qt.AlignLeft)


def _fill(painter: Any, corners: Floats, size: tuple[float, float], shares: Floats) -> None:
    """Rectangles, coloured by shares from −1 to 1."""
    colours = palette_colours("cool-warm", (shares + 1) / 2)
    for corner, colour in zip(corners.tolist(), colours.tolist(), strict=True):
        painter.fillRect(qt.QRectF(*corner, *size), qt.QColor(*colour))
