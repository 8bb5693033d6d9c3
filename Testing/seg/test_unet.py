import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from aortaflow.core.arrays import WHOLE
from aortaflow.core.errors import InputError
from aortaflow.core.exam import Exam
from aortaflow.core.geometry import lengths
from aortaflow.core.grid import Grid
from aortaflow.corrections.prepare import prepare
from aortaflow.io.masks import read_mask
from aortaflow.io.reading import read_exam
from aortaflow.results.agreement import dice
from aortaflow.segmentation.unet.features import (
    COMPONENTS,
    INPUTS,
    Features,
    WorkingGrid,
    along_axes,
    coherent_speed,
)
from aortaflow.segmentation.unet.inference import probabilities
from aortaflow.segmentation.unet.model import WEIGHTS, Model, exam_digest
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate
from support.networks import restored, small_patient, unet_masks
from support.shared import EXAMS, exam_path, needs_shared, truth_path

orders = st.permutations(range(3))
signs = st.tuples(*[st.sampled_from([1, -1])] * 3)
turns = st.sampled_from([(0, 0, 0), (0, 0, 45), (45, 0, 0), (10, -20, 30), (70, 5, 100)])


def slab(turn=(0, 0, 0), spacing=(2.5, 1.5, 3.0), shape=(9, 14, 12)):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(turn, degrees=True).as_matrix() * spacing
    return Grid(shape, matrix)


def noise_exam(grid, frames=6):
    random = np.random.default_rng(0)
    return Exam(
        grid=grid,
        magnitude=random.uniform(50, 100, (frames, *grid.shape)).astype(np.float32),
        velocity=random.normal(0, 300, (frames, *grid.shape, 3)).astype(np.float32),
    )


@given(turns, orders, signs, st.floats(1e-4, 1e4))
def test_features_do_not_depend_on_how_an_exam_is_stored(turn, order, sign, gain):
    exam = noise_exam(slab(turn))
    channels = (*INPUTS["flow"], *INPUTS["paper"])
    first, second = (
        np.stack(Features(each, 2, 2.0).channels(channels, 1))
        for each in (exam, restored(exam, order, sign, gain))
    )
    np.testing.assert_allclose(first, second, atol=5e-3)
    assert exam_digest(exam) == exam_digest(restored(exam, order, sign))


@given(turns, orders, signs)
@settings(max_examples=10)
def test_the_working_grid_keeps_positions_and_points_right_anterior_superior(turn, order, sign):
    grid = restored(noise_exam(slab(turn, shape=(20, 30, 22)), frames=1), order, sign).grid
    working = WorkingGrid(grid, 2.0)
    points = grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1))
    inner = (slice(4, -4),) * 3
    for axis, direction in enumerate(working.directions):
        ramp = (points - points.mean((0, 1, 2))) @ direction
        there = working.from_exam(ramp)
        expected = 2.0 * (np.indices(there.shape)[axis] - (there.shape[axis] - 1) / 2)
        np.testing.assert_allclose(there[inner], expected[inner], atol=0.05)
        np.testing.assert_allclose(working.to_exam(there)[inner], ramp[inner], atol=0.1)
        assert direction[axis] > 0.5


@given(st.tuples(*[st.integers(1, 80)] * 3), st.tuples(*[st.integers(1, 80)] * 3), st.integers(1, 50))
def test_filtering_by_bands_is_the_full_matrix_product(old, new, width):
    random = np.random.default_rng(width)
    image = random.normal(size=old)
    matrices = [
        np.float32(random.normal(size=shape) * (abs(np.subtract(*np.indices(shape))) < width))[::-1]
        for shape in zip(new, old, strict=True)
    ]
    expected = np.einsum("ak,bj,ci,kji->abc", *matrices, image, optimize=True)
    np.testing.assert_allclose(along_axes(image, matrices), expected, atol=1e-4 * abs(expected).max())


def amid_air(prepared, voxels=40):
    """The exam in a wider image, with as many empty voxels on either side of its rows."""
    exam, wider = prepared.exam, [(0, 0), (0, 0), (voxels, voxels)]
    box = tuple(slice(-more, size + more) for size, (more, _) in zip(exam.grid.shape, wider, strict=True))
    exam = replace(
        exam,
        grid=exam.grid.cropped(box),
        magnitude=np.pad(exam.magnitude, [(0, 0), *wider]),
        velocity=np.pad(exam.velocity, [(0, 0), *wider, (0, 0)]),
    )
    return replace(prepared, exam=exam, vessels=np.pad(prepared.vessels, wider))


@pytest.mark.parametrize("vessels", ["as found", "a strip of the aorta", "elsewhere", "none below the arch"])
def test_looking_only_around_the_vessels_finds_what_the_whole_image_shows(vessels, monkeypatch):
    prepared = amid_air(small_patient()[0])
    whole = unet_masks(replace(prepared, vessels=np.zeros_like(prepared.vessels)))[0].voxels
    given = prepared.vessels.copy()
    if vessels == "none below the arch":  # as behind a stent
        heights = prepared.exam.grid.to_ras(np.argwhere(given))[:, 2]
        given[given.copy()] = heights > np.median(heights)
    elif vessels != "as found":
        given[:] = False
        given[..., 0 if vessels == "elsewhere" else np.nonzero(whole)[2].min()] = True
    windows, run = [], Model.answer
    monkeypatch.setattr(Model, "answer", lambda *call: windows.append(call[2]) or run(*call))
    assert dice(unet_masks(replace(prepared, vessels=given))[0].voxels, whole) > 0.998
    misleading = vessels in ("a strip of the aorta", "elsewhere")
    assert [each == WHOLE for each in windows] == [False] + [True] * misleading


