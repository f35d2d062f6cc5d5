"""Rebuild the built-in `knn` model from simulated scans."""

from dataclasses import replace
from pathlib import Path

from cohort import tool
from simulated import simulated_examples

from kneecart.methods.knn.classifier import as_arrays, sample_sets
from kneecart.methods.table import METHODS
from kneecart.progress import Progress
from kneecart.workflows.train.training import train_on

SETTINGS = {"centring": "bones", "most_samples": 220_000}


def build(data: Path, work: Path, progress: Progress) -> None:
    """Train on one scan of each person, and store the samples in one byte a value."""
    examples, source = simulated_examples(data, work)
    model = train_on(examples, METHODS["knn"], SETTINGS, progress)
    for key in model.values["plates"]:
        sets = [one.quantised() for one in sample_sets(key, model.arrays)]
        model.arrays.update(as_arrays(key, sets))
    replace(model, trained_on=source).save(METHODS["knn"].builtin_model)


if __name__ == "__main__":
    tool(build)
