"""Wrappers that make PySide6 objects behave as PythonQt's do, and refuse what it would get wrong silently."""

import enum
import inspect
import traceback
from functools import cache

import numpy as np
import shiboken6
from PySide6 import QtCore

from host.qt_members import OVERLOADED_SIGNALS, QT_MEMBERS
from host.stand_in import StandIn

# The desktop prints an exception in a slot and goes on. Here it is kept, and fails the test.
slot_errors = []
EXACT_TYPES = {"QString": (str,), "bool": (bool,), "int": (int,), "double": (float, int)}


class EnumValue(int):
    """A flat int, which remembers the PySide6 value that it stands for."""

    def __new__(cls, original):
        self = super().__new__(cls, original.value)
        self._original = original
        return self

    def __or__(self, other):
        return EnumValue(self._original | other._original)


def wrap(value):
    if isinstance(value, enum.Enum):
        return EnumValue(value)
    if isinstance(value, list | tuple):
        return tuple(wrap(each) for each in value)
    if isinstance(value, shiboken6.Shiboken.Object):
        wrapper = object.__new__(wrapper_class(type(value)))
        vars(wrapper)["_object"] = value
        return wrapper
    return value


def unwrap(value):
    if isinstance(value, np.generic):
        raise ValueError(f"A numpy scalar was passed to Qt: {value!r}")
    if isinstance(value, EnumValue):
        return value._original
    if isinstance(value, Wrapper):
        if not shiboken6.isValid(value._object):
            raise ValueError("Trying to use a destroyed Qt object")
        return value._object
    return value


class Method:
    def __init__(self, function):
        self._function = function

    def __call__(self, *arguments):
        return wrap(self._function(*map(unwrap, arguments)))

    def __bool__(self):
        raise TypeError(f"{self._function.__name__} is a method, which is always true: call it")


class Receiver:
    """A slot, given as many of a signal's arguments as it has parameters, defaulted ones too."""

    def __init__(self, slot):
        self.slot = slot._function if isinstance(slot, Method) else slot

    def __call__(self, *arguments):
        code = getattr(self.slot, "__code__", None)
        if code and not code.co_flags & inspect.CO_VARARGS:
            arguments = arguments[: code.co_argcount - inspect.ismethod(self.slot)]
        try:
            self.slot(*map(wrap, arguments))
        except Exception:
            slot_errors.append(traceback.format_exc())


def signatures(target, name):
    """The signatures of the signals of this name."""
    if not isinstance(target, QtCore.QObject):
        return []
    meta = target.metaObject()
    found = target.declared("signals") if isinstance(target, StandIn) else []
    if name in allowed(type(target)) and isinstance(getattr(type(target), name, None), QtCore.Signal):
        found += [meta.method(index).methodSignature().data().decode() for index in range(meta.methodCount())]
    return [each for each in found if each.startswith(name + "(")]


def connect(target, signature, slot):
    if signature not in signatures(target, signature.partition("(")[0]):
        raise ValueError(f"{type(target).__name__} has no signal {signature}")
    receiver = Receiver(slot)
    if isinstance(target, StandIn) and signature in target.declared("signals"):
        target.receivers_of(signature).append(receiver)
    else:
        QtCore.QObject.connect(target, QtCore.SIGNAL(signature), lambda *arguments: receiver(*arguments))
    return True


class BoundSignal:
    def __init__(self, target, name):
        self._target, self._name = target, name

    def connect(self, slot):
        if self._name in OVERLOADED_SIGNALS:
            raise ValueError(f"{self._name} is overloaded: connect it by its signature")
        return connect(self._target, signatures(self._target, self._name)[0], slot)


def allowed(kind):
    return set().union(*(QT_MEMBERS.get(base.__name__, ()) for base in kind.__mro__))


def offered(target):
    """A stand-in's own members: for each name, whether it is a property."""
    entries = target.declared("offers") if isinstance(target, StandIn) else []
    return {entry.partition("(")[0]: "(" not in entry for entry in entries}


def qt_property(target, name):
    if isinstance(target, QtCore.QObject) and name in allowed(type(target)):
        index = target.metaObject().indexOfProperty(name)
        return target.metaObject().property(index) if index >= 0 else None
    return None


class WrapperType(type):
    def __call__(cls, *arguments):
        return wrap(cls._kind(*map(unwrap, arguments)))

    def __getattr__(cls, name):
        if name.startswith("_"):
            raise AttributeError(name)
        member = getattr(cls._kind, name)
        if isinstance(member, enum.Enum):
            return EnumValue(member)
        if name == "singleShot":
            return lambda delay, slot: QtCore.QTimer.singleShot(delay, lambda: Receiver(slot)())
        if name in allowed(cls._kind):
            return Method(member)
        raise AttributeError(f"{cls.__name__}.{name} is not known to be in Slicer's Qt")


class Wrapper(metaclass=WrapperType):
    def __getattr__(self, name):
        target = unwrap(self)
        own = offered(target)
        if name in own:
            return wrap(getattr(target, name)) if own[name] else Method(getattr(target, name))
        name = "objectName" if name == "name" and isinstance(target, QtCore.QObject) else name
        if name == "connect":
            return lambda signature, slot: connect(target, signature, slot)
        if name == "findChild":
            return lambda kind: wrap(next(w for w in target.findChildren(QtCore.QObject) if w.inherits(kind)))
        if name == "className":
            return Method(lambda: type(target).__name__)
        if signatures(target, name):
            return BoundSignal(target, name)
        if qt_property(target, name):
            return wrap(target.property(name))
        if name in allowed(type(target)):
            return Method(getattr(target, name))
        raise AttributeError(f"{type(target).__name__} has no attribute {name} that Slicer is known to offer")

    def __setattr__(self, name, value):
        target, value = unwrap(self), unwrap(value)
        if offered(target).get(name) and getattr(type(target), name).fset:
            return setattr(target, name, value)
        name = "objectName" if name == "name" else name
        found = qt_property(target, name)
        if not found or not found.isWritable():
            raise AttributeError(f"{type(target).__name__} has no writable property {name}")
        if type(value) not in EXACT_TYPES.get(found.typeName(), (type(value),)):
            raise ValueError(f"{name} wants {found.typeName()}, not {value!r}")
        return getattr(target, f"set{name[0].upper()}{name[1:]}")(value)

    def __eq__(self, other):
        return isinstance(other, Wrapper) and self._object is other._object

    def __hash__(self):
        return id(self._object)


@cache
def wrapper_class(kind):
    """Wrappers do not inherit from one another, so `isinstance(button, qt.QWidget)` is false."""
    return WrapperType(kind.__name__, (Wrapper,), {"_kind": kind})
