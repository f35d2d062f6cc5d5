"""The one list of methods, which the command line and the panels read."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from kneecart.errors import UsageError
from kneecart.io.model_file import BUILTIN, Model
from kneecart.methods.aam.settings import AAM_PRESETS, AamSettings, AamTraining
from kneecart.methods.atlas.settings import AtlasSettings, AtlasTraining
from kneecart.methods.auto.settings import AutoSettings, AutoTraining
from kneecart.methods.bonefirst.settings import BciSettings, BoneFirstTraining, LogismosSettings
from kneecart.methods.hybrid.settings import HybridSettings, HybridTraining
from kneecart.methods.knn import settings as knn
from kneecart.settings import describe_settings

DEFAULT_METHOD = "auto"


@dataclass(frozen=True)
class Method:
    """One method. Listing it imports nothing that may not be installed yet."""

    name: str
    title: str
    settings: type
    training: type
    presets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    needs_bones: bool = False
    """In the labels that it learns from."""
    learns_from_results: bool = False
    """Whether its `train` segments, and so also takes the settings for that, as `segmenting`."""
    training_packages: tuple[str, ...] = ()
    """What its training needs beyond the packages that Slicer bundles."""

    def preset(self, name: str | None) -> Mapping[str, Any]:
        """The training and segmentation settings that a preset changes."""
        if name and name not in self.presets:
            known = ", ".join(self.presets) or "none"
            raise UsageError(f"'{self.name}' has no preset '{name}'. There are: {known}.")
        return self.presets[name] if name else {}

    def defaults_of(self, model: Model) -> dict[str, Any]:
        """The segmentation settings that were stored with a model."""
        return {
            name: model.settings[name]
            for name in describe_settings(self.settings)
            if name in model.settings
        }

    @property
    def builtin_model(self) -> Path:
        """The model that ships with the package."""
        return BUILTIN / f"{self.name}.kcmodel"

    @property
    def functions(self) -> ModuleType:
        """The module with `segment` and `train`; see docs/architecture.md."""
        return importlib.import_module(f"kneecart.methods.{self.name}.method")


METHODS = {
    method.name: method
    for method in (
        Method(
            "auto",
            "networks, all nine structures",
            AutoSettings,
            AutoTraining,
            training_packages=("onnx", "onnxruntime", "torch"),
        ),
        Method(
            "knn", "k-NN region growing, cartilage", knn.KnnSettings, knn.KnnTraining, knn.PRESETS
        ),
        Method("aam", "appearance model, cartilage", AamSettings, AamTraining, AAM_PRESETS),
        Method(
            "hybrid",
            "knn and aam fused, cartilage",
            HybridSettings,
            HybridTraining,
            AAM_PRESETS,
            learns_from_results=True,
            training_packages=("scikit-learn",),
        ),
        Method(
            "logismos",
            "graph surfaces, bones and cartilage",
            LogismosSettings,
            BoneFirstTraining,
            needs_bones=True,
            training_packages=("scikit-learn",),
        ),
        Method(
            "bci",
            "shape models, bones and cartilage",
            BciSettings,
            BoneFirstTraining,
            {"paper": {"search": "paper"}},
            needs_bones=True,
        ),
        Method("atlas", "registration of a labelled knee", AtlasSettings, AtlasTraining),
    )
}


def method_named(name: str) -> Method:
    """Look a method up."""
    if name not in METHODS:
        raise UsageError(f"There is no method '{name}'. There are: {', '.join(METHODS)}.")
    return METHODS[name]
