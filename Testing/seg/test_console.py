"""AortaFlowSegLogic, as typed in Slicer's console."""

import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from aortaflow.core.errors import InputError
from aortaflow.corrections.parameters import PreparationParameters
from aortaflow.corrections.prepare import prepare
from aortaflow.io.reading import read_exam
from aortaflow.io.sequences import write_sequences
from aortaflow.segmentation.draft import segment
from aortaflow.segmentation.parameters import SegmentationParameters
from AortaFlowSegLib.scene.exams import add_exam, exam_of
from AortaFlowSegLib.scene.masks import mask_of
from AortaFlowSegLib.scene.preparations import Preparation
from support import volume_writers
from support.panels import small
from support.scan import make_scan
from support.shared import ROOT


@pytest.fixture
def logic(desktop):
    from AortaFlowSeg import AortaFlowSegLogic

    return AortaFlowSegLogic()


def test_the_console_gives_the_librarys_mask_and_keeps_the_originals(logic, tmp_path):
    write_sequences(small().exam, tmp_path)
    flow = logic.load(tmp_path)
    node = logic.segment(flow, method="level-set", frame=np.int64(3), unwrap=False, grow_mm=1)

    prepared = prepare(read_exam(tmp_path), PreparationParameters(frame=3, unwrap=False))
    expected = segment(prepared, SegmentationParameters(method="level-set", grow_mm=1))
    mask = mask_of(node, flow=flow)
    assert np.array_equal(mask.voxels, expected.voxels)
    assert (mask.frame, mask.method, mask.warnings) == (3, "level-set", expected.warnings)
    for_wss = Preparation.of(flow, mask).run(flow)
    assert for_wss.frame == 3
    assert np.array_equal(for_wss.exam.velocity, prepared.exam.velocity)
    assert np.array_equal(exam_of(flow).velocity, small().exam.velocity)


def test_the_console_keeps_to_one_blas_thread_and_gives_the_others_back(desktop, logic, tmp_path):
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["internal_api"] == "openblas"}

    write_sequences(small().exam, tmp_path)
    seen = set()
    with threadpool_limits(2, "blas"):
        tag = desktop.scene.AddObserver(desktop.scene.NodeAddedEvent, lambda *_: seen.update(threads()))
        logic.segment(logic.load(tmp_path), method="level-set")
        desktop.scene.RemoveObserver(tag)
        assert (seen, threads()) == ({1}, {2})


def test_what_the_files_lack_is_given_as_keywords(logic, tmp_path):
    volume_writers.plain(make_scan(), tmp_path)
    exam = exam_of(logic.load(str(tmp_path), velocity_unit="cm/s", venc=150, rr_ms=900))
    assert (list(exam.venc_mm_s), exam.rr_ms) == ([1500] * 3, 900)


def test_bad_input_leaves_the_scene_as_it_was(desktop, logic, tmp_path):
    flow = add_exam(small().exam, "Small")
    before = desktop.node_ids()
    calls = {
        "no 4D flow exam": lambda: logic.load(tmp_path),
        "no parameter metod": lambda: logic.segment(flow, metod="level-set"),
        "method must be one of": lambda: logic.segment(flow, method="snake"),
        "no frame 99": lambda: logic.segment(flow, method="level-set", frame=99),
        "not a sequence of velocity": lambda: logic.segment(None, method="level-set"),
    }
    for message, call in calls.items():
        with pytest.raises(InputError, match=message):
            call()
        assert desktop.node_ids() == before


def test_slicers_start_imports_no_numerics(tmp_path):
    code = (
        "import sys; from host.desktop import Desktop; Desktop(sys.argv[1]);"
        "print(sorted({'scipy', 'SimpleITK', 'pydicom', 'onnxruntime', 'matplotlib'} & set(sys.modules)))"
    )
    run = subprocess.run(
        [sys.executable, "-c", code, tmp_path], cwd=ROOT / "Testing", capture_output=True, text=True
    )
    assert run.stdout.strip() == "[]", run.stderr
