"""Boundary layer: where the flow comes to rest and how blunt its profile is, for all frames of the fit."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from aortaflow.anatomy.wall_surface import Wall
from aortaflow.core.arrays import Floats
from aortaflow.core.grid import Grid
from aortaflow.haemodynamics.wss.band import WINDOW, Band, energy, window
from aortaflow.haemodynamics.wss.patches import TINY, Patches, averaged, patches, spread_out, summed
from aortaflow.haemodynamics.wss.profiles import UNFILTERED, Blur, Filter, Model, rows_at

# From nearly straight to a layer 1.7 voxels thick. An image cannot tell a thinner layer from that one.
BLUNTNESS = np.geomspace(0.06, 1.2, 13)
# Blood's Stokes layer is about 0.9 mm; these serve voxels from 0.5 to 3 mm.
STOKES_LAYERS = (None, 2.0, 1.2, 0.8, 0.6, 0.45, 0.35)
# Tapers of k-space that are tried on the flow itself, for an exam whose noise does not show one.
TAPERS = (0.3, 0.6)
# Later harmonics hold little but noise.
HARMONICS = 5
DEPTH_BIN = 0.1
SHIFTS_EACH_WAY = 12
# A contour is expected to be right within about half a voxel.
SHIFT_SIGMA = 0.5
# The layer is sought at sites this far apart, from the evidence of the sites around, and then interpolated.
SITE_SPACING, EVIDENCE_SIGMA, INTERPOLATION_SIGMA = 1.5, 1.0, 0.9
MODEL_SITES = 100
SITES_AT_ONCE = 64  # their overlaps stay in the processor's cache
# The whole wall teaches what to expect at one site, for so many rounds; this share stays open to anything.
LEARNING_ROUNDS, PRIOR_FLOOR = 8, 0.05
# No profile fits to better than 1% of the velocity, so a smaller misfit is no evidence.
LEAST_MISFIT = 1e-4
DIRECTIONS = 2  # along the wall
# Exams come from scanners, whose filter shows in the noise: another blur must leave this much less misfit.
SCANNER_MARGIN = 0.02
# Inertia raises the shear, so it must explain more of the flow's energy than noise or a shaky contour do.
INERTIA_MARGIN = 0.002


@dataclass(frozen=True, eq=False)
class Layer:
    shift: Floats  # [point], outward, in voxels
    bluntness: Floats  # [point]


@dataclass(frozen=True, eq=False)
class Quality:
    """What a draft of the fit showed of each voxel."""

    trust: Floats  # near 0 for an outlier, and near 1 for the rest
    misses: Floats  # the squared residual per harmonic, which is mostly noise
    looks: float = 1.0  # how many independent errors a voxel has over the frames
    filter: Filter = UNFILTERED  # as the noise shows it


class LayerSearch:
    """Tries every pair of a shift and a bluntness at sites on the wall, and takes their posterior mean."""

    def __init__(self, band: Band, wall: Wall, grid: Grid, *, may_shift: bool) -> None:
        self._band = band
        sites = np.flatnonzero(wall.is_wall)
        sites = sites[spread_out(wall.points[sites], grid, SITE_SPACING * band.voxel_mm)]
        self._patches = band.wide[sites]
        self._evidence = patches(wall.points[sites], wall.points[sites], EVIDENCE_SIGMA * band.voxel_mm)
        self._to_points = patches(wall.points, wall.points[sites], INTERPOLATION_SIGMA * band.voxel_mm)
        furthest = grid.spacing_mm.min() / band.voxel_mm
        self._shifts = np.linspace(-furthest, furthest, 2 * SHIFTS_EACH_WAY + 1) if may_shift else np.zeros(1)

    def best_model(self, quality: Quality) -> Model:
        """The blur and the inertia that leave the least misfit, over a sample of the sites."""
        sample = self._patches[:: max(self._patches.shape[0] // MODEL_SITES, 1)]
        weighted, plain = (
            _Bins.of(self._band, Model(blur), sample, self._band.depth, quality)
            for blur in (Blur.K_SPACE, Blur.PLAIN_MEAN)
        )

        def least(model: Model) -> Floats:
            bins = plain if model.blur is Blur.PLAIN_MEAN else weighted
            return bins.misfits(model, self._shifts).min(axis=1)

        def by_inertia(model: Model) -> float:
            return float(least(model).mean()) + INERTIA_MARGIN * (model.stokes_layer is not None)

        def by_blur(model: Model) -> float:
            usual = model.blur is Blur.K_SPACE and model.filter == quality.filter
            return float(np.log(least(model)).mean()) + SCANNER_MARGIN * (not usual)

        layers = STOKES_LAYERS if self._band.frames > 2 else (None,)
        model = min((Model(Blur.K_SPACE, layer, quality.filter) for layer in layers), key=by_inertia)
        if self._band.moving:  # interpolation cuts off the spectrum, and a shaky contour would pass for blur
            return model
        others = [replace(model, blur=blur, filter=UNFILTERED) for blur in Blur]
        tapered = [replace(model, filter=Filter(taper=taper)) for taper in TAPERS]
        return min(dict.fromkeys([model, *others, *tapered]), key=by_blur)

    def layer(self, model: Model, depth: Floats, quality: Quality) -> Layer:
        bins = _Bins.of(self._band, model, self._patches, depth, quality)
        # Gaussian errors of unknown size: the likelihood is the misfit to the power of −errors/2.
        errors = DIRECTIONS * quality.looks * bins.weights.sum(axis=0)[:, None]
        log_likelihood = self._evidence @ (-errors / 2 * np.log(bins.misfits(model, self._shifts)))
        bluntness, shift = (each.ravel() for each in np.meshgrid(BLUNTNESS, self._shifts, indexing="ij"))
        posterior = _posterior(log_likelihood, np.exp(-((shift / SHIFT_SIGMA) ** 2) / 2))
        return Layer(
            shift=averaged(self._to_points, posterior @ shift),
            bluntness=np.exp(averaged(self._to_points, posterior @ np.log(bluntness))),
        )


@dataclass(frozen=True, eq=False)
class _Bins:
    """Each site's voxels summed by depth, after which trying a profile is one small matrix product."""

    depths: Floats  # [bin]
    weights: Floats  # [bin, site]
    noise: Floats  # [bin, site]: the variance of each harmonic's sums
    flow: Floats  # [site, bin, harmonic, RAS, real or imaginary]
    energy: Floats  # [site]

    @classmethod
    def of(cls, band: Band, model: Model, sites: Patches, depth: Floats, quality: Quality) -> "_Bins":
        depths = np.arange(WINDOW[0], WINDOW[-1] + DEPTH_BIN / 2, DEPTH_BIN)
        bin_of = np.clip(np.rint((depth - depths[0]) / DEPTH_BIN), 0, len(depths) - 1).astype(np.int32)
        pairs, count = sites.tocoo(), sites.shape[0]
        weights = pairs.data * (quality.trust * window(depth))[pairs.col]
        at = pairs.row * len(depths) + bin_of[pairs.col], pairs.col
        binning = sparse.csr_array((weights, at), shape=(len(depths) * count, len(depth)))
        flow = np.ascontiguousarray(model.flow(band)[:, :HARMONICS])
        return cls(
            depths,
            (binning @ np.ones(len(depth), weights.dtype)).reshape(count, -1).T,
            (binning.power(2) @ quality.misses).reshape(count, -1).T,
            summed(binning, flow).view(np.float32).reshape(count, len(depths), -1, 3, 2),
            (binning @ energy(flow)).reshape(count, -1).sum(axis=1),
        )

    def misfits(self, model: Model, shifts: Floats) -> Floats:
        """[site, bluntness × shift]: the share of the flow's energy that the best amplitudes leave over.

        What a profile would explain of noise alone does not count, or noisy surroundings would attract it.
        """
        harmonics = self.flow.shape[2]
        table = model.profiles(BLUNTNESS, harmonics)[:, rows_at(shifts[:, None] + self.depths)]
        explained = np.zeros((len(BLUNTNESS) * len(shifts), len(self.energy)), np.float32)
        kinds = table.shape[-1]
        for kind, flow in enumerate(np.split(self.flow, kinds, axis=2)):
            profiles = table[..., kind].reshape(len(explained), -1)
            squares = np.abs(profiles) ** 2
            norms = squares @ self.weights + TINY
            explained -= harmonics // kinds * (squares @ self.noise) / norms
            for start in range(0, len(self.energy), SITES_AT_ONCE):
                some = slice(start, start + SITES_AT_ONCE)
                explained[:, some] += _squared_overlaps(profiles, flow[some]) / norms[:, some]
        return np.maximum(1 - explained / (self.energy + TINY), LEAST_MISFIT).T


