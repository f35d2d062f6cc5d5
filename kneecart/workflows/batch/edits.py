"""What a reader did to a segmentation that a batch wrote: edits, or only verdicts."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from kneecart.io.label_files import read_labels
from kneecart.io.scan import Scan
from kneecart.labels.doubt import Signature
from kneecart.labels.numbering import LabelMap
from kneecart.labels.review import PlateReview
from kneecart.labels.structures import LABEL_OF
from kneecart.labels.verdicts import named_plates, started_reviews
from kneecart.workflows.batch.records import Record

ROUNDING = 0.06  # mm3; a run's record has the volumes to a tenth


def read_with_history(path: Path, scan: Scan | None, run: Record) -> tuple[LabelMap, bool]:
    """Read a case's segmentation, with a record for each plate, and say if any voxel was edited.

    `run` is the one that it stems from. Its volumes show an edit of a bone, and of a plate without
    a record of its own, as in the files of release 0.1.0. Such a file holds no verdict either, so
    it counts as edited in any case.
    """
    labels, summary = read_labels(path, None, scan), run["summary"]
    labels = replace(labels, method=labels.method or summary.get("method"))
    volume = labels.volume
    drawn = {LABEL_OF[key]: mm3 for key, mm3 in summary.get("volumes_mm3", {}).items()}
    counts = np.bincount(volume.array[volume.array > 0], minlength=max(LABEL_OF.values()) + 1)
    changed = {
        label
        for label, mm3 in drawn.items()
        if abs(counts[label] * volume.grid.voxel_volume - mm3) > ROUNDING + 1e-5 * mm3
    }
    reviews = started_reviews(labels)
    for plate in (changed & set(reviews)) - set(labels.reviews) - set(labels.doubts):
        voxels = round(drawn[plate] / volume.grid.voxel_volume)
        reviews[plate] = PlateReview(Signature(voxels, np.zeros(3)), labels.method)
    moved = any(not reviews[p].drawn.matches(Signature.of(volume, p)) for p in named_plates(labels))
    return replace(labels, reviews=reviews), bool(changed or moved or not labels.reviews)
