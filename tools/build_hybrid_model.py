"""Rebuild the built-in `aam` and `hybrid` models, which share the built-in `knn` model."""

from dataclasses import replace
from pathlib import Path

from build_knn_model import SETTINGS
from cohort import tool
from simulated import simulated_examples

from kneecart.methods.table import METHODS
from kneecart.progress import Progress
from kneecart.workflows.train.training import train_on


def build(data: Path, work: Path, progress: Progress) -> None:
    """Train on one scan of each person, and write the two files."""
    examples, source = simulated_examples(data, work)
    model = train_on(examples, METHODS["hybrid"], SETTINGS, progress)
    shapes = replace(model.submodel("aam"), settings=model.settings, trained_on=source)
    replace(shapes, parts={"knn": None}).save(METHODS["aam"].builtin_model)
    replace(model, trained_on=source, parts={"aam": None}).save(METHODS["hybrid"].builtin_model)


if __name__ == "__main__":
    tool(build)
