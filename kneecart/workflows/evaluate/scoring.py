"""All scores of one result against its reference."""

from collections.abc import Callable

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.threads import in_threads
from kneecart.image.volume import Volume, mask_of
from kneecart.io.label_files import on_grid
from kneecart.labels.numbering import LabelMap
from kneecart.labels.schemes import TC
from kneecart.labels.structures import BONES, LTC, MENISCI, MTC, PATELLA, PC, STRUCTURES
from kneecart.morphometry.agreement import compare_masks
from kneecart.morphometry.common_maps import CommonMaps
from kneecart.morphometry.positioning import CARTILAGE_ON, mean_errors, positioning_errors
from kneecart.workflows.evaluate.measured_pair import MeasuredPair
from kneecart.workflows.evaluate.result import TOTAL, Scores

GROUPS = {s.key: (s.label,) for s in STRUCTURES.values()} | {"TC": (MTC, LTC, TC)}


def score_case(
    found: LabelMap,
    truth: LabelMap,
    name: str,
    add_bones: Callable[[Volume], Volume] | None = None,
) -> tuple[dict[str, Scores], CommonMaps]:
    """Score each structure that both label maps speak of and either one holds, and map the errors.

    Thickness, surfaces and regions need the bones. A label map that lacks one borrows the other's.
    `add_bones` may give the reference those that both lack.
    """
    first, second = _on_one_grid(found.volume, truth.volume, name)
    shared = _scope(found, is_reference=False) & _scope(truth, is_reference=True)
    groups: dict[str, tuple[int, ...]] = {
        key: labels
        for key, labels in GROUPS.items()
        if labels[-1] in shared and any(mask_of(v.array, *labels).any() for v in (first, second))
    }
    if not groups:
        raise KneeCartError(f"The result {name} and its reference have no structure in common.")
    scored = {label for labels in groups.values() for label in labels}
    by_bone = [shown for plates in CARTILAGE_ON.values() if (shown := scored.intersection(plates))]
    if len(by_bone) > 1:
        groups[TOTAL] = tuple(set.union(*by_bone))

    def overlap(labels: tuple[int, ...]) -> Scores:
        masks = mask_of(first.array, *labels), mask_of(second.array, *labels)
        return compare_masks(*masks, first.grid)

    scores = dict(zip(groups, in_threads(overlap, groups.values()), strict=True))

    own = [bone for bone in BONES if all((v.array == bone).any() for v in (first, second))]
    second = _borrow_bones(second, first)
    second = add_bones(second) if add_bones else second
    first = _borrow_bones(first, second)
    on_bones = in_threads(
        lambda bone: positioning_errors(first, second, bone, own_bones=bone in own),
        [bone for bone, plates in CARTILAGE_ON.items() if scored.intersection(plates)],
    )
    errors = {plate: on[plate] for on in on_bones for plate in on if plate in scored}
    for key, labels in groups.items():
        scores[key] |= mean_errors([errors[plate] for plate in labels if plate in errors])

    pair = MeasuredPair.of(first, second, truth.side)
    if pair is None:
        return scores, {}
    for key, labels in groups.items():
        scores[key] |= pair.thickness_scores(labels)
    return scores | pair.load_bearing_scores(scored, errors), pair.error_maps(scored, errors)


def _borrow_bones(labels: Volume, other: Volume) -> Volume:
    """The labels, with those of the other's bones that they lack where they have nothing."""
    lacking = [bone for bone in BONES if not (labels.array == bone).any()]
    if not lacking:
        return labels
    borrowed = mask_of(other.array, *lacking) & (labels.array == 0)
    return labels.with_array(np.where(borrowed, other.array, labels.array))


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
