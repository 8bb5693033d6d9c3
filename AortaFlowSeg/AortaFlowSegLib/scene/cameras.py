"""Aiming the 3D views at an aorta, as large as fits beside the legends."""

from dataclasses import dataclass

import numpy as np
import slicer

from aortaflow.core.arrays import Floats
from AortaFlowSegLib.scene.nodes import Node

SUPERIOR = np.array([0.0, 0.0, 1.0])
# Kept free on both sides, so that the aorta turns about its own middle.
LEGEND_SHARE = 0.17  # of a view's width
MARGIN = 1.03


@dataclass
class _Fit:
    radius_mm: Floats  # of each point, from the upright axis through the focal point
    height_mm: Floats  # above or below it
    distance_mm: float = 0.0  # of the camera, as last set


_fits: dict[str, _Fit] = {}


def aim(view: Node, points: Floats, toward_viewer: Floats) -> None:
    """Upright. However the RAS points are then turned about that axis, they stay clear of the legends."""
    camera = _camera(view)
    if camera is None:
        return
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    offsets = MARGIN * (points - centre)
    _fits[view.GetID()] = _Fit(np.hypot(offsets[:, 0], offsets[:, 1]), np.abs(offsets[:, 2]))
    with slicer.util.NodeModify(camera):
        camera.SetFocalPoint(centre)
        camera.SetPosition(centre + toward_viewer)
        camera.SetViewUp(SUPERIOR)
        _step_back(camera, view)


def fit_again(view: Node) -> None:
    """After a change of the view's size, unless the user has zoomed."""
    camera, fit = _camera(view), _fits.get(view.GetID())
    if camera and fit and np.isclose(camera.GetCamera().GetDistance(), fit.distance_mm):
        _step_back(camera, view)


def _camera(view: Node) -> Node | None:
    return slicer.modules.cameras.logic().GetViewActiveCameraNode(view)


def _step_back(camera: Node, view: Node) -> None:
    fit, (width, height) = _fits[view.GetID()], _size(view)
    upward = np.tan(np.radians(camera.GetViewAngle() / 2))
    sideways = upward * (1 - 2 * LEGEND_SHARE) * width / height
    # A point is seen highest when it is turned toward the camera, and widest where the line of sight grazes.
    to_fit = (fit.radius_mm + fit.height_mm / upward).max(), fit.radius_mm.max() * np.hypot(1, 1 / sideways)
    fit.distance_mm = float(max(to_fit))
    sight = np.array(camera.GetCamera().GetDirectionOfProjection())
    camera.SetPosition(np.array(camera.GetFocalPoint()) - fit.distance_mm * sight)
    camera.SetParallelScale(fit.distance_mm * upward)
    camera.ResetClippingRange()


def _size(view: Node) -> tuple[int, int]:
    manager = slicer.app.layoutManager()
    widget = manager and manager.viewWidget(view)
    shown = widget and widget.threeDView()
    return (max(shown.width, 1), max(shown.height, 1)) if shown else (600, 600)
