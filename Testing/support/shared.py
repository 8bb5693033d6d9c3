"""The validation data that may lie beside the checkout."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
EXAMS = ("dilated-siemens", "aliased-sequences", "high-venc-nifti")

needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="no ../shared beside the checkout")


def exam_path(name):
    return next((SHARED / "exams" / name).glob("exam*"))


def truth_path(name):
    return SHARED / "exams" / name / "truth.nrrd"


def facts(name):
    return json.loads((SHARED / "exams" / name / "facts.json").read_text())
