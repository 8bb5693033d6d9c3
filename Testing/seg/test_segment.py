"""How the two methods work together."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from aortaflow.core.errors import InputError
from aortaflow.corrections.prepare import prepare
from aortaflow.results.agreement import dice
from aortaflow.segmentation.draft import segment
from aortaflow.segmentation.parameters import SegmentationParameters
from support.level_set import simulated_draft
from support.phantoms import Tube, acquire, centred_grid, mask_of, power_law

GRID = centred_grid((64, 32, 32), 2.0)
TUBE = Tube(radius_mm=12, axis=(0, 0, 1), profile=power_law(waveform=[0.1, 0.7, 1, 0.5, 0.1, 0, 0, 0]))


@cache
def phantom(radius_mm=12):
    return prepare(acquire(replace(TUBE, radius_mm=radius_mm), GRID, background=0.2, noise_mm_s=10))


def test_the_default_method_finds_a_flow_phantom():
    found = segment(phantom())
    assert dice(found.voxels, mask_of(TUBE, GRID).voxels) > 0.9
    assert (found.method == "level-set") == any("level set segmented it" in each for each in found.warnings)


def test_a_missing_model_is_refused_for_a_phantom_too(tmp_path):
    with pytest.raises(InputError, match="There is no model"):
        segment(phantom(), SegmentationParameters(model=str(tmp_path / "none.onnx")))


@pytest.mark.parametrize("method", ["unet", "level-set"])
def test_a_limbs_artery_is_no_aorta(method):
    with pytest.raises(InputError, match="No aorta"):
        segment(phantom(4.5), SegmentationParameters(method=method))


def test_a_contour_without_a_second_opinion_says_so():
    prepared = simulated_draft(0)[1].prepared
    found = segment(replace(prepared, vessels=np.zeros_like(prepared.vessels)))
    assert found.method == "unet"
    assert any("finds no aorta to confirm" in each for each in found.warnings)
