"""What the slice and 3D views show, and from where. Without a window, all of this does nothing."""

import numpy as np
import slicer

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.geometry import unit
from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.scene import flows
from AortaFlowSegLib.scene.nodes import FLOW_ROLE, Node, nodes_of_class, set_visible
from AortaFlowSegLib.scene.provenance import frames_of
from AortaFlowSegLib.scene.sequences import browser_of, proxy_of

# Room around the aorta, as a factor on its size.
MARGIN = 1.25
SUPERIOR = np.array([0.0, 0.0, 1.0])


def show_exam(flow: Node) -> None:
    """Hide what belongs to other exams, and fit the slices to this one's magnitude."""
    for node in nodes_of_class("vtkMRMLDisplayableNode"):
        if node.GetNodeReference(FLOW_ROLE) not in (None, flow) and not node.IsA("vtkMRMLVolumeNode"):
            set_visible(node, False)
    magnitude = proxy_of(flows.magnitude_of(flow))
    slicer.util.setSliceViewerLayers(background=magnitude, foreground=None, label=None)
    for logic in _slice_logics() if magnitude else ():
        logic.GetSliceNode().SetOrientationToDefault()
        logic.GetSliceNode().RotateToVolumePlane(magnitude)
        logic.FitSliceToBackground()


def hide_walls(flow: Node) -> None:
    """A wall from AortaFlowWSS would cover a new contour, and is not that contour's."""
    for node in nodes_of_class("vtkMRMLModelNode"):
        if node.GetNodeReference(FLOW_ROLE) is flow:
            set_visible(node, False)


def shows_exam(flow: Node) -> bool:
    magnitude = proxy_of(flows.magnitude_of(flow))
    shown = {view.GetBackgroundVolumeID() for view in nodes_of_class("vtkMRMLSliceCompositeNode")}
    return magnitude is not None and shown == {magnitude.GetID()}


def show_frame(flow: Node, frame: int | None) -> None:
    browser = browser_of(flow)
    if browser and frame is not None:
        browser.SetPlaybackActive(False)
        browser.SetSelectedItemNumber(frame)


def show_surface(segmentation: Node) -> None:
    """Make a segmentation appear in 3D, in every frame of a moving wall."""
    for node in (*frames_of(segmentation), segmentation):
        node.GetSegmentation().CreateRepresentation("Closed surface")
    segmentation.CreateDefaultDisplayNodes()
    segmentation.GetDisplayNode().SetVisibility3D(True)


def cut_through(point: Floats, grid: Grid) -> None:
    """Move the slices to a RAS point, but for the one along the slab, which shows the arch where it is."""
    corners = grid.to_ras(np.argwhere(np.ones((2, 2, 2))) * grid.shape)
    slices = [logic.GetSliceNode() for logic in _slice_logics()]
    for view in sorted(slices, key=lambda view: np.ptp(corners @ _axes(view)[:, 2]))[1:]:
        view.JumpSliceByOffsetting(*point)


def look_at(mask: Mask, through: Floats | None = None) -> None:
    """Put each slice where it cuts most of the aorta, and face the arch from the patient's left in 3D.

    With a RAS point, only the slice that shows the arch is placed so; the others pass `through` the point.
    """
    points = mask.grid.to_ras(np.argwhere(mask.voxels))
    slices = [logic.GetSliceNode() for logic in _slice_logics()]
    slices.sort(key=lambda view: np.std(points @ _axes(view)[:, 2]))
    for view in slices:
        _frame_slice(view, points, float(mask.grid.spacing_mm.max()), None if view is slices[0] else through)
    for view in nodes_of_class("vtkMRMLViewNode"):
        view.SetBoxVisible(False)
        view.SetAxisLabelsVisible(False)
        if camera := slicer.modules.cameras.logic().GetViewActiveCameraNode(view):
            _aim(camera, points)


def _slice_logics() -> list[Node]:
    return list(slicer.modules.sequences.logic().GetMRMLApplicationLogic().GetSliceLogics() or ())


def _axes(view: Node) -> Floats:
    """Columns: the RAS directions of a slice's right, up and normal."""
    return slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, :3]


def _frame_slice(view: Node, points: Floats, voxel_mm: float, through: Floats | None) -> None:
    axes = _axes(view)
    along = points @ axes
    centre = (along.min(axis=0) + along.max(axis=0)) / 2
    layer = ((along[:, 2] - along[:, 2].min()) / voxel_mm).round().astype(int)
    fullest = np.median(along[layer == np.bincount(layer).argmax(), 2])
    centre[2] = fullest if through is None else through @ axes[:, 2]
    view.JumpSliceByCentering(*(axes @ centre))
    width, height, depth = view.GetFieldOfView()
    # Neighbouring organs stay in sight, even across an aorta seen end on.
    needed = np.maximum(MARGIN * np.ptp(along[:, :2], axis=0), np.ptp(along, axis=0).max() / 1.5)
    zoom = max(needed / (width, height))
    view.SetFieldOfView(width * zoom, height * zoom, depth)


def _aim(camera: Node, points: Floats) -> None:
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    across = np.linalg.eigh(np.cov(points[:, :2].T, bias=True))[1][:, 0]
    toward_viewer = unit(np.array([*across, 0.0]) * (-1 if across[0] > 0 else 1))
    reach = MARGIN * np.linalg.norm(points - centre, axis=1).max()
    camera.SetFocalPoint(centre)
    camera.SetPosition(centre + toward_viewer * reach / np.tan(np.radians(camera.GetViewAngle() / 2)))
    camera.SetViewUp(SUPERIOR)
    camera.SetParallelScale(reach)
    camera.ResetClippingRange()
