from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from aortaflow.anatomy.regions import find_anatomy
from aortaflow.core.errors import InputError
from aortaflow.corrections.prepare import prepare
from aortaflow.segmentation.checks import check_segmentation
from aortaflow.segmentation.draft import segment
from aortaflow.simulation.parameters import SimulationParameters
from aortaflow.simulation.simulate import simulate


@cache
def patient():
    made = simulate(0, SimulationParameters(protocol="demo", frames=10))
    truth = replace(made.truth, every_frame=None)
    anatomy = find_anatomy(truth)
    points = truth.grid.to_ras(np.moveaxis(np.indices(truth.grid.shape), 0, -1))
    centre, tangent = anatomy.centreline.at(np.mean(anatomy.spans_mm["descending"]))
    return prepare(made.exam), truth, points - centre, tangent


def around(radius_mm, shift=(0, 0, 0)):
    """A ball in the middle of the descending aorta."""
    return np.linalg.norm(patient()[2] - shift, axis=-1) < radius_mm


def said(voxels=None, *, other=None, **exam):
    prepared, truth, _, _ = patient()
    mask = truth if voxels is None else replace(truth, voxels=voxels)
    second = None if other is None else replace(truth, voxels=other)
    prepared = replace(prepared, exam=replace(prepared.exam, **exam))
    return " ".join(each.text for each in check_segmentation(mask, prepared, second_opinion=second))


def test_the_truth_raises_no_doubt():
    assert said(other=patient()[1].voxels) == ""


def test_flow_outside_a_narrow_contour_is_named():
    voxels = patient()[1].voxels
    narrow = np.where(around(25), ndimage.binary_erosion(voxels, iterations=2), voxels)
    assert "just outside the contour in the descending aorta" in said(narrow)


def test_a_flap_is_named():
    prepared, truth, offsets, tangent = patient()
    across = np.cross(tangent, [0.3, 1, 0])
    distance = np.abs(offsets @ across) / np.linalg.norm(across)
    flap = np.clip(1 - distance / 2.2, 0, 1) * 0.5 * (truth.voxels & around(35))  # about 1 mm thick
    assert "dark line or spot in the descending aorta" in said(magnitude=prepared.exam.magnitude * (1 - flap))


def test_a_stent_is_named():
    magnitude = patient()[0].exam.magnitude * np.where(around(25), 0.3, 1)
    assert "whole lumen is dark in the descending aorta" in said(magnitude=magnitude)


def test_a_limbs_artery_is_no_aorta():
    with pytest.raises(InputError, match="mm wide"):
        said(np.linalg.norm(patient()[2][..., :2], axis=-1) < 4.5)


def test_faults_of_shape_are_named():
    voxels, height = patient()[1].voxels, patient()[2][..., 2]
    assert "bulges in the descending aorta" in said(voxels | around(14, (0, 20, 0)))
    assert "2 pieces" in said(voxels & ~(around(25) & (np.abs(height) < 4)))
    assert "ends inside the image" in said(voxels & (height > -60))
    assert "no arch" in said(voxels & (height < -40))


def test_a_disagreement_with_the_level_set_is_placed():
    assert "disagree in the descending aorta" in said(other=patient()[1].voxels & ~around(25))


def test_a_lump_or_a_still_tube_is_no_aorta():
    with pytest.raises(InputError, match="lump"):
        said(around(22))
    with pytest.raises(InputError, match="only 0"):
        said(around(3))
    noise = np.random.default_rng(0).normal(0, 150, patient()[0].exam.velocity.shape).astype(np.float32)
    with pytest.raises(InputError, match="no blood flows"):
        said(velocity=noise)


@pytest.mark.parametrize("keep_anatomy", [False, True])
def test_an_exam_without_an_aorta_gives_a_message(keep_anatomy):
    prepared, random = patient()[0], np.random.default_rng(0)
    exam = replace(
        prepared.exam, velocity=random.normal(0, 60, prepared.exam.velocity.shape).astype(np.float32)
    )
    if not keep_anatomy:
        exam = replace(exam, magnitude=random.normal(100, 5, exam.magnitude.shape).astype(np.float32))
    with pytest.raises(InputError, match=r"[Nn]o (aorta|vessel)"):
        segment(replace(prepared, exam=exam))
