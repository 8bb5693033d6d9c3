"""What the slice and 3D views show, and from where. Without a window, all of this does nothing."""

import numpy as np
import slicer

from aortaflow.core.arrays import Floats
from aortaflow.core.grid import Grid
from aortaflow.core.mask import Mask
from AortaFlowSegLib.scene import cameras, flows
from AortaFlowSegLib.scene.nodes import FLOW_ROLE, Node, nodes_of_class, set_visible
from AortaFlowSegLib.scene.provenance import frames_of
from AortaFlowSegLib.scene.segments import with_surface
from AortaFlowSegLib.scene.sequences import browser_of, proxy_of

# Room around the aorta, as a factor on its size.
MARGIN = 1.15
LEAST_FIELD_MM = 130.0
ARCH_HEIGHT_MM = 100.0  # from its top to about the valve
ALONG_THE_SLAB = np.cos(np.radians(12))
SAGITTAL_VIEW = "Yellow"


def show_exam(flow: Node) -> None:
    """Hide what belongs to other exams, and fit the slices to this one's magnitude."""
    for node in nodes_of_class("vtkMRMLDisplayableNode"):
        if node.GetNodeReference(FLOW_ROLE) not in (None, flow) and not node.IsA("vtkMRMLVolumeNode"):
            set_visible(node, False)
    magnitude = proxy_of(flows.magnitude_of(flow))
    slicer.util.setSliceViewerLayers(background=magnitude, foreground=None, label=None)
    fit_slices(flow)


def fit_slices(flow: Node) -> None:
    """Along the exam's own voxels, and showing all of it."""
    magnitude = proxy_of(flows.magnitude_of(flow))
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
        with_surface(node)
    segmentation.CreateDefaultDisplayNodes()
    segmentation.GetDisplayNode().SetVisibility3D(True)


def cut_through(point: Floats, grid: Grid) -> None:
    """Move the slices to a RAS point, but for the one along the slab, which shows the arch where it is."""
    corners = grid.to_ras(np.argwhere(np.ones((2, 2, 2))) * grid.shape)
    slices = [logic.GetSliceNode() for logic in _slice_logics()]
    for view in sorted(slices, key=lambda view: np.ptp(corners @ _axes(view)[:, 2]))[1:]:
        view.JumpSliceByOffsetting(*point)


def look_at(mask: Mask, through: Floats | None = None) -> None:
    """Lay the sagittal slice through the arch, and face the arch from the patient's left in 3D.

    The other slices pass `through` an RAS point, or else lie where they cut most of the aorta.
    """
    points = mask.grid.to_ras(np.argwhere(mask.voxels))
    arch = points[points[:, 2] > points[:, 2].max() - ARCH_HEIGHT_MM]
    across = np.linalg.eigh(np.cov(arch[:, :2].T, bias=True))[1][:, 0] if len(arch) > 1 else np.array([1, 0])
    leftward = np.array([*across, 0.0]) * (-1 if across[0] > 0 else 1)
    voxel_mm = float(mask.grid.spacing_mm.max())
    for view in (logic.GetSliceNode() for logic in _slice_logics()):
        sagittal = view.GetLayoutName() == SAGITTAL_VIEW
        if sagittal:
            _turn_across(view, leftward)
        normal = _axes(view)[:, 2]
        if sagittal or through is None:
            _frame_slice(view, points, _fullest(arch if sagittal else points, normal, voxel_mm))
        else:
            _frame_slice(view, points, float(through @ normal))
    for view in nodes_of_class("vtkMRMLViewNode"):
        view.SetBoxVisible(False)
        view.SetAxisLabelsVisible(False)
        cameras.aim(view, points, leftward)


def _slice_logics() -> list[Node]:
    return list(slicer.modules.sequences.logic().GetMRMLApplicationLogic().GetSliceLogics() or ())


def _axes(view: Node) -> Floats:
    """Columns: the RAS directions of a slice's right, up and normal."""
    return slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, :3]


def _turn_across(view: Node, leftward: Floats) -> None:
    """A slab that was planned along the arch keeps its own slices, which need no interpolation."""
    if abs(_axes(view)[:, 2] @ leftward) < ALONG_THE_SLAB:
        axes = np.eye(4)
        axes[:3, :3] = np.column_stack([np.cross(cameras.SUPERIOR, leftward), cameras.SUPERIOR, leftward])
        slicer.util.updateVTKMatrixFromArray(view.GetSliceToRAS(), axes)
        view.UpdateMatrices()


def _fullest(points: Floats, normal: Floats, voxel_mm: float) -> float:
    """The offset of the slice that holds most points."""
    along = points @ normal
    layer = ((along - along.min()) / voxel_mm).round().astype(int)
    return float(np.median(along[layer == np.bincount(layer).argmax()]))


def _frame_slice(view: Node, points: Floats, offset_mm: float) -> None:
    axes = _axes(view)
    along = points @ axes
    centre = (along.min(axis=0) + along.max(axis=0)) / 2
    view.JumpSliceByCentering(*(axes @ [*centre[:2], offset_mm]))
    width, height, depth = view.GetFieldOfView()
    # Neighbouring organs stay in sight, even across an aorta seen end on.
    needed = np.maximum(MARGIN * np.ptp(along[:, :2], axis=0), LEAST_FIELD_MM)
    zoom = max(needed / (width, height))
    view.SetFieldOfView(width * zoom, height * zoom, depth)
