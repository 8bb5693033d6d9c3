"""Faults put into a sound exam, and measures of how well they were undone."""

from dataclasses import replace
from functools import cache
from itertools import permutations, product

import numpy as np

from aortaflow.anatomy.regions import find_anatomy
from aortaflow.anatomy.sections import Sections
from aortaflow.core.sampling import Sampler
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.corrections.prepare import prepare
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate

MIX_UPS = [
    np.diag(signs)[list(order)] for order in permutations(range(3)) for signs in product((1, -1), repeat=3)
]
ONLY_UNWRAP = PreparationParameters(correct_offset=False, check_directions=False)


@cache
def sound_patient(seed=0, coverage="oblique", **parameters):
    """A small simulated exam with no offset, wrap or artefact."""
    faultless = {"phase_offset": False, "artefacts": False, "venc_cm_s": 200, "jet_cm_s": 130, "snr": 25}
    return simulate(seed, SimulationParameters(protocol="small", coverage=coverage, **faultless | parameters))


def slab_axes(exam):
    return exam.grid.steps / exam.grid.spacing_mm[:, None]


def transformed(exam, matrix):
    return replace(exam, velocity=exam.velocity @ matrix.T.astype(np.float32))


def mixed_up(exam, mix_up, axes):
    """The components along `axes` (rows) permuted and negated."""
    return transformed(exam, axes.T @ mix_up @ axes)


def wrapped(exam, venc_mm_s):
    """The exam as a lower VENC would have stored it."""
    venc, axes = np.broadcast_to(venc_mm_s, 3).astype(np.float32), exam.encoding.astype(np.float32)
    turns = np.rint(exam.velocity @ axes.T / (2 * venc))
    return replace(exam, velocity=exam.velocity - 2 * venc * turns @ axes, venc_mm_s=venc, corrected=False)


def unwrapping_scores(exam, lumen, share=0.5):
    """At a VENC of a share of the lumen's peak speed: how many lumen voxels wrap, the share of those
    restored, the share of the other lumen voxels changed, and that of all other voxels."""
    venc = share * np.linalg.norm(exam.velocity[:, lumen], axis=-1).max()
    damaged = wrapped(exam, venc)
    repaired = prepare(damaged, ONLY_UNWRAP).exam
    wraps, wrong = (np.abs(each.velocity - exam.velocity).max(axis=-1) > 1 for each in (damaged, repaired))
    inside = wraps & lumen
    return inside.sum(), 1 - wrong[inside].mean(), wrong[~wraps & lumen].mean(), wrong[~wraps].mean()


def ascending_net_flow_ml(exam, truth, rr_ms):
    """The median over planes 10 to 40 mm past the valve."""
    centreline, sections = find_anatomy(truth).centreline, Sections(truth)
    mean, flows = exam.velocity.mean(axis=0), []
    for distance_mm in range(10, 41, 5):
        section = sections.at(*centreline.at(distance_mm))
        through = Sampler(exam.grid, section.points).image(mean) @ section.normal
        flows.append(through.sum() * section.pixel_mm2 * rr_ms / 1e6)
    return float(np.median(flows))
