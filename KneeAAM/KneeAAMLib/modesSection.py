"""The panel's Modes section."""

from typing import TYPE_CHECKING

from kneecart.errors import KneeCartError

if TYPE_CHECKING:
    from KneeAAMLib.widget import KneeAAMWidget

MODE_SLIDERS = 5
STEPS_PER_SD = 10
KINDS = {"shape": "Shape", "texture": "Texture", "appearance": "Appearance: shape and texture"}


class ModesSection:
    """A slider for each of the first modes, which redraws the plate at once."""

    def __init__(self, panel: "KneeAAMWidget") -> None:
        self.panel, self.ui = panel, panel.ui
        panel.bindChoice("ModeKind", self.ui.modeKindSelector, KINDS)
        self.sliders = [getattr(self.ui, f"modeSlider{n + 1}") for n in range(MODE_SLIDERS)]
        for slider in self.sliders:
            slider.connect("valueChanged(int)", self.draw)
        self.ui.meanButton.connect("clicked()", self.onMean)
        panel.bindings.onEdited("ModeKind", self.draw)
        for name in ("Plate", "Model"):
            panel.bindings.onEdited(name, self.onOtherModel)

    @property
    def _shown(self) -> bool:
        node = self.panel.logic.modesNode()
        return bool(node and node.GetDisplayNode().GetVisibility())

    def refresh(self) -> None:
        """An appearance model is needed."""
        self.ui.modesBox.enabled = "aam" in self.panel.model.methods

    def draw(self) -> None:
        """Show the plate under the sliders' weights. A slider without a mode is disabled."""
        panel, wasShown = self.panel, self._shown
        model, kind = panel.model.path, panel.bindings.value("ModeKind")
        try:
            count = panel.logic.modeCount(panel.plate, model=model, kind=kind)
        except KneeCartError as error:
            self.ui.modesLabel.text = str(error)
            return
        weights = [slider.value / STEPS_PER_SD for slider in self.sliders[:count]]
        node = panel.logic.updateModes(weights, panel.plate, model=model, kind=kind)
        for number, slider in enumerate(self.sliders):
            slider.enabled = number < count
        listed = ", ".join(f"{weight:g}" for weight in weights)
        self.ui.modesLabel.text = f"Weights in SD: {listed}. The model has {count} such modes."
        if not wasShown:
            panel.clearViews(self, [node])

    def onMean(self) -> None:
        """Set all weights to 0."""
        for slider in self.sliders:
            slider.value = 0
        self.draw()

    def onOtherModel(self) -> None:
        """What is shown must be the chosen model's plate."""
        for slider in self.sliders:
            slider.enabled = True
        if self._shown and "aam" in self.panel.model.methods:
            self.draw()
            self.panel.clearViews(self, [self.panel.logic.modesNode()])