def _squared_overlaps(profiles: np.ndarray, flow: Floats) -> Floats:
    """Σ over RAS of |Σ over bins of conj(profile) × flow|², in real arithmetic, which is quicker."""
    real = np.ascontiguousarray(profiles.real)
    flow = np.ascontiguousarray(flow.T).reshape(2, -1, *flow.shape[1::-1])
    overlaps = real @ flow
    if np.iscomplexobj(profiles):
        crossed = np.ascontiguousarray(profiles.imag) @ flow
        overlaps[0] += crossed[1]
        overlaps[1] -= crossed[0]
    return np.einsum("pxcs,pxcs->cs", overlaps, overlaps)


def _posterior(log_likelihood: Floats, first_prior: Floats) -> Floats:
    """[site, candidate], under a prior that is learnt from all sites (empirical Bayes)."""
    likelihood = np.exp(np.maximum(log_likelihood - log_likelihood.max(axis=1, keepdims=True), -60))
    prior = first_prior = (first_prior / first_prior.sum()).astype(likelihood.dtype)
    for _ in range(LEARNING_ROUNDS):
        learnt = prior * (likelihood.T @ (1 / (likelihood @ prior))) / len(likelihood)
        prior = (1 - PRIOR_FLOOR) * learnt + PRIOR_FLOOR * first_prior
    return likelihood * prior / (likelihood @ prior)[:, None]
