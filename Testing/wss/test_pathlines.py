"""Pathlines and a plane's view, in an analytic helix."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from aortaflow.core.errors import InputError
from aortaflow.core.geometry import plane_axes
from aortaflow.haemodynamics.blood import Blood
from aortaflow.haemodynamics.cycle import Cycle
from aortaflow.haemodynamics.flow import Plane
from aortaflow.haemodynamics.pathlines import moving_blood, seeds_in_lumen, trace_pathlines
from aortaflow.haemodynamics.plane_view import plane_view
from support.fields import Helix, blood_of

PULSING = Helix(length_mm=60, radius_mm=14, advance_mm_s=25, waveform=(0, 1, 4, 3, 1, 0, 0.2, 0.3, 0.3, 0.2))


@cache
def traced():
    blood = blood_of(PULSING, background=0.05)
    seeds = seeds_in_lumen(blood, 300)
    return blood, seeds, trace_pathlines(blood, seeds)


def across(helix, **flow):
    angles = np.linspace(0, 2 * np.pi, 72, endpoint=False)
    outline = (
        helix.radius_mm * np.column_stack([np.cos(angles), np.sin(angles)]) @ plane_axes(helix.direction)
    )
    sizes = {"distance_mm": 30, "max_diameter_mm": 28, "equivalent_diameter_mm": 28}
    return Plane(centre=np.zeros(3), normal=helix.direction, outline=outline, **sizes, **flow)


def test_a_pulsing_helix_is_followed_within_half_a_voxel_for_a_beat():
    _, seeds, lines = traced()
    ends, axis = lines.offsets[1:] - 1, PULSING.direction
    assert lines.points[lines.offsets[:-1]] == pytest.approx(seeds, abs=1e-3)
    # The waveform's mean is 1, so this is 2.7 turns and 21 mm.
    expected = Rotation.from_rotvec(axis * 20 * 0.85).apply(seeds) + axis * 25 * 0.85
    staying = (expected @ axis < 27) & (PULSING.depth(seeds) > 3)
    assert staying.sum() > 100 and lines.time_ms[ends[staying]] == pytest.approx(850)
    assert np.linalg.norm(lines.points[ends] - expected, axis=1)[staying].max() < 1.0
    assert (lines.time_ms[ends[expected @ axis > 33]] < 850).all(), "Lines end where they leave the mask"
    at_peak = np.isclose(lines.time_ms, 170) & (PULSING.depth(lines.points) > 4) & (lines.points @ axis < 27)
    speed = np.linalg.norm(PULSING.velocity(lines.points[at_peak])[2], axis=1)
    assert lines.speed_cm_s[at_peak] == pytest.approx(speed / 10, rel=0.01)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.floats(0, 850), st.floats(50, 300))
def test_trails_repeat_with_the_beat_and_join_no_two_lines(at_ms, length_ms):
    lines = traced()[2]
    trails, later = (lines.trails(round(at_ms) + 0.3 + beats * 850, length_ms) for beats in (0, 2))
    assert np.array_equal(trails.points, later.points)
    steps = np.linalg.norm(np.diff(trails.points, axis=0), axis=1)
    assert (
        np.delete(steps, trails.offsets[1:-1] - 1).max(initial=0) < 10 and (np.diff(trails.offsets) > 1).all()
    )


def test_a_plane_releases_blood_as_it_flows():
    lines = moving_blood(traced()[0], across(PULSING, flow_ml_s=np.array(PULSING.waveform)))
    starts = lines.offsets[:-1]
    assert lines.points[starts] @ PULSING.direction == pytest.approx(0, abs=1e-3)
    released = np.bincount(np.rint(lines.time_ms[starts] / 85).astype(int)) / len(starts)
    assert released == pytest.approx(np.array(PULSING.waveform) / 10, abs=0.03)


def test_pathlines_need_the_frames_times():
    blood, seeds, _ = traced()
    with pytest.raises(InputError, match="times of the frames"):
        trace_pathlines(Blood(blood.lumen, Cycle(10, None, None), blood.centreline), seeds)


def test_a_right_handed_helix_turns_clockwise_seen_from_upstream():
    view = plane_view(traced()[0].lumen, across(PULSING))
    deep = PULSING.depth(view.points.reshape(-1, 3)).reshape(view.inside.shape) > 4
    assert view.inside.sum() * view.pixel_mm**2 == pytest.approx(np.pi * 14**2, rel=0.03)
    assert view.through_cm_s[2, deep] == pytest.approx(10, rel=0.01) and view.axes[1, 1] > 0.8
    # 7 mm above the middle, it runs to the right.
    assert view.in_plane_cm_s[2, 30, 20] == pytest.approx([4 * 20 * 0.7, 0], abs=0.1)
    middles, vectors = view.arrows(2)
    assert (vectors[middles[:, 1] > 20, 0] > 0).all()
