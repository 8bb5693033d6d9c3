import json
import pickle
import shutil
from concurrent.futures import Executor, Future
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from aortaflow.core.errors import InputError
from aortaflow.core.manifest import MANIFEST_FILE
from aortaflow.io.cohort import find_patients
from aortaflow.io.masks import write_mask
from aortaflow.results.agreement import dice
from aortaflow.segmentation.unet.features import INPUTS
from aortaflow.segmentation.unet.model import Model, pad
from aortaflow.training import crops, shipped
from aortaflow.training.losses import loss_of
from aortaflow.training.network import (
    PAPER,
    SLIM,
    WITH_ANATOMY,
    export_model,
    load_model,
    new_network,
    recipe_for,
)
from aortaflow.training.parameters import TrainingParameters
from aortaflow.training.patients import Example, folds_of, keep_aside
from aortaflow.training.train import train, train_without
from support.files import contents, files_naming
from support.networks import small_patient, unet_masks, write_patient

QUICK = TrainingParameters(epochs=2, crop="32,32,32", validation_share=0, device="cpu")


def widened(truth):
    """A labelling habit: one voxel outside the lumen."""
    return replace(truth, voxels=ndimage.binary_dilation(truth.voxels), every_frame=None)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    for seed, name in enumerate(("Müller", "b"), 1):
        prepared, truth = small_patient(seed)
        write_patient(folder / name, prepared.exam, widened(truth))
    return folder


class Pickling(Executor):
    def submit(self, call):
        future = Future()
        future.set_result(pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(call))())))
        return future


def test_fine_tuning_learns_a_labelling_habit(cohort, tmp_path):
    parameters = replace(QUICK, epochs=30, crop="32,48,48", learning_rate=1e-3)
    model = str(train(cohort, tmp_path / "site.onnx", parameters).final.model)
    prepared, truth = small_patient(0)
    before, after = (
        dice(unet_masks(prepared, each)[0].voxels, widened(truth).voxels) for each in ("flow", model)
    )
    assert after > before + 0.03
    # The site's truths hold only the aorta, and the rest is not forgotten.
    first, tuned = (unet_masks(prepared, each)[0].vessels for each in ("flow", model))
    assert tuned.names == first.names
    assert dice(tuned.voxels("pulmonary"), first.voxels("pulmonary")) > 0.8
    assert set(contents(tmp_path)) == {"site.onnx", "site.loss.png", "site.training.json", MANIFEST_FILE}
    assert not files_naming(tmp_path, str(tmp_path), str(cohort))
    assert "2 of its exams, after simulated" in Model(model).description.notice
    assert "ller" not in repr(Model(model).description)


def test_no_fold_sees_the_patient_it_leaves_out(cohort, tmp_path):
    trained = train(cohort, tmp_path / "site.onnx", replace(QUICK, leave_one_out=True), executor=Pickling())
    exams = {"Müller": small_patient(1)[0].exam, "b": small_patient(2)[0].exam}
    assert sorted(name for fold in trained.folds for name in fold.dice_after) == sorted(exams)
    for fold in [*trained.folds, trained.final]:
        for name, exam in exams.items():
            assert Model(str(fold.model)).has_seen(exam) == (name not in fold.dice_after)
    assert len(json.loads(trained.record.read_text())["folds"]) == 2
    with pytest.raises(InputError, match="has seen"):
        train(cohort, tmp_path / "again.onnx", replace(QUICK, folds=2, start=str(trained.final.model)))


def test_an_interrupted_run_ends_as_an_unbroken_one(cohort, tmp_path):
    parameters, steps = replace(QUICK, recipe="scratch", epochs=4), []

    def interrupt(stage, done):
        steps.extend([done] * stage.startswith("Training"))
        if len(steps) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(cohort, tmp_path / "broken.onnx", parameters, progress=interrupt)
    assert not (tmp_path / "broken.onnx").exists()
    again = []
    train(cohort, tmp_path / "broken.onnx", parameters, progress=lambda stage, _: again.append(stage))
    train(cohort, tmp_path / "whole.onnx", parameters)
    assert again.count("Training") == 2
    assert (tmp_path / "broken.onnx").read_bytes() == (tmp_path / "whole.onnx").read_bytes()


