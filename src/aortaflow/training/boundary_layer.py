"""Refit the gains of the `boundary-layer` estimator: python -m aortaflow.training.boundary_layer."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click
import numpy as np
import torch

from aortaflow.anatomy.regions import find_anatomy
from aortaflow.anatomy.wall_surface import Wall, build_wall
from aortaflow.core.arrays import Booleans, Floats
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import lengths
from aortaflow.corrections.prepare import prepare
from aortaflow.haemodynamics.wss.boundary_layer import terms_and_pattern
from aortaflow.haemodynamics.wss.estimate import PA_S_PER_CP, wall_and_acquired
from aortaflow.haemodynamics.wss.gains import SHIPPED, Gains
from aortaflow.haemodynamics.wss.outer_flow import OuterFlow, outer_flow
from aortaflow.segmentation.draft import segment
from aortaflow.simulation.cfd.exams import scan_solution, usual_scan
from aortaflow.simulation.cfd.solution import Solution
from aortaflow.simulation.cfd.truth import true_shear
from aortaflow.simulation.womersley import draw_womersley, scan_womersley

CASES, SCANS, TUBES = range(13), 3, 240  # later cases stay unseen
# Examples from our own contour, the true mask, and that moved in and out by a share of a voxel.
DRAWN_PER_WALL, OFFSET, DRAWN_PER_TUBE = (16_000, 5000, 4000, 6000), 0.45, 1200
# Beyond this from the true wall, a contour has strayed, and nothing is to be learnt there.
FURTHEST_MM = 3.5
UNITS, STEPS, BATCH, LEARNING_RATE, WEIGHT_DECAY = 24, 10_000, 1024, 1e-2, 0.05
# Magnitudes are what is reported. Directions count less, since small eddies turn them at random.
DIRECTION_WEIGHT = 0.1
# An error counts against the frame's mean WSS and this share of the highest, so that diastole matters too.
FLOOR = 0.25


@dataclass(frozen=True, eq=False)
class Scan:
    """The acquired images around a wall, and the truth."""

    exam: Exam
    walls: tuple[Wall, ...]  # of our own contour, and of the true mask
    answers: dict[str, Floats]
    viscosity_cp: float


def scans_of(seed: int, work: Path) -> list[Scan]:
    """From the folder if they are there already."""
    path = work / f"scans-{seed:02}.pickle"
    if not path.exists():
        solution = Solution.of(seed, work / "solutions")
        path.write_bytes(
            pickle.dumps([_scan(solution, seed + 100 * each, usual=each > 0) for each in range(SCANS)])
        )
    return pickle.loads(path.read_bytes())


def _scan(solution: Solution, seed: int, *, usual: bool) -> Scan:
    parameters = usual_scan(solution, seed)
    solved = scan_solution(
        solution, seed, parameters if usual else replace(parameters, spacing_mm=None, frames=16)
    )
    prepared = prepare(solved.simulated.exam)
    masks = segment(prepared), solved.simulated.truth
    (own, _), (true, exam) = (
        wall_and_acquired(prepared.exam, build_wall(each, find_anatomy(each))) for each in masks
    )
    return Scan(exam, (own, true), solved.answers, solution.case.viscosity_cp)


def _drawn(
    flow: OuterFlow, viscosity_cp: float, truth: tuple[Floats, Floats], known: Booleans, count: int
) -> tuple[np.ndarray, ...]:
    """Patterns, terms, and the true magnitudes and vectors, each over the level of WSS in its frame."""
    (slopes, pattern), (magnitudes, vectors) = terms_and_pattern(flow, viscosity_cp), truth
    means = magnitudes[known].mean(axis=0)
    levels, random = means + FLOOR * means.max(), np.random.default_rng(len(known))
    at = (
        random.choice(np.flatnonzero(known), count),
        random.choice(len(means), count, p=levels / levels.sum()),
    )
    level, along = levels[at[1]], np.einsum("nx,nx->n", vectors[at], flow.axes[at[0]])
    terms = slopes[:, *at].T * (viscosity_cp * PA_S_PER_CP / level[:, None])
    pairs = (np.stack([each.real, each.imag], axis=-1) for each in (terms, along / level))
    return pattern[at], magnitudes[at] / level, *pairs


def solved_examples(scan: Scan) -> Iterator[tuple[np.ndarray, ...]]:
    own, true = scan.walls
    # Drawn contours lie wide or tight, and the estimate must not follow them.
    step = np.float32(OFFSET * scan.exam.grid.spacing_mm.min()) * true.normals
    walls = [own, true, *(replace(true, points=true.points + side * step) for side in (-1, 1))]
    for wall, count in zip(walls, DRAWN_PER_WALL, strict=True):
        flow = outer_flow(scan.exam, wall, None)
        truth = true_shear(scan.answers, flow.sites.points)
        known = flow.sites.is_wall & truth.scored & (truth.gap_mm < FURTHEST_MM)
        yield _drawn(flow, scan.viscosity_cp, (truth.magnitude_pa, truth.vectors_pa), known, count)


def tube_example(seed: int) -> tuple[np.ndarray, ...]:
    random = np.random.default_rng([seed, 4])
    tube = draw_womersley(random)
    exam, mask, direction = scan_womersley(tube, random)
    flow = outer_flow(exam, wall_and_acquired(exam, build_wall(mask))[0], None)
    vectors = np.broadcast_to(np.outer(tube.shear_pa(flow.times_ms), direction), (*flow.speed.shape, 3))
    # The image wraps round at its sides.
    middle = lengths(flow.sites.points) < tube.radius_mm + 2 * flow.voxel_mm
    return _drawn(
        flow, tube.viscosity_cp, (lengths(vectors), vectors), flow.sites.is_wall & middle, DRAWN_PER_TUBE
    )


def fit_gains(examples: Sequence[tuple[np.ndarray, ...]], units: int = UNITS, steps: int = STEPS) -> Gains:
    pattern, magnitudes, terms, vectors = (
        torch.from_numpy(np.concatenate(each, dtype=np.float32)) for each in zip(*examples, strict=True)
    )
    torch.manual_seed(0)
    hidden, output = torch.nn.Linear(pattern.shape[1], units), torch.nn.Linear(units, terms.shape[1])
    network = torch.nn.Sequential(hidden, torch.nn.ReLU(), output)
    # Stokes's layer alone, to begin with.
    output.weight.data *= 0.1
    output.bias.data = torch.eye(terms.shape[1])[1]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=steps)
    for _ in range(steps):
        batch = torch.randint(len(pattern), (BATCH,))
        found = torch.bmm(network(pattern[batch])[:, None], terms[batch])[:, 0]
        size = (found.square().sum(1) + 1e-4).sqrt()
        true = magnitudes[batch]
        # Scaled to the true size, or a doubtful direction would shrink the estimate.
        astray = (found * (true / size)[:, None] - vectors[batch]).square().sum(1)
        misses = (size - true).square() + DIRECTION_WEIGHT * astray
        optimiser.zero_grad()
        # Weights that depend on the estimate, not on the truth, tame the jets and leave the mean unbiased.
        (misses / (1 + size.detach() / 2)).mean().backward()
        optimiser.step()
        schedule.step()
    return Gains(*(torch.vstack([each.weight.T, each.bias]).detach().numpy() for each in (hidden, output)))


@click.command()
@click.option("--out", type=Path, default=SHIPPED, help="By default, the shipped gains are replaced.")
@click.option("--work", type=Path, default="build/cfd", show_default=True, help="Solutions and their scans.")
def main(out: Path, work: Path) -> None:
    """Solve and scan the CFD cases, and fit the gains to them and Womersley's tubes. Repeat to resume."""
    solved = [each for seed in CASES for scan in scans_of(seed, work) for each in solved_examples(scan)]
    fit_gains([*solved, *map(tube_example, range(TUBES))]).save(out)


if __name__ == "__main__":
    main()
