"""Puts `qt`, `ctk` and the desktop's part of `slicer` in place, then loads the modules."""

import importlib
import pkgutil
import sys
import types

import slicer
from PySide6 import QtCore, QtGui, QtWidgets

import host
from host import dialogs, scripted, services, ui_loader
from host.application import Application, start_mrml
from host.pythonqt import wrap, wrapper_class
from host.qt_members import QT_MEMBERS
from host.stand_in import STAND_INS


def start(folders, temporary):
    """Returns the application. Every file in this package may add stand-ins and Qt members."""
    for each in pkgutil.iter_modules(host.__path__):
        importlib.import_module(f"host.{each.name}")
    QtWidgets.QApplication.instance() or QtWidgets.QApplication(["Slicer", "-style", "fusion"])
    slicer.modules = types.SimpleNamespace()
    application = Application(start_mrml(temporary), temporary)
    slicer.app = wrap(application)

    stand_ins = {name: wrapper_class(kind) for name, kind in STAND_INS.items()}
    vars(slicer).update({name: kind for name, kind in stand_ins.items() if name.startswith("q")})
    modules = {
        "qt": {name: wrapper_class(_qt_class(name)) for name in QT_MEMBERS},
        "ctk": {name: kind for name, kind in stand_ins.items() if name.startswith("ctk")},
        "slicer.ScriptedLoadableModule": {
            name: kind for name, kind in vars(scripted).items() if name.startswith("Scripted")
        },
        **services.modules(),
    }
    for name, members in modules.items():
        module = sys.modules[name] = types.ModuleType(name)
        vars(module).update(members)
        if name.startswith("slicer."):
            setattr(slicer, name.removeprefix("slicer."), module)

    # As for a dropped folder, the signal is past when the modules come.
    application.send("startupCompleted()")
    application.manager.load(folders)
    return application


def _qt_class(name):
    homes = (dialogs, ui_loader, QtWidgets, QtGui, QtCore)
    return next(getattr(home, name) for home in homes if hasattr(home, name))