def test_upward_flow_is_the_superior_component():
    exam = noise_exam(slab((0, 0, 30)))
    exam = replace(exam, velocity=np.zeros_like(exam.velocity) + np.float32([0, 0, 800]))
    components = np.mean(Features(exam, 0, 2.0).channels(COMPONENTS, 0), (1, 2, 3))
    np.testing.assert_allclose(components, [0, 0, 1], atol=0.05)


@pytest.mark.parametrize("frames", [10, 17, 40])
def test_coherent_speed_keeps_flow_and_drops_noise(frames):
    noise = np.random.default_rng(0).normal(0, 100, (frames, 4, 20, 20, 3)).astype(np.float32)
    assert coherent_speed(noise + np.float32([300, 400, 0]), 3).mean() == pytest.approx(500, rel=0.02)
    assert coherent_speed(noise, 3).mean() < 0.25 * np.linalg.norm(noise, axis=-1).mean()


def test_an_exam_with_a_wrong_voxel_size_is_refused_at_once():
    with pytest.raises(InputError, match="voxel size"):
        WorkingGrid(slab(spacing=(200, 200, 200)), 2.0)


@pytest.mark.parametrize(("model", "least"), [("flow", 0.93), ("magnitude", 0.88)])
def test_the_shipped_models_find_a_simulated_aorta(model, least):
    prepared, truth = small_patient()
    assert dice(unet_masks(prepared, model)[0].voxels, truth.every_frame[prepared.frame]) > least
    assert "only simulated exams" in Model(model).description.notice


@needs_shared
@pytest.mark.parametrize("name", EXAMS)
def test_the_models_transfer_to_exams_of_another_simulator(name):
    prepared = prepare(read_exam(exam_path(name)))
    truth = read_mask(truth_path(name)).on(prepared.exam.grid).voxels
    assert dice(unet_masks(prepared, "flow")[0].voxels, truth) > 0.93
    assert dice(unet_masks(prepared, "magnitude")[0].voxels, truth) > 0.88


@pytest.mark.parametrize("lesion", ["sac", "descending_aneurysm", "coarctation"])
def test_slow_dim_blood_in_a_lesion_is_lumen(lesion):
    made = simulate(0, SimulationParameters(protocol="small", slow_blood_loss=0.3, **{lesion: True}))
    prepared = prepare(made.exam)
    lumen = made.truth.every_frame[prepared.frame]
    slow = ndimage.binary_erosion(lumen) & (lengths(prepared.exam.velocity[prepared.frame]) < 200)
    found = unet_masks(prepared)[0].voxels
    assert found[slow].mean() > 0.95
    assert dice(found, lumen) > 0.94


def test_a_frames_own_mask_beats_the_systolic_one():
    prepared, truth = small_patient()
    late = (prepared.frame - 3) % prepared.exam.frames
    systolic, own = unet_masks(prepared, frames=[prepared.frame, late])
    assert dice(own.voxels, truth.every_frame[late]) > dice(systolic.voxels, truth.every_frame[late])


def test_a_childs_aorta_is_not_drawn_too_thin():
    made = simulate(900_100, SimulationParameters(frames=10))
    assert made.truth.volume_ml < 50
    prepared = prepare(made.exam)
    found = probabilities(prepared, "flow", [made.truth.frame])
    assert dice(found.values[0] >= 0.5, made.truth.on(found.grid).voxels) > 0.95


def test_flow_that_drowns_in_noise_still_gives_systole_and_an_aorta():
    made = simulate(5018)  # a child at a VENC of 780 cm/s
    prepared = prepare(made.exam)
    assert abs(prepared.systolic_frame - made.truth.frame) <= 1
    assert dice(unet_masks(prepared)[0].voxels, made.truth.every_frame[prepared.frame]) > 0.93


def test_the_magnitude_model_ignores_velocity():
    prepared, _ = small_patient()
    still = replace(prepared, exam=replace(prepared.exam, velocity=np.zeros_like(prepared.exam.velocity)))
    first, second = (probabilities(each, "magnitude", [prepared.frame]).values for each in (prepared, still))
    np.testing.assert_array_equal(first, second)


def test_the_shipped_models_are_small():
    assert 0 < sum(path.stat().st_size for path in WEIGHTS.glob("*.onnx")) < 15e6


def test_segmenting_needs_no_torch():
    code = (
        "import sys, aortaflow.segmentation.draft, aortaflow.segmentation.unet.model as unet;"
        "unet.Model('flow'); sys.exit(bool({'torch', 'onnx'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("content", [b"", b"not a model", (WEIGHTS / "flow.onnx").read_bytes()[:5000]])
def test_a_file_that_is_no_model_is_refused(tmp_path, content):
    (tmp_path / "bad.onnx").write_bytes(content)
    with pytest.raises(InputError, match="not a model"):
        Model(str(tmp_path / "bad.onnx"))
    with pytest.raises(InputError, match="no model"):
        Model(str(tmp_path / "absent.onnx"))


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 99}, "newer AortaFlow"), ({"channels": ["t1"]}, "not a model"), (None, "not a model")],
)
def test_a_network_that_describes_itself_otherwise_is_refused(tmp_path, change, message):
    model = onnx.load(WEIGHTS / "flow.onnx")
    described = json.loads(model.metadata_props[0].value)
    onnx.helper.set_model_props(model, {"aortaflow": json.dumps(described | change)} if change else {})
    onnx.save(model, tmp_path / "other.onnx")
    with pytest.raises(InputError, match=message):
        Model(str(tmp_path / "other.onnx"))


def test_onnxruntimes_telemetry_is_off_before_it_loads(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match="needs onnxruntime"):
        Model("flow")
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
