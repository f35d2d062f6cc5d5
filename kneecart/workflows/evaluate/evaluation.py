"""Evaluate one result, or a folder of them."""

from pathlib import Path

import numpy as np

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.volume import Volume, mask_of
from kneecart.io.images import check_output, stem_of
from kneecart.io.label_files import LabelSource, on_grid, read_labels
from kneecart.io.overwriting import check_outputs
from kneecart.io.pairing import pair_files
from kneecart.io.scan import Scan
from kneecart.labels.numbering import LabelMap
from kneecart.labels.schemes import TC
from kneecart.labels.structures import BONES, LTC, MENISCI, MTC, PATELLA, PC, STRUCTURES
from kneecart.morphometry.agreement import compare_masks
from kneecart.progress import Progress, silent
from kneecart.workflows.evaluate.result import Evaluation, Scores
from kneecart.workflows.evaluate.thickness import thickness_errors
from kneecart.workflows.label_checks import check_against_bones, log_findings
from kneecart.workflows.segment.result import Labelled, Segmentation

GROUPS = {s.key: (s.label,) for s in STRUCTURES.values()} | {"TC": (MTC, LTC, TC)}
PLOT_ENDINGS = (".png", ".pdf", ".svg")


def evaluate(
    result: Labelled,
    reference: Labelled,
    output: Path | str | None = None,
    *,
    scheme: str | None = None,
    result_scheme: str | None = None,
    plot: Path | str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Evaluation:
    """Score a label map against a reference: overlap, surface distances, volume and thickness.

    Args:
        result: A label map as a path, a `SimpleITK.Image` or a `Volume`, a result of `segment`,
            or a folder of label maps.
        reference: The same for the truth. Two folders are paired by their files' names.
        output: Where to write the table as CSV.
        scheme: The reference's numbering, by default `kneecart`. Named segments need none.
        result_scheme: The same for the result, if another tool made it.
        plot: Where to write the plot, as PNG, PDF or SVG. By default a PNG beside `output`.
        overwrite: Whether to replace outputs that were edited, or are not ours.
        progress: Called with the share done and what is being done.

    """
    if output:
        check_output(Path(output), endings=(".csv",))
        plot = plot or Path(output).with_suffix(".png")
    if plot:
        check_output(Path(plot), endings=PLOT_ENDINGS)
    check_outputs(output, plot, inputs=(result, reference), overwrite=overwrite)
    pairs, cases = _pair_up(result, reference), {}
    for number, (name, (result_source, reference_source)) in enumerate(pairs.items()):
        progress(number / len(pairs), f"Evaluating {name}")
        found = log_findings(_read_result(result_source, result_scheme))
        truth = log_findings(read_labels(reference_source, scheme, Scan(found.volume)))
        # A result with the wrong side has earned its low score. A reference would spoil a good one.
        check_against_bones(truth, f"The reference of {name}")
        cases[name] = _score(found, truth, name)
    evaluation = Evaluation(cases)
    if output:
        evaluation.save(output, overwrite=overwrite)
    if plot:
        from kneecart.workflows.evaluate.plot import write_plot  # noqa: PLC0415 - slow to import

        check_outputs(plot, overwrite=overwrite)
        write_plot(evaluation, plot)
    return evaluation


def _pair_up(result: Labelled, reference: Labelled) -> dict[str, tuple[LabelSource, LabelSource]]:
    """Each case's result and reference, by its name."""
    first, second = (s.label_map if isinstance(s, Segmentation) else s for s in (result, reference))
    folders = [Path(s) for s in (first, second) if isinstance(s, (str, Path)) and Path(s).is_dir()]
    if len(folders) == 1:
        raise UsageError("Give two files or two folders.")
    if folders:
        return {**pair_files(*folders)}
    return {stem_of(Path(first)) if isinstance(first, (str, Path)) else "result": (first, second)}


def _read_result(source: LabelSource, scheme: str | None) -> LabelMap:
    """Advice on the numbering must name the result's argument, not the reference's."""
    try:
        return read_labels(source, scheme)
    except KneeCartError as error:
        raise type(error)(str(error).replace("`scheme`", "`result_scheme`")) from error


def _score(found: LabelMap, truth: LabelMap, name: str) -> dict[str, Scores]:
    """Score each structure that both label maps speak of and either one holds."""
    first, second = _on_one_grid(found.volume, truth.volume, name)
    shared = _scope(found, is_reference=False) & _scope(truth, is_reference=True)
    scores = {}
    for key, labels in GROUPS.items():
        masks = mask_of(first.array, *labels), mask_of(second.array, *labels)
        if labels[-1] in shared and any(mask.any() for mask in masks):
            scores[key] = compare_masks(*masks, first.grid)
    if not scores:
        raise KneeCartError(f"The result {name} and its reference have no structure in common.")
    for key, error in thickness_errors(first, second).items():
        if key in scores:
            scores[key]["thickness_error_mm"] = error
    return scores


def _on_one_grid(found: Volume, truth: Volume, name: str) -> tuple[Volume, Volume]:
    """Slicer may save a segmentation cropped; the larger grid is then the scan's."""
    if truth.array.size > found.array.size:
        return on_grid(found, truth.grid, f"The result {name}", "its reference"), truth
    return found, on_grid(truth, found.grid, f"The reference of {name}", "the result")


def _scope(labels: LabelMap, *, is_reference: bool) -> set[int]:
    """The structures that a label map speaks of. One of them that it lacks counts as missed.

    A map without any bone, or without any meniscus, is taken not to have looked for them. The same
    goes for a reference without patella and patellar cartilage.
    """
    scope = set(labels.expressible)
    if not np.any(mask_of(labels.volume.array, *BONES)):
        scope -= set(BONES)
    if is_reference and not np.any(mask_of(labels.volume.array, PATELLA, PC)):
        scope -= {PATELLA, PC}
    if not np.any(mask_of(labels.volume.array, *MENISCI)):
        scope -= set(MENISCI)
    return scope | {TC} if {MTC, LTC} <= scope else scope
