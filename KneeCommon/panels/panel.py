"""What every module's panel does: load its form, follow the scene, and run actions."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeVar

import qt
import slicer
import vtk
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from kneecart.errors import Cancelled, KneeCartError, OutputKeptError
from KneeCommon.jobs.actions import Logic, Steps
from KneeCommon.jobs.runner import BackgroundRunner
from KneeCommon.nodes.preview import Preview
from KneeCommon.panels.binding import NODE_SELECTOR, Bindings
from KneeCommon.panels.choices import fillList
from KneeCommon.panels.overwriting import confirm
from KneeCommon.panels.sectionStack import SectionStack

logger = logging.getLogger(__name__)
T = TypeVar("T")
OnFailure = Callable[[Exception], None]


class Section(Protocol):
    """A group of a panel's widgets that has a class of its own."""

    def refresh(self) -> None:
        """Enable and show what fits the current parameters."""


class Panel(ScriptedLoadableModuleWidget, slicer.util.VTKObservationMixin):  # type: ignore[misc]
    """Base of the modules' widgets. A subclass supplies `connectControls` and `refresh`.

    Its form is `Resources/UI/<module>.ui`, whose widgets are the attributes of `ui`. It must have
    what `SectionStack` needs.
    """

    def __init__(self, parent: Any, logic: Logic) -> None:
        self.logic = logic
        self.bindings = Bindings()
        self.runner = BackgroundRunner(self._onProgress, self._onFailure, Preview().show)
        self._latest: Steps[Any] | None = None
        self._explainFailure: OnFailure = self.showFailure
        slicer.util.VTKObservationMixin.__init__(self)
        ScriptedLoadableModuleWidget.__init__(self, parent)

    def setup(self) -> None:
        """Build the panel. Called by Slicer when the module is first opened."""
        ScriptedLoadableModuleWidget.setup(self)
        form = slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}.ui"))
        self.layout.addWidget(form)
        self.ui = slicer.util.childWidgetVariables(form)
        form.setMRMLScene(slicer.mrmlScene)
        self.ui.cancelButton.connect("clicked()", self.runner.cancel)
        self.connectControls()
        self._sections = SectionStack(self.ui)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._onSceneClosing)
        self.addObserver(scene, scene.StartImportEvent, self._releaseParameters)
        self.addObserver(scene, scene.EndCloseEvent, self._followParameters)
        # After the selectors, which list the imported nodes only then.
        self.addObserver(scene, scene.EndImportEvent, self._followParameters, priority=-1.0)
        self._followParameters()

    def connectControls(self) -> None:
        """Fill, bind and connect the module's own widgets."""
        raise NotImplementedError

    def refresh(self) -> None:
        """Enable and show what fits the current parameters."""
        raise NotImplementedError

    def cleanup(self) -> None:
        """Called by Slicer before the module is reloaded or the application ends."""
        self.runner.close()
        self.removeObservers()

    def bind(self, **widgets: Any) -> None:
        """Store each widget's value in the parameter node under its keyword."""
        for name, widget in widgets.items():
            self.bindings.bind(name, widget)

    def bindChoice(self, name: str, comboBox: Any, titles: Mapping[str, str]) -> None:
        """Fill a combo box with titles by their values, and bind it."""
        fillList(comboBox, titles)
        self.bindings.bind(name, comboBox)

    def addSection(self, name: str, before: Any) -> None:
        """Add a `loadPart` to `controls`, as a section of its own."""
        layout = self.ui.controls.layout()
        layout.insertWidget(layout.indexOf(before), self.loadPart(name))

    def loadPart(self, name: str) -> Any:
        """Load the form `Resources/UI/<module>/<name>.ui`, and add its widgets to `ui`."""
        section = slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}/{name}.ui"))
        vars(self.ui).update(vars(slicer.util.childWidgetVariables(section)))
        for selector in slicer.util.findChildren(section, className=NODE_SELECTOR):
            selector.setMRMLScene(slicer.mrmlScene)
        return section

    def run(
        self, steps: Steps[T], onDone: Callable[[T], str], onFailure: OnFailure | None = None
    ) -> None:
        """Run an action in the background.

        `onDone` takes its result and gives the status text, and may start another action.
        `onFailure` is by default `showFailure`.
        """

        def finish(result: T) -> None:
            self._sections.showBusy(False)
            status = onDone(result)
            if self._latest is steps:  # or else the next action has the say
                self.ui.statusLabel.text = status

        self._latest, self._explainFailure = steps, onFailure or self.showFailure
        self.onRunStarted()
        self._sections.showBusy(True)
        self.runner.start(steps, finish)

    def runWriting(
        self, makeSteps: Callable[..., Steps[T]], onDone: Callable[[T], str],
        onFailure: OnFailure | None = None,
    ) -> None:  # fmt: skip
        """`run` an action that writes files, and ask if the engine refuses to replace a user's.

        `makeSteps` gives the action's steps, and takes the keyword `overwrite`.
        """

        def ask(error: Exception) -> None:
            if not isinstance(error, OutputKeptError):
                (onFailure or self.showFailure)(error)
                return
            self.ui.statusLabel.text = f"{error.reason} Nothing was replaced."
            if confirm(f"{error.reason} Replace?"):
                self.run(makeSteps(overwrite=True), onDone, onFailure)

        self.run(makeSteps(overwrite=False), onDone, ask)

    def onRunStarted(self) -> None:
        """Called before each action, to end what must not go on during one."""

    def _onProgress(self, share: float, message: str) -> None:
        self.ui.progressBar.value = round(100 * share)
        self.ui.statusLabel.text = message

    def _onFailure(self, error: Exception) -> None:
        self._sections.showBusy(False)
        self._explainFailure(error)

    def showFailure(self, error: Exception) -> None:
        """Show why an action failed, in the panel and in a dialog."""
        known = isinstance(error, KneeCartError)
        self.ui.statusLabel.text = (
            str(error) if known else f"The step failed unexpectedly: {error!r}"
        )
        if not known or hasattr(error, "__notes__"):
            logger.error("%s failed", self.moduleName, exc_info=error)
        if not isinstance(error, Cancelled):
            slicer.util.errorDisplay(self.ui.statusLabel.text, textFormat=qt.Qt.PlainText)

    def _onSceneClosing(self, *_event: Any) -> None:
        self.runner.cancel()
        self._releaseParameters()
        self.ui.statusLabel.text = ""

    def _releaseParameters(self, *_event: Any) -> None:
        """Selectors change by themselves while nodes come and go; that must not be stored."""
        self.removeObservers(self._onParametersChanged)
        self.bindings.node = None

    def _followParameters(self, *_event: Any) -> None:
        self._releaseParameters()
        self.bindings.node = self.logic.getParameterNode()
        self.addObserver(
            self.bindings.node, vtk.vtkCommand.ModifiedEvent, self._onParametersChanged
        )
        self._onParametersChanged()

    def _onParametersChanged(self, *_event: Any) -> None:
        self.bindings.show()
        self.refresh()
