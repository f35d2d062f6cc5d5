"""Train a method without each fold's scans, and segment and score those."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from kneecart import __version__
from kneecart.errors import Cancelled, KneeCartError, OutputKeptError, UsageError
from kneecart.image.orientation import Side
from kneecart.image.volume import Volume
from kneecart.io.label_files import read_labels
from kneecart.io.model_file import Model, read_model
from kneecart.io.overwriting import input_paths
from kneecart.io.scan_files import read_scan
from kneecart.labels.structures import PLATES, STRUCTURES
from kneecart.methods.base import TrainingCase
from kneecart.methods.extras import Extras
from kneecart.methods.table import METHODS, Method
from kneecart.progress import Progress, silent, subprogress
from kneecart.settings import describe_settings
from kneecart.workflows.batch.records import Record, json_digest
from kneecart.workflows.crossval.folds import Folds
from kneecart.workflows.crossval.store import Store
from kneecart.workflows.evaluate.scoring import score_case
from kneecart.workflows.measure.against_scan import add_missing_bones
from kneecart.workflows.segment.road import segment
from kneecart.workflows.train.cases import Pair
from kneecart.workflows.train.training import settings_of, train_on

TRAINING_SHARE = 0.7  # of a fold's progress
PLATE_KEYS = (*(STRUCTURES[plate].key for plate in PLATES), "TC")
OF_THE_REFERENCE = ("reference", "landmarks")


@dataclass
class Trial:
    """One method with its settings on one set of folds. `options` say how the pairs are read."""

    method: Method
    values: Mapping[str, Any]
    pairs: Mapping[str, Pair]
    options: Mapping[str, Any]
    folds: Folds
    store: Store
    failures: dict[str, str] = field(default_factory=dict)
    """By scan, why it has no scores."""

    def result(self, name: str) -> Record | None:
        """A scan's `scores` and `notes`, if they are those of today's data and settings."""
        return self.store.recall(self._scan_recipe(name), *self.store.scan_files(name))

    def remove_outdated(self) -> None:
        """Remove the models and results of other data, settings or folds."""
        current = [self.store.scan_files(name)[0] for name in self.pairs if self.result(name)]
        current += filter(None, map(self._trained, self._model_recipes))
        self.store.keep_only(current, [path.resolve() for path in input_paths(self.pairs)])

    def run_fold(self, fold: int, cases: Mapping[str, TrainingCase], progress: Progress) -> None:
        """Do what is left of a fold. What fails is noted among the `failures`."""
        if not (left := [name for name in self.folds.held_out[fold - 1] if not self.result(name)]):
            return
        model, scoring = None, subprogress(progress, TRAINING_SHARE, 1)
        with self._failing(left, "Its fold was not trained."):
            model = self._model(fold, cases, subprogress(progress, 0, TRAINING_SHARE))
        if model is None:
            return
        for number, name in enumerate(left):
            step = subprogress(scoring, number / len(left), (number + 1) / len(left))
            with self._failing([name], "It was not scored."):
                self._score(name, model, cases[name].side, step)

    def _model(self, fold: int, cases: Mapping[str, TrainingCase], progress: Progress) -> Model:
        path = self.store.model_file(fold)
        if not self._trained(fold):
            progress(0, "Training")
            others = [case for name, case in cases.items() if self.folds.number_of(name) != fold]
            model = train_on(others, self.method, self._values_of(fold), progress)
            model.save(path, overwrite=self.store.overwrite)
            self.store.note(self._model_recipes[fold], path)
        return read_model(path)

    def _score(self, name: str, model: Model, side: Side, progress: Progress) -> None:
        progress(0, f"Segmenting {name}")
        scan = read_scan(self.pairs[name][0], self.options["series"])
        notes: list[str] = []
        result = segment(scan, model=model, side=side, progress=subprogress(progress, 0, 0.6))

        def add_bones(labels: Volume) -> Volume:
            labels, findings = add_missing_bones(labels, scan, side, silent)
            notes.extend(finding.message for finding in findings)
            return labels

        progress(0.6, f"Scoring {name}")
        truth = read_labels(self.pairs[name][1], self.options["scheme"], scan)
        scores, maps = score_case(result.label_map, replace(truth, side=side), name, add_bones)
        plates = [key for key in PLATE_KEYS if key in scores]
        if unmeasured := [key for key in plates if "thickness_error_mm" not in scores[key]]:
            notes.append(
                f"The means lack the thickness error of {', '.join(unmeasured)}, since the result "
                "or the reference cannot be measured there."
            )
        files = self.store.scan_files(name)
        replace(result, extras=Extras()).save(files[0], overwrite=self.store.overwrite)
        self.store.write_maps(name, maps)
        self.store.note(self._scan_recipe(name), *files, scores=scores, notes=notes)

    @contextmanager
    def _failing(self, names: list[str], what: str) -> Iterator[None]:
        """Whatever befalls one fold or scan, the others go on, unless the call is at fault."""
        try:
            yield
        except (Cancelled, UsageError, OutputKeptError):
            raise
        except Exception as error:  # noqa: BLE001 - it is reported, and hours of work go on
            cause = str(error) if isinstance(error, KneeCartError) else repr(error)
            self.failures |= dict.fromkeys(names, " ".join([what, *cause.split()]))

    def _values_of(self, fold: int) -> Mapping[str, Any]:
        """A fold cannot learn from a reference knee that it holds out, and chooses its own."""
        if self.values.get("reference") not in self.folds.held_out[fold - 1]:
            return self.values
        return {name: value for name, value in self.values.items() if name not in OF_THE_REFERENCE}

    def _trained(self, fold: int) -> Path | None:
        path = self.store.model_file(fold)
        return path if self.store.recall(self._model_recipes[fold], path) else None

    def _scan_recipe(self, name: str) -> str:
        return json_digest([self._model_recipes[self.folds.number_of(name)], self._contents[name]])

    @cached_property
    def _contents(self) -> dict[str, list[Any]]:
        """Of each pair. Its name counts too, since that may tell the side."""
        return {name: [name, *map(self.store.digest, pair)] for name, pair in self.pairs.items()}

    @cached_property
    def _model_recipes(self) -> dict[int, str]:
        # `auto` is where fine-tuning starts, and where missing bones come from.
        common = [__version__, self.store.digest(METHODS["auto"].builtin_model), self.method.name]
        return {
            fold: json_digest([
                *common, self.options, self._settings(self._values_of(fold)),
                [contents for name, contents in self._contents.items() if name not in held_out],
            ])
            for fold, held_out in enumerate(self.folds.held_out, 1)
        }  # fmt: skip

    def _settings(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """All of them as parsed, so that a default is the same whether it is typed or not."""
        parsed = {}
        for settings in settings_of(self.method, values):
            for name, setting in describe_settings(type(settings)).items():
                value = getattr(settings, name)
                is_input = setting.reads and value is not None
                parsed[name] = self.store.digest(value) if is_input else value
        return parsed
