"""How long the WSS panel holds the window, in CPU seconds and without drawing the views.

Usage: python Testing/benchmarks/wss_panel.py [PROTOCOL]
"""

import os
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

sys.path[0] = str(Path(__file__).resolve().parents[1])
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkOSOpenGLRenderWindow")


def report(name, action, arguments=(None,)):
    seconds = []
    for argument in arguments:
        start = time.process_time()
        action(argument)
        seconds.append(time.process_time() - start)
    print(f"{name:34} median {median(seconds):.3f} s, longest {max(seconds):.3f} s", flush=True)


def main(scratch, protocol="paper"):
    from host.desktop import Desktop

    desktop = Desktop(scratch)

    from AortaFlowSegLib.scene.exams import add_exam
    from AortaFlowSegLib.scene.segmentations import add_mask, make_current
    from AortaFlowSegLib.simulation.parameters import SimulationParameters
    from AortaFlowSegLib.simulation.simulate import simulate
    from AortaFlowWSSLib.analysis import analyse
    from AortaFlowWSSLib.scene import display
    from AortaFlowWSSLib.scene.request import Request
    from AortaFlowWSSLib.scene.results import store_result

    simulated = simulate(0, SimulationParameters(protocol=protocol))
    flow = add_exam(simulated.exam, "Simulated")
    make_current(flow, add_mask(replace(simulated.truth, every_frame=None), flow))
    panel = desktop.open("AortaFlowWSS").panel
    ui = panel.ui
    report("Choosing the exam", lambda _: desktop.choose(ui.flowSelector, flow))
    request = Request.as_set(flow)
    analysis = analyse(request.preparation.run(flow), request.mask)
    print(f"{analysis.cycle.frames} frames, {len(analysis.surface.points)} wall points")

    def store(_):
        result = store_result(analysis, request, keep=False)
        display.paint(result)
        display.present(result)
        desktop.settle()

    report("Putting a result in the scene", store)
    report(
        "A change of frame", lambda frame: desktop.drag(ui.frameSlider, frame), range(analysis.cycle.frames)
    )
    report("A change of map", lambda name: desktop.choose(ui.mapBox, name), analysis.maps)
    report("Arrows", lambda _: desktop.click(ui.arrowsBox))
    desktop.click(ui.planeButton)
    report("A new plane", desktop.click_in_view, [simulated.facts["descending_ras_mm"]])
    desktop.reset()


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder), *sys.argv[1:])
