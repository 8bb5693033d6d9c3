"""What `analyse` makes of masks, truths and frames, sound or not."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aortaflow.core.errors import InputError
from aortaflow.core.mask import Mask
from aortaflow.core.notices import Notice
from aortaflow.haemodynamics.parameters import AnalysisParameters
from aortaflow.results.agreement import compare
from aortaflow.results.analysis import analyse
from aortaflow.results.export import results_document
from aortaflow.results.tables import tables
from support.beats import PARABOLA, Crook, analysed, as_acquired
from support.mishaps import moved
from support.phantoms import Tube, acquire, centred_grid, mask_of, power_law, voxel_centres

GRID = centred_grid((36, 30, 28), 2.0)
TUBE = Tube(profile=power_law(1000, waveform=(0.2, 1, 0.5, 0.1)), length_mm=56)
MASK = mask_of(TUBE, GRID)
ALONG = (voxel_centres(GRID) @ TUBE.direction).reshape(GRID.shape)


@pytest.fixture(scope="module")
def prepared():
    return as_acquired(acquire(TUBE, GRID))


@pytest.mark.parametrize(
    ("drawn_on", "chosen", "expected"), [(None, None, 1), (2, None, 1), (2, 3, 3), (2, 1, 1)]
)
def test_systole_is_the_users_frame_and_never_the_masks(prepared, drawn_on, chosen, expected):
    analysis = analyse(as_acquired(prepared.exam, frame=chosen), replace(MASK, frame=drawn_on), PARABOLA)
    assert analysis.systolic_frame == expected


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (replace(MASK, voxels=np.zeros(GRID.shape, bool)), "is empty"),
        (moved(MASK, (500, 0, 0)), "outside the image"),
        (moved(MASK, (0, 0, -75)), "outside the image"),
        (replace(MASK, every_frame=np.stack([MASK.voxels] * 3)), "has 3 frames"),
    ],
)
def test_an_unusable_mask_or_truth_is_named(prepared, mask, message):
    with pytest.raises(InputError, match=f"The mask.*{message}"):
        analyse(prepared, mask)
    with pytest.raises(InputError, match=f"The ground truth.*{message}"):
        analyse(prepared, MASK, truth=mask)


def test_a_mask_from_a_frame_that_the_exam_lacks_is_refused(prepared):
    with pytest.raises(InputError, match="frame 9"):
        analyse(prepared, replace(MASK, frame=9))


def test_a_mask_may_lie_on_any_grid(prepared):
    fine = mask_of(TUBE, centred_grid((72, 60, 56), 1.0, left_handed=True))
    box = MASK.grid.box_around(MASK.voxels)
    cropped = Mask(grid=GRID.cropped(box), voxels=MASK.voxels[box])
    for mask in (fine, cropped):
        region = analyse(prepared, mask, PARABOLA).regions["whole"]
        assert region.wss_mean_pa == pytest.approx(3.2e-3 * 2000 / 10, rel=0.07)
        assert region.net_flow_ml == pytest.approx(np.pi * 50 * 0.45 * 0.85, rel=0.02)
        assert region.max_diameter_mm == pytest.approx(20, abs=1)


def test_a_straight_mask_cropped_to_its_voxels_keeps_its_planes():
    tube = Tube(axis=(0, 0, 1), length_mm=60)
    voxels = mask_of(tube, GRID).voxels
    box = GRID.box_around(voxels)
    analysis = analysed(acquire(tube, GRID), Mask(grid=GRID.cropped(box), voxels=voxels[box]))
    assert analysis.planes["middle"].mean_flow_ml_s == pytest.approx(np.pi * 50, rel=0.02)


@pytest.mark.parametrize("estimator", ["fit", "parabola"])
def test_two_pieces_and_a_neck_are_named(prepared, estimator):
    pieces = MASK.voxels & (np.abs(ALONG) > 4)
    neck = pieces | (TUBE.depth(voxel_centres(GRID)).reshape(GRID.shape) > 8.4) & MASK.voxels
    parameters = AnalysisParameters(estimator=estimator)
    for voxels, words, absent in (
        (pieces, "2 pieces", "neck"),
        (neck, "neck", "pieces"),
        (MASK.voxels, "", "The mask"),
    ):
        analysis = analyse(prepared, replace(MASK, voxels=voxels), parameters)
        assert words in " ".join(analysis.warnings)
        assert absent not in " ".join(analysis.warnings)
        assert analysis.regions["whole"].wss_mean_pa > 0


def test_a_mask_that_leaves_the_image_says_so(prepared):
    long = mask_of(replace(TUBE, length_mm=140), centred_grid((70, 60, 56), 2.0))
    analysis = analyse(prepared, long, PARABOLA)
    assert any("outside the image" in text for text in analysis.warnings)
    assert GRID.contains(analysis.surface.points).all()
    assert np.nanmin(analysis.profile.values("net_flow_ml")) == pytest.approx(
        np.pi * 50 * 0.45 * 0.85, rel=0.04
    )


@settings(max_examples=20)
@given(st.lists(st.tuples(*[st.integers(0, 27)] * 3, *[st.integers(1, 14)] * 3), min_size=1, max_size=3))
def test_any_mask_gives_figures_or_a_plain_refusal(prepared, boxes):
    voxels = np.zeros(GRID.shape, bool)
    for k, j, i, depth, height, width in boxes:
        voxels[k : k + depth, j : j + height, i : i + width] = True
    try:
        analysis = analyse(prepared, Mask(grid=GRID, voxels=voxels), PARABOLA)
    except InputError:
        return
    assert "NaN" not in json.dumps(results_document(analysis))
    assert all(np.isfinite(each.values).all() for each in analysis.maps.values())
    assert all(table.rows for table in tables(analysis).values())


def test_warnings_keep_their_order(prepared):
    warned = replace(prepared, notices=(Notice("a", "Directions were changed."), Notice("b", "Second.")))
    analysis = analyse(
        warned,
        replace(MASK, notices=(Notice("b", "Second."), Notice("c", "Simulated exams only."))),
        PARABOLA,
    )
    assert analysis.warnings[:3] == ("Directions were changed.", "Second.", "Simulated exams only.")


def test_a_truth_gives_differences_and_distances(prepared):
    wide = mask_of(TUBE, GRID, grow_mm=1.5)
    analysis = analyse(prepared, wide, AnalysisParameters(estimator="fit"), truth=MASK)
    alone = {mask: analyse(prepared, mask, PARABOLA).regions["whole"].wss_max_pa for mask in (wide, MASK)}
    region = analysis.regions["whole"]
    assert region.dice == pytest.approx(2 * 10**2 / (10**2 + 11.5**2), abs=0.01)
    assert region.parabola_wss_max_difference_pa == pytest.approx(abs(alone[wide] - alone[MASK]), rel=1e-4)
    assert region.wss_max_difference_pa == pytest.approx(abs(region.wss_max_pa - region.truth_wss_max_pa))
    assert np.median(analysis.maps["SurfaceDistance"].values) == pytest.approx(1.5, abs=0.15)
    assert region.max_diameter_mm == pytest.approx(23, abs=1)


def test_a_truths_own_analysis_serves_as_the_truth(prepared):
    wide, truth = mask_of(TUBE, GRID, grow_mm=1.0, frame=2), analyse(prepared, MASK)
    expected = analyse(prepared, wide, truth=MASK).regions
    assert analyse(prepared, wide, truth=truth).regions == expected
    assert analyse(prepared, wide, truth=truth).regions == expected
    with pytest.raises(InputError, match="same parameters"):
        analyse(prepared, wide, PARABOLA, truth=truth)


def test_a_mask_does_not_differ_from_itself(prepared):
    analysis = analyse(prepared, MASK, PARABOLA, truth=MASK)
    region = analysis.regions["whole"]
    assert (region.dice, region.hausdorff_mm, region.wss_max_difference_pa) == (1, 0, 0)
    assert not analysis.maps["WSSDifference"].values.any()
    assert not analysis.maps["SurfaceDistance"].values.any()


def test_regions_are_the_truths_and_a_missed_one_is_null():
    crook = Crook()
    grid = crook.grid(3)
    truth = mask_of(crook, grid)
    mask = replace(truth, voxels=truth.voxels & (voxel_centres(grid)[:, 2] > -90).reshape(grid.shape))
    analysis = analysed(acquire(crook, grid), mask, truth=truth)
    regions = results_document(pickle.loads(pickle.dumps(analysis)))["regions"]
    assert list(regions) == ["whole", "ascending", "descending", "abdominal"]
    for name, agreement in compare(mask, truth).items():
        assert (regions[name]["dice"], regions[name]["hausdorff_mm"]) == (
            agreement.dice,
            agreement.hausdorff_mm,
        )
    for key in ("wss_mean_pa", "wss_max_pa", "net_flow_ml", "max_diameter_mm", "wss_max_difference_pa"):
        assert regions["abdominal"][key] is None
        assert regions["ascending"][key] is not None
    assert regions["abdominal"]["dice"] == 0
    assert any("abdominal" in text for text in analysis.warnings)


def test_a_moving_wall_keeps_the_flow_of_its_widest_frame():
    radii = (8.0, 11.0, 9.0)
    tubes = [Tube(radius_mm=radius) for radius in radii]
    exams = [acquire(tube, GRID) for tube in tubes]
    images = {
        name: np.concatenate([getattr(each, name) for each in exams]) for name in ("magnitude", "velocity")
    }
    every_frame = np.stack([mask_of(tube, GRID).voxels for tube in tubes])
    mask = Mask(grid=GRID, voxels=every_frame[0], frame=0, every_frame=every_frame)
    analysis = analysed(replace(exams[0], times_ms=None, **images), mask)
    assert analysis.planes["middle"].flow_ml_s == pytest.approx(np.pi * np.square(radii) / 2, rel=0.02)
