"""Rebuild the networks of the built-in `auto` model; a stopped run goes on from its checkpoints."""

import logging
from pathlib import Path

import click
import torch
from cohort import (
    MENISCI_SOURCE,
    SOURCE,
    knees_with_donated_menisci,
    knees_with_own_menisci,
    provenance,
)
from patch_supply import Draw, PatchSupply

from kneecart.io.model_file import BUILTIN, Model
from kneecart.learning.unet import UNet, to_onnx
from kneecart.learning.unet_training import Outputs, Schedule, fit
from kneecart.methods.auto import patches
from kneecart.methods.auto.patches import COARSE, FINE
from kneecart.settings import thread_count

LAYOUTS = {"coarse": COARSE, "fine": FINE}
WIDTHS = {"coarse": (16, 48, 64, 96), "fine": (32, 48, 96)}
SCHEDULES = {
    "coarse": Schedule(15_000, 12, 0.004, decay_from=0.1, average_from=0.6),
    "fine": Schedule(45_000, 24, 0.003, decay_from=0.1, average_from=0.4),
}
FAVOURED = {"FC": 0.2, "MM": 0.2}
"""Added to the fine network's log-odds. Without that, it draws these too small."""


def train_network(name: str, knees: patches.Knees, work: Path) -> UNet:
    """One of the two networks. The coarse one has one more output, for the side."""
    torch.manual_seed(0)
    classes = len(LAYOUTS[name].classes.labels)
    network = UNet(7 + len(LAYOUTS[name].inputs), classes + (name == "coarse"), WIDTHS[name])
    scene = patches.CoarseScene if name == "coarse" else patches.FineScene
    draw: Draw = patches.PatchPool(lambda rng: scene(knees, rng))
    if torch.cuda.is_available():
        room = torch.cuda.get_device_properties(0).total_memory / 1e9
        draw = PatchSupply(draw, max(thread_count() - 1, 1), "cuda", 0.6 * room)
    outputs = Outputs(classes, LAYOUTS[name].classes.bulky)
    network = fit(network, outputs, SCHEDULES[name], draw, work / f"{name}.pt")
    if name == "fine":
        for key, gain in FAVOURED.items():
            network.logits.bias.data.view(classes, -1)[FINE.classes.channel(key)] += gain
    return network


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--work", type=Path, default="work", help="Folder for checkpoints.")
@click.option("--only", type=click.Choice(list(LAYOUTS)), help="Train one network; write no model.")
def main(data: Path, work: Path, only: str | None) -> None:
    """Train both networks and write the model file."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    knees = patches.Knees(
        knees_with_donated_menisci(data, work), knees_with_own_menisci(data, work)
    )
    if only:
        train_network(only, knees, work)
        return
    made_from = provenance(data, {"widths": WIDTHS, "schedules": SCHEDULES, "favoured": FAVOURED})
    Model(
        method="auto",
        trained_on=f"Simulated scans of {len(knees.finely_drawn)} {SOURCE} and "
        f"{len(knees.coarsely_drawn)} {MENISCI_SOURCE}",
        values={
            "layouts": {name: stated.as_json() for name, stated in LAYOUTS.items()},
            "made_from": made_from,
        },
        networks={name: to_onnx(train_network(name, knees, work)) for name in LAYOUTS},
    ).save(BUILTIN / "auto.kcmodel")


if __name__ == "__main__":
    main()
