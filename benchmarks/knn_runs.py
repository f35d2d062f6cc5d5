"""Train and score k-NN variants on the cohort, keeping each result in a file."""

import json
import time
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import kneecart
from kneecart.image.volume import Array, Volume
from kneecart.io.atomic import atomic_write
from kneecart.io.model_file import Model, read_model
from kneecart.labels.structures import PLATES, STRUCTURES
from kneecart.methods.knn.classifier import KnnClassifier

KEYS = [STRUCTURES[plate].key for plate in PLATES]


@dataclass(frozen=True)
class Training:
    """One model to train. `halved` drops every other slice, in training and in testing."""

    name: str
    preset: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    halved: bool = False


@dataclass(frozen=True)
class Run:
    """One model with some segmentation settings, to score on the first `scans` test scans."""

    name: str
    training: Training
    scans: int
    settings: dict[str, Any] = field(default_factory=dict)
    plates: tuple[str, ...] = tuple(KEYS)


def _read_pair(image: Path, halved: bool) -> tuple[Volume, Volume]:
    box = (slice(None, None, 1 + halved), slice(None), slice(None))
    scan, labels = (
        kneecart.read_scan(p).volume.crop(box)
        for p in (image, image.parents[1] / "labels" / image.name)
    )
    return scan, labels


def train(training: Training, cohort: Path, work: Path) -> None:
    """Write the model file, unless it is there."""
    output = work / f"{training.name}.kcmodel"
    if not output.exists():
        pairs = {
            image.stem: _read_pair(image, training.halved)
            for image in sorted(cohort.glob("train/images/*"))
        }
        kneecart.train(
            "knn", output=output, pairs=pairs, preset=training.preset, settings=training.settings
        )


@lru_cache(1)
def _model(path: Path) -> Model:
    return read_model(path)


def score(run: Run, image: Path, work: Path) -> dict[str, Any]:
    """Dice, sensitivity and specificity of each plate before and after alignment, and the costs."""
    kept = work / run.name / f"{image.stem}.json"
    if kept.exists():
        return json.loads(kept.read_bytes())
    model = _model(work / f"{run.training.name}.kcmodel")
    model = replace(
        model, values=model.values | {"plates": {k: model.values["plates"][k] for k in run.plates}}
    )
    scan, truth = _read_pair(image, run.training.halved)
    result: dict[str, Any] = {"search_s": 0.0, "queries": 0}
    search = KnnClassifier.__call__

    def timed_search(classifier: KnnClassifier, features: Array) -> Array:
        start = time.process_time()
        shares = search(classifier, features)
        result["search_s"] += time.process_time() - start
        result["queries"] += len(features)
        return shares

    start, side = time.process_time(), image.stem.split("_")[1]
    passes = [np.zeros_like(truth.array)] * 2
    with mock.patch.object(KnnClassifier, "__call__", timed_search):
        try:
            settings = run.settings | {"before_alignment": True}
            found = kneecart.segment(
                scan, model=model, side="left" if side == "left" else "right", settings=settings
            )
            first = found.extras.before_alignment or found.labels
            passes = [first.array, found.labels.array]
        except kneecart.KneeCartError as error:
            result["refused"] = str(error)  # and scored as empty
    result["total_s"] = time.process_time() - start
    for stage, labels in zip(("before", "after"), passes, strict=True):
        result[stage] = {
            k: _overlap(labels == p, truth.array == p) for k, p in zip(KEYS, PLATES, strict=True)
        }
    with atomic_write(kept) as draft:
        draft.write_text(json.dumps(result))
    return result


def _overlap(found: Array, truth: Array) -> dict[str, float]:
    size, true_size, both = (np.count_nonzero(mask) for mask in (found, truth, found & truth))
    specificity = 1 - (size - both) / (truth.size - true_size)
    return {
        "dice": 2 * both / (size + true_size),
        "sensitivity": both / true_size,
        "specificity": specificity,
    }
