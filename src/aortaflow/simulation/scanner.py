"""The scan: its slab and frames, and the images of a four-point acquisition."""

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.fft import next_fast_len
from scipy.spatial.transform import Rotation

from aortaflow.core.arrays import Floats, Integers
from aortaflow.core.grid import Grid
from aortaflow.simulation.aorta import Aorta, Body
from aortaflow.simulation.chance import Chance, given
from aortaflow.simulation.parameters import COVERAGES, SimulationParameters
from aortaflow.simulation.patient import Patient

PAPER_SHAPE, PAPER_SPACING_MM = (44, 176, 146), 2.0
# With fewer frames than any real exam has, systole could fall between two.
FEWEST_REAL_FRAMES = 10

# From signal and velocity to the images of a four-point phase-contrast acquisition.
PHASE_AXIS = 2  # of [k, j, i]: ghosts and fold-over run along it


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
    # A phantom's voxel is a mean over its box, a blur that no scanner adds. Thin layers need it taken out.
    sharp: bool = False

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


class Scanner:
    def __init__(
        self,
        chance: Chance,
        protocol: Protocol,
        body: Body,
        tissue: Floats,
        in_body: Floats,
        parameters: SimulationParameters,
    ) -> None:
        grid, self._protocol, self._wraps = protocol.grid, protocol, parameters.wraps
        self._generator = chance.fork().generator
        self.snr = given(parameters.snr, chance.ratio(6, 50, 25))
        self._coil = _coil(chance.fork(), grid, body)
        self._window = _window(chance, grid)
        # Parallel imaging amplifies noise unevenly.
        uneven = np.exp(chance.between(0, 0.25) * chance.field(grid, 60))
        self._noise_level = uneven / (self.snr * float(np.sqrt(np.mean(self._window**2))))
        self._sharpening = _against_box_blur(grid) if protocol.sharp else None
        # Drawing noise costs more than all else in a frame, so each image takes its own stretch of one pool.
        self._noise = self._generator.standard_normal(4 * tissue.size, np.float32).view(np.complex64)
        self._offset = _phase_offset(chance.fork(), grid) * parameters.phase_offset
        # A scanner may divide by the coils' sensitivity, which evens the signal and raises the noise.
        evened = chance.between(0.5, 1) * chance.happens(0.3)
        self._gain = chance.ratio(150, 1500) * self._coil**-evened
        self._averaged = chance.happens(0.6)
        ghosts, folded, blanked = (
            chance.happens(odds) and parameters.artefacts for odds in (0.35, 0.25, 0.15)
        )
        self._ghost = chance.between(0.02, 0.1) * ghosts
        self._ghost_shift = round(grid.shape[PHASE_AXIS] * chance.between(0.12, 0.5))
        still = tissue * self._coil
        breathing = np.roll(still, self._ghost_shift // 2, PHASE_AXIS) * (self._ghost * chance.turn())
        self._stray = breathing + folded * _fold_over(chance, still)
        self._kept = in_body > 0.5 if blanked else None
        self.artefacts = [
            name for name, on in (("ghosts", ghosts), ("fold-over", folded), ("blanking", blanked)) if on
        ]

    def acquire(
        self, tissue: Floats, voxels: Integers, blood: Floats, velocity: Floats
    ) -> tuple[Floats, Floats]:
        """Magnitude [k, j, i] and RAS velocity [k, j, i, 3] of flat tissue, and of blood in some voxels."""
        protocol, shape = self._protocol, self._protocol.grid.shape
        to_phase = (protocol.encoding * (np.pi / protocol.venc_mm_s)[:, None]).astype(np.float32)
        phases = to_phase @ velocity.T
        still = self._stray + tissue.reshape(shape) * self._coil
        blood = blood * self._coil.reshape(-1)[voxels]
        reference = self._image(still, voxels, blood)
        magnitude = np.abs(reference)
        np.conjugate(reference, out=reference)
        measured = np.empty((3, tissue.size), np.float32)
        for angle, phase, offset in zip(measured, phases, self._offset, strict=True):
            image = self._image(still, voxels, blood * (np.cos(phase) + 1j * np.sin(phase)))
            if self._averaged:
                magnitude += np.abs(image)
            image *= reference
            np.add(np.arctan2(image.imag.ravel(), image.real.ravel()), offset, out=angle)
            angle -= 2 * np.pi * np.rint(angle / (2 * np.pi))
            if not self._wraps:
                turns = np.rint((phase - angle[voxels]) / (2 * np.pi))
                angle[voxels] += 2 * np.pi * turns * (np.abs(phase) > np.pi / 2)
        if self._kept is not None:
            measured *= self._kept.reshape(-1)
        return magnitude * self._gain, (measured.T @ np.linalg.inv(to_phase).T).reshape(*shape, 3)

    def _image(self, still: np.ndarray, voxels: Integers, blood: np.ndarray) -> np.ndarray:
        start = self._generator.integers(still.size)
        noise = self._noise[start : start + still.size].reshape(still.shape) * self._noise_level
        image = noise + still if self._sharpening is None else still.astype(np.complex64)
        flat = image.reshape(-1)
        flat[voxels] += blood
        if self._ghost:
            # Flow differs from beat to beat, which repeats moving blood along the phase axis.
            width = still.shape[PHASE_AXIS]
            column = voxels % width
            ghost = complex(self._ghost * np.exp(2j * np.pi * self._generator.random()))
            flat[voxels - column + (column + self._ghost_shift) % width] += ghost * blood
        spectrum = fft.fftn(image, overwrite_x=True)
        if self._sharpening is not None:
            spectrum = spectrum * self._sharpening + fft.fftn(noise, overwrite_x=True)
        spectrum *= self._window
        return fft.ifftn(spectrum, overwrite_x=True)


def _positions(grid: Grid) -> list[Floats]:
    """Per axis, from −1 to 1, shaped to broadcast."""
    return list(np.ix_(*(np.linspace(-1, 1, size, dtype=np.float32) for size in grid.shape)))


def _coil(chance: Chance, grid: Grid, body: Body) -> Floats:
    """Sensitivity, about 1 at the heart: higher near the chest and back, fading into the abdomen."""
    index = [each.astype(np.float32) for each in np.ix_(*map(np.arange, grid.shape))]
    heart = grid.to_index(body.place((0, -15, 20)))
    _, anterior, superior = (
        sum(float(step) * (each - float(at)) for step, each, at in zip(steps, index, heart, strict=True))
        for steps in grid.steps.T / body.size
    )
    depth = np.minimum(np.abs(anterior - chance.between(-30, 30)) / 100, 1.2)
    fade = np.square((superior - chance.between(-30, 20)) / chance.ratio(130, 500, 300))
    ripple = chance.between(0.02, 0.18) * chance.field(grid, 90)
    # The slab's excitation falls off over its outer slices.
    slab = 1 - chance.between(0, 0.6, 0.1) * _positions(grid)[0] ** 12
    return slab * np.exp(chance.between(0, 0.7) * depth**2 + ripple) / (1 + fade) ** 1.5


def _window(chance: Chance, grid: Grid) -> Floats:
    """The k-space filter: truncation rings, and a taper blurs."""
    taper, window = chance.between(0, 0.6, 0.15), np.ones((1, 1, 1), np.float32)
    acquired = [chance.between(least, 1.15, 1.1) for least in (0.65, 0.85, 0.7)]
    for frequency, share in zip(np.ix_(*map(fft.fftfreq, grid.shape)), acquired, strict=True):
        relative = np.abs(frequency) * 2 / share
        window = window * ((relative <= 1) * (1 - taper * np.sin(np.pi / 2 * relative) ** 2)).astype(
            np.float32
        )
    return window


def _against_box_blur(grid: Grid) -> Floats:
    k, j, i = np.ix_(*(np.sinc(fft.fftfreq(size)).astype(np.float32) for size in grid.shape))
    return 1 / (k * j * i)


def _phase_offset(chance: Chance, grid: Grid) -> Floats:
    """[3, voxels] in radians: a cubic in position, of up to a few percent of the VENC."""
    k, j, i = _positions(grid)
    offsets = np.zeros((3, *grid.shape), np.float32)
    size = np.pi * chance.ratio(0.004, 0.03, 0.012)
    for offset in offsets:
        for c in range(4):
            terms = [(a, b) for a in range(4 - c) for b in range(4 - c - a)]
            plane = sum(
                chance.generator.normal(0, size / 2 ** max(a + b + c - 1, 0)) * k**a * j**b for a, b in terms
            )
            offset += plane * i**c
    return offsets.reshape(3, -1)


def _fold_over(chance: Chance, still: Floats) -> np.ndarray:
    """Tissue past one edge appears inside the other. What lies past an edge is taken as its mirror image."""
    depth = round(still.shape[PHASE_AXIS] * chance.between(0.05, 0.22)) + 1
    fading = np.minimum(np.linspace(4, 0, depth, dtype=np.float32), 1)
    folded = np.zeros_like(still)
    folded[..., :depth] = still[..., : -depth - 1 : -1] * fading
    folded[..., : -depth - 1 : -1] = still[..., :depth] * fading
    return folded * chance.turn()
