"""From a mask to its wall, the shear on it and each region's figures."""

from dataclasses import dataclass

from AortaFlowSegLib.anatomy.regions import Anatomy
from AortaFlowSegLib.errors import InputError
from AortaFlowSegLib.exam import Exam
from AortaFlowSegLib.mask import Mask
from AortaFlowSegLib.progress import Progress
from AortaFlowWSSLib.measurements.cycle import Cycle
from AortaFlowWSSLib.measurements.levels import Levels
from AortaFlowWSSLib.measurements.regions import RegionResult, wall_figures
from AortaFlowWSSLib.measurements.surface import Surface, map_surface
from AortaFlowWSSLib.shear.estimate import Shear, wall_shear
from AortaFlowWSSLib.shear.parameters import ShearParameters
from AortaFlowWSSLib.wall import Wall, build_wall


@dataclass(frozen=True, kw_only=True, eq=False)
class Measured:
    """One mask's wall."""

    mask: Mask
    wall: Wall  # closed
    shear: Shear  # at the closed wall's points
    surface: Surface  # the wall proper, with its maps
    parts: dict[str, RegionResult]  # regions and sub-regions


@dataclass(frozen=True, eq=False)
class WallMeter:
    """Measures the walls of several masks in the same regions."""

    exam: Exam
    parameters: ShearParameters
    frame: int
    cycle: Cycle
    anatomy: Anatomy
    levels: Levels

    def measure(self, mask: Mask, own: Anatomy, progress: Progress) -> Measured:
        wall = build_wall(mask, own, smooth=self.parameters.smooth_wall)
        shear = wall_shear(self.exam, wall, mask, self.parameters, progress=progress)
        if not shear.is_wall.any():
            raise InputError("The mask has no wall inside the image. Check that it outlines a vessel.")
        surface = map_surface(wall, shear, own.centreline, self.cycle, self.anatomy, self.levels)
        parts = {name: wall_figures(surface, name, self.frame) for name in surface.parts}
        return Measured(mask=mask, wall=wall, shear=shear, surface=surface, parts=parts)
