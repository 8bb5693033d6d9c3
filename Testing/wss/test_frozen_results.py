"""A scene and a results folder that 0.2.0 wrote open whole. The folder is its export of the scene."""

import json

import numpy as np
import pytest

import aortaflow as af
from aortaflow.results.export import results_document
from support.shared import ROOT

FROZEN = ROOT / "Testing/frozen/0.2.0"
DOCUMENT = json.loads((FROZEN / "results/results.json").read_text())


def numbers(value, path=""):
    if isinstance(value, dict | list):
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        return {key: each for name, inner in pairs for key, each in numbers(inner, f"{path}/{name}").items()}
    return {path: value} if isinstance(value, int | float) else {}


def test_a_results_folder_opens_whole():
    result = af.load_results(FROZEN / "results")
    assert result.regions == DOCUMENT["regions"]
    assert list(result.warnings) == DOCUMENT["warnings"]
    assert set(result.tables) == {path.stem for path in (FROZEN / "results").glob("*.csv")}
    assert result.tables["regions"][0]["wss_mean_pa"] == pytest.approx(result.regions["whole"].wss_mean_pa)


def test_a_scene_opens_with_its_result_and_exports_it(desktop, tmp_path):
    from AortaFlowWSS import AortaFlowWSSLogic

    assert desktop.scene.ReadFromMRB(str(FROZEN / "scene.mrb"), True)
    panel = desktop.open("AortaFlowWSS").panel
    desktop.settle()
    result = panel.state.result
    assert not panel.state.stale
    assert result.truth_model.GetMesh().GetNumberOfPoints() == len(result.analysis.truth.surface.points)
    document = results_document(result.analysis)
    for group in ("regions", "subregions", "planes", "anatomy", "acquisition"):
        then, now = numbers(DOCUMENT[group]), numbers(document[group])
        assert {key: now[key] for key in then} == pytest.approx(then)
    assert document["regions"]["whole"]["wss_peak_pa"] >= max(
        DOCUMENT["regions"]["whole"]["curves"]["mean_pa"]
    )
    assert set(DOCUMENT["warnings"]) <= set(result.warnings)
    assert result.analysis.has_notice("model_scope") and result.analysis.has_notice("voxel_size")
    assert np.isfinite(result.analysis.streamlines(count=5).points).all()

    AortaFlowWSSLogic().export(result, tmp_path, report=False)
    assert af.load_results(tmp_path).regions["whole"].dice == result.regions["whole"].dice
    assert not desktop.messages
