"""Modal dialogs, which record what they show and take the answers that a test has queued."""

from pathlib import Path

from PySide6 import QtCore, QtWidgets

from host.qt_members import QT_MEMBERS
from host.stand_in import StandIn

messages = []
answers = []
opened_files = []

QT_MEMBERS["QFileDialog"] = {"getExistingDirectory", "getOpenFileName", "getSaveFileName"}
QT_MEMBERS["QFileDialog"].add("getOpenFileNames")
QT_MEMBERS["QDesktopServices"] = {"openUrl"}
QT_MEMBERS["QMessageBox"].add("exec_")


class ctkMessageBox(StandIn, QtWidgets.QMessageBox):
    def exec_(self):
        messages.append(self.text())
        buttons = self.standardButtons()
        if not buttons & (self.StandardButton.Cancel | self.StandardButton.No):
            return self.StandardButton.Ok
        agreeing = buttons & (self.StandardButton.Ok | self.StandardButton.Yes)
        return agreeing if answers.pop(0) else buttons & ~agreeing


class QFileDialog(QtCore.QObject):
    """PythonQt returns the path alone, and an empty one on Cancel."""

    @staticmethod
    def getOpenFileName(parent=None, caption="", directory="", filters=""):
        return str(answers.pop(0))

    @staticmethod
    def getSaveFileName(parent=None, caption="", directory="", filters=""):
        assert Path(directory).is_absolute(), "Qt would offer to save in the folder of Slicer's program"
        return str(answers.pop(0))

    @staticmethod
    def getOpenFileNames(parent=None, caption="", directory="", filters=""):
        return tuple(map(str, answers.pop(0)))

    @staticmethod
    def getExistingDirectory(parent=None, caption="", directory=""):
        return str(answers.pop(0))


class QDesktopServices:
    """Records the files that would open in another program."""

    @staticmethod
    def openUrl(url):
        opened_files.append(url.toLocalFile())
        return True
