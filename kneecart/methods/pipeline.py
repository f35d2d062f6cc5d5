"""The one road from a scan to its segmentation, whatever the method."""

import importlib.util
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from kneecart.errors import KneeCartError, UsageError
from kneecart.io.model_file import Model, read_model
from kneecart.io.scans import ScanSource, read_scan
from kneecart.methods.base import Knee
from kneecart.methods.intake import clean_signal
from kneecart.methods.locating import locate
from kneecart.methods.plausibility import check_result
from kneecart.methods.result import Segmentation
from kneecart.methods.side import decide_side, leftness_of_outline
from kneecart.methods.table import DEFAULT_METHOD, METHODS, method_named
from kneecart.orientation import Turn, upright
from kneecart.progress import Progress, part, silent
from kneecart.resample import resample
from kneecart.settings import build
from kneecart.structures import Side
from kneecart.volume import Volume


def segment(
    scan: ScanSource,
    *,
    method: str | None = None,
    model: Model | Path | str | None = None,
    side: Side | None = None,
    settings: Mapping[str, Any] | None = None,
    series: str | None = None,
    progress: Progress = silent,
) -> Segmentation:
    """Segment a knee scan, or raise a `KneeCartError` that names why not.

    `scan` is a path or a `Volume`. Without a `model`, the method's built-in one is used;
    without a `method`, the model's own, or else `auto`. `series` chooses among DICOM series.
    """
    if side not in (None, "left", "right"):
        raise UsageError(f"The side is left or right, not '{side}'.")
    model = load_model(method, model)
    entry = METHODS[model.method]
    chosen: Any = build(entry.settings, {**entry.defaults_of(model), **(settings or {})})
    progress(0, "Reading the scan")
    source = read_scan(scan, series)
    signal, findings = clean_signal(source.volume)

    progress(0.1, "Finding the knee")
    image = upright(source.volume.with_array(signal))
    outline, leftness = None, 0.0
    if needs_outline(model):
        outline = locate(image, model if model.networks else load_model("auto", None))
        leftness = leftness_of_outline(outline)
    elif side is None:
        leftness = leftness_of(image)
    side, side_source, disagreements = decide_side(side, leftness, source.header_side)
    turn = Turn.of(source.volume.grid, side)
    if side == "left":
        image, outline = turn.apply(signal), outline and outline.mirrored()
    del signal

    drawing = entry.functions.segment(
        Knee(image, outline), model, chosen, part(progress, 0.2, 0.92)
    )
    progress(0.92, "Checking the result")
    unusual = check_result(image.with_array(drawing.labels), drawing.structures, image)
    return Segmentation(
        labels=turn.undo(drawing.labels),
        structures=drawing.structures,
        side=side,
        side_source=side_source,
        method=entry.name,
        settings=asdict(chosen),
        findings=(*source.findings, *findings, *disagreements, *unusual),
        extras={name: _carried_back(extra, image, turn) for name, extra in drawing.extras.items()},
    )


def needs_outline(model: Model) -> bool:
    """Whether a model starts from the coarse network's outline, and so needs onnxruntime."""
    return model.method == "auto" or bool(model.values.get("starts_from_outline"))


def load_model(
    method: str | None, model: Model | Path | str | None, *, manifest_only: bool = False
) -> Model:
    """The model that a call means, checked against the method that it names."""
    model = model or method_named(method or DEFAULT_METHOD).builtin_model
    loaded = (
        model if isinstance(model, Model) else read_model(Path(model), manifest_only=manifest_only)
    )
    if loaded.method not in METHODS or (method and method_named(method).name != loaded.method):
        wanted = f"'{method}'" if method else "a segmentation method of this version"
        raise KneeCartError(f"The model is for '{loaded.method}', not for {wanted}.")
    return loaded


def leftness_of(image: Volume) -> float:
    """What the built-in network says of an upright scan's side, or 0 where it cannot say."""
    if importlib.util.find_spec("onnxruntime") is None:
        return 0.0
    try:
        outline = locate(image, load_model("auto", None))
    except KneeCartError:
        return 0.0  # a user's own model may well know a contrast that the network does not
    return leftness_of_outline(outline)


def _carried_back(extra: Any, image: Volume, turn: Turn) -> Any:
    if not isinstance(extra, Volume):
        return extra
    return turn.undo(resample(extra, image.grid, nearest=extra.array.dtype == np.uint8).array)
