"""The two ways to add the extension to Slicer without its catalogue."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import slicer

from support.shared import ROOT

MODULES = ("AortaFlowSeg", "AortaFlowWSS")
NOT_IN_SLICER = "click distributed jinja2 matplotlib nibabel nrrd onnx onnxruntime pandas skimage torch tqdm"

HIDE_PACKAGES = f"""
from importlib.machinery import PathFinder

find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in {NOT_IN_SLICER.split()} else find(name, *rest)
"""

DROP_AND_TEST = """
import sys
from importlib.util import find_spec
from pathlib import Path
import slicer
from host.desktop import Desktop
from host.dropping import modules_in

assert not find_spec("matplotlib")
dropped = Path.cwd() / "extension"
found = sorted(modules_in(next(dropped.iterdir())), reverse=True)
assert [path.stem for path in found] == ["AortaFlowWSS", "AortaFlowSeg"], found
desktop = Desktop(Path.cwd(), [path.parent for path in found])
assert "AortaFlowDICOMPlugin" in slicer.modules.dicomPlugins
desktop.open("AortaFlowWSS")
slicer.selfTests["AortaFlowWSS"]()
desktop.settle()
assert not desktop.messages, desktop.messages
ours = [module for name, module in sys.modules.items() if name.lower().startswith("aortaflow")]
assert all(Path(module.__file__).is_relative_to(dropped) for module in ours)
desktop.reset()
"""


def test_a_dropped_folder_passes_the_self_test_on_slicers_own_packages(tmp_path):
    """The WSS module comes first, and neither process can import what Slicer lacks."""
    for module in ("src", *MODULES):
        shutil.copytree(ROOT / module, tmp_path / "extension" / "Aorta Flow é 心" / module)
    (tmp_path / "sitecustomize.py").write_text(HIDE_PACKAGES)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, ROOT / "Testing")))}
    command = [sys.executable, "-c", DROP_AND_TEST]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("options", "inside"),
    [([], "."), (["--macos", "12345"], "Slicer.app/Contents/Extensions-12345/AortaFlow")],
)
def test_the_package_unpacks_to_where_the_extensions_manager_looks(tmp_path, options, inside):
    archive, out = tmp_path / "AortaFlow.zip", tmp_path / "out"
    subprocess.run([sys.executable, Path(__file__).with_name("package.py"), archive, *options], check=True)
    out.mkdir()
    assert slicer.vtkArchive.UnZip(str(archive), str(out))
    (top,) = out.iterdir()
    assert (top / inside / "share/Slicer-5.12/AortaFlow.s4ext").is_file()
    modules = top / inside / "lib/Slicer-5.12/qt-scripted-modules"
    assert sorted(path.stem for path in modules.glob("*.py")) == list(MODULES)
    for module in MODULES:
        assert (modules / f"Resources/UI/{module}.ui").is_file()
    assert len(list(modules.rglob("*.onnx"))) == 2
