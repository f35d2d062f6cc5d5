"""Check a user's scans and labels, and hand them to a method as upright right knees."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.orientation import Side, upright
from kneecart.image.volume import Volume
from kneecart.io.label_files import LabelSource, on_grid, read_labels
from kneecart.io.scan import Scan, side_in_header
from kneecart.io.scan_files import ScanSource, read_scan
from kneecart.labels.compartments import upright_labels
from kneecart.labels.numbering import LabelMap
from kneecart.labels.structures import PLATES, STRUCTURES
from kneecart.methods.base import TrainingCase
from kneecart.progress import Progress
from kneecart.quality.padding import unpadded_box
from kneecart.quality.preprocessing import preprocess_signal
from kneecart.workflows.label_checks import log_findings, side_of_label_map

Pair = tuple[ScanSource, LabelSource]
FEWEST_VOXELS = 50  # of a structure, to count as labelled


def read_training_cases(
    pairs: Mapping[str, Pair], scheme: str | None, side: Side | None, progress: Progress,
    *, needs_bones: bool = False, series: str | None = None, same_plates: bool = True,
) -> list[TrainingCase]:  # fmt: skip
    """Check every pair of a scan and its labels, and report all their faults in one message.

    Every case must have the plates that any other has. The exception is a method that
    `needs_bones`: it learns a labelled bone without its plate as bare bone. Without
    `same_plates`, one plate is enough.
    """
    cases, problems = [], []
    for number, (name, pair) in enumerate(pairs.items()):
        progress(number / len(pairs), f"Checking {name}")
        try:
            cases.append(read_training_case(name, pair, scheme, None, side, series))
        except UsageError:
            raise
        except KneeCartError as error:
            problems.append(f"{name}: {error}")
    plates = [plate for plate in PLATES if any(plate in case.structures for case in cases)]
    for case in cases:
        missing = [
            STRUCTURES[plate].name
            for plate in plates or PLATES
            if plate not in case.structures
            and not (needs_bones and plates and STRUCTURES[plate].bone in case.structures)
        ]
        if missing and (same_plates or set(PLATES).isdisjoint(case.structures)):
            problems.append(f"{case.name}: The labels have no {' and no '.join(missing)}.")
    if problems:
        raise KneeCartError(
            "Nothing was trained. Correct or leave out:\n  " + "\n  ".join(problems)
        )
    return cases


def read_training_case(
    name: str,
    pair: Pair,
    scheme: str | None,
    given: Side | None,
    otherwise: Side | None = None,
    series: str | None = None,
) -> TrainingCase:
    """Check one scan and its labels, and make a case that loads them again when it is needed.

    The side is `given`, or else in the header or the `name`, and must agree with the labels'
    anatomy. Where nothing tells it, it is `otherwise`.
    """
    scan, labels = _read(pair, scheme, series)
    preprocess_signal(scan.volume)  # for its refusals
    stated = given or scan.header_side or side_in_header(None, name)
    side = side_of_label_map(log_findings(labels), stated, otherwise)
    array = upright_labels(labels.volume, side).array
    present = tuple(s for s in STRUCTURES if np.count_nonzero(array == s) >= FEWEST_VOXELS)
    return TrainingCase(name, present, partial(_load, pair, scheme, series, side), side)


def _read(pair: Pair, scheme: str | None, series: str | None) -> tuple[Scan, LabelMap]:
    scan = read_scan(pair[0], series)
    labels = read_labels(pair[1], scheme, scan)
    volume = on_grid(labels.volume, scan.volume.grid, "The label map", "its scan")
    box = unpadded_box(scan.volume.array)  # a method is trained on what `segment` will show it
    return replace(scan, volume=scan.volume.crop(box)), replace(labels, volume=volume.crop(box))


def _load(pair: Pair, scheme: str | None, series: str | None, side: Side) -> tuple[Volume, Volume]:
    scan, labels = _read(pair, scheme, series)
    signal, _ = preprocess_signal(scan.volume)
    return upright(scan.volume.with_array(signal), side), upright_labels(labels.volume, side)
