"""The methods paragraph: how this study's numbers came about, from its cases' own records."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import scipy

from kneecart import __version__
from kneecart.anatomy.common_mesh import MESH_NAME
from kneecart.errors import KneeCartError
from kneecart.methods.table import METHODS
from kneecart.settings import as_text
from kneecart.statistics.estimates import RESAMPLES
from kneecart.statistics.settings import SummarySettings
from kneecart.workflows.batch.list_columns import FIRST_NUMBER
from kneecart.workflows.batch.records import digest_of, last_run, read_record
from kneecart.workflows.summarise.study import Rows, Study

DIGEST_DIGITS = 12


def methods_paragraph(
    study: Study, group: str | None, settings: SummarySettings, *, mapped: bool
) -> str:
    """State the versions, the models and the settings, and then the statistics."""
    scans = study.scans
    measured = [n for n, row in enumerate(scans.table.text) if row["status"] != "failed"]
    knees, people = len({scans.knees[n] for n in measured}), len(set(scans.people[measured]))
    sentences = [
        f"The study has {_count(len(measured), 'measured scan')} of {_count(knees, 'knee')} of "
        f"{people} {'person' if people == 1 else 'people'}"
        + (f", grouped by '{group}'." if group else "."),
        *_processing(scans, measured),
        f"Groups were summarised with KneeCartilage {__version__} and SciPy {scipy.__version__}.",
        "Withheld and rejected values were left out. Means have 95 % intervals from Student's t.",
    ]
    if study.changes:
        sentences.append(
            "Change is the later visit less the first, on one bone area and one set of regions. "
            "The standardised response mean (SRM) is its mean over its SD."
        )
        if followed := sum(bool(row.get("followed")) for row in study.changes.table.text):
            sentences.append(
                f"For {followed} of {_count(len(study.changes.knees), 'change')}, the visits were "
                "registered bone by bone and their cartilage was found together."
            )
    if len(study.groups) > 1:
        sentences.append(
            f"Each group was compared with '{study.groups[0]}' by Welch's test, with no correction "
            "for the number of regions, visits or groups."
        )
    if knees > people:
        sentences.append(
            f"Where a person gave two knees, standard errors come from {RESAMPLES} bootstrap "
            f"samples of people (seed {settings.seed})."
        )
    if mapped:
        sentences.append(
            f"Maps lie on the common mesh {MESH_NAME}, with left knees mirrored and bare bone as 0."
        )
    if mapped and len(study.groups) > 1:
        sentences.append(
            "They were compared by Welch's t at each vertex, with the family-wise error over all "
            f"vertices controlled by the largest |t| in {settings.permutations} permutations of "
            f"people (seed {settings.seed})."
        )
    sentences.append(
        f"Sample sizes are for a two-sided t test at 5 % with {settings.power:g} % power."
    )
    return " ".join(sentences)


def _processing(scans: Rows, measured: list[int]) -> list[str]:
    """A sentence for each way in which scans were segmented, and for each of measuring them."""
    segmented: Counter[str] = Counter()
    measuring: Counter[str] = Counter()
    times = [n for n, column in enumerate(scans.table.columns) if column.unit == "ms"]
    for n in measured:
        text, record = scans.table.text[n], {}
        with suppress(KneeCartError):
            record = read_record(scans.folders[n])
        if run := last_run(record):
            recipe = run["recipe"]
            segmented[
                f"segmented with {_release(run['summary'])} by the method '{recipe.get('method')}' "
                f"({_model(recipe.get('method'), str(recipe.get('model_digest')))}; "
                f"{_listed(recipe.get('segmenting'))})"
            ] += 1
        else:
            method = f" (method '{text['method']}')" if text.get("method") else ""
            segmented[
                f"{'given as label maps' if record else 'segmented without a record'}{method}"
            ] += 1
        recipe = record.get("measured") or {"measuring": {"femoral_cut": text[FIRST_NUMBER]}}
        measuring[f"measured with {_release(recipe)} ({_listed(recipe.get('measuring'))})"] += 1
        if np.isfinite(scans.table.values[n, times]).any():
            measuring[f"measured with relaxation maps ({_listed(recipe.get('relaxing'))})"] += 1
    if corrected := sum(scans.table.text[n]["status"] == "corrected" for n in measured):
        segmented["then corrected"] = corrected
    return [
        f"{_count(count, 'scan')} {'was' if count == 1 else 'were'} {how}."
        for how, count in (*segmented.items(), *measuring.items())
    ]


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _release(values: Mapping[str, Any]) -> str:
    return f"KneeCartilage {values.get('version', 'of an unknown version')}"


def _listed(settings: Mapping[str, Any] | None) -> str:
    pairs = [f"{name} = {as_text(value)}" for name, value in (settings or {}).items()]
    return ", ".join(pairs) or "no settings"


@cache
def _model(method: str, digest: str) -> str:
    builtin = method in METHODS and digest.startswith(digest_of(METHODS[method].builtin_model, {}))
    return f"{'built-in model' if builtin else 'model'} {digest[:DIGEST_DIGITS]}"
