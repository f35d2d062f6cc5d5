"""The one road from a scan to its segmentation, whatever the method."""

import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kneecart.errors import KneeCartError, UsageError
from kneecart.io.model_file import Model
from kneecart.io.scans import ScanSource, read_scan
from kneecart.methods.base import Knee
from kneecart.methods.inputs import read_inputs, with_state
from kneecart.methods.intake import clean_signal
from kneecart.methods.locating import locate, marrow_is_bright
from kneecart.methods.models import load_model, needs_outline
from kneecart.methods.plausibility import check_result, suspected_holes
from kneecart.methods.result import Segmentation
from kneecart.methods.side import decide_side, leftness_of_outline
from kneecart.methods.table import METHODS
from kneecart.orientation import Turn, upright
from kneecart.progress import Progress, part, silent
from kneecart.resample import resample
from kneecart.scan import fingerprint
from kneecart.settings import build, recorded
from kneecart.shape.mesh import Mesh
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
    del signal
    outline, leftness, rotation = None, 0.0, np.eye(4)
    chosen, state = with_state(chosen, entry.name, source.volume)
    if state:
        side, rotation = state.values["side"], np.array(state.values.get("rotation", rotation))
    elif needs_outline(model):
        location = locate(image, model if model.networks else load_model("auto", None))
        outline, rotation = location.outline, location.rotation
        image, leftness = image.moved(rotation), leftness_of_outline(outline)
        if not model.networks and marrow_is_bright(outline, image):
            raise KneeCartError(
                "The scan is not fat-suppressed: its marrow is brighter than its cartilage. This "
                "model needs a fat-suppressed DESS, SPGR/FLASH, PD or T2 scan; 'auto' finds its "
                "bones."
            )
    elif side is None:
        leftness = leftness_of(image)
    side, side_source, disagreements = decide_side(side, leftness, source.header_side)
    turn = Turn.of(source.volume.grid, side, rotation)
    image = upright(image, side)
    if side == "left":
        outline = outline and outline.mirrored

    drawing = entry.functions.segment(
        Knee(image, outline),
        model,
        read_inputs(chosen, side, turn.matrix),
        part(progress, 0.2, 0.92),
    )
    progress(0.92, "Checking the result")
    for kept in (extra for extra in drawing.extras.values() if isinstance(extra, Model)):
        kept.values.update(side=side, rotation=rotation.tolist(), scan=fingerprint(source.volume))
    unusual = check_result(image.with_array(drawing.labels), drawing.structures, image)
    to_patient = np.linalg.inv(turn.matrix)
    doubts = {plate: doubt.moved(to_patient) for plate, doubt in drawing.doubts.items()}
    return Segmentation(
        labels=turn.undo(drawing.labels),
        structures=drawing.structures,
        side=side,
        side_source=side_source,
        method=entry.name,
        settings=recorded(chosen),
        findings=(
            *source.findings,
            *findings,
            *disagreements,
            *drawing.findings,
            *unusual,
            *suspected_holes(doubts),
        ),
        extras={name: _carried_back(extra, image, turn) for name, extra in drawing.extras.items()},
        sources=source.sources,
        doubts=doubts,
    )


def leftness_of(image: Volume) -> float:
    """What the built-in network says of an upright scan's side, or 0 where it cannot say."""
    if importlib.util.find_spec("onnxruntime") is None:
        return 0.0
    try:
        outline = locate(image, load_model("auto", None)).outline
    except KneeCartError:
        return 0.0  # a user's own model may well know a contrast that the network does not
    return leftness_of_outline(outline)


def _carried_back(extra: Any, image: Volume, turn: Turn) -> Any:
    if isinstance(extra, Mesh):
        return extra.moved(np.linalg.inv(turn.matrix))
    if not isinstance(extra, Volume):
        return extra
    return turn.undo(resample(extra, image.grid, nearest=extra.array.dtype == np.uint8).array)
