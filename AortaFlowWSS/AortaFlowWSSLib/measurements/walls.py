"""From a mask to its wall, the shear on it and each region's figures."""

from dataclasses import dataclass, field, replace

from AortaFlowSegLib.anatomy.centreline import Centreline
from AortaFlowSegLib.anatomy.regions import Anatomy, Landmarks
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.progress import Progress
from AortaFlowSegLib.threads import in_threads
from AortaFlowWSSLib.measurements.course import downstream_anatomy, facing_like
from AortaFlowWSSLib.measurements.cycle import Cycle
from AortaFlowWSSLib.measurements.levels import Levels, find_levels
from AortaFlowWSSLib.measurements.lumen import Lumen
from AortaFlowWSSLib.measurements.regions import RegionResult, wall_figures
from AortaFlowWSSLib.measurements.surface import Surface, map_surface
from AortaFlowWSSLib.shear.estimate import Shear, wall_shear
from AortaFlowWSSLib.shear.parameters import ShearParameters
from AortaFlowWSSLib.wall import Wall, build_wall


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Measured:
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

    def beside(self, mask: Mask, lumen: Lumen, truth: Measured) -> Shape:
        """In a truth's regions."""
        own = facing_like(downstream_anatomy(mask, None, lumen, self.cycle), truth.centreline)
        return self._shape(mask, own, truth.anatomy, truth.levels)

    def measure(self, shape: Shape, progress: Progress) -> Measured:
        shear = wall_shear(self.exam, shape.wall, shape.mask, self.parameters, progress=progress)
        surface = map_surface(shape.wall, shear, shape.centreline, self.cycle, shape.anatomy, shape.levels)
        return Measured(**vars(shape), shear=shear, surface=surface, parts=self._parts(surface))

    def at_systole(self, measured: Measured) -> Measured:
        """A wall that may have been measured with another frame as systole."""
        return replace(measured, parts=self._parts(measured.surface))

    def _shape(self, mask: Mask, own: Anatomy, anatomy: Anatomy, levels: Levels) -> Shape:
        wall = build_wall(mask, own, smooth=self.parameters.smooth_wall)
        return Shape(mask, own.centreline, anatomy, levels, wall)

    def _parts(self, surface: Surface) -> dict[str, RegionResult]:
        figures = in_threads(lambda name: wall_figures(surface, name, self.frame), surface.parts)
        return dict(zip(surface.parts, figures, strict=True))
