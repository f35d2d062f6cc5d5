"""The real label maps that the built-in models are made from, and what the build scripts share.

docs/architecture.md says what the data folder holds and where it comes from.
"""

import csv
import hashlib
import json
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click
import joblib
import numpy as np
import SimpleITK as sitk

from kneecart.anatomy.fields import Anatomy
from kneecart.anatomy.labelled_bones import LabelledBone, labelled_bones
from kneecart.cli.common import progress_bar
from kneecart.image.orientation import upright
from kneecart.image.volume import Volume
from kneecart.io.atomic import atomic_write
from kneecart.io.model_file import Model
from kneecart.labels.schemes import SCHEMES, TC
from kneecart.labels.structures import BONES, MTC
from kneecart.progress import Progress
from kneecart.simulate.menisci import transplant_menisci

SOURCE = "label maps by Woo et al. (arXiv:2211.16696)"
VALIDATION_PEOPLE = 6
PEOPLE_WITH_REAL_SLICES = ("9002430", "9017909")
MENISCI_SOURCE = "label maps of OAI_seg (Zhuang et al., MICCAI 2023)"
MENISCI_FIELD_SPACING = 1.0  # mm; those maps are fused from thick slices
DONORS = 8  # pairs of menisci for each knee that has none
DATA_SETS = ("split.csv", "labels/*.nii.gz", "labels_menisci/*.nii.gz")
Value = TypeVar("Value")


def tool(build: Callable[[Path, Path, Progress], None]) -> None:
    """Run `build(data, work, progress)` as the command `SCRIPT DATA --work WORK`."""

    @click.command(help=build.__doc__)
    @click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
    @click.option("--work", type=Path, default="work", help="Folder for intermediate files.")
    def command(data: Path, work: Path) -> None:
        with progress_bar() as progress:
            build(data, work, progress)

    command()


def provenance(data: Path, settings: Mapping[str, Any]) -> dict[str, Any]:
    """What a built-in model is made from, for its `values["made_from"]`.

    Gives the commit and whether the code differed from it, the number and a digest of the files of
    each data set in `data`, and the `settings` as JSON; they may hold dataclasses. Call it before a
    long build, since the checkout may move on meanwhile.
    """
    changes = _git("status", "--porcelain", "--", "kneecart", "tools", ":!kneecart/builtin")
    return {
        "commit": _git("rev-parse", "HEAD"),
        "uncommitted_changes": None if changes is None else bool(changes),
        "data": {pattern: _digest(sorted(data.glob(pattern))) for pattern in DATA_SETS},
        "settings": json.loads(json.dumps(dict(settings), default=asdict)),
    }


def with_provenance(model: Model, trained_on: str, made_from: dict[str, Any]) -> Model:
    """The model with a sentence on its data, and with what `provenance` gave."""
    return replace(model, trained_on=trained_on, values={**model.values, "made_from": made_from})


def _git(*arguments: str) -> str | None:
    """What git prints in this checkout; None without git or outside a repository."""
    command = ["git", "-C", str(Path(__file__).parent.parent), *arguments]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()  # noqa: S603
    except (OSError, subprocess.CalledProcessError):
        return None


def _digest(files: list[Path]) -> dict[str, Any]:
    """One SHA-256 of the files' names and contents, so that a model lists no person."""
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.name.encode() + hashlib.sha256(file.read_bytes()).digest())
    return {"files": len(files), "sha256": digest.hexdigest()}


def label_files(data: Path) -> list[Path]:
    """Every visit of every person whose knee no benchmark scores."""
    with (data / "split.csv").open(encoding="utf-8") as table:
        tested = [row["person"] for row in csv.DictReader(table) if row["role"] == "test"]
    held_out = (*tested[:VALIDATION_PEOPLE], *PEOPLE_WITH_REAL_SLICES)
    return [f for f in sorted(data.glob("labels/*.nii.gz")) if not f.name.startswith(held_out)]


def first_visits(data: Path) -> list[Path]:
    """One of the `label_files` for each person, so that nobody counts twice."""
    return [file for file in label_files(data) if "_00m" in file.name]


def labels_of(file: Path) -> Volume:
    """One label map, upright, with both tibial plates as MTC."""
    labels = upright(Volume.from_sitk(sitk.ReadImage(file, sitk.sitkUInt8)))
    ours = [0, *(MTC if label == TC else label for label in SCHEMES["oai-uq"].values())]
    return labels.with_array(np.array(ours, np.uint8)[labels.array])


def matched_bones(data: Path, progress: Progress) -> list[dict[int, LabelledBone]]:
    """For each of the `first_visits`, its bones by their labels, on the template's vertices."""
    files, people = first_visits(data), []
    for number, file in enumerate(files):
        progress(number / len(files), file.name)
        people.append(labelled_bones(labels_of(file), list(BONES)))
    return people


def kept(file: Path, make: Callable[[], Value]) -> Value:
    """What `make` gives, kept in the work folder for the next run. Arrays stay on disk."""
    if not file.exists():
        with atomic_write(file) as draft:
            joblib.dump(make(), draft)
    return joblib.load(file, mmap_mode="r")


def anatomy_of(file: Path, work: Path) -> Anatomy:
    """One label map's bones and plates as distance fields, kept in `work/anatomy`."""
    return kept(work / "anatomy" / file.name[:-7], lambda: Anatomy.from_labels(labels_of(file)))


def knees_with_own_menisci(data: Path, work: Path) -> list[Anatomy]:
    """The knees of OAI_seg that no benchmark scores. Their cartilage is drawn coarsely."""

    def anatomy(file: Path) -> Anatomy:
        labels = upright(Volume.from_sitk(sitk.ReadImage(file, sitk.sitkUInt8)), "left")
        return Anatomy.from_labels(labels, MENISCI_FIELD_SPACING)

    files = sorted(data.glob("labels_menisci/*.nii.gz"))[VALIDATION_PEOPLE:]
    return [kept(work / "anatomy" / file.name[:-7], partial(anatomy, file)) for file in files]


def knees_with_donated_menisci(data: Path, work: Path) -> list[Anatomy]:
    """The knees whose cartilage is drawn finely, each with menisci from several other knees."""
    donors, knees = knees_with_own_menisci(data, work), []
    for number, file in enumerate(label_files(data)):
        knee = anatomy_of(file, work)
        chosen = [donors[(number * DONORS + n) % len(donors)] for n in range(DONORS)]
        menisci = kept(work / "menisci" / file.name[:-7], partial(transplant_menisci, chosen, knee))
        knees.append(replace(knee, menisci=menisci))
    return knees
