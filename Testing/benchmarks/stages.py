"""The seconds of each stage on one exam, as JSON. `speed.py` runs this.

Usage: stages.py library|console|panel|network EXAM
"""

import json
import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkOSOpenGLRenderWindow")

from AortaFlowSegLib.threads import limit_blas

SECONDS = {}


@contextmanager
def timed(name):
    start = time.perf_counter()
    yield
    SECONDS[name] = time.perf_counter() - start


def library(path, scratch):
    with timed("imports"):
        from AortaFlowSegLib.anatomy.regions import find_anatomy
        from AortaFlowSegLib.formats.reading import read_exam
        from AortaFlowSegLib.preparation.prepare import prepare
        from AortaFlowSegLib.segmentation.parameters import SegmentationParameters
        from AortaFlowSegLib.segmentation.segment import segment
        from AortaFlowWSSLib.analysis import analyse
        from AortaFlowWSSLib.export.results import write_results
        from AortaFlowWSSLib.shear.estimate import wall_shear
        from AortaFlowWSSLib.shear.parameters import ShearParameters
        from AortaFlowWSSLib.wall import build_wall

    with timed("read"):
        exam = read_exam(path)
    with timed("correct"):
        prepared = prepare(exam)
    with timed("level set"):
        segment(prepared, SegmentationParameters(method="level-set"))
    with timed("U-Net"):
        mask = segment(prepared)
    anatomy = find_anatomy(mask)
    for estimator in ("parabola", "fit"):
        with timed(estimator):
            wall_shear(prepared.exam, build_wall(mask, anatomy), mask, ShearParameters(estimator=estimator))
    with timed("all measurements"):
        analysis = analyse(prepared, mask)
    with timed("files"):
        write_results(analysis, scratch, report=False)


def network(path, scratch):
    import torch

    from AortaFlowSegLib.opening import open_exam
    from AortaFlowSegLib.segmentation.unet.inference import probabilities
    from AortaFlowSegLib.segmentation.unet.model import pad
    from AortaFlowSegLib.training.network import PAPER, UNet

    prepared, _ = open_exam(path, {})
    with timed("flow, with its features"):
        probabilities(prepared, "flow", [prepared.frame])
    image = torch.from_numpy(pad(prepared.exam.magnitude[prepared.frame][None])[0][None])
    published = UNet(PAPER, ("magnitude",)).eval()
    with torch.no_grad(), timed("the paper's, in torch"):
        published(image)


def console(path, scratch):
    from host.desktop import Desktop

    Desktop(scratch)
    from AortaFlowSeg import AortaFlowSegLogic
    from AortaFlowWSS import AortaFlowWSSLogic

    with timed("load"):
        flow = AortaFlowSegLogic().load(path)
    with timed("segment"):
        aorta = AortaFlowSegLogic().segment(flow)
    with timed("compute"):
        AortaFlowWSSLogic().compute(flow, aorta)


def panel(path, scratch):
    """Without drawing the views, which has no graphics card here."""
    from host.desktop import Desktop

    desktop = Desktop(scratch)
    from AortaFlowSegLib.scene.views import show_frame
    from support.panels import finish

    first = desktop.open("AortaFlowSeg").panel
    controls = first.segmenting.controls
    with timed("open"):
        desktop.click(first.ui.openFolderButton, path)
        finish(desktop, first)
    with timed("segment"):
        desktop.click(first.ui.segmentButton)
        finish(desktop, first)
    slide(desktop, first, "threshold", controls["threshold"], (0.4, 0.6, 0.45))
    desktop.choose(controls["method"], "level-set")
    finish(desktop, first)
    desktop.click(first.ui.segmentButton)
    finish(desktop, first)
    slide(desktop, first, "δ", controls["delta_cm_s"], (20, 30, 25))
    with timed("compute"):
        desktop.click(first.ui.continueButton)
        finish(desktop, first)
        second = desktop.open("AortaFlowWSS").panel
        finish(desktop, second)
    with timed("change of frame"):
        show_frame(second.flow, 1)
        desktop.settle()
    with timed("change of map"):
        desktop.choose(second.ui.mapBox, "OSI")
    desktop.reset()


def slide(desktop, owner, name, slider, values):
    marks = [time.perf_counter()]
    desktop.drag(slider, *values, watch=lambda: marks.append(time.perf_counter()))
    desktop.wait(lambda: owner.idle)
    SECONDS[f"{name} slider"] = (marks[-1] - marks[1]) / (len(values) - 1)
    SECONDS[f"{name} released"] = time.perf_counter() - marks[-1]


if __name__ == "__main__":
    if sys.argv[1] in ("library", "network"):
        limit_blas()  # as in the command and the panels' jobs, but not in Slicer's console
    with TemporaryDirectory() as folder:
        globals()[sys.argv[1]](Path(sys.argv[2]), Path(folder))
    print(json.dumps(SECONDS))
