"""Train any method on a user's scans and labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.orientation import Side, check_side, mirroring
from kneecart.io.markups import given_points
from kneecart.io.model_file import Model, check_model_output
from kneecart.io.pairing import pair_files
from kneecart.labels.structures import FEMUR, TIBIA
from kneecart.methods.base import TrainingCase
from kneecart.methods.table import METHODS, Method, method_named
from kneecart.progress import Progress, silent, subprogress
from kneecart.settings import build_several_settings, settings_to_json
from kneecart.shape.pose import transform_points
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
    series: str | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Model:
    """Train a method on your own labelled scans. All of them are checked before it starts.

    Args:
        method: The name of any of the methods, such as `knn`.
        images: A folder of scans, each a file or a DICOM folder.
        labels: A folder of label maps with the same names.
        output: Where to write the model file.
        pairs: In place of the two folders, a scan and its labels under each case's name. Each is
            a path, a `SimpleITK.Image` or a `Volume`.
        scheme: The labels' numbering, such as `oai-zib` or `1=FC,2=TC`. Named segments need none.
        side: `left` or `right`, for labels and names that do not show it.
        series: Which series to read, where a DICOM folder holds several.
        preset: `thesis`, or for `bci` `paper`, to start from the published settings.
        settings: Values for the training's settings. Those of `segment` may be among them, and
            become the model's defaults.
        overwrite: Whether to replace outputs that were edited, or are not ours.
        progress: Called with the share done and what is being done.

    """
    entry = method_named(method)
    values = {**entry.preset(preset), **(settings or {})}
    check_side(side)
    settings_of(entry, values)
    if output:
        check_model_output(Path(output), (images, labels, pairs, settings), overwrite=overwrite)
    pairs, checking = given_pairs(images, labels, pairs), subprogress(progress, 0, 0.05)
    cases = checked_cases(entry, pairs, checking, scheme=scheme, side=side, series=series)
    model = train_on(cases, entry, values, subprogress(progress, 0.05, 0.95))
    if output:
        progress(0.95, "Writing the model")
        model.save(output, overwrite=overwrite)
    return model


def train_to_file(**arguments: Any) -> None:
    """`train` for a child process, whose parent needs only the file."""
    train(**arguments)


def given_pairs(
    images: Path | str | None, labels: Path | str | None, pairs: Mapping[str, Pair] | None
) -> Mapping[str, Pair]:
    """The scans and their labels by name, from either the two folders or the `pairs`."""
    if images and labels and not pairs:
        return pair_files(Path(images), Path(labels))
    if images or labels or not pairs:
        raise UsageError("Give a folder of images and one of labels, or pairs.")
    return pairs


def checked_cases(
    entry: Method, pairs: Mapping[str, Pair], progress: Progress,
    *, scheme: str | None, side: Side | None, series: str | None,
) -> list[TrainingCase]:  # fmt: skip
    """A case for each pair, if this method can learn from all of them."""
    cases = read_training_cases(
        pairs, scheme, side, progress, needs_bones=entry.needs_bones, series=series
    )
    boneless = [case.name for case in cases if not {FEMUR, TIBIA} <= set(case.structures)]
    if entry.needs_bones and boneless:
        others = [m.name for m in METHODS.values() if not m.needs_bones]
        raise KneeCartError(
            f"'{entry.name}' learns from femur and tibia, which the labels of {', '.join(boneless)}"
            f" lack. These methods can learn from cartilage alone: {', '.join(others)}."
        )
    return cases


def train_on(
    cases: Sequence[TrainingCase], entry: Method, values: Mapping[str, Any], progress: Progress
) -> Model:
    """Train on cases that are already checked, and record the settings in the model."""
    training, segmenting = settings_of(entry, values)
    seed = getattr(segmenting, "seed", 0)
    training = _read_points(training, {case.name: case.side for case in cases})
    more = {"segmenting": segmenting} if entry.learns_from_results else {}
    model = entry.functions.train(cases, training, seed, progress, **more)
    # Only the count: file names may identify patients, and model files get shared.
    return replace(
        model,
        settings=settings_to_json(training) | settings_to_json(segmenting),
        trained_on=f"{len(cases)} labelled {'scans' if len(cases) > 1 else 'scan'}",
    )


def _read_points(training: Any, sides: Mapping[str, Side]) -> Any:
    """Read the points among the settings, and mirror those that lie on a left knee.

    One list lies on the knee that `reference` names. KneeAAM gives a list for each knee and plate.
    """
    if not isinstance(given := getattr(training, "landmarks", None), Mapping):
        side = sides.get(getattr(training, "reference", ""), "right")
        return read_inputs(training, "right", mirroring(side))
    mirrored = {
        knee: {
            plate: transform_points(mirroring(side), given_points("landmarks", points))
            for plate, points in given[knee].items()
        }
        for knee, side in sides.items()
        if knee in given
    }
    return replace(training, landmarks=mirrored)


def settings_of(entry: Method, values: Mapping[str, Any]) -> list[Any]:
    """The settings of a method's training, and those of its segmenting."""
    return build_several_settings([entry.training, entry.settings], values)
