"""Stand-ins for the ctk and qMRML widgets, with the members that their headers declare."""

import sys
import types

import slicer
from PyQt5 import QtCore, QtWidgets

from host.pythonqt import Signal


def stored(kind, name, default):
    """A Qt property that only keeps its value, and the setter that Designer files call."""

    def write(self, value):
        vars(self)[f"_{name}"] = value

    return QtCore.pyqtProperty(kind, lambda self: vars(self).get(f"_{name}", default), write), write


class qMRMLWidget(QtWidgets.QWidget):
    SIGNATURES = ("mrmlSceneChanged(vtkMRMLScene*)",)

    def __init__(self, parent=None):
        super().__init__(parent)
        self.mrmlSceneChanged = Signal()

    def setMRMLScene(self, scene):
        self.mrmlSceneChanged.emit(scene)


class qMRMLNodeComboBox(QtWidgets.QWidget):
    SIGNATURES = ("currentNodeChanged(vtkMRMLNode*)",)

    nodeTypes, setNodeTypes = stored("QStringList", "nodeTypes", [])
    showChildNodeTypes, setShowChildNodeTypes = stored(bool, "showChildNodeTypes", True)
    noneEnabled, setNoneEnabled = stored(bool, "noneEnabled", False)
    noneDisplay, setNoneDisplay = stored(str, "noneDisplay", "None")
    addEnabled, setAddEnabled = stored(bool, "addEnabled", True)
    removeEnabled, setRemoveEnabled = stored(bool, "removeEnabled", True)
    renameEnabled, setRenameEnabled = stored(bool, "renameEnabled", False)
    currentNodeID = QtCore.pyqtProperty(str, lambda self: self._node.GetID() if self._node else "")

    def __init__(self, parent=None):
        super().__init__(parent)
        self.currentNodeChanged = Signal()
        self._scene, self._node, self._nodes = None, None, []
        self._box = QtWidgets.QComboBox()
        self._box.activated.connect(self._activate)
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._box)
        self.setSizePolicy(QtWidgets.QSizePolicy.Expanding, QtWidgets.QSizePolicy.Fixed)
        self.setEnabled(False)

    def setMRMLScene(self, scene):
        self._scene = scene
        events = scene.NodeAddedEvent, scene.NodeRemovedEvent
        tags = [scene.AddObserver(event, lambda *_: self._populate(), 1.0) for event in events]
        self.destroyed.connect(lambda: [scene.RemoveObserver(tag) for tag in tags])
        self.setEnabled(True)
        self._populate()

    def currentNode(self):
        return self._node

    def nodeCount(self):
        return len(self._nodes)

    def setCurrentNode(self, node):
        node = node if node in self._nodes else None
        changed, self._node = node is not self._node, node
        self._box.setCurrentIndex(self._entries().index(node) if node in self._entries() else -1)
        if changed:
            self.currentNodeChanged.emit(node)

    def setCurrentNodeID(self, nodeID):
        self.setCurrentNode(self._scene.GetNodeByID(nodeID) if nodeID else None)

    def _entries(self):
        return [None] * self.noneEnabled + self._nodes

    def _activate(self, row):
        self.setCurrentNode(self._entries()[row])

    def _accepts(self, node):
        if self.showChildNodeTypes:
            return any(map(node.IsA, self.nodeTypes))
        return node.GetClassName() in self.nodeTypes

    def _populate(self):
        wasEmpty = not self._nodes
        self._nodes = [
            n for n in self._scene.GetNodes() if self._accepts(n) and not n.GetHideFromEditors()
        ]
        self._box.clear()
        self._box.addItems([n.GetName() if n else self.noneDisplay for n in self._entries()])
        if self._node is not None and self._node not in self._nodes:
            self.setCurrentNode(self._nodes[-1] if self._nodes else None)  # even with noneEnabled
        else:
            first = wasEmpty and self._nodes and not self.noneEnabled
            self.setCurrentNode(self._nodes[0] if first else self._node)


