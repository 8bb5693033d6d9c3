"""What ships: Slicer's installed tree, the wheel, and the catalogue entry."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.shared import ROOT

MODULES = ("AortaFlowSeg", "AortaFlowWSS")

# An installed wheel would win over a module folder, so the place of each file is checked.
OPEN_BOTH_PANELS = """
import sys, tempfile
from pathlib import Path
from host.desktop import Desktop

installed = Path(sys.argv[1])
desktop = Desktop(Path(tempfile.mkdtemp(dir=".")).resolve(), [installed])
heavy = {"scipy", "SimpleITK", "pydicom", "matplotlib", "onnxruntime", "torch"} & set(sys.modules)
assert not heavy, f"Slicer's start imports {heavy}"
for name in ("AortaFlowSeg", "AortaFlowWSS"):
    desktop.open(name)
ours = [module for name, module in sys.modules.items() if name.lower().startswith("aortaflow")]
assert all(Path(module.__file__).is_relative_to(installed) for module in ours)
print(len(ours))
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in found}


@pytest.mark.skipif(not shutil.which("cmake"), reason="no cmake")
def test_the_installed_extension_is_whole_and_opens(tmp_path):
    run(
        "cmake",
        "-S",
        ROOT,
        "-B",
        tmp_path / "build",
        f"-DSlicer_DIR={Path(__file__).parent / 'slicer'}",
        "-DBUILD_TESTING=ON",
    )
    run("cmake", "--install", tmp_path / "build", "--prefix", tmp_path)
    installed = tmp_path / "lib/Slicer-5.12/qt-scripted-modules"
    library, seg, wss = (files_in(ROOT / name) - {"CMakeLists.txt"} for name in ("src", *MODULES))
    assert not seg & wss, "Installing merges the modules' folders"
    assert files_in(installed) == library | seg | wss
    environment = os.environ | {"PYTHONPATH": str(ROOT / "Testing")}
    assert int(run(sys.executable, "-c", OPEN_BOTH_PANELS, installed, cwd=tmp_path, env=environment)) > 50


def test_the_wheel_holds_the_library_alone_with_the_models(tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        sizes = {
            each.filename: each.file_size for each in wheel.infolist() if ".dist-info/" not in each.filename
        }
    assert set(sizes) == files_in(ROOT / "src") - {"CMakeLists.txt"}
    models = [size for name, size in sizes.items() if name.endswith(".onnx")]
    assert len(models) == 2
    assert sum(models) <= 15e6


@pytest.mark.skipif(not shutil.which("cmake"), reason="no cmake")
def test_one_variable_gives_every_address(tmp_path):
    address = "https://example.org/lab/SlicerAortaFlow"
    slicer_dir = f"-DSlicer_DIR={Path(__file__).parent / 'slicer'}"
    assert "://" not in run("cmake", "-S", ROOT, "-B", tmp_path, slicer_dir)
    assert not (tmp_path / "AortaFlow.json").exists()

    printed = run("cmake", tmp_path, f"-DAortaFlow_REPOSITORY={address}")
    assert json.loads((tmp_path / "AortaFlow.json").read_text())["scm_url"] == f"{address}.git"
    assert f"EXTENSION_HOMEPAGE {address}\n" in printed
    pictures = re.findall(rf"{address}/raw/main/(\S+)", printed)
    assert len(pictures) == 2
    assert all((ROOT / path).is_file() for path in pictures)
