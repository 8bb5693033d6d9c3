"""How the exam is planned: the slab, the frames and the VENC."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import next_fast_len
from scipy.spatial.transform import Rotation

from AortaFlowSegLib.arrays import Floats
from AortaFlowSegLib.grid import Grid
from AortaFlowSegLib.simulation.aorta import Aorta
from AortaFlowSegLib.simulation.body import Body
from AortaFlowSegLib.simulation.chance import Chance, given
from AortaFlowSegLib.simulation.parameters import COVERAGES, SimulationParameters
from AortaFlowSegLib.simulation.patient import Patient

PAPER_SHAPE, PAPER_SPACING_MM = (44, 176, 146), 2.0
# With fewer frames than any real exam has, systole could fall between two.
FEWEST_REAL_FRAMES = 10


@dataclass(frozen=True)
class Preset:
    variety: float
    spacing_mm: float | None = None
    frames: int | None = None
    venc_cm_s: tuple[float, float] = (80, 800)  # the range
    venc_over_peak: tuple[float, float] = (0.6, 3.0)


PRESETS = {
    "random": Preset(1.0),
    "paper": Preset(0.7, PAPER_SPACING_MM, 25, (200, 550), (1.0, 2.0)),
    "demo": Preset(0.15, 2.2, 20, venc_over_peak=(1.15, 1.25)),
    "small": Preset(0.35, 3.0, 12, venc_over_peak=(1.15, 1.35)),
}


@dataclass(frozen=True, eq=False)
class Protocol:
    coverage: str
    grid: Grid
    times_ms: Floats
    venc_mm_s: Floats

    @property
    def encoding(self) -> Floats:
        """Velocity is encoded along the grid's i, j and k."""
        return (self.grid.steps / self.grid.spacing_mm[:, None])[::-1]


def draw_protocol(chance: Chance, patient: Patient, parameters: SimulationParameters) -> Protocol:
    body, aorta, beat, peak_mm_s = patient.body, patient.aorta, patient.beat, patient.flow.peak_mm_s
    preset = PRESETS[parameters.protocol]
    coverage = given(parameters.coverage, chance.pick(COVERAGES, (0.55, 0.17, 0.09, 0.09, 0.1)))
    grid = _grid(chance, body, aorta, coverage, parameters)
    frames = given(parameters.frames, given(preset.frames, round(chance.ratio(10, 40))))
    step_ms = beat.rr_ms / frames
    first_ms = chance.between(0, 0.5, 0) * step_ms
    if frames < FEWEST_REAL_FRAMES:
        first_ms = (beat.peak_ms + chance.between(-20, 30)) % step_ms
    wanted = np.clip(np.ceil(peak_mm_s * chance.ratio(*preset.venc_over_peak) / 100) * 10, *preset.venc_cm_s)
    venc = np.full(3, 10 * given(parameters.venc_cm_s, float(wanted)))
    if chance.happens(0.08) and parameters.venc_cm_s is None:
        venc[2] = max(round(0.7 * venc[2], -2), 800)
    return Protocol(coverage, grid, np.round(first_ms + step_ms * np.arange(frames), 2), venc)


def _grid(chance: Chance, body: Body, aorta: Aorta, coverage: str, parameters: SimulationParameters) -> Grid:
    in_plane = max(chance.between(1.5, 3.1) * min(body.size, 1) ** 0.5, 1.5)
    through = min(in_plane * chance.between(1, 1.6), 3.5)
    drawn = np.array([through if chance.happens(0.5) else in_plane, in_plane, in_plane])
    fixed = given(parameters.spacing_mm, PRESETS[parameters.protocol].spacing_mm)
    spacing = drawn if fixed is None else np.full(3, fixed)

    tube = aorta.tube
    whole_heart = coverage in ("axial", "whole-heart")
    lowest = chance.between(12.6, 14.4) if whole_heart else chance.between(13.4, 16.5, 15.3)
    wanted = slice(int(tube.row(-8.0)), int(tube.row(aorta.station(lowest))))
    axes = _axes(chance, tube.points[wanted], coverage)
    inside, radius = tube.points[wanted] @ axes.T, tube.radius[wanted, None]
    low, high = (inside - radius).min(0), (inside + radius).max(0)
    # Slices cost time, so a slab is tight; the field of view within them is generous.
    margins = np.array(
        [[chance.between(2, 14), chance.between(12, 45), chance.between(15, 60)] for _ in "lh"]
    )
    if coverage == "whole-heart":
        margins[:, 0] += 25
    margins *= body.size * (0.6 if parameters.protocol == "small" else 1)
    upright = int(np.abs(axes[:, 2]).argmax())
    margins[0, upright], margins[1, upright] = 0, chance.between(8, 55) * body.size
    if coverage == "axial":
        margins[:, 1] = margins[:, 2]
    low, high = low - margins[0], high + margins[1]
    shape = np.array([next_fast_len(int(size)) for size in np.ceil((high - low) / spacing)])
    if parameters.protocol == "paper" and coverage in ("oblique", "sagittal"):
        shape = np.rint(np.multiply(PAPER_SHAPE, PAPER_SPACING_MM) / spacing).astype(int)
    first = (low + high - (shape - 1) * spacing) / 2
    # Rows run downward, as scanners store them; slices may run either way.
    signs = np.array([1 if chance.happens(0.7) else -1, -1, -1])
    first = np.where(signs > 0, first, first + (shape - 1) * spacing)
    matrix = np.eye(4)
    matrix[:3, :3] = (axes * (signs * spacing)[:, None])[::-1].T
    matrix[:3, 3] = first @ axes
    k, j, i = shape.tolist()
    return Grid((k, j, i), matrix)


def _axes(chance: Chance, centreline: Floats, coverage: str) -> Floats:
    """Rows: the directions through the slices, up the rows and along them."""
    right, anterior, superior = np.eye(3)
    if coverage == "axial":
        return np.array([superior, anterior, right])
    if coverage == "coronal":
        return np.array([anterior, superior, right])
    axes = np.array([right, superior, anterior])
    if coverage != "oblique":
        return axes
    # The technologist turns the slab about the long axis until it is thinnest.
    angles = np.radians(np.arange(-70, 71, 2))
    thickness = np.ptp(centreline[:, :2] @ [np.cos(angles), np.sin(angles)], axis=0)
    turn = Rotation.from_rotvec(superior * angles[thickness.argmin()])
    return (Rotation.from_rotvec(chance.scatter(2.5), degrees=True) * turn).apply(axes)
