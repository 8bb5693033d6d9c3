"""The tissue that stands still, and how bright each kind is."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from aortaflow.core.arrays import Box, Floats
from aortaflow.core.grid import Grid
from aortaflow.simulation.aorta import MIDLINE_MM, Aorta, Body
from aortaflow.simulation.chance import Chance, given
from aortaflow.simulation.neighbours import beside
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.tube import Sleeve, Tube, covered

# Right, anterior, superior and radius in the average adult.
TRACHEA = [(10, -8, 260, 8), (12, -16, 140, 8.5), (15, -27, 92, 8.5), (14, -34, 66, 8)]
RIGHT_BRONCHUS = [(14, -33, 70, 7), (32, -36, 50, 6.5), (58, -42, 25, 4)]
LEFT_BRONCHUS = [(14, -33, 70, 7), (-10, -38, 46, 6), (-48, -42, 28, 4)]
OESOPHAGUS = [(6, -28, 240, 5), (4, -44, 90, 5), (5, -50, 10, 6), (-4, -34, -60, 6), (-30, -15, -95, 9)]
# Superior, and anterior of the vertebral bodies' centre.
SPINE = np.array(
    [(-480, -60), (-270, -46), (-200, -50), (-92, -72), (0, -78), (60, -74), (140, -50), (300, -30)]
)
TORSO_CENTRE = (MIDLINE_MM, -18, -60)
TORSO_RADII = np.array([150, 100, 1500])
ROUGH_MARGIN_MM = 8


@dataclass(frozen=True, kw_only=True)
class Contrast:
    """How bright each tissue is, relative to aortic blood."""

    agent: bool
    muscle: float
    fat: float
    lung: float
    wall: float
    wall_mm: float
    inflow: float  # how much brighter fast blood is than blood at rest, which the pulses saturate
    texture: float  # relative variation within a tissue
    sharpness: float  # how far small structures stand out, such as nodes, folds and bowel


def draw_contrast(chance: Chance, parameters: SimulationParameters) -> Contrast:
    agent = given(parameters.contrast_agent, chance.happens(0.55) or parameters.protocol == "paper")
    enhanced, plain = chance.between(0.15, 0.6, 0.35), chance.between(0.45, 1.05, 0.6)
    muscle = enhanced if agent else plain
    fat = min(muscle * chance.ratio(0.45, 2.2, 1.2), 1.6)
    # Where fat meets water out of phase, the wall looks darker than either.
    wall = chance.pick((0.8 * muscle, fat, 0.35 * muscle, 0.9), (0.45, 0.25, 0.2, 0.1))
    return Contrast(
        agent=agent,
        muscle=muscle,
        fat=fat,
        lung=chance.between(0.02, 0.16) * (0.5 + muscle),
        wall=wall * chance.ratio(0.8, 1.2),
        wall_mm=chance.between(0.4, 2.4, 1.6),
        inflow=chance.between(-0.1, 0.15 if agent else 0.6),
        texture=chance.ratio(0.03, 0.22),
        sharpness=chance.between(0, 1, 0.4),
    )


class Canvas:
    """An image on which shapes of the average adult are painted, with uneven outlines."""

    def __init__(self, grid: Grid, body: Body, roughness_mm: Floats) -> None:
        self.grid, self.body, self.roughness_mm = grid, body, roughness_mm
        self.image = np.zeros(grid.shape, np.float32)
        self.voxel_mm = float(grid.spacing_mm.mean())
        self._to_voxels = np.linalg.inv(grid.steps).T @ body.linear

    def share(self, centre: ArrayLike, radii: ArrayLike, *, boxy: bool = False) -> tuple[Box, Floats]:
        """The share of each voxel of a box that an ellipsoid fills; if boxy, a cylinder with round edges."""
        axes = self._to_voxels * np.asarray(radii)
        middle = self.grid.to_index(self.body.place(centre))
        half = np.linalg.norm(axes, axis=1) * (1.3 if boxy else 1) + ROUGH_MARGIN_MM / self.voxel_mm
        starts, stops = (
            np.clip(middle + side * half + 1, 0, self.grid.shape).astype(int) for side in (-1, 1)
        )
        box = (slice(starts[0], stops[0]), slice(starts[1], stops[1]), slice(starts[2], stops[2]))
        k, j, i = ((index - at).astype(np.float32) for index, at in zip(np.ogrid[box], middle, strict=True))
        x, y, z = ((a * k + b * j + c * i) ** 2 for a, b, c in np.linalg.inv(axes).tolist())
        reach = np.sqrt(np.sqrt((x + y) ** 2 + z**2) if boxy else x + y + z)
        depth = (1 - reach) * float(np.median(np.asarray(radii)) * self.body.size)
        return box, covered(depth + self.roughness_mm[box] * (0.3 if boxy else 1), self.voxel_mm)

    def ellipsoid(self, centre: ArrayLike, radii: ArrayLike, value: float, *, boxy: bool = False) -> None:
        box, share = self.share(centre, radii, boxy=boxy)
        self.image[box] += share * (value - self.image[box])

    def tube(self, tube: Tube, value: float) -> None:
        sleeve, flat = Sleeve.around(tube, self.grid, 0), self.image.reshape(-1)
        distance = np.hypot(np.abs(sleeve.offset), tube.overshoot(sleeve.station))
        share = covered(tube.radius[tube.row(sleeve.station)] - distance, sleeve.width_mm)
        flat[sleeve.voxels] += share * (value - flat[sleeve.voxels])


def paint_organs(
    chance: Chance, grid: Grid, body: Body, aorta: Aorta, contrast: Contrast, *, kidneys_enhance: bool = False
) -> tuple[Floats, Floats]:
    """The signal of still tissue, and the share of each voxel that is inside the body."""
    canvas = Canvas(grid, body, chance.between(1, 3) * chance.field(grid, 18))
    canvas.image += contrast.muscle
    _mottle(chance, canvas, contrast.fat, 14, 0.3)
    _chest(chance, canvas, contrast)
    _abdomen(chance, canvas, contrast)
    if kidneys_enhance:
        _enhancing_kidneys(chance.fork(), canvas)
    _spine(chance, canvas, contrast)
    gullet = contrast.muscle * chance.between(0.2, 1.3, 1)
    for course, value in (
        (OESOPHAGUS, gullet),
        (TRACHEA, 0.02),
        (RIGHT_BRONCHUS, 0.02),
        (LEFT_BRONCHUS, 0.02),
    ):
        radii = np.array(course)[:, 3] * body.size
        canvas.tube(Tube.through(beside(aorta, body.place(np.array(course)[:, :3]), radii + 1), radii), value)
    inside = _body_wall(chance, canvas, contrast)
    grain = chance.field(grid, chance.between(3, 7)) + chance.field(grid, chance.between(9, 25))
    return canvas.image * np.exp(0.7 * contrast.texture * grain), inside


def torso_share(canvas: Canvas, extra_mm: float) -> Floats:
    inside = np.zeros_like(canvas.image)
    box, share = canvas.share(TORSO_CENTRE, TORSO_RADII + extra_mm)
    inside[box] = share
    return inside


def _mottle(
    chance: Chance, canvas: Canvas, value: float, scale_mm: float, level: float, amount: float = 1
) -> None:
    """Patches with sharp edges, where a random field passes a level."""
    share = covered((chance.field(canvas.grid, scale_mm) - level) * scale_mm / 1.4, canvas.voxel_mm)
    canvas.image += amount * share * (value - canvas.image)


def _chest(chance: Chance, canvas: Canvas, contrast: Contrast) -> None:
    for side in (-1, 1):
        centre = np.array([MIDLINE_MM + side * 70, -24, 10]) + chance.scatter([4, 3, 6])
        canvas.ellipsoid(centre, (chance.between(52, 68), 84, 135), contrast.lung, boxy=True)
    # The lungs' own vessels.
    _mottle(chance, canvas, 0.7, 5, 1.9, chance.between(0.1, 0.7))
    mediastinum = (contrast.fat + contrast.muscle) / 2 * chance.ratio(0.7, 1.3)
    canvas.ellipsoid((MIDLINE_MM, -8, 50), (chance.between(16, 48), chance.between(50, 75), 150), mediastinum)
    canvas.ellipsoid((-10, 14, -20), np.array([72, 54, 52]) * chance.ratio(0.9, 1.12), contrast.fat)
    if chance.happens(0.15):  # an effusion or collapsed lung, against the descending aorta
        canvas.ellipsoid((-45, -85, -10), (45, chance.between(15, 40), 90), chance.between(0.2, 1))


def _abdomen(chance: Chance, canvas: Canvas, contrast: Contrast) -> None:
    def organ() -> float:
        return min(contrast.muscle * chance.ratio(0.8, 2.0), 1.15)

    lift = np.array([0, 0, chance.between(-20, 15)])
    canvas.ellipsoid(lift + np.array([MIDLINE_MM, -18, -290]), (145, 98, 215), contrast.fat, boxy=True)
    canvas.ellipsoid(lift + np.array([62, -8, -120]), (78, 76, 68), organ())
    canvas.ellipsoid(lift + np.array([-78, -58, -115]), (32, 36, 48), organ())
    canvas.ellipsoid(lift + np.array([-42, 8, -108]), (42, 42, 36), contrast.muscle * chance.ratio(0.1, 1.6))
    kidney = organ()
    for side in (-1, 1):
        canvas.ellipsoid((MIDLINE_MM + side * 68, -55, -170), (25, 26, 52), kidney)
        canvas.ellipsoid((MIDLINE_MM + side * 32, -54, -270), (16, 18, 130), contrast.muscle)
    for _ in range(14):  # bowel, some of it full of gas
        centre = chance.generator.uniform((-70, -5, -300), (70, 60, -125))
        value = 0.03 if chance.generator.random() < 0.3 else organ()
        canvas.ellipsoid(centre, chance.generator.uniform(8, 26, 3), value)
    _mottle(chance, canvas, contrast.muscle * chance.ratio(0.4, 1.8), 8, 1.0, contrast.sharpness * 0.6)


def _enhancing_kidneys(chance: Chance, canvas: Canvas) -> None:
    """A bright cortex around a dimmer medulla, and near enough to the aorta to lie in a thin slab."""
    cortex = chance.between(0.9, 1.5)
    for side in (-1, 1):
        centre = (MIDLINE_MM + side * chance.between(42, 66), -52, chance.between(-175, -135))
        canvas.ellipsoid(centre, (27, 28, 55), cortex)
        canvas.ellipsoid(centre, (16, 17, 40), cortex * chance.between(0.5, 1))


def wire_voids(chance: Chance, grid: Grid, body: Body) -> Floats:
    """The share of the signal that sternal wires leave, in tissue and blood alike."""
    canvas = Canvas(grid, body, 2 * chance.field(grid, 12))
    canvas.image += 1
    canvas.voxel_mm *= 3  # dephasing has no sharp edge
    anterior, radius = chance.between(42, 60), chance.between(14, 30)
    for height in np.arange(-30, 110, 26) + chance.between(0, 26):
        canvas.ellipsoid((MIDLINE_MM, anterior, height), np.full(3, radius * chance.ratio(0.7, 1.3)), 0.03)
    return canvas.image


def _spine(chance: Chance, canvas: Canvas, contrast: Contrast) -> None:
    marrow, disc, fluid = (contrast.muscle * chance.ratio(0.4, 1.5) for _ in range(3))
    pitch = chance.between(24, 30)
    for height in np.arange(-400 + pitch * chance.generator.random(), 260, pitch):
        centre = np.array([MIDLINE_MM, np.interp(height, *SPINE.T), height])
        radius = float(np.interp(height, (-250, 150), (21, 12)))
        canvas.ellipsoid(centre, (radius + 3, radius + 1, pitch * 0.62), 0.4 * marrow, boxy=True)
        canvas.ellipsoid(centre, (radius + 1, radius - 1, pitch * 0.36), marrow, boxy=True)
        canvas.ellipsoid(centre - (0, 0, pitch / 2), (radius + 1, radius, 3.5), disc, boxy=True)
        canvas.ellipsoid(centre - (0, radius + 10, 0), (8, 7, pitch * 0.8), fluid, boxy=True)


def _body_wall(chance: Chance, canvas: Canvas, contrast: Contrast) -> Floats:
    muscle = torso_share(canvas, -6)
    canvas.image += (1 - muscle) * (contrast.muscle - canvas.image)
    fat = torso_share(canvas, 4)
    canvas.image += (1 - fat) * (contrast.fat * chance.ratio(1, 1.5) - canvas.image)
    inside = torso_share(canvas, chance.between(7, 35, 14))
    canvas.image *= inside
    return inside
