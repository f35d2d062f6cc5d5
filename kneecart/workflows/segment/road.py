"""The one road from a scan to its segmentation, whatever the method."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kneecart.image.orientation import Side, check_side
from kneecart.image.threads import one_blas_thread
from kneecart.image.volume import Box, Grid, Volume
from kneecart.io.images import check_output
from kneecart.io.model_file import Model
from kneecart.io.overwriting import check_outputs, input_paths
from kneecart.io.scan_files import ScanSource, read_scan
from kneecart.methods.extras import Extras
from kneecart.methods.table import METHODS
from kneecart.progress import Progress, silent, subprogress
from kneecart.quality.padding import pad_back, unpadded_box
from kneecart.quality.plausibility import check_result, suspected_holes
from kneecart.quality.preprocessing import preprocess_signal
from kneecart.report.slices import write_picture
from kneecart.settings import build_settings, settings_to_json
from kneecart.workflows.models import load_model
from kneecart.workflows.optional_inputs import read_inputs, read_state
from kneecart.workflows.segment.outputs import (
    check_output_suits_scan,
    extra_files_at_stake,
    label_files,
)
from kneecart.workflows.segment.placing import place_knee
from kneecart.workflows.segment.result import Segmentation


@one_blas_thread()
def segment(
    scan: ScanSource,
    output: Path | str | None = None,
    *,
    method: str | None = None,
    model: Model | Path | str | None = None,
    side: Side | None = None,
    settings: Mapping[str, Any] | None = None,
    series: str | None = None,
    picture: Path | str | None = None,
    overwrite: bool = False,
    preview: Callable[[Volume], None] | None = None,
    progress: Progress = silent,
) -> Segmentation:
    """Segment a knee scan, or raise a `KneeCartError` that names why not.

    Args:
        scan: A DICOM folder, a NRRD, NIfTI or MetaImage file, a `SimpleITK.Image` or a `Volume`.
        output: Where to write the labels, as `Segmentation.save` does.
        method: By default the model's method, or else `auto`.
        model: A model file or a result of `train`. By default the method's built-in model.
        side: `left` or `right`, to override what the anatomy shows.
        settings: Values for the method's settings, which `kneecart segment --help` lists.
        series: Which series to read, where a DICOM folder holds several.
        picture: Where to write a PNG of slices with the outlines.
        overwrite: Whether to replace outputs that were edited, or are not ours.
        preview: Called with coarse labels, for display, as soon as a network has found the knee.
        progress: Called with the share done and what is being done.

    """
    check_side(side)
    files, given = label_files(Path(output)) if output else [], input_paths(scan, model, settings)
    if picture:
        check_output(Path(picture), endings=(".png",))
    check_outputs(*files, picture, inputs=(scan, model, settings), overwrite=overwrite)
    model = load_model(method, model)
    entry = METHODS[model.method]
    chosen: Any = build_settings(entry.settings, {**entry.defaults_of(model), **(settings or {})})
    if output:
        extras = extra_files_at_stake(Path(output), vars(chosen))
        check_outputs(*extras, inputs=given, overwrite=overwrite)

    progress(0, "Reading the scan")
    source = read_scan(scan, series)
    if output:
        check_output_suits_scan(Path(output), source)
    grid, box = source.volume.grid, unpadded_box(source.volume.array)
    signal, signal_findings = preprocess_signal(source.volume)
    chosen, state = read_state(chosen, entry.name, source.volume)

    progress(0.1, "Finding the knee")
    placed = place_knee(source, Volume(signal, grid.affine).crop(box), model, side, state)
    knee, turn = placed.knee, placed.turn
    del signal
    if preview and (outlines := placed.coarse_labels()):
        preview(outlines)

    inputs = read_inputs(chosen, placed.side, turn.matrix)
    predicted = entry.functions.segment(knee, model, inputs, subprogress(progress, 0.2, 0.92))

    progress(0.92, "Checking the result")
    labels = knee.image.with_array(predicted.labels)
    result_findings = check_result(labels, predicted.structures, knee.image)

    doubts = {plate: doubt.moved(turn.to_patient) for plate, doubt in predicted.doubts.items()}
    if predicted.extras.graph:
        placed.record_in(predicted.extras.graph, source)
    result = Segmentation(
        labels=pad_back(turn.undo(predicted.labels), box, grid),
        structures=predicted.structures,
        side=placed.side,
        side_source=placed.side_source,
        method=entry.name,
        settings=settings_to_json(chosen),
        findings=(
            *source.findings, *signal_findings, *placed.findings, *predicted.findings,
            *result_findings, *suspected_holes(doubts),
        ),
        extras=_pad_extras(predicted.extras.onto_scan(knee.image.grid, turn), box, grid),
        sources=source.sources,
        doubts=doubts,
        field_of_view=box,
        inputs=given,
    )  # fmt: skip

    if output:
        result.save(output, overwrite=overwrite)
    if picture:
        check_outputs(picture, overwrite=overwrite)
        write_picture(source.volume, result.labels, Path(picture))
    return result


def _pad_extras(extras: Extras, box: Box, grid: Grid) -> Extras:
    return replace(
        extras,
        probabilities={key: pad_back(own, box, grid) for key, own in extras.probabilities.items()},
        before_alignment=extras.before_alignment and pad_back(extras.before_alignment, box, grid),
        lost_tissue=extras.lost_tissue and pad_back(extras.lost_tissue, box, grid),
    )
