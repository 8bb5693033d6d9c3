"""From a mask to its wall, the shear on it and each region's figures."""

from dataclasses import dataclass, field, replace

from aortaflow.anatomy.centreline import Centreline
from aortaflow.anatomy.regions import Anatomy, Landmarks, Levels, find_levels
from aortaflow.anatomy.wall_surface import Wall, build_wall
from aortaflow.core.exam import Exam
from aortaflow.core.mask import Mask
from aortaflow.core.progress import Progress
from aortaflow.core.threads import in_threads
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.lumen import Lumen
from aortaflow.haemodynamics.parameters import ShearParameters
from aortaflow.haemodynamics.wall_coordinates import downstream_anatomy, facing_like
from aortaflow.haemodynamics.wall_maps import Surface, map_surface
from aortaflow.haemodynamics.wss.estimate import Shear, wall_shear
from aortaflow.results.regions import RegionResult, wall_figures


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WallResult:
    """One mask's wall."""

    mask: Mask
    centreline: Centreline  # the mask's own
    anatomy: Anatomy  # with `levels`, what the parts are cut on: the truth's, if there is one
    levels: Levels
    wall: Wall  # closed
    shear: Shear  # at the closed wall's points
    surface: Surface  # the wall proper, with its maps
    parts: dict[str, RegionResult]  # regions and sub-regions
    # Each region's maximum by the paper's estimator: filled by the first comparison, kept for the next.
    parabola_peaks_pa: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Shape:
    """What a mask's wall is before any shear is known: as in `Measured`."""

    mask: Mask
    centreline: Centreline
    anatomy: Anatomy
    levels: Levels
    wall: Wall


@dataclass(frozen=True, eq=False)
class WallMeter:
    exam: Exam
    parameters: ShearParameters
    frame: int
    cycle: Cycle

    def alone(self, mask: Mask, lumen: Lumen, landmarks: Landmarks | None) -> Shape:
        """In the mask's own regions."""
        anatomy = downstream_anatomy(mask, landmarks, lumen, self.cycle)
        return self._shape(mask, anatomy, anatomy, find_levels(mask, anatomy))

    def beside(self, mask: Mask, lumen: Lumen, truth: WallResult) -> Shape:
        """In a truth's regions."""
        own = facing_like(downstream_anatomy(mask, None, lumen, self.cycle), truth.centreline)
        return self._shape(mask, own, truth.anatomy, truth.levels)

    def measure(self, shape: Shape, progress: Progress) -> WallResult:
        shear = wall_shear(self.exam, shape.wall, shape.mask, self.parameters, progress=progress)
        surface = map_surface(shape.wall, shear, shape.centreline, self.cycle, shape.anatomy, shape.levels)
        return WallResult(**vars(shape), shear=shear, surface=surface, parts=self._parts(surface))

    def at_systole(self, measured: WallResult) -> WallResult:
        """A wall that may have been measured with another frame as systole."""
        return replace(measured, parts=self._parts(measured.surface))

    def _shape(self, mask: Mask, own: Anatomy, anatomy: Anatomy, levels: Levels) -> Shape:
        wall = build_wall(mask, own, smooth=self.parameters.smooth_wall)
        return Shape(mask, own.centreline, anatomy, levels, wall)

    def _parts(self, surface: Surface) -> dict[str, RegionResult]:
        figures = in_threads(lambda name: wall_figures(surface, name, self.frame), surface.parts)
        return dict(zip(surface.parts, figures, strict=True))
