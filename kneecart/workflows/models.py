"""Load the model that a call asks for, and describe a new one."""

from dataclasses import replace
from pathlib import Path

from kneecart.errors import KneeCartError
from kneecart.io.model_file import Model, read_model
from kneecart.methods.table import DEFAULT_METHOD, METHODS, method_named


def needs_coarse_segmentation(model: Model) -> bool:
    """Whether a model starts from the coarse network's segmentation, and so needs onnxruntime."""
    return model.method == "auto" or bool(model.values.get("starts_from_outline"))


def load_model(
    method: str | None, model: Model | Path | str | None, *, manifest_only: bool = False
) -> Model:
    """Load the given model, or else the method's built-in one, or else that of `auto`.

    If both are given, the model must be for that method or hold one that is. `manifest_only` skips
    the arrays and networks, for a quick look at the settings.
    """
    model = model or method_named(method or DEFAULT_METHOD).builtin_model
    loaded = (
        model if isinstance(model, Model) else read_model(Path(model), manifest_only=manifest_only)
    )
    if method:
        loaded = _find_submodel(method, loaded) or loaded
    if loaded.method not in METHODS or (method and method_named(method).name != loaded.method):
        wanted = f"'{method}'" if method else "a segmentation method of this version"
        raise KneeCartError(f"The model is for '{loaded.method}', not for {wanted}.")
    return loaded


def _find_submodel(method: str, model: Model) -> Model | None:
    """A `hybrid` model holds an `aam` model, and that a `knn` model."""
    if model.method == method:
        return model
    for name in model.parts.keys() & METHODS.keys():
        if found := _find_submodel(method, model.submodel(name)):
            return replace(found, settings=found.settings | model.settings)
    return None


def training_remarks(model: Model) -> list[str]:
    """What a user should know of a model just trained, a sentence each."""
    remarks = [f"Trained on {model.trained_on}."]
    if held := model.values.get("held_back"):
        gains = ", ".join(f"{key} {a:.3f} to {b:.3f}" for key, (a, b) in held["dice"].items())
        remarks.append(
            f"Dice on the {held['scans']} of them that were held back, before and after: {gains}."
        )
        if sum(b - a for a, b in held["dice"].values()) < 0:
            remarks.append(
                "It is worse there than the built-in model. Check the labels, or add scans."
            )
    return remarks
