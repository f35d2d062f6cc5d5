"""The one road from a scan to its segmentation, whatever the method."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kneecart.image.orientation import Side, check_side
from kneecart.io.model_file import Model
from kneecart.io.scan_files import ScanSource, read_scan
from kneecart.methods.table import METHODS
from kneecart.progress import Progress, silent, subprogress
from kneecart.quality.plausibility import check_result, suspected_holes
from kneecart.quality.preprocessing import preprocess_signal
from kneecart.settings import build_settings, settings_to_json
from kneecart.workflows.models import load_model
from kneecart.workflows.optional_inputs import read_inputs, read_state
from kneecart.workflows.segment.placing import place_knee
from kneecart.workflows.segment.result import Segmentation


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
    check_side(side)
    model = load_model(method, model)
    entry = METHODS[model.method]
    chosen: Any = build_settings(entry.settings, {**entry.defaults_of(model), **(settings or {})})

    progress(0, "Reading the scan")
    source = read_scan(scan, series)
    signal, of_signal = preprocess_signal(source.volume)
    chosen, state = read_state(chosen, entry.name, source.volume)

    progress(0.1, "Finding the knee")
    placed = place_knee(source, signal, model, side, state)
    knee, turn = placed.knee, placed.turn
    del signal

    inputs = read_inputs(chosen, placed.side, turn.matrix)
    predicted = entry.functions.segment(knee, model, inputs, subprogress(progress, 0.2, 0.92))

    progress(0.92, "Checking the result")
    labels = knee.image.with_array(predicted.labels)
    of_result = check_result(labels, predicted.structures, knee.image)

    doubts = {plate: doubt.moved(turn.to_patient) for plate, doubt in predicted.doubts.items()}
    if predicted.extras.graph:
        placed.note_in(predicted.extras.graph, source)
    return Segmentation(
        labels=turn.undo(predicted.labels),
        structures=predicted.structures,
        side=placed.side,
        side_source=placed.side_source,
        method=entry.name,
        settings=settings_to_json(chosen),
        findings=(
            *source.findings, *of_signal, *placed.findings, *predicted.findings, *of_result,
            *suspected_holes(doubts),
        ),
        extras=predicted.extras.onto_scan(knee.image.grid, turn),
        sources=source.sources,
        doubts=doubts,
    )  # fmt: skip
