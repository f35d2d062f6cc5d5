"""Train any method on a user's scans and labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.orientation import Side, mirroring
from kneecart.io.atomic import check_writable
from kneecart.io.model_file import Model
from kneecart.io.pairing import pair_files
from kneecart.labels.structures import FEMUR, TIBIA
from kneecart.methods.base import TrainingCase
from kneecart.methods.table import METHODS, Method, method_named
from kneecart.progress import Progress, silent, subprogress
from kneecart.settings import build_several_settings, settings_to_json
from kneecart.workflows.optional_inputs import read_inputs
from kneecart.workflows.train.cases import Pair, read_training_cases


def train(
    method: str,
    images: Path | str | None = None,
    labels: Path | str | None = None,
    output: Path | str | None = None,
    *,
    pairs: Mapping[str, Pair] | None = None,
    scheme: str | None = None,
    side: Side | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: Progress = silent,
) -> Model:
    """Train on two folders, paired by name, or on named `pairs` of a scan and its labels.

    `settings` may hold segmentation settings too: they become the model's defaults. `side` is
    for labels and names that do not show it. The model is also written to `output`, if given.
    """
    entry = method_named(method)
    values = {**entry.preset(preset), **(settings or {})}
    _settings_of(entry, values)
    if output:
        check_writable(Path(output))
    if images and labels and not pairs:
        pairs = pair_files(Path(images), Path(labels))
    elif images or labels or not pairs:
        raise UsageError("Give a folder of images and one of labels, or pairs.")
    examples = read_training_cases(
        pairs, scheme, side, subprogress(progress, 0, 0.05), needs_bones=entry.needs_bones
    )
    boneless = [e.name for e in examples if not {FEMUR, TIBIA} <= set(e.structures)]
    if entry.needs_bones and boneless:
        others = [m.name for m in METHODS.values() if not m.needs_bones]
        raise KneeCartError(
            f"'{entry.name}' learns from femur and tibia, which the labels of "
            f"{', '.join(boneless)} "
            f"lack. These methods can learn from cartilage alone: {', '.join(others)}."
        )
    model = train_on(examples, entry, values, subprogress(progress, 0.05, 0.95))
    if output:
        progress(0.95, "Writing the model")
        model.save(output)
    return model


def train_to_file(**arguments: Any) -> None:
    """`train` for a child process, whose parent needs only the file."""
    train(**arguments)


def train_on(
    examples: Sequence[TrainingCase], entry: Method, values: Mapping[str, Any], progress: Progress
) -> Model:
    """Train on examples that are known to be sound, and record how."""
    training, segmenting = _settings_of(entry, values)
    seed = getattr(segmenting, "seed", 0)
    # Points among the settings lie on the scan that the setting `reference` names.
    sides = {example.name: example.side for example in examples}
    matrix = mirroring(sides.get(getattr(training, "reference", ""), "right"))
    training = read_inputs(training, "right", matrix)
    model = entry.functions.train(examples, training, seed, progress)
    # Only the count: file names may identify patients, and model files get shared.
    return replace(
        model,
        settings=settings_to_json(training) | settings_to_json(segmenting),
        trained_on=f"{len(examples)} labelled scans",
    )


def _settings_of(entry: Method, values: Mapping[str, Any]) -> list[Any]:
    return build_several_settings([entry.training, entry.settings], values)
