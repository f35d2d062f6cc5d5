"""Cross-validate a method on a user's scans and labels."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.orientation import Side, check_side
from kneecart.io.overwriting import check_outputs, remove_outputs
from kneecart.methods.base import check_reference
from kneecart.methods.table import Method, method_named
from kneecart.progress import Progress, silent, subprogress
from kneecart.settings import describe_settings, settings_to_json
from kneecart.workflows.batch.records import json_digest
from kneecart.workflows.crossval.folds import Folds, fold_count
from kneecart.workflows.crossval.people import (
    people_from_list,
    people_from_names,
    with_copies_joined,
)
from kneecart.workflows.crossval.result import CrossValidation, report_files, write_report
from kneecart.workflows.crossval.store import RECORD, Store
from kneecart.workflows.crossval.trial import Trial
from kneecart.workflows.evaluate.result import Evaluation
from kneecart.workflows.train.cases import Pair
from kneecart.workflows.train.training import checked_cases, given_pairs, settings_of

CHECKED, SCORED = 0.04, 0.98  # shares of the progress


def crossval(
    method: str,
    images: Path | str | None = None,
    labels: Path | str | None = None,
    output: Path | str | None = None,
    *,
    folds: int | str | None = None,
    people: Path | str | Mapping[str, str] | None = None,
    pairs: Mapping[str, Pair] | None = None,
    scheme: str | None = None,
    side: Side | None = None,
    series: str | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> CrossValidation:
    """Score a method on each of your labelled scans, after training it on other people's.

    Called again, it does only what is missing, has failed, or is of other data or settings. A fold
    or a scan that fails does not stop the others, and is among the result's `failures`.

    Args:
        method: The name of any of the methods, such as `knn`.
        images: A folder of scans, as for `train`.
        labels: A folder of label maps with the same names.
        output: The folder for the scores, the report, the models and the segmentations.
        folds: How many, or `loo` to leave one person out at a time. By default 5, or as many as
            there are people.
        people: A CSV list with the columns `scan` and `subject`, or each scan's person by its
            name. By default, scans whose names differ only in visit or side are of one person.
        pairs: In place of the two folders, as for `train`.
        scheme: The labels' numbering, if their segments have no names.
        side: For labels and names that do not show it.
        series: Which one to read, where a DICOM folder holds several.
        preset: To start from the published settings.
        settings: Values for the settings of training and of segmenting.
        overwrite: Whether to replace outputs that were edited, or are not ours.
        progress: Called with the share done and what is being done.

    """
    entry, count = method_named(method), fold_count(folds)
    values = {**entry.preset(preset), **(settings or {})}
    check_side(side)
    _check_settings(entry, values)
    if not output:
        raise UsageError("Give a folder as `output`.")
    folder, inputs = Path(output), (images, labels, pairs, people, settings)
    check_outputs(*report_files(folder), folder / RECORD, inputs=inputs, overwrite=overwrite)
    for source in filter(None, (images, labels)):
        if folder.resolve().is_relative_to(Path(source).resolve()):
            raise UsageError(f"In {source}, `output` would count as a scan. Choose another place.")
    pairs, store = given_pairs(images, labels, pairs), Store(folder, overwrite=overwrite)
    check_reference(values.get("reference"), pairs)

    progress(0, "Making the folds")
    named = people_from_list(pairs, people) if people else people_from_names(pairs)
    contents = {name: json_digest(store.digest(scan)) for name, (scan, _) in pairs.items()}
    made = Folds.of(with_copies_joined(named, contents), count, listed=bool(people))
    numbers = range(1, len(made.held_out) + 1)
    files = [file for name in pairs for file in store.scan_files(name)]
    check_outputs(*files, *map(store.model_file, numbers), inputs=(pairs,), overwrite=overwrite)

    options: dict[str, Any] = {"scheme": scheme, "side": side, "series": series}
    trial = Trial(entry, values, pairs, options, made, store)
    kept = sum(bool(trial.result(name)) for name in pairs)
    if kept < len(pairs):
        progress(0, made.describe())
        cases = checked_cases(entry, pairs, subprogress(progress, 0, CHECKED), **options)
        remove_outputs(*report_files(folder), overwrite=overwrite)
        trial.remove_outdated()
        for fold in numbers:
            step = _fold_progress(subprogress(progress, CHECKED, SCORED), fold, len(numbers))
            trial.run_fold(fold, {case.name: case for case in cases}, step)

    progress(SCORED, "Writing the report")
    result = _collect(trial, kept, has_copies=made.people != named)
    write_report(result, overwrite=overwrite)
    return result


def _check_settings(entry: Method, values: Mapping[str, Any]) -> None:
    segmenting = settings_of(entry, values)[1]
    for name, setting in describe_settings(entry.settings).items():
        if setting.reads and getattr(segmenting, name) is not None:
            raise UsageError(f"The setting {name} is for one scan, and not for a cross-validation.")


def _fold_progress(progress: Progress, fold: int, count: int) -> Progress:
    step = subprogress(progress, (fold - 1) / count, fold / count)
    return lambda share, message: step(share, f"Fold {fold} of {count}: {message}")


def _collect(trial: Trial, kept: int, *, has_copies: bool) -> CrossValidation:
    """Gather what the folder holds, and refuse if that is nothing."""
    results = {name: found for name in trial.pairs if (found := trial.result(name))}
    if not results:
        heading = f"No scan was scored. {trial.folds.describe()}"
        raise KneeCartError("\n  ".join([heading, *_by_text(trial.failures.items())]))
    maps = {name: its_maps for name in results if (its_maps := trial.store.read_maps(name))}
    notes = _by_text((name, note) for name, found in results.items() for note in found["notes"])
    if has_copies:
        notes.append("Some scans are copies of one another, and so count as one person's.")
    if reference := trial.values.get("reference"):
        notes.append(
            f"Fold {trial.folds.number_of(reference)} holds out the reference {reference}, so it "
            "chose its own, and used no landmarks of yours."
        )
    training, segmenting = map(settings_to_json, settings_of(trial.method, trial.values))
    evaluation = Evaluation({name: found["scores"] for name, found in results.items()}, maps)
    return CrossValidation(
        trial.store.folder, trial.method.name, training | segmenting, evaluation, trial.folds,
        trial.failures, tuple(notes), kept,
    )  # fmt: skip


def _by_text(said: Iterable[tuple[str, str]]) -> list[str]:
    """Each text once, after the names of the scans that it was said of."""
    names = defaultdict(list)
    for name, text in said:
        names[text].append(name)
    return [f"{', '.join(its_names)}: {text}" for text, its_names in names.items()]
