from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from aortaflow.core.errors import InputError
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.corrections.prepare import prepare
from aortaflow.io.masks import read_mask
from aortaflow.io.reading import read_exam
from aortaflow.results.agreement import compare, dice
from aortaflow.segmentation.tracing.path import Stream, flow_path
from support.level_set import cleaned, diameter_error_mm, draft_of, simulated_draft
from support.phantoms import Tube, acquire, centred_grid, mask_of, power_law, voxel_centres
from support.shared import EXAMS, exam_path, needs_shared, truth_path
from support.vessels import Accompanied, Branched, Framed, Stenosis

GRID = centred_grid((36, 32, 32), 2.0)
PULSE = power_law(1000, waveform=[0.1, 1, 0.5, 0.1, 0, 0])
# The manual's figures for the level set. Nine in ten simulated exams do at least this well:
DICE, DIASTOLIC_DICE, HAUSDORFF_MM, VALVE_MM = 0.92, 0.907, 9.3, 7.2
# Dice, Hausdorff distance and the size of the largest diameter's error, in mm.
SHARED_CLAIMS = {
    "dilated-siemens": (0.972, 7, 0.4),
    "aliased-sequences": (0.959, 8, 0.5),
    "high-venc-nifti": (0.973, 7, 0.7),
}


def found_in(exam):
    return cleaned(draft_of(prepare(exam))).voxels


@pytest.mark.parametrize(
    ("vessel", "grid", "choices"),
    [
        (Tube(profile=PULSE), GRID, {"blur": "k-space", "noise_mm_s": 60}),
        (Tube(), GRID, {}),
        (Tube(), GRID, {"background": 0.0}),
        (Tube(profile=PULSE), GRID, {"background": 1.0, "noise_mm_s": 20}),
        (Tube(axis=(1, 0, 0), profile=power_law(waveform=[1] * 5)), GRID, {"noise_mm_s": 20}),
        (Tube(axis=(0, 0, -1), radius_mm=20, profile=PULSE), GRID, {"noise_mm_s": 20}),
        (Tube(profile=PULSE), centred_grid((20, 40, 40), (3.5, 1.6, 1.6), left_handed=True), {"blur": "box"}),
        (Tube(radius_mm=6, profile=PULSE), centred_grid((60, 60, 60), 0.5), {}),
        (Stenosis(profile=PULSE), GRID, {"blur": "box", "noise_mm_s": 20}),
        (Branched(profile=PULSE), GRID, {"blur": "box", "noise_mm_s": 20}),
    ],
)
def test_a_plain_tube_is_found_from_border_to_border(vessel, grid, choices):
    truth = mask_of(Tube(profile=PULSE) if isinstance(vessel, Branched) else vessel, grid)
    assert dice(found_in(acquire(vessel, grid, **choices)), truth.voxels) > 0.92


def test_a_vessel_that_touches_is_left_out():
    grid, vessel = centred_grid((30, 44, 44), 2.0), Accompanied(axis=(0, 0, 1), profile=PULSE)
    prepared = prepare(acquire(vessel, grid, blur="box", noise_mm_s=20))
    found = cleaned(draft_of(replace(prepared, ascending_point=np.zeros(3))))
    assert dice(found.voxels, mask_of(vessel, grid).voxels) > 0.92


def test_the_path_goes_down_by_the_spine_although_a_vein_in_front_is_longer_and_faster():
    grid = centred_grid((70, 36, 24), 4.0)
    points, velocity = voxel_centres(grid), np.zeros((np.prod(grid.shape), 3), np.float32)
    aorta = [(-20, 30, 20), (-20, 30, 90), (-20, 0, 110), (-20, -30, 90), (-20, -30, 0)]
    vein = [(-20, 30, 90), (20, 30, 100), (24, 30, 60), (24, 30, -20)]
    for course, speed in ((vein, 900), (aorta, 600)):
        for start, end in pairwise(np.array(course, float)):
            chord = end - start
            nearest = start + np.clip((points - start) @ chord / (chord @ chord), 0, 1)[:, None] * chord
            velocity[np.linalg.norm(points - nearest, axis=1) < 10] = speed * chord / np.linalg.norm(chord)
    stream = Stream(grid, velocity.reshape(*grid.shape, 3))
    path, _ = flow_path(stream, np.array([-20.0, 30, 60]), 600, ascending=True)
    assert np.linalg.norm(path[-1] - aorta[-1]) < 15


def test_still_blood_around_a_jet_is_kept():
    vessel = Tube(
        radius_mm=20, profile=lambda rho: np.outer([0.1, 1, 0.5, 0, 0, 0], 1400 * np.exp(-12 * rho**2))
    )
    assert (
        dice(found_in(acquire(vessel, GRID, blur="box", noise_mm_s=80)), mask_of(vessel, GRID).voxels) > 0.92
    )


