"""All scores of one result against its reference."""

from collections.abc import Callable, Collection

import numpy as np
from scipy import ndimage

from kneecart.errors import KneeCartError
from kneecart.image.threads import Background, in_threads
from kneecart.image.volume import Box, Volume, mask_of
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
    found_boxes, true_boxes = in_threads(_label_boxes, [first, second])
    shared = _scope(found, found_boxes, is_reference=False)
    shared &= _scope(truth, true_boxes, is_reference=True)
    groups: dict[str, tuple[int, ...]] = {
        key: labels
        for key, labels in GROUPS.items()
        if labels[-1] in shared and (found_boxes.keys() | true_boxes.keys()).intersection(labels)
    }
    if not groups:
        raise KneeCartError(f"The result {name} and its reference have no structure in common.")
    scored = {label for labels in groups.values() for label in labels}
    by_bone = [shown for plates in CARTILAGE_ON.values() if (shown := scored.intersection(plates))]
    if len(by_bone) > 1:
        groups[TOTAL] = tuple(set.union(*by_bone))

    def overlap(labels: tuple[int, ...]) -> Scores:
        boxes = [its[n] for its in (found_boxes, true_boxes) for n in labels if n in its]
        box = tuple(
            slice(min(cut.start for cut in cuts), max(cut.stop for cut in cuts))
            for cuts in zip(*boxes, strict=True)
        )
        masks = mask_of(first.array[box], *labels), mask_of(second.array[box], *labels)
        return compare_masks(*masks, first.grid)

    reference = _borrow_bones(second, true_boxes, first)
    reference = add_bones(reference) if add_bones else reference
    result = _borrow_bones(first, found_boxes, reference)
    measuring = Background(MeasuredPair.of, result, reference, truth.side)
    scores = dict(zip(groups, in_threads(overlap, groups.values()), strict=True))
    own = found_boxes.keys() & true_boxes.keys()
    on_bones = in_threads(
        lambda bone: positioning_errors(result, reference, bone, own_bones=bone in own),
        [bone for bone, plates in CARTILAGE_ON.items() if scored.intersection(plates)],
    )
    errors = {plate: on[plate] for on in on_bones for plate in on if plate in scored}
    for key, labels in groups.items():
        scores[key] |= mean_errors([errors[plate] for plate in labels if plate in errors])

    if (pair := measuring.result()) is None:
        return scores, {}
    for key, labels in groups.items():
        scores[key] |= pair.thickness_scores(labels)
    mapping = Background(pair.error_maps, scored, errors)
    return scores | pair.load_bearing_scores(scored, errors), mapping.result()


def _label_boxes(labels: Volume) -> dict[int, Box]:
    """The bounding box of each label that is there."""
    return {n: box for n, box in enumerate(ndimage.find_objects(labels.array), 1) if box}


def _borrow_bones(labels: Volume, present: Collection[int], other: Volume) -> Volume:
    """The labels, with the other's bones that are not `present`, where they have nothing."""
    lacking = [bone for bone in BONES if bone not in present]
    if not lacking:
        return labels
    borrowed = mask_of(other.array, *lacking) & (labels.array == 0)
    return labels.with_array(np.where(borrowed, other.array, labels.array))


def _on_one_grid(found: Volume, truth: Volume, name: str) -> tuple[Volume, Volume]:
    """Slicer may save a segmentation cropped; the larger grid is then the scan's."""
    if truth.array.size > found.array.size:
        return on_grid(found, truth.grid, f"The result {name}", "its reference"), truth
    return found, on_grid(truth, found.grid, f"The reference of {name}", "the result")


def _scope(labels: LabelMap, present: Collection[int], *, is_reference: bool) -> set[int]:
    """The structures that a label map speaks of. One of them that it lacks counts as missed.

    A map without any bone, or without any meniscus, is taken not to have looked for them. The same
    goes for a reference without patella and patellar cartilage.
    """
    scope = set(labels.expressible)
    for optional in (BONES, MENISCI, (PATELLA, PC) if is_reference else ()):
        if set(optional).isdisjoint(present):
            scope -= set(optional)
    return scope | {TC} if {MTC, LTC} <= scope else scope
