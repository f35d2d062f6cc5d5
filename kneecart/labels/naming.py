"""Give named segments our labels, and refuse names that contradict the anatomy."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import combinations

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side
from kneecart.image.volume import Array, Volume, bounding_box
from kneecart.labels.contradictions import find_contradiction, side_by_compartments
from kneecart.labels.findings import Finding, FindingKind
from kneecart.labels.numbering import LabelMap
from kneecart.labels.schemes import TC, numbering_of, side_named, structure_named
from kneecart.labels.structures import BONES, MENISCI, PLATES
from kneecart.labels.words import plain_words, split_name

# Where segments overlap, the higher number wins: plates are measured on the bone's surface.
PRECEDENCE = (
    dict.fromkeys(MENISCI, 0) | dict.fromkeys(BONES, 1) | {TC: 2} | dict.fromkeys(PLATES, 3)
)


def from_names(
    segments: Sequence[tuple[str, Array]], affine: Array, source: str,
    scheme: str | None = None, values: Sequence[int] = (),
) -> LabelMap | None:  # fmt: skip
    """Combine the segments that are named as structures, or give `None` if none is.

    Each segment is a name and an array `(z, y, x)` on the grid of `affine`: its boolean mask, or a
    layer in which it has its one of the label `values`. Where they overlap, cartilage wins over
    bone, and both over a meniscus. A `scheme` for the `values` can stand in for names that are not
    understood. The rest are passed over, with a finding.
    """
    names = [name for name, _ in segments]
    meanings = segment_labels(names, scheme, values)
    if not any(meanings):
        return None

    # Most of a scan is background, and each segment is one more pass over what is left.
    arrays = {id(array): array for _, array in segments}.values()
    anything = reduce(np.logical_or, arrays)
    around = bounding_box(anything) if anything.any() else (slice(0),) * 3

    def mask(number: int) -> Array:  # one at a time, since all would take several times the memory
        array = segments[number][1][around]
        return array if array.dtype == bool else array == values[number]

    named = [(label, names[number], number) for number, label in enumerate(meanings) if label]
    labels, drawn = Volume(np.zeros(segments[0][1].shape, np.uint8), affine), set()
    for label, _, number in sorted(named, key=lambda segment: PRECEDENCE[segment[0]]):
        if (voxels := mask(number)).any():
            box = bounding_box(voxels)
            np.copyto(labels.array[around][box], np.uint8(label), where=voxels[box])
            drawn.add(number)
    side = _side([names[number] for number in sorted(drawn)], source)
    _check_rivals(named, mask, source)
    reason = find_contradiction(labels.downsample(1.2))
    if side and not reason and (shown := side_by_compartments(labels)) not in (None, side):
        reason = f"they say {side}, but medial and lateral lie as in a {shown} knee, or are swapped"
    if reason:
        raise KneeCartError(f"The segments of {source} are misnamed: {reason}.")
    others = [f"'{name}'" for name, label in zip(names, meanings, strict=True) if not label]
    message = (
        f"These segments of {source} were passed over: {', '.join(others)}. To have one used, "
        "name it as a structure, such as femur, FC or medial tibial cartilage."
    )
    findings = (Finding(FindingKind.PASSED_OVER, message),) if others else ()
    return LabelMap(labels, frozenset(label for label, *_ in named), side=side, findings=findings)


def segment_labels(
    names: Sequence[str], scheme: str | None, values: Sequence[int]
) -> list[int | None]:
    """The label that `from_names` gives each segment, or `None` for one that it passes over."""
    meanings = _meanings(names)
    if any(meanings) and scheme and scheme != "kneecart" and len(set(values)) == len(names):
        return _completed(meanings, [numbering_of(scheme).get(value) for value in values])
    return meanings


def _meanings(names: Sequence[str]) -> list[int | None]:
    """Each name's label, read in the light of the others.

    Whoever writes `M` for medial means lateral by `L`. And `FC_1` is the femoral cartilage, but
    beside `FC` it is a copy, as Slicer names them.
    """
    tokens = [split_name(name) for name in names]
    lateral = any("m" in own for own in tokens)
    labels = [structure_named(name, lateral=lateral) for name in names]
    numbered = [any(token.isdecimal() for token in own) for own in tokens]
    originals = {label for label, copy in zip(labels, numbered, strict=True) if not copy}
    return [
        None if copy and label in originals else label
        for label, copy in zip(labels, numbered, strict=True)
    ]


def _completed(by_name: list[int | None], by_value: list[int | None]) -> list[int | None]:
    """Take the structures that no name gave from the scheme, unless the names show it is wrong."""
    pairs = list(zip(by_name, by_value, strict=True))
    if any(name and value and name != value for name, value in pairs):
        return by_name
    return [name or (None if value in by_name else value) for name, value in pairs]


def _side(names: Sequence[str], source: str) -> Side | None:
    sides = {side: name for name in names if (side := side_named(name))}
    # Beside `R_FC`, the L of `L_FC` is no longer in doubt.
    mirrored = {
        plain_words(name) ^ {"left", "right"} for name in names if side_named(name) == "right"
    }
    if twin := next((name for name in names if plain_words(name) in mirrored), None):
        sides["left"] = twin
    if len(sides) > 1:
        raise KneeCartError(
            f"The segments of {source} are named for two knees: '{sides['left']}' and "
            f"'{sides['right']}'. Keep one knee's segments, or correct the names."
        )
    return next(iter(sides), None)


def _check_rivals(
    named: Sequence[tuple[int, str, int]], mask_of: Callable[[int], Array], source: str
) -> None:
    """Parts of a structure add up. Two outlines of the same part would add up to a thicker one."""
    for (label, name, number), (other_label, other_name, other_number) in combinations(named, 2):
        if label == other_label:
            mask, other = mask_of(number), mask_of(other_number)
            sizes = sorted((np.count_nonzero(mask), np.count_nonzero(other)))
            if sizes[1] / 2 < np.count_nonzero(mask & other) < sizes[1]:
                raise KneeCartError(
                    f"The segments '{name}' and '{other_name}' of {source} are two outlines of "
                    "one structure. Remove or rename one."
                )