@pytest.mark.parametrize("noise_mm_s", [0, 50])
def test_an_exam_without_flow_is_refused(noise_mm_s):
    with pytest.raises(InputError, match="No vessel"):
        found_in(acquire(Tube(profile=power_law(0, waveform=[1] * 6)), GRID, noise_mm_s=noise_mm_s))


def test_a_few_voxels_of_noise_are_no_vessel():
    prepared = prepare(acquire(Tube(profile=power_law(0, waveform=[1] * 6)), GRID, noise_mm_s=50))
    specks = np.zeros(GRID.shape, bool)
    specks[10:12, 10:12, 10:12] = True
    with pytest.raises(InputError, match="No vessel"):
        draft_of(replace(prepared, vessels=specks))


@pytest.mark.parametrize(
    ("seed", "choices"),
    [
        (0, {}),
        (1, {"contrast_agent": False}),
        (2, {"ascending_diameter_mm": 55, "venc_cm_s": 500, "contrast_agent": True}),
    ],
)
def test_a_simulated_aorta_is_found_alone_and_cut_at_the_valve(seed, choices):
    made, draft = simulated_draft(seed, **choices)
    found = compare(cleaned(draft), made.truth)["whole"]
    assert found.dice > DICE and found.hausdorff_mm < HAUSDORFF_MM
    valve, normal = draft.fields.course.valve_plane
    error = valve - made.facts["valve_ras_mm"]
    assert np.linalg.norm(error) < 15 and abs(error @ made.facts["valve_normal"]) < VALVE_MM
    assert normal @ made.facts["valve_normal"] > 0.8


@pytest.mark.parametrize("seed", [3, 4])
def test_an_aneurysm_that_moves_with_the_beat_has_its_diameter(seed):
    made, draft = simulated_draft(seed, ascending_diameter_mm=52, contrast_agent=True, wall_motion=True)
    assert abs(diameter_error_mm(draft, made.truth)) < 1.5


def test_tissue_between_the_blood_and_lung_is_left_out():
    vessel, lung = Tube(radius_mm=14, profile=PULSE), Framed(radius_mm=17)
    exam = acquire(vessel, GRID, blur="box", background=0.75, noise_mm_s=20)
    points = voxel_centres(GRID)
    air = np.clip(0.5 - lung.depth(points) / 2, 0, 1) * (points @ lung.across > 7)
    exam = replace(exam, magnitude=exam.magnitude * (1 - 0.95 * air.reshape(GRID.shape)).astype(np.float32))
    tube = draft_of(prepare(exam)).fields.course.tube
    wall = tube.at(tube.radii[..., None]).reshape(-1, 3)
    assert np.abs(vessel.depth(wall[np.linalg.norm(wall, axis=1) < 25])).max() < 1


def test_an_arch_that_preparation_missed_is_still_cut_at_the_valve():
    made, draft = simulated_draft(0)
    prepared = replace(
        draft.prepared, ascending_found=False, ascending_point=np.array(made.facts["descending_ras_mm"])
    )
    found = cleaned(draft_of(prepared))
    assert compare(found, made.truth)["whole"].hausdorff_mm < HAUSDORFF_MM
    assert "no clear arch" in found.warnings[0] and not cleaned(draft).warnings


def test_reversed_velocities_that_the_user_keeps_give_the_same_aorta():
    made, _ = simulated_draft(0)
    prepared = prepare(
        replace(made.exam, velocity=-made.exam.velocity), PreparationParameters(corrections=False)
    )
    assert dice(cleaned(draft_of(prepared)).voxels, made.truth.voxels) > DICE


def test_every_frame_has_its_aorta():
    made, draft = simulated_draft(0)
    for frame, truth in enumerate(made.truth.every_frame):
        assert dice(cleaned(draft, frame=frame).voxels, truth) > DIASTOLIC_DICE


def test_the_wall_follows_the_magnitude_where_nothing_flows():
    wide, narrow = (
        acquire(Tube(radius_mm=radius, profile=PULSE), GRID, blur="box", noise_mm_s=20)
        for radius in (12, 10.5)
    )
    draft = draft_of(
        prepare(replace(wide, magnitude=np.concatenate([wide.magnitude[:5], narrow.magnitude[5:]])))
    )
    assert cleaned(draft, frame=5).volume_ml / cleaned(draft, frame=4).volume_ml == pytest.approx(
        (10.5 / 12) ** 2, abs=0.05
    )


@needs_shared
@pytest.mark.parametrize("name", EXAMS)
def test_a_shared_exam_at_the_defaults(name):
    draft, truth = draft_of(prepare(read_exam(exam_path(name)))), read_mask(truth_path(name))
    found = compare(cleaned(draft), truth)["whole"]
    least_dice, hausdorff_mm, diameter_mm = SHARED_CLAIMS[name]
    assert round(found.dice, 3) >= least_dice and round(found.hausdorff_mm) <= hausdorff_mm
    assert round(abs(diameter_error_mm(draft, truth)), 1) <= diameter_mm
