"""Evaluate one result, or a folder of them."""

from pathlib import Path

import numpy as np

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.volume import Volume, mask_of
from kneecart.io.images import stem_of
from kneecart.io.label_files import LabelSource, on_grid, read_labels
from kneecart.io.pairing import pair_files
from kneecart.io.scan import Scan
from kneecart.labels.numbering import LabelMap
from kneecart.labels.schemes import TC
from kneecart.labels.structures import BONES, LTC, MENISCI, MTC, PATELLA, PC, STRUCTURES
from kneecart.morphometry.agreement import compare_masks
from kneecart.progress import Progress, silent
from kneecart.workflows.evaluate.result import Evaluation, Scores
from kneecart.workflows.evaluate.thickness import thickness_errors

GROUPS = {s.key: (s.label,) for s in STRUCTURES.values()} | {"TC": (MTC, LTC, TC)}


def evaluate(
    result: LabelSource,
    reference: LabelSource,
    *,
    scheme: str | None = None,
    result_scheme: str | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Score a label map against a reference, or two folders of them paired by name.

    `scheme` is the reference's numbering. Both default to `kneecart`.
    """
    folders = [
        Path(source)
        for source in (result, reference)
        if isinstance(source, (str, Path)) and Path(source).is_dir()
    ]
    if len(folders) == 1:
        raise UsageError("Give two files or two folders.")
    name = stem_of(Path(result)) if isinstance(result, (str, Path)) else "result"
    pairs: dict[str, tuple[LabelSource, LabelSource]] = (
        {**pair_files(*folders)} if folders else {name: (result, reference)}
    )
    cases = {}
    for number, (name, (own, other)) in enumerate(pairs.items()):
        progress(number / len(pairs), f"Evaluating {name}")
        found = read_labels(own, result_scheme)
        cases[name] = _score(found, read_labels(other, scheme, Scan(found.volume)), name)
    return Evaluation(cases)


def _score(found: LabelMap, truth: LabelMap, name: str) -> dict[str, Scores]:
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
    """What a label map speaks of. A structure in its scope that it lacks counts as missed."""
    scope = set(labels.expressible)
    if not np.any(mask_of(labels.volume.array, *BONES)):
        scope -= set(BONES)
    if is_reference and not np.any(mask_of(labels.volume.array, PATELLA, PC)):
        scope -= {PATELLA, PC}
    if not np.any(mask_of(labels.volume.array, *MENISCI)):
        scope -= set(MENISCI)
    return scope | {TC} if {MTC, LTC} <= scope else scope
