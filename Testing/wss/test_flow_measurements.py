"""Flow, diameter, pulse wave velocity and streamlines against analytic flows."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aortaflow.anatomy.landmarks import Landmarks
from aortaflow.anatomy.sections import Sections
from aortaflow.core.mask import Mask
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.flow import Profile, plane_flow
from aortaflow.haemodynamics.lumen import find_lumen
from aortaflow.haemodynamics.pulse_wave import pulse_wave
from support.beats import RR_MS, Crook, Oval, WaveTube, analysed, beat, frame_times, stroke_ml
from support.phantoms import Tube, acquire, centred_grid, mask_of, power_law, voxel_centres
from support.vessels import Accompanied, Bend

GRID = centred_grid((32, 28, 28), 2.0)
STEADY = power_law(1000, 2, (1, 1))
STEADY_ML = np.pi * 10**2 * 1000 / 2 * RR_MS / 1e6


def first_frames(exam, count):
    return replace(
        exam, **{name: getattr(exam, name)[:count] for name in ("magnitude", "velocity", "times_ms")}
    )


def flow_warnings(analysis):
    return [text for text in analysis.warnings if "flow" in text.lower().split()[:2]]


@given(
    st.lists(st.floats(10, 90), min_size=2, max_size=30), st.floats(0, 60), st.none() | st.floats(300, 2000)
)
def test_the_frames_shares_make_one_beat(steps, start, rr_ms):
    shares = Cycle(len(steps), start + np.cumsum(steps), rr_ms).shares
    assert shares.min() >= 0
    assert shares.sum() == pytest.approx(1)


@pytest.mark.parametrize("background", [0.05, (0.25, 0.67), 1.0])
def test_the_rim_adds_no_bias_whatever_the_contrast_and_contour(background):
    tube = Tube(profile=power_law(1000, 8, (1, 1)))
    exam = acquire(tube, GRID, blur="k-space", background=background, noise_mm_s=50)
    for grow_mm in (-1, 0, 1):
        found = analysed(exam, mask_of(tube, GRID, grow_mm=grow_mm)).regions["whole"].net_flow_ml
        assert found == pytest.approx(STEADY_ML * 2 * 8 / 10, rel=0.013)


def test_one_section_is_measured_without_an_analysis():
    tube = Tube(profile=STEADY)
    exam, mask = acquire(tube, GRID, blur="k-space"), mask_of(tube, GRID)
    flow = plane_flow(find_lumen(exam, mask, 0, "mask"), Sections(mask).at(np.zeros(3), tube.direction), 0)
    assert Cycle.of(exam).volume_ml(flow.flow_ml_s) == pytest.approx(STEADY_ML, rel=0.013)


def test_a_neighbouring_vessel_adds_no_flow():
    tube = Accompanied(profile=STEADY)
    analysis = analysed(acquire(tube, GRID, blur="k-space"), mask_of(tube, GRID, grow_mm=0.7))
    assert analysis.regions["whole"].net_flow_ml == pytest.approx(STEADY_ML, rel=0.025)


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("left_handed", [False, True])
def test_positive_is_downstream_on_a_plain_tube(way, left_handed):
    tube = Tube(profile=power_law(way * 1000, 2, (1, 1)))
    grid = centred_grid((24, 32, 32), (3.0, 1.8, 1.8), left_handed=left_handed)
    analysis = analysed(acquire(tube, grid, blur="box", background=1.0), mask_of(tube, grid))
    assert list(analysis.regions) == ["whole"]
    assert analysis.regions["whole"].net_flow_ml == pytest.approx(STEADY_ML, rel=0.02)
    assert analysis.regions["whole"].axial_wss_mean_pa > 0
    assert analysis.regions["whole"].peak_velocity_cm_s == pytest.approx(100, rel=0.04)
    assert not flow_warnings(analysis)


def test_a_spike_of_noise_is_no_peak_velocity():
    tube = Tube(profile=STEADY)
    exam = acquire(tube, GRID)
    exam.velocity[0, 16, 14, 14] = 3000
    assert analysed(exam, mask_of(tube, GRID)).regions["whole"].peak_velocity_cm_s == pytest.approx(
        100, rel=0.03
    )


@pytest.mark.parametrize("share", [0.0, 0.2, 0.45])
def test_regurgitant_fraction(share):
    tube = Tube(radius_mm=12, profile=power_law(1000, 2, beat(frame_times(25), share)))
    exam, mask = acquire(tube, GRID, noise_mm_s=50), mask_of(tube, GRID)
    for frames, points in ((25, 3.2), (20, 4.4)):
        analysis = analysed(first_frames(exam, frames), mask)
        plane = analysis.planes["middle"]
        assert plane.regurgitant_fraction_percent == pytest.approx(100 * share, abs=points + 0.05)
        assert plane.forward_flow_ml == pytest.approx(stroke_ml(12), rel=0.03)
        assert plane.net_flow_ml == pytest.approx(plane.forward_flow_ml - plane.backward_flow_ml)
        assert any("Late diastole" in text for text in analysis.warnings) == (frames == 20)


@pytest.mark.parametrize(
    "lacking", [{"rr_ms": None}, {"rr_ms": None, "times_ms": None}, {"rr_ms": 3 * RR_MS}]
)
def test_no_volume_without_an_rr_that_fits(lacking):
    tube = Tube(profile=STEADY)
    analysis = analysed(replace(acquire(tube, GRID), **lacking), mask_of(tube, GRID))
    plane = analysis.planes["middle"]
    assert analysis.regions["whole"].net_flow_ml is plane.forward_flow_ml is plane.backward_flow_ml is None
    assert plane.mean_flow_ml_s == pytest.approx(STEADY_ML / RR_MS * 1000, rel=0.02)
    assert any("RR" in text for text in analysis.warnings)


def test_frames_without_times_are_spread_over_the_rr():
    tube = Tube(profile=STEADY)
    analysis = analysed(replace(acquire(tube, GRID), times_ms=None), mask_of(tube, GRID))
    assert analysis.regions["whole"].net_flow_ml == pytest.approx(STEADY_ML, rel=0.02)


def test_flow_displacement_of_a_leaning_profile():
    # The centre of (1 − ρ²)(1 + 0.6 x) lies at 0.6 R / 6.
    bend = Bend(radius_mm=12, bend_mm=200, profile=STEADY)
    plane = analysed(acquire(bend, GRID), mask_of(bend, GRID)).planes["middle"]
    assert plane.flow_displacement_mm == pytest.approx(1.2, abs=0.2)
    assert plane.flow_displacement_percent == pytest.approx(5, abs=1)


def test_a_users_planes():
    tube = Tube(profile=STEADY)
    slanted = -tube.direction + 0.4 * np.array([1.0, 0, 0])
    planes = [(np.zeros(3), slanted), (np.array([200.0, 0, 0]), None), (5 * tube.direction, None)]
    analysis = analysed(acquire(tube, GRID), mask_of(tube, GRID), planes=planes)
    for name in ("plane_1", "plane_3"):
        assert analysis.planes[name].net_flow_ml == pytest.approx(STEADY_ML, rel=0.02)
    assert "plane_2" not in analysis.planes
    assert any(text.startswith("Plane 2") for text in analysis.warnings)
    cleared = analysis.with_planes([])
    assert list(cleared.planes) == ["upstream", "middle", "downstream", "widest"]
    assert not any(text.startswith("Plane") for text in cleared.warnings)


@pytest.mark.parametrize(("radius", "flatness"), [(10, 1.0), (16, 0.7)])
def test_diameters_within_a_millimetre(radius, flatness):
    tube, grid = Oval(radius_mm=radius, flatness=flatness, length_mm=60), centred_grid((36, 32, 30), 2.5)
    analysis = analysed(acquire(tube, grid), mask_of(tube, grid))
    assert -0.5 <= round(analysis.regions["whole"].max_diameter_mm - 2 * radius, 1) <= 0.8
    assert analysis.planes["middle"].equivalent_diameter_mm == pytest.approx(
        2 * radius * flatness**0.5, abs=0.5
    )


@pytest.mark.parametrize(("radius", "spacing", "size"), [(10, 2.4, 19), (12, 2.5, 20)])
def test_the_steps_of_a_tube_along_the_grid_do_not_widen_it(radius, spacing, size):
    tube, grid = Tube(radius_mm=radius, axis=(0, 0, 1)), centred_grid((24, size, size), spacing)
    analysis = analysed(acquire(tube, grid), mask_of(tube, grid))
    assert analysis.regions["whole"].max_diameter_mm == pytest.approx(2 * radius, abs=1)


def test_a_cavity_in_the_mask_is_blood_and_has_no_wall():
    tube = Tube(profile=STEADY, length_mm=50)
    exam, mask = acquire(tube, GRID), mask_of(tube, GRID)
    cavity = np.linalg.norm((voxel_centres(GRID) + 5 * tube.direction), axis=1).reshape(GRID.shape) < 6
    whole, hollow = analysed(exam, mask), analysed(exam, replace(mask, voxels=mask.voxels & ~cavity))
    assert len(hollow.wall.points) == len(whole.wall.points)
    assert hollow.regions["whole"].wss_mean_pa == pytest.approx(whole.regions["whole"].wss_mean_pa, rel=0.01)
    np.testing.assert_allclose(hollow.profile.with_flow().values("net_flow_ml"), STEADY_ML, rtol=0.05)
    assert any("holes" in text for text in hollow.warnings)


def test_a_swirl_with_no_net_flow_raises_no_flow_warning():
    tube = Tube(profile=power_law(0, 2, (1, 1)), swirl_per_s=60)
    assert not flow_warnings(analysed(acquire(tube, GRID), mask_of(tube, GRID)))


def test_frames_that_were_spread_over_the_rr_are_not_said_to_cover_it():
    tube = Tube(profile=STEADY)
    analysis = analysed(replace(acquire(tube, GRID), times_ms=None), mask_of(tube, GRID))
    assert analysis.acquisition.rr_covered_percent is None
    assert analysis.regions["whole"].net_flow_ml == pytest.approx(STEADY_ML, rel=0.03)


def test_the_sinuses_and_their_junction_are_found():
    crook, grid = Crook(frames=4), Crook.grid(2.0)
    x, y, z = voxel_centres(grid).T
    height = z + 50
    radius = 14 + 4 * np.exp(-(((height - 11) / 7) ** 2)) - 1.5 * np.exp(-(((height - 27) / 6) ** 2))
    limb = (np.hypot(x, y - 35) < radius) & (height > 0) & (z < 0)
    mask = Mask(grid=grid, voxels=mask_of(crook, grid).voxels | limb.reshape(grid.shape))
    planes = analysed(acquire(crook, grid), mask).planes
    assert planes["sinuses"].max_diameter_mm == pytest.approx(36, abs=1.2)
    assert planes["widest"].distance_mm == pytest.approx(11, abs=3)
    assert planes["sinotubular_junction"].max_diameter_mm == pytest.approx(25, abs=1.2)


@pytest.mark.parametrize("stub", [False, True])
def test_a_diameter_across_a_branch_is_doubted(stub):
    crook, grid = Crook(frames=4), Crook.grid()
    x, y, z = voxel_centres(grid).T
    branch = ((np.hypot(x, y - 5) < 5) & (z > 35) & (z < 58)).reshape(grid.shape)
    analysis = analysed(
        acquire(crook, grid), Mask(grid=grid, voxels=mask_of(crook, grid).voxels | branch & stub)
    )
    assert sum("short bulge" in text for text in analysis.warnings) == stub


def test_planes_that_disagree_are_named():
    tube = Tube(profile=STEADY)
    exam = acquire(tube, GRID)
    exam.velocity[:, (voxel_centres(GRID) @ tube.direction).reshape(GRID.shape) > 8] *= 0.75
    (warning,) = flow_warnings(analysed(exam, mask_of(tube, GRID)))
    assert "25%" in warning
    assert "downstream" in warning


@pytest.mark.parametrize(("gain", "warned"), [(0.7, False), (1.0, False), (1.12, True)])
def test_descending_flow_may_not_exceed_ascending(gain, warned):
    crook = Crook(descending_gain=gain)
    analysis = analysed(acquire(crook, crook.grid(3)), mask_of(crook, crook.grid(3)))
    ascending, descending = (analysis.regions[name].net_flow_ml for name in ("ascending", "descending"))
    assert descending / ascending == pytest.approx(gain, rel=0.02)
    assert [text.split()[0] for text in flow_warnings(analysis)] == ["Descending"] * warned


def test_an_aorta_that_flows_backwards_is_not_turned_round():
    crook = Crook()
    exam = acquire(crook, crook.grid(3))
    analysis = analysed(replace(exam, velocity=-exam.velocity), mask_of(crook, crook.grid(3)))
    assert analysis.regions["ascending"].net_flow_ml < 0
    assert "towards the valve" in flow_warnings(analysis)[0]


def test_planes_count_from_a_placed_valve():
    crook = Crook()
    exam = acquire(crook, crook.grid(3))
    exam.velocity[:, voxel_centres(exam.grid)[:, 2].reshape(exam.grid.shape) < -22] *= 0.5
    analysis = analysed(exam, mask_of(crook, exam.grid), landmarks=Landmarks(valve=(0, 35, -25)))
    expected = np.pi * 12**2 / 2 * beat(frame_times(8)).mean() * RR_MS / 1000
    assert analysis.regions["ascending"].net_flow_ml == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(
    ("speed", "frames", "known"), [(5, 25, True), (11, 20, True), (5, 12, False), (1e6, 25, False)]
)
def test_pulse_wave_velocity(speed, frames, known):
    tube, grid = (
        WaveTube(axis=(0.01, 0.03, 1), wave_m_s=speed, frames=frames),
        centred_grid((100, 16, 14), 2.5),
    )
    wave = analysed(acquire(tube, grid, noise_mm_s=30), mask_of(tube, grid)).pulse_wave
    assert wave.velocity_m_s == (pytest.approx(speed, rel=0.04) if known else None)
    assert bool(wave.withheld) != known


@settings(max_examples=60)
@given(st.integers(16, 40), st.floats(4, 15), st.floats(0, 50), st.floats(85, 160))
def test_a_pulse_wave_velocity_is_right_or_withheld(frames, speed, onset_ms, upstroke_ms):
    distances, cycle = np.arange(0, 300, 5.0), Cycle(frames, frame_times(frames), RR_MS)
    since = (cycle.times_ms - onset_ms - distances[:, None] / speed) % RR_MS
    curves = np.sin(np.interp(since, (0, upstroke_ms, 320), (0, np.pi / 2, np.pi)))
    planes = (
        SimpleNamespace(distance_mm=at, flow_ml_s=curve) for at, curve in zip(distances, curves, strict=True)
    )
    found = pulse_wave(Profile(tuple(planes)), cycle).velocity_m_s
    assert found == pytest.approx(speed, rel=0.1) or (found is None and frames < 26)


def test_blood_at_rest_has_no_streamlines():
    tube = Tube(profile=power_law(1000, 2, (1, 0)))
    assert analysed(acquire(tube, GRID), mask_of(tube, GRID)).streamlines(1).offsets.tolist() == [0]


def test_streamlines_follow_a_helix_at_its_speed():
    tube = Tube(radius_mm=14, swirl_per_s=50)
    lines = analysed(acquire(tube, GRID), mask_of(tube, GRID)).streamlines(count=40)
    assert len(lines.offsets) > 25
    for line in np.split(lines.points, lines.offsets[1:-1]):
        radial, along = tube.radial(line), line @ tube.direction
        if np.linalg.norm(radial[0]) > 3:
            turns = np.arcsin(
                np.cross(radial[:-1], radial[1:]) @ tube.direction / (radial[1:] ** 2).sum(axis=1)
            )
            assert np.ptp(np.linalg.norm(radial, axis=1)) < 1
            assert turns.sum() / (along[-1] - along[0]) == pytest.approx(50 / 1000, rel=0.1)
    exact = np.linalg.norm(tube.velocity(lines.points)[0], axis=1) / 10
    assert np.median(np.abs(lines.speed_cm_s - exact)) < 1.5
