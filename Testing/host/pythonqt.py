"""The `qt` module as PythonQt has it, on PyQt5."""

import inspect
import sys
import types

import numpy as np
from PyQt5 import QtCore, QtGui, QtWidgets, uic

faults = []
"""Misspelt signals and exceptions in slots. The application only logs them; tests fail on them."""


def wrap(value):
    if isinstance(value, QtCore.QObject):
        return Object(value)
    if isinstance(value, QtCore.QByteArray):
        return types.SimpleNamespace(data=value.data, size=value.size)
    if isinstance(value, (list, tuple)):
        return tuple(map(wrap, value))
    return value


def unwrap(value):
    if isinstance(value, (Object, Class)):
        return value._target
    if isinstance(value, np.generic):
        return value.item()
    return value


def call(function, args, kwargs):
    if kwargs:
        raise ValueError("PythonQt takes no keyword arguments")
    return wrap(function(*map(unwrap, args)))


def as_slot(function):
    """Passes on as many arguments as the function takes."""
    parameters = inspect.signature(function).parameters.values()
    count = None if any(p.kind is p.VAR_POSITIONAL for p in parameters) else len(parameters)

    def slot(*args):
        try:
            function(*wrap(args[:count]))
        except Exception as error:  # noqa: BLE001
            faults.append(error)

    return slot


def coerced(value, type_name):
    converters = {"bool": bool, "int": int, "double": float, "QString": str}
    return converters.get(type_name, unwrap)(value)


class Signal:
    """A stand-in widget's signal. PyQt's own cannot carry VTK objects under their C++ names."""

    def __init__(self):
        self.slots = []

    def __getitem__(self, _types):
        return self

    def connect(self, slot):
        self.slots.append(slot)

    def emit(self, *args):
        for slot in self.slots:
            slot(*args)


class Object:
    """A QObject whose properties are attributes, and that takes no new ones."""

    def __init__(self, target):
        object.__setattr__(self, "_target", target)

    def __eq__(self, other):
        return self._target is unwrap(other)

    def __hash__(self):
        return id(self._target)

    def _property(self, name):
        meta = self._target.metaObject()
        index = meta.indexOfProperty("objectName" if name == "name" else name)
        return meta.property(index) if index >= 0 else None

    def _signatures(self):
        meta = self._target.metaObject()
        methods = map(meta.method, range(meta.methodCount()))
        return [m.methodSignature().data().decode() for m in methods if m.methodType() == m.Signal]

    def __getattr__(self, name):
        if found := self._property(name):
            return wrap(self._target.property(found.name()))
        member = getattr(self._target, name)
        if isinstance(member, QtCore.pyqtBoundSignal):
            signature = next(s for s in self._signatures() if s.startswith(f"{name}("))
            return types.SimpleNamespace(connect=lambda slot: self.connect(signature, slot))
        if not callable(member):
            return member
        written = self._property(name[3:4].lower() + name[4:]) if name.startswith("set") else None

        def method(*args, **kwargs):
            if written and len(args) == 1 and written.typeName() in ("int", "double", "QString"):
                args = (coerced(args[0], written.typeName()),)
            return call(member, args, kwargs)

        return method

    def __setattr__(self, name, value):
        found = self._property(name)
        # QTimer's static singleShot() hides its property of that name.
        if not found or not found.isWritable() or name == "singleShot":
            raise AttributeError(f"'{name}' is not a writable property of {self.className()}")
        self._target.setProperty(found.name(), coerced(value, found.typeName()))

    def className(self):
        return self._target.metaObject().className()

    def connect(self, signature, function):
        signature = QtCore.QMetaObject.normalizedSignature(signature).data().decode()
        name, arguments = signature[:-1].split("(")
        slot = as_slot(function)
        if signature in getattr(self._target, "SIGNATURES", ()):
            getattr(self._target, name).connect(slot)
        elif signature in self._signatures():
            count = len(arguments.split(",")) if arguments else 0
            getattr(self._target, name).connect(lambda *args: slot(*args[:count]))
        else:
            faults.append(ValueError(f"{self.className()} has no signal {signature}"))
            return False
        return True


class Class:
    """A Qt class: calling it makes a wrapped instance."""

    def __init__(self, target):
        self._target = target

    def __call__(self, *args, **kwargs):
        return call(self._target, args, kwargs)

    def __mro_entries__(self, _bases):
        """A Python class may derive from it, to override a virtual method such as `eventFilter`."""
        return (self._target,)

    def __getattr__(self, name):
        member = getattr(self._target, name)
        if inspect.isroutine(member):
            return lambda *args, **kwargs: call(member, args, kwargs)
        return member


class Qt:
    """PythonQt reaches an enumerator through its enumeration too."""

    def __getattr__(self, name):
        member = getattr(QtCore.Qt, name)
        return self if isinstance(member, type) else member


class QUiLoader:
    def load(self, file):
        return wrap(uic.loadUi(file.fileName()))


def install():
    """Make `import qt` work."""

    def find(name):
        for module in (QtWidgets, QtGui, QtCore):
            if name.startswith("Q") and hasattr(module, name):
                return Class(getattr(module, name))
        raise AttributeError(name)

    qt = sys.modules["qt"] = types.ModuleType("qt")
    vars(qt).update(__getattr__=find, Qt=Qt(), QUiLoader=QUiLoader)
