"""From a mask to its wall, the shear on it and each region's figures."""

from dataclasses import dataclass, field, replace

from AortaFlowSegLib.anatomy.centreline import Centreline
from AortaFlowSegLib.anatomy.regions import Anatomy, Landmarks
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.progress import Progress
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
class WallMeter:
    exam: Exam
    parameters: ShearParameters
    frame: int
    cycle: Cycle

    def alone(self, mask: Mask, lumen: Lumen, landmarks: Landmarks | None, progress: Progress) -> Measured:
        """In the mask's own regions."""
        anatomy = downstream_anatomy(mask, landmarks, lumen, self.cycle)
        return self._measure(mask, anatomy, anatomy, find_levels(mask, anatomy), progress)

    def beside(self, mask: Mask, lumen: Lumen, truth: Measured, progress: Progress) -> Measured:
        """In a truth's regions."""
        own = facing_like(downstream_anatomy(mask, None, lumen, self.cycle), truth.centreline)
        return self._measure(mask, own, truth.anatomy, truth.levels, progress)

    def at_systole(self, measured: Measured) -> Measured:
        """A wall that may have been measured with another frame as systole."""
        return replace(measured, parts=self._parts(measured.surface))

    def _measure(
        self, mask: Mask, own: Anatomy, anatomy: Anatomy, levels: Levels, progress: Progress
    ) -> Measured:
        wall = build_wall(mask, own, smooth=self.parameters.smooth_wall)
        shear = wall_shear(self.exam, wall, mask, self.parameters, progress=progress)
        surface = map_surface(wall, shear, own.centreline, self.cycle, anatomy, levels)
        return Measured(
            mask=mask,
            centreline=own.centreline,
            anatomy=anatomy,
            levels=levels,
            wall=wall,
            shear=shear,
            surface=surface,
            parts=self._parts(surface),
        )

    def _parts(self, surface: Surface) -> dict[str, RegionResult]:
        return {name: wall_figures(surface, name, self.frame) for name in surface.parts}
