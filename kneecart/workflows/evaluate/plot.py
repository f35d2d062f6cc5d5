"""A plot of an evaluation."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kneecart.io.atomic import atomic_write
from kneecart.labels.structures import STRUCTURES
from kneecart.workflows.evaluate.result import Evaluation

COLOURS = {s.key: np.divide(s.colour, 255) for s in STRUCTURES.values()} | {"TC": np.full(3, 0.6)}


def write_plot(evaluation: Evaluation, path: Path | str) -> None:
    """Plot each case's Dice, surface distance and volume, with the means and SDs."""
    figure = Figure((13, 4.2), layout="constrained")
    dice, distance, volumes = figure.subplots(1, 3)
    for column, structure in enumerate(evaluation.structures):
        style = {"color": COLOURS[structure], "edgecolors": "0.25", "linewidths": 0.5, "s": 26}
        for axes, measure in ((dice, "dice"), (distance, "assd_mm")):
            values = evaluation.values(structure, measure)
            axes.scatter(column + np.linspace(-0.25, 0.15, len(values) + 2)[1:-1], values, **style)
            if len(values) > 1:
                axes.errorbar(
                    column + 0.28, np.mean(values), np.std(values, ddof=1), fmt="k_", capsize=3
                )
        true, found = (
            np.divide(evaluation.values(structure, m), 1000)
            for m in ("reference_volume_mm3", "volume_mm3")
        )
        correlation = evaluation.mean(structure)["volume_correlation"]
        label = structure if correlation is None else f"{structure}, r = {correlation:.3f}"
        volumes.scatter(true, found, label=label, **style)
    for axes, title in ((dice, "Dice"), (distance, "Average symmetric surface distance (mm)")):
        axes.set_xticks(range(len(evaluation.structures)), evaluation.structures)
        axes.set_title(title)
        axes.grid(axis="y", alpha=0.3)
    distance.set_ylim(bottom=0)
    volumes.set(title="Volume (cm³)", xlabel="Reference", ylabel="Result")
    # Logarithmic from 1 cm3, so that plates and bones both show and a missed plate still does.
    volumes.set_xscale("symlog", linthresh=1, linscale=0.3)
    volumes.set_yscale("symlog", linthresh=1, linscale=0.3)
    top = max(*volumes.get_xlim(), *volumes.get_ylim())
    volumes.plot([0, top], [0, top], color="0.6", linewidth=0.8, zorder=0)
    ticks = [tick for tick in (0, 1, 2, 5, 10, 20, 50, 100, 200) if tick <= top]
    volumes.set(
        xticks=ticks,
        xticklabels=ticks,
        yticks=ticks,
        yticklabels=ticks,
        xlim=(0, top),
        ylim=(0, top),
    )
    volumes.legend(fontsize="small")
    with atomic_write(Path(path)) as draft:
        figure.savefig(draft, dpi=110)
