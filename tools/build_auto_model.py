"""Rebuild the built-in `auto` model. A run that was stopped goes on from its checkpoints."""

import logging
from dataclasses import asdict
from functools import partial
from pathlib import Path

import click
from cohort import SOURCE, anatomy_of, label_files

from kneecart.io.model_file import BUILTIN, Model
from kneecart.methods.auto import layout, patches
from kneecart.methods.auto.fitting import Recipe, fit, to_onnx

STAGES = {
    "coarse": (Recipe(8, layout.CLASSES + 1, (24, 48, 64, 96), 7600, 2), patches.coarse_patch),
    "fine": (Recipe(12, layout.CLASSES, (32, 48, 64), 9400, 4), patches.fine_patch),
}


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--work", type=Path, default="work", help="Folder for checkpoints.")
@click.option("--only", type=click.Choice(list(STAGES)), help="Train one network; write no model.")
def main(data: Path, work: Path, only: str | None) -> None:
    """Train both networks and write the model file."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    files = label_files(data)
    knees = [anatomy_of(file, work) for file in files]
    networks = {}
    for name in [only] if only else STAGES:
        recipe, draw = STAGES[name]
        network = fit(recipe, partial(draw, knees), work / f"{name}.pt")
        networks[name] = to_onnx(network, recipe.inputs)
    if not only:
        model = Model(
            method="auto",
            trained_on=f"Simulated scans of {len(files)} {SOURCE}",
            values={name: asdict(recipe) for name, (recipe, _) in STAGES.items()},
            networks=networks,
        )
        model.save(BUILTIN / "auto.kcmodel")


if __name__ == "__main__":
    main()
