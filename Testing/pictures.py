"""Makes the tutorial's pictures: the real panels and Slicer's renderer, in the stand-in for the desktop.

Usage: python Testing/pictures.py [--out FOLDER] [--method unet|level-set] [--protocol demo|small]
"""

import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT / name) for name in ("AortaFlowSeg", "AortaFlowWSS")]
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkOSOpenGLRenderWindow")


def write_patient(folder, protocol):
    from AortaFlowSegLib.formats.masks import write_mask
    from AortaFlowSegLib.formats.sequences import write_sequences
    from AortaFlowSegLib.simulation.parameters import SimulationParameters
    from AortaFlowSegLib.simulation.simulate import simulate

    simulated = simulate(0, SimulationParameters(protocol=protocol))
    write_sequences(simulated.exam, folder / "exam")
    write_mask(replace(simulated.truth, every_frame=None), folder / "truth.seg.nrrd")


def steps(desktop, patient, method):
    """Click through the tutorial, stopping with each picture's name."""
    import slicer

    from support.panels import finish

    panel = desktop.open("AortaFlowSeg").panel
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutConventionalWidescreenView)
    desktop.click(panel.ui.openFolderButton, patient / "exam")
    finish(desktop, panel)
    desktop.choose(panel.segmenting.controls["method"], method)
    desktop.click(panel.ui.segmentButton)
    finish(desktop, panel)
    yield "segment"

    desktop.click(panel.ui.continueButton)
    finish(desktop, panel)
    panel = desktop.open("AortaFlowWSS").panel
    finish(desktop, panel)
    yield "wss"
    analysis = panel.state.result.analysis
    desktop.click(panel.ui.probeButton)
    desktop.click_in_view(hot_spot_in_sight(analysis))
    desktop.click(panel.ui.arrowsBox)
    finish(desktop, panel)
    yield "point"

    desktop.click(panel.ui.arrowsBox)
    for _ in range(2):
        desktop.click(panel.ui.probeButton)
    desktop.click(panel.ui.planeButton)
    desktop.click_in_view(analysis.anatomy.centreline.at(analysis.anatomy.apex_mm)[0].tolist())
    desktop.click(panel.ui.streamlinesBox)
    finish(desktop, panel)
    desktop.choose(panel.ui.curveBox, "flow plane_1")
    desktop.choose(panel.ui.tableBox, "flow")
    yield "flow"

    desktop.click(panel.ui.clearPlanesButton)
    desktop.click(panel.ui.truthFileButton, [patient / "truth.seg.nrrd"])
    finish(desktop, panel)
    desktop.click(panel.ui.computeButton)
    finish(desktop, panel)
    desktop.click(panel.ui.sideBox)
    desktop.choose(panel.ui.tableBox, "comparison")
    yield "truth"


def hot_spot_in_sight(analysis):
    """The camera faces the aorta from the patient's left."""
    surface = analysis.surface
    wss = surface.maps["WSS"].at(analysis.systolic_frame)
    return surface.points[
        (wss * (surface.normals[:, 0] < -0.6) * surface.parts["ascending"]).argmax()
    ].tolist()


def compact(source, target):
    """A palette makes the file small. Other ways to choose it would spoil the colour map."""
    from PIL import Image

    with Image.open(source) as image:
        image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(target, optimize=True)


def main():
    from host.desktop import Desktop

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "Resources" / "Screenshots")
    parser.add_argument("--method", choices=("unet", "level-set"), default="unet")
    parser.add_argument("--protocol", choices=("demo", "small"), default="demo")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as name:
        scratch = Path(name)
        desktop = Desktop(scratch)
        write_patient(scratch / "Simulated", options.protocol)
        for step in steps(desktop, scratch / "Simulated", options.method):
            assert not desktop.messages, desktop.messages
            desktop.picture(scratch / "picture.png")
            compact(scratch / "picture.png", options.out / f"{step}.png")
            print(options.out / f"{step}.png")
        desktop.reset()


if __name__ == "__main__":
    main()