def test_a_studys_fold_skips_patients_without_a_truth(cohort, tmp_path):
    folder = shutil.copytree(cohort, tmp_path / "cohort")
    (folder / "c" / "exam").mkdir(parents=True)
    fold = train_without(folder, ("b",), tmp_path / "fold.onnx", QUICK, work=tmp_path / "work")
    assert (fold.training, list(fold.dice_after)) == (["Müller"], ["b"])


def test_bad_cohorts_and_outputs_are_refused_before_training(cohort, tmp_path):
    folder, out = shutil.copytree(cohort, tmp_path / "cohort"), tmp_path / "site.onnx"
    with pytest.raises(InputError, match="overwritten"):
        train(folder, folder / "b" / "truth.nrrd", QUICK)
    (folder / "other.loss.png").write_text("mine")
    with pytest.raises(InputError, match=r"other\.loss\.png would"):
        train(folder, folder / "other.onnx", QUICK)
    with pytest.raises(InputError, match="needs 3 patients"):
        train(folder, out, replace(QUICK, folds=3))
    shutil.copytree(folder / "b", folder / "c")
    with pytest.raises(InputError, match="b and c hold the same exam"):
        train(folder, out, QUICK)
    truth = small_patient(2)[1]
    write_mask(
        replace(
            truth,
            grid=truth.grid.cropped(
                (slice(500, 500 + truth.grid.shape[0]), *(slice(0, side) for side in truth.grid.shape[1:]))
            ),
        ),
        folder / "c" / "truth.nrrd",
    )
    with pytest.raises(InputError, match=r"c: .*outside"):
        train(folder, out, QUICK)
    assert [path.name for path in tmp_path.iterdir()] == ["cohort"]


def test_the_papers_recipe():
    recipe = recipe_for(TrainingParameters(recipe="paper"))
    assert (recipe.steps_for(35), recipe.learning_rate, recipe.on_plateau) == (850 * 35, 0.01, True)
    network, _ = new_network(recipe.architecture, INPUTS["paper"], 0)
    assert sum(each.numel() for each in network.parameters()) == pytest.approx(16.5e6, rel=0.02)


@pytest.mark.parametrize(
    "architecture", [WITH_ANATOMY, replace(PAPER, encoder=((2, 4),) * 5, decoder=((4, 4),) * 4)]
)
def test_a_network_survives_export_and_loading(tmp_path, architecture):
    network, description = new_network(architecture, INPUTS["flow"], 0)
    features = np.random.default_rng(0).normal(size=(8, 19, 33, 40)).astype(np.float32)
    padded, inner = pad(features)
    batch = torch.from_numpy(padded[None])
    with torch.no_grad():
        for _ in range(20):  # gives batch normalisation statistics of its own
            network(batch)
        expected = network.eval()(batch).sigmoid()[0][inner].numpy()
        export_model(network, description, tmp_path / "net.onnx")
        loaded = load_model(str(tmp_path / "net.onnx"))[0](batch).sigmoid()[0][inner].numpy()
    assert np.ptp(expected) > 0.01
    np.testing.assert_allclose(loaded, expected, atol=1e-3)  # kernels are stored as float16
    np.testing.assert_allclose(Model(str(tmp_path / "net.onnx"))(features), loaded, atol=1e-4)


def test_gradients_in_bfloat16_match_those_in_float32():
    network, _ = new_network(SLIM, INPUTS["magnitude"], 0)
    batch = torch.randn(2, 1, 32, 32, 32, generator=torch.Generator().manual_seed(0))
    gradients = []
    for fast in (False, True):
        network.to(memory_format=torch.channels_last_3d).eval().zero_grad()
        with torch.autocast("cpu", enabled=fast):
            network(batch).square().mean().backward()
        gradients.append([each.grad.norm().item() for each in network.parameters()])
    np.testing.assert_allclose(*gradients, rtol=0.5)