class qMRMLSegmentSelectorWidget(QtWidgets.QWidget):
    SIGNATURES = ("currentNodeChanged(vtkMRMLNode*)", "currentSegmentChanged(QString)")

    noneEnabled = QtCore.pyqtProperty(bool, lambda self: self._nodes.noneEnabled)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._nodes, self._segments = qMRMLNodeComboBox(), QtWidgets.QComboBox()
        self._tags = []
        self.destroyed.connect(lambda: self._unobserve())  # noqa: PLW0108
        self._nodes.setNodeTypes(["vtkMRMLSegmentationNode"])
        self._nodes.currentNodeChanged.connect(self._onNode)
        self.currentNodeChanged, self.currentSegmentChanged = Signal(), Signal()
        self._segments.currentIndexChanged.connect(
            lambda: self.currentSegmentChanged.emit(self.currentSegmentID())
        )
        for name in (
            "setMRMLScene",
            "setNoneEnabled",
            "currentNode",
            "setCurrentNode",
            "setCurrentNodeID",
        ):
            setattr(self, name, getattr(self._nodes, name))
        layout = QtWidgets.QFormLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addRow("Segmentation:", self._nodes)
        layout.addRow("Segment:", self._segments)

    def currentNodeID(self):
        return self._nodes.currentNodeID

    def currentSegmentID(self):
        return self._segments.currentData() or ""

    def setCurrentSegmentID(self, segmentID):
        self._segments.setCurrentIndex(self._segments.findData(segmentID))

    def _onNode(self, node):
        self._unobserve()
        if node:
            kind = slicer.vtkSegmentation
            events = kind.SegmentAdded, kind.SegmentRemoved, kind.SegmentModified
            self._tags = [(node, node.AddObserver(e, lambda *_: self._refill())) for e in events]
        self._refill()
        self.currentNodeChanged.emit(node)

    def _refill(self):
        """As in the application, any change to the segments selects the first."""
        node = self._nodes.currentNode()
        keys = node.GetSegmentation().GetSegmentIDs() if node else ()
        self._segments.blockSignals(True)
        self._segments.clear()
        for key in [""] * (self.noneEnabled and bool(node)) + list(keys):
            self._segments.addItem(
                node.GetSegmentation().GetSegment(key).GetName() if key else "None", key
            )
        self._segments.setCurrentIndex(max(self._segments.findData(keys[0]), 0) if keys else -1)
        self._segments.blockSignals(False)
        self.currentSegmentChanged.emit(self.currentSegmentID())

    def _unobserve(self):
        while self._tags:
            node, tag = self._tags.pop()
            node.RemoveObserver(tag)


class ctkCollapsibleButton(QtWidgets.QGroupBox):
    _text, _collapsed = "", False

    def setText(self, text):
        self._text = text
        self.setCollapsed(self._collapsed)

    def setCollapsed(self, collapsed):
        """Only squeezes its contents away, so that tests see their own visibility."""
        self._collapsed = collapsed
        self.setTitle("\N{BLACK RIGHT-POINTING SMALL TRIANGLE} " * collapsed + self._text)
        self.setMinimumHeight(22 * collapsed)
        self.setMaximumHeight(22 if collapsed else QtWidgets.QWIDGETSIZE_MAX)

    text = QtCore.pyqtProperty(str, lambda self: self._text, setText)
    collapsed = QtCore.pyqtProperty(bool, lambda self: self._collapsed, setCollapsed)


class ctkPathLineEdit(QtWidgets.QWidget):
    Dirs, Files, Readable, Writable = 0x1, 0x2, 0x10, 0x20

    filters, setFilters = stored(int, "filters", 0)
    nameFilters, setNameFilters = stored("QStringList", "nameFilters", [])
    currentPath = QtCore.pyqtProperty(
        str, lambda self: self._edit.text(), lambda self, path: self._edit.setText(path)
    )

    def __init__(self, parent=None):
        super().__init__(parent)
        self._edit = QtWidgets.QLineEdit()
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._edit)
        layout.addWidget(QtWidgets.QToolButton(text="..."))


def install():
    """PyQt looks for a custom widget in the module that its header names."""
    for widget in (
        qMRMLWidget,
        qMRMLNodeComboBox,
        qMRMLSegmentSelectorWidget,
        ctkCollapsibleButton,
        ctkPathLineEdit,
    ):
        module = sys.modules[widget.__name__] = types.ModuleType(widget.__name__)
        setattr(module, widget.__name__, widget)
