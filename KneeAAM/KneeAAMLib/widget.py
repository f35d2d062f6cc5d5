"""KneeAAM's panel."""

from collections.abc import Sequence
from typing import Any

import slicer

from KneeAAMLib.atlasSections import AtlasSections
from KneeAAMLib.errorsSection import ErrorsSection
from KneeAAMLib.fitSections import FitSections
from KneeAAMLib.logic import KneeAAMLogic
from KneeAAMLib.modelSection import ModelSection
from KneeAAMLib.modesSection import ModesSection
from KneeAAMLib.trainSection import TrainSection
from KneeCommon.nodes.volumes import Node
from KneeCommon.panels.panel import Panel, Section
from KneeCommon.plates import PLATE_TITLES


class KneeAAMWidget(Panel):
    """One section for each step, from the training knees to the error maps."""

    logic: KneeAAMLogic

    def __init__(self, parent: Any = None, logic: KneeAAMLogic | None = None) -> None:
        super().__init__(parent, logic or KneeAAMLogic())

    def connectControls(self) -> None:
        """Fill, bind and connect the widgets."""
        self.bindChoice("Plate", self.ui.plateSelector, PLATE_TITLES)
        self.model, self.training = ModelSection(self), AtlasSections(self)
        self.train, self.modes = TrainSection(self), ModesSection(self)
        self.fitting, self.errors = FitSections(self), ErrorsSection(self)

    @property
    def plate(self) -> str:
        """The plate of the landmarks, correspondences and modes."""
        return self.bindings.value("Plate")

    @property
    def scheme(self) -> str | None:
        """The numbering of the training knees' labels."""
        return self.bindings.value("Scheme").strip() or None

    def refresh(self) -> None:
        """Enable the steps that have their inputs. The model is first, as the later ones ask it."""
        sections: tuple[Section, ...] = (
            self.model, self.training, self.train, self.modes, self.fitting, self.errors,
        )  # fmt: skip
        for section in sections:
            section.refresh()

    def clearViews(self, keep: Section, models: Sequence[Node] = ()) -> None:
        """Hide all but one section's nodes. Atlases, fits and mean shapes would hide each other.

        `models` are the mean shapes to show, of the modes or the error maps.
        """
        if keep is not self.training:
            self.training.show(0)
        if keep is not self.fitting:
            self.fitting.show("")
        self.logic.showOnlyModels(models)
        if models and slicer.app.layoutManager():
            slicer.util.resetThreeDViews()