def test_a_crops_velocity_turns_with_its_anatomy(tmp_path, monkeypatch):
    """Along a stream that climbs a ramp, the ramp must still rise after any turn or mirror."""
    monkeypatch.setattr(crops, "vary_images", lambda *_: None)
    monkeypatch.setattr(crops, "BENDS", ())
    monkeypatch.setattr(crops, "MIRRORED_SHARE", 0.5)
    monkeypatch.setattr(crops, "STRETCH_SPREAD", 0)
    stream = np.array([0.6, 0, 0.8])
    ramp = (np.moveaxis(np.indices((40, 40, 40)), 0, -1) - 20) @ stream
    np.save(
        tmp_path / "e.npy", np.stack([*(0 * ramp + each for each in stream), ramp], -1).astype(np.float16)
    )
    channels = INPUTS["flow"][-3:]
    example = Example(
        tmp_path / "e.npy", [dict(zip((*channels, "label"), range(4), strict=True))], [[20] * 3]
    )
    for seed in range(12):
        velocity, (label,), inside = crops.draw_crop(
            example, channels, (8, 8, 8), np.random.default_rng(seed), augment=True
        )
        if inside.all():
            slope = np.array([each.mean() for each in np.gradient(label.numpy())])
            np.testing.assert_allclose(slope / np.linalg.norm(slope), velocity.mean((1, 2, 3)), atol=0.02)


def test_the_loss_is_least_at_a_partial_volume_label():
    label = torch.full((10, 10, 10), 0.3)
    losses = [loss_of((label + step).logit(), label, torch.ones_like(label)) for step in (-0.02, 0, 0.02)]
    assert np.argmin(losses) == 1


@pytest.mark.parametrize("name", ["flow", "magnitude"])
def test_the_rebuild_command_makes_a_model(name, tmp_path_factory):
    work, seen = tmp_path_factory.getbasetemp() / "rebuilt", Model("flow").description.simulated_exams
    arguments = [
        name,
        "--start",
        "flow",
        "--out",
        work / "m.onnx",
        "--work",
        work,
        "--exams",
        1,
        "--steps",
        1,
    ]
    shipped.main(list(map(str, arguments)), standalone_mode=False)
    model = Model(str(work / "m.onnx"))
    assert model.description.channels == INPUTS[name]
    assert model.description.simulated_exams == 1 + seen * (name == "flow")
    answer = model.answer(np.zeros((len(INPUTS[name]), 16, 16, 16), np.float32))
    assert (answer.anatomy is not None) == (name == "flow")


@given(st.sets(st.text(), min_size=2, max_size=30), st.integers(0, 99), st.floats(0, 0.5), st.data())
def test_splits_hold_each_patient_once(names, seed, share, data):
    folds = folds_of(names, data.draw(st.integers(2, len(names))), seed)
    assert sorted(name for fold in folds for name in fold) == sorted(names)
    assert np.ptp([len(fold) for fold in folds]) <= 1
    training, validation = keep_aside(names, share, seed)
    assert training and sorted(training + validation) == sorted(names)


@pytest.mark.parametrize("bad", [{"crop": "30,64,96"}, {"crop": "64"}, {"folds": 2, "leave_one_out": True}])
def test_bad_parameters_are_refused(bad):
    with pytest.raises(InputError):
        TrainingParameters(**bad)


def test_a_cohorts_folder(tmp_path):
    with pytest.raises(InputError, match="no patients"):
        find_patients(tmp_path)
    files = "a/exam.zip a/truth.nii.gz b/exam/1 b/rater1.mha b/rater2.seg.nrrd b/._rater3.mha b/rater.txt"
    for name in f"{files} c/notes d/exam.zip d/truth.mha d/truth.nrrd .x/exam.zip __MACOSX/exam.zip".split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    a, b, c, d = find_patients(tmp_path)
    assert (a.exam.name, a.truth.name, a.problem) == ("exam.zip", "truth.nii.gz", "")
    assert (b.truth, [path.name for path in b.raters]) == (None, ["rater1.mha", "rater2.seg.nrrd"])
    assert "no `exam`" in c.problem
    assert "Keep only one" in d.problem
