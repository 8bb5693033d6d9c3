"""A patient's size, build and position.

Anatomy is written down once, for an average adult in mm, with the aortic valve at the origin and the axes
pointing right, anterior and superior. A body carries those points into the scanner.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.simulation.chance import Chance

MIDLINE_MM = 10.0  # the valve lies a little left of the spine
WARP_WAVES = 5


@dataclass(frozen=True, eq=False)
class Body:
    size: float  # 1 for an average adult
    linear: Floats  # [3, 3] build and posture
    origin: Floats
    wave_numbers: Floats  # [w, 3] rad/mm of a smooth warp
    wave_phases: Floats
    wave_shifts: Floats  # [w, 3] mm

    def place(self, points: ArrayLike) -> Floats:
        """RAS points [..., 3] of points in the average adult."""
        standard = np.asarray(points, float)
        warp = np.sin(standard @ self.wave_numbers.T + self.wave_phases) @ self.wave_shifts
        return (standard + warp) @ self.linear.T + self.origin


def draw_body(chance: Chance) -> Body:
    child, adult = chance.between(0.5, 0.85), chance.between(0.85, 1.2, 1.0)
    size = child if chance.happens(0.12) else adult
    build = np.diag(size * np.exp(chance.scatter([0.08, 0.1, 0.08])))
    posture = Rotation.from_rotvec(chance.scatter([5, 4, 8]), degrees=True).as_matrix()
    return Body(
        size=size,
        linear=posture @ build,
        origin=chance.scatter(30),
        wave_numbers=chance.generator.normal(0, 1 / 70, (WARP_WAVES, 3)),
        wave_phases=chance.generator.uniform(0, 2 * np.pi, WARP_WAVES),
        wave_shifts=chance.scatter(3, (WARP_WAVES, 3)),
    )
