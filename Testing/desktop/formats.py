"""The questions and offers that research files and dual-VENC exams bring."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import qt
import slicer

import steps
import user
from aortaflow.io.masks import read_mask
from aortaflow.io.reading import read_exam

sys.path.append(str(Path(__file__).parents[1]))

from support import dicom_writers
from support.scan import make_scan


async def dropped(path):
    await user.drop(path)
    await user.dialog("QInputDialog")  # Slicer asks which reader is meant, and offers ours first
    await user.press("Return")


async def answer(panel, text):
    await user.until(lambda: panel.ui.questionBox.visible, "for the question")
    await user.pause(400)
    (field,) = panel.opening.questions.fields
    await (user.choose if field.inherits("QComboBox") else user.type_into)(field, text)
    await user.click(panel.ui.answerButton)


async def check_hdf5_is_asked_about_and_then_exported_over_a_file():
    steps.need("h5py")
    import h5py

    from support.research_writers import flownet_of

    exam = read_exam(steps.patient() / "exam")
    path = flownet_of(exam, user.SCRATCH / "axial.h5", "SPL")
    with h5py.File(path, "r+") as stored:
        sizes = ",".join(f"{side:.4f}" for side in np.roll(stored.pop("dx")[0], 1))
    panel = await user.open_module("AortaFlowSeg")
    await dropped(path)
    await answer(panel, sizes)
    await answer(panel, "SPL")
    await user.until(lambda: panel.flow, "for the exam")
    await user.finish()
    assert len(slicer.util.getNodesByClass("vtkMRMLSequenceNode")) == 2
    await steps.segment(panel)
    (target := user.SCRATCH / "mine.seg.nrrd").write_text("mine")
    await user.click(panel.ui.exportButton)
    field = (await user.dialog("QFileDialog")).findChild("QLineEdit", "fileNameEdit")
    field.text = str(target)
    await user.press("Return")
    shown = await user.dialog("QMessageBox")
    await user.click(shown.button(qt.QMessageBox.Yes))
    await user.until(lambda: "Written" in panel.ui.exportStatus.text, "for the mask")
    assert read_mask(target).voxels.any()


async def check_a_package_for_parrec_is_offered():
    if steps.installed("nibabel"):
        raise steps.SkipTest("this Slicer has nibabel")
    (path := user.SCRATCH / "flow.par").write_text("# === DATA DESCRIPTION FILE")
    await user.open_module("AortaFlowSeg")
    await dropped(path)
    shown = await user.dialog("QMessageBox")
    assert "needs nibabel" in shown.text
    await user.click(shown.button(qt.QMessageBox.Cancel))
    shown = await user.until(lambda: user.showing("QMessageBox"), "for the refusal", 20)
    assert "cannot run without" in shown.text
    await user.click(shown.button(qt.QMessageBox.Ok))


async def check_the_browser_lists_two_vencs_once_and_asks_for_lost_times():
    from DICOMLib import DICOMUtils

    scan = make_scan(shape=(4, 3, 8, 6), venc=(100,) * 3)
    images = dicom_writers.siemens(replace(scan, venc=(200,) * 3)) + dicom_writers.siemens(scan, 14)[12:]
    for image in images:
        del image.TriggerTime
    dicom_writers.save(images, user.SCRATCH / "dual")
    with DICOMUtils.TemporaryDICOMDatabase(str(user.SCRATCH / "database")) as database:
        DICOMUtils.importDicom(str(user.SCRATCH / "dual"), database)
        series = database.seriesForStudy(dicom_writers.STUDY)
        plugin = slicer.modules.dicomPlugins["AortaFlowDICOMPlugin"]()
        found = plugin.examineForImport([database.filesForSeries(each) for each in series])
        (first,) = (each for each in found if each.name.startswith("4D flow"))
        assert "all VENCs together" in first.name
        assert len({frozenset(each.files) for each in found}) == 1
        plugin.load(first)
    panel = user.panel("AortaFlowSeg")
    await answer(panel, "210")
    await user.until(lambda: panel.flow, "for the exam")
    await user.until(lambda: panel.idle or qt.QApplication.activeModalWidget())
    assert panel.flow.GetNthIndexValue(1) == "210"
