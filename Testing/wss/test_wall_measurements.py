"""WSS statistics, indices and sub-regions against analytic flows."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.transform import Rotation

from aortaflow.core.grid import Grid
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.parameters import AnalysisParameters
from aortaflow.haemodynamics.wall_coordinates import unroll
from aortaflow.haemodynamics.wall_maps import oscillatory_index
from aortaflow.results.analysis import analyse
from aortaflow.results.regions import area_statistics
from support.beats import PARABOLA, Crook, analysed, as_acquired
from support.phantoms import Tube, acquire, centred_grid, mask_of, power_law
from support.shapes import ARCH_RADIUS

VISCOSITY = 3.2e-3
FIT = AnalysisParameters(estimator="fit")
GRID = centred_grid((44, 40, 36), 1.5)


def whole(tube, **options):
    return analysed(acquire(tube, GRID), mask_of(tube, GRID), **options).regions["whole"]


@pytest.fixture(scope="module")
def leaning():
    crook = Crook(lean=0.5)
    return analysed(acquire(crook, crook.grid()), mask_of(crook, crook.grid()), FIT)


def test_statistics_weigh_by_area():
    found = area_statistics(np.array([[1.0, 3.0, 9.0]]), np.array([72.0, 24.0, 4.0]))
    assert found.mean_pa[0] == pytest.approx(0.72 + 0.72 + 0.36)
    assert found.sd_pa[0] == pytest.approx(np.sqrt(0.72 + 2.16 + 3.24 - 1.8**2))
    assert (found.p95_pa[0], found.max_pa[0]) == (3, 9)


@given(arrays(float, (2, 6), elements=st.floats(0.1, 10)), st.integers(0, 5))
def test_splitting_a_point_changes_no_statistic(drawn, point):
    wss, areas = drawn
    halved = np.append(areas, areas[point] / 2)
    halved[point] /= 2
    before, after = (
        area_statistics(wss[None], areas),
        area_statistics(np.append(wss, wss[point])[None], halved),
    )
    assert after.mean_pa == pytest.approx(before.mean_pa)
    assert after.sd_pa == pytest.approx(before.sd_pa, abs=1e-9)


@given(arrays(np.float32, (5, 4, 3), elements=st.floats(-20, 20, width=32)))
def test_osi_lies_between_none_and_a_half(vectors):
    index = oscillatory_index(vectors, Cycle(5, None, None))
    assert np.all((index >= 0) & (index <= 0.5))


def test_mean_is_at_systole_and_maximum_over_all_frames():
    tube = Tube(radius_mm=12, profile=power_law(1000, waveform=(0.25, 1, 0.25, 0.1)))
    analysis = analyse(as_acquired(acquire(tube, GRID), frame=2), mask_of(tube, GRID), PARABOLA)
    region, peak = analysis.regions["whole"], VISCOSITY * 2 * 1000 / 12
    assert analysis.systolic_frame == 2
    assert region.wss_mean_pa == pytest.approx(0.25 * peak, rel=0.06)
    assert region.tawss_mean_pa == pytest.approx(0.4 * peak, rel=0.06)
    assert region.wss_max_frame == 1
    assert peak < region.wss_max_pa < 1.4 * peak
    assert region.wss_mean_range_pa[0] < region.wss_mean_pa < region.wss_mean_range_pa[1]


@pytest.mark.parametrize("turn", [1, -1])
def test_swirl_gives_a_circumferential_wss_of_twice_mu_omega(turn):
    tube = Tube(radius_mm=15, swirl_per_s=40 * turn)
    analysis = analysed(acquire(tube, GRID), mask_of(tube, GRID), FIT)
    region, around, along = analysis.regions["whole"], 2 * VISCOSITY * 40, 2 * VISCOSITY * 1000 / 15
    assert np.mean(analysis.maps["CircumferentialWSS"].values) == pytest.approx(turn * around, rel=0.06)
    assert region.circumferential_wss_mean_pa == pytest.approx(around, rel=0.06)
    assert region.axial_wss_mean_pa == pytest.approx(along, rel=0.06)
    assert region.wss_angle_mean_deg == pytest.approx(np.degrees(np.arctan2(around, along)), abs=1.5)


def test_even_reversal_gives_an_osi_of_a_half_and_a_time_average_above_zero():
    region = whole(Tube(radius_mm=12, profile=power_law(1000, waveform=(1, 0.5, -1, -0.5))))
    assert region.osi_mean == pytest.approx(0.5, abs=0.005)
    assert region.tawss_mean_pa == pytest.approx(0.75 * VISCOSITY * 2000 / 12, rel=0.06)


def test_cut_ends_enter_no_statistic():
    region = whole(Tube(radius_mm=10, length_mm=40))
    assert 0.7 < region.wall_area_cm2 / (2 * np.pi * 1.0 * 4.0) <= 1
    assert region.wss_sd_pa < 0.12 * region.wss_mean_pa


def test_the_outer_curve_is_told_from_the_inner(leaning):
    _, y, z = leaning.surface.points.T
    outward = np.hypot(y, np.maximum(z, 0)) - ARCH_RADIUS
    for part in ("root", "proximal_ascending", "distal_ascending", "arch"):
        assert outward[leaning.surface.parts[f"{part}_outer"]].min() > -1
        assert outward[leaning.surface.parts[f"{part}_inner"]].max() < 1
        inner, outer = (leaning.subregions[f"{part}_{side}"].wss_mean_pa for side in ("inner", "outer"))
        assert outer > 1.3 * inner


def test_subregions_tile_the_ascending_region(leaning):
    halves = [
        each.wall_area_cm2 for name, each in leaning.subregions.items() if name.endswith(("inner", "outer"))
    ]
    assert len(halves) == 8
    assert sum(halves) == pytest.approx(leaning.regions["ascending"].wall_area_cm2, rel=1e-4)


def test_the_unrolled_map_has_the_outer_curve_in_its_middle(leaning):
    flat = unroll(leaning.wall, leaning.shear.is_wall, leaning.anatomy.centreline)
    x, y, z = leaning.surface.points.T
    outward, sideways = flat.image(np.hypot(y, np.maximum(z, 0)) - ARCH_RADIUS), flat.image(x)
    assert np.isnan(outward[:, 0]).mean() > 0.9
    angles = np.radians(flat.angle_deg)[:, None]
    assert np.abs(outward - 12 * np.cos(angles))[:, 15:-15].max() < 1.6
    # Looking up the ascending aorta from the feet, clockwise from the front is the patient's left.
    assert np.abs(sideways + 12 * np.sin(angles))[:, 15:-15].max() < 1.6


@pytest.mark.parametrize("estimator", ["parabola", "fit"])
def test_rotating_a_whole_exam_changes_no_figure(estimator):
    crook, matrix = Crook(lean=0.3, frames=4), np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", (25, -40, 70), degrees=True).as_matrix()
    exam, mask = acquire(crook, crook.grid(3), blur="box"), mask_of(crook, crook.grid(3), frame=1)
    grid = Grid(exam.grid.shape, matrix @ exam.grid.ijk_to_ras)
    turned = replace(exam, grid=grid, velocity=exam.velocity @ matrix[:3, :3].T.astype(np.float32))
    parameters = AnalysisParameters(estimator=estimator)
    before, after = analysed(exam, mask, parameters), analysed(turned, replace(mask, grid=grid), parameters)
    for name, region in (before.regions | before.subregions).items():
        for key in ("wss_mean_pa", "wss_max_pa", "axial_wss_mean_pa", "net_flow_ml", "max_diameter_mm"):
            found, expected = (
                getattr(each, key) for each in ((after.regions | after.subregions)[name], region)
            )
            assert found == (expected and pytest.approx(expected, rel=0.01)), (name, key)
