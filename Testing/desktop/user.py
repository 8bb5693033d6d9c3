"""What a user does and sees in Slicer's window. Clicks and keys come from the X server, through xdotool."""

import subprocess
import time
import types
from pathlib import Path

import qt
import slicer

# Slicer's working folder is this run's own.
SCRATCH = Path.cwd()
PATIENCE_S = 180
# What a title bar and a task bar leave of the screen.
WINDOW = 0, 0, 1366, 700


def report(line):
    with (SCRATCH / "report").open("a", encoding="utf-8") as file:
        print(line, file=file)


@types.coroutine
def pause(ms=120):
    yield ms


async def until(condition, what="", seconds=PATIENCE_S):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still waiting {what}"
        await pause(20)
    return value


def panel(module=None):
    return slicer.util.getModuleWidget(module or slicer.util.selectedModule()).panel


async def finish():
    """Wait until the open module rests, also between two of its steps."""
    for _ in range(2):
        await pause()
        await until(lambda: panel().idle or qt.QApplication.activeModalWidget(), "for the panel")
    shown = qt.QApplication.activeModalWidget()
    assert not shown, f"An unexpected dialog: {getattr(shown, 'text', shown.windowTitle)}"


async def open_module(name):
    slicer.util.selectModule(name)
    await (finish() if name.startswith("AortaFlow") else pause(300))
    return panel() if name.startswith("AortaFlow") else None


async def start_afresh():
    await xdotool("mouseup", 1)
    while shown := qt.QApplication.activePopupWidget() or qt.QApplication.activeModalWidget():
        shown.close()
        await pause()
    await open_module("Data")
    slicer.mrmlScene.Clear()
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    await pause()
    slicer.util.mainWindow().setGeometry(*WINDOW)
    await pause()


async def xdotool(*arguments):
    window = qt.QApplication.activeModalWidget() or slicer.util.mainWindow()
    if not window.isActiveWindow and not qt.QApplication.activePopupWidget():
        window.activateWindow()  # there is no window manager to do it
        await pause()
    process = subprocess.Popen(["xdotool", *map(str, arguments)], env=slicer.util.startupEnvironment())
    await until(lambda: process.poll() is not None)
    assert process.returncode == 0
    await pause(60)


def on_screen(widget, x=None, y=None):
    point = qt.QPoint(
        round(widget.width / 2 if x is None else x), round(widget.height / 2 if y is None else y)
    )
    place = widget.mapToGlobal(point)
    return place.x(), place.y()


def in_view(widget):
    """Whether all of its height shows, without scrolling."""
    return widget.visible and widget.visibleRegion().boundingRect().height() == widget.height


def ancestors(widget):
    while widget := widget.parentWidget():
        yield widget


async def reach(widget):
    """Unfold the section around a control, and scroll to it."""
    for section in [each for each in ancestors(widget) if each.inherits("ctkCollapsibleButton")]:
        if section.collapsed:
            await scroll_to(section)
            await xdotool("mousemove", *on_screen(section, y=10), "click", 1)
            await pause()
    await scroll_to(widget)
    assert widget.visible and widget.enabled, f"{widget.name} cannot be used: {widget.toolTip}"


async def scroll_to(widget):
    for area in [each for each in ancestors(widget) if each.inherits("QScrollArea")]:
        area.ensureWidgetVisible(widget, 0, 20)
    await pause(40)


async def scroll_to_top():
    await scroll_to(panel().form)
    for area in [each for each in ancestors(panel().form) if each.inherits("QScrollArea")]:
        area.verticalScrollBar().value = 0
    await pause()


async def click(widget):
    await reach(widget)
    await xdotool("mousemove", *on_screen(widget, x=8 if widget.inherits("QCheckBox") else None), "click", 1)


async def press(*keys):
    await xdotool("key", *keys)


async def type_into(field, text):
    """In place of what it holds, at a typist's pace, and then Enter."""
    await click(field)
    await press("ctrl+a")
    await xdotool("type", "--delay", 150, "--", text)
    await press("Return")


async def choose(box, choice):
    """An item of a list by its data or its text, or a node in a node selector."""
    if box.inherits("qMRMLNodeComboBox"):
        box, choice = box.findChild("QComboBox"), choice.GetName()
    row = max(box.findData(choice), box.findText(choice))
    assert row >= 0, f"{choice} is not in the list"
    await click(box)
    await until(qt.QApplication.activePopupWidget, "for the list", 10)
    await press("Home", *["Down"] * row, "Return")


async def hold_slider(widget, share):
    """Take a slider's handle to a share of its length, and keep the button down."""
    await reach(widget)
    slider = widget.findChild("QSlider")
    margin, now = 7, (widget.value - widget.minimum) / (widget.maximum - widget.minimum)
    start, end = (on_screen(slider, x=margin + each * (slider.width - 2 * margin)) for each in (now, share))
    await xdotool("mousemove", *start, "mousedown", 1)
    await xdotool("mousemove", *end)


async def release():
    await xdotool("mouseup", 1)


def showing(kind):
    found = qt.QApplication.activeModalWidget()
    return found if found and found.inherits(kind) else None


async def dialog(kind):
    found = await until(lambda: showing(kind), f"for a {kind}", 60)
    await pause(300)
    return found


async def give_path(path, *, extension=None):
    """In a file dialog."""
    shown = await dialog("QFileDialog")
    if extension:
        await choose(shown.findChild("QComboBox", "fileTypeCombo"), f"{extension} (*{extension})")
    await click(shown.findChild("QLineEdit", "fileNameEdit"))
    await press("ctrl+a")
    await xdotool("type", "--delay", 2, "--", path)
    await pause(300)
    if qt.QApplication.activePopupWidget():  # its suggestions would take the Enter
        await press("Escape")
    await press("Return")
    await until(lambda: not showing("QFileDialog"), "for the dialog to close", 10)


async def drop(*paths):
    """A drag needs a second program, so these are the events that it would cause."""
    data, window = qt.QMimeData(), slicer.util.mainWindow()
    data.setUrls([qt.QUrl.fromLocalFile(str(path)) for path in paths])
    how = qt.Qt.CopyAction, data, qt.Qt.LeftButton, qt.Qt.NoModifier
    events = qt.QDragEnterEvent(qt.QPoint(600, 400), *how), qt.QDropEvent(qt.QPointF(600, 400), *how)
    qt.QTimer.singleShot(0, lambda: [qt.QApplication.sendEvent(window, each) for each in events] and data)
    await pause(300)


def three_d_view(index=0):
    return (
        slicer.app.layoutManager().viewWidget(slicer.util.getNode(f"vtkMRMLViewNode{index + 1}")).threeDView()
    )


async def click_in_three_d(point):
    view = three_d_view()
    renderer = view.renderWindow().GetRenderers().GetFirstRenderer()
    renderer.SetWorldPoint(*point, 1)
    renderer.WorldToDisplay()
    x, y, _ = renderer.GetDisplayPoint()
    # Slicer places a point only where it has first previewed one.
    for shift in (2, 0):
        await xdotool("mousemove", *on_screen(view, x + shift, view.height - y))
    await xdotool("click", 1)


def screenshot():
    return qt.QApplication.screens()[0].grabWindow(0).copy(slicer.util.mainWindow().geometry)
