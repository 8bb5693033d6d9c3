"""Modal dialogs, which record what they show and take the answers that a test has queued."""

from pathlib import Path

from PySide6 import QtWidgets

from host.qt_members import QT_MEMBERS
from host.stand_in import StandIn

messages = []
answers = []
opened_files = []

QT_MEMBERS["QFileDialog"] = {"getExistingDirectory", "getOpenFileName", "getOpenFileNames"}
QT_MEMBERS["QFileDialog"] |= {"acceptMode", "exec_", "selectedFiles", "selectedNameFilter"}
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


class QFileDialog(QtWidgets.QFileDialog):
    """PythonQt returns the path alone, and an empty one on Cancel. Like Qt's own, it adds no suffix."""

    def __init__(self, parent, caption, offered, filters):
        assert Path(offered).is_absolute(), "Qt would offer to save in the folder of Slicer's program"
        super().__init__(parent, caption, offered, filters)

    def exec_(self):
        """The answer is a name, or a name and the extension to choose in the list."""
        answer = answers.pop(0)
        self._name, extension = answer if isinstance(answer, tuple) else (answer, "")
        self.selectNameFilter(next(each for each in self.nameFilters() if each.startswith(extension)))
        return bool(self._name)

    def selectedFiles(self):
        return [str(self._name)]

    @staticmethod
    def getOpenFileName(parent=None, caption="", directory="", filters=""):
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
