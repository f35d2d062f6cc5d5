"""The real label maps that the built-in models are made from."""

import csv
import pickle
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from kneecart.orientation import upright
from kneecart.simulate.anatomy import Anatomy
from kneecart.structures import FC, FEMUR, MTC, PATELLA, PC, TIBIA
from kneecart.volume import Volume

SOURCE = "label maps by Woo et al. (arXiv:2211.16696)"
VALIDATION_PEOPLE = 6
FROM_OAI_UQ = np.array([0, FEMUR, FC, TIBIA, MTC, PATELLA, PC, FEMUR, TIBIA, PATELLA], np.uint8)


def label_files(data: Path) -> list[Path]:
    """Every visit of every person but the first six of the test split."""
    with (data / "split.csv").open(encoding="utf-8") as table:
        tested = [row["person"] for row in csv.DictReader(table) if row["role"] == "test"]
    held_out = tuple(tested[:VALIDATION_PEOPLE])
    return [f for f in sorted(data.glob("labels/*.nii.gz")) if not f.name.startswith(held_out)]


def anatomy_of(file: Path, work: Path) -> Anatomy:
    """One label map's distance fields, kept in the work folder for the next run."""
    kept = work / "anatomy" / f"{file.name}.pickle"
    if not kept.exists():
        labels = upright(Volume.from_sitk(sitk.ReadImage(file, sitk.sitkUInt8)))
        anatomy = Anatomy.from_labels(labels.with_array(FROM_OAI_UQ[labels.array]))
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.with_suffix(".part").write_bytes(pickle.dumps(anatomy))
        kept.with_suffix(".part").replace(kept)
    return pickle.loads(kept.read_bytes())  # noqa: S301 - written just above
