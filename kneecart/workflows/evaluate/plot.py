"""The pictures of an evaluation: a plot of its cases, and a map of its errors."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kneecart.io.atomic import atomic_write
from kneecart.io.overwriting import check_outputs, remove_outputs
from kneecart.labels.structures import STRUCTURES
from kneecart.morphometry.common_maps import CommonMaps
from kneecart.report.common_maps import Panel, map_figure
from kneecart.report.palettes import ERROR
from kneecart.workflows.evaluate.result import LOAD_BEARING, TOTAL, Evaluation, picture_files

COLOURS = {s.key: np.divide(s.colour, 255) for s in STRUCTURES.values()}
COLOURS |= {"TC": np.full(3, 0.6), TOTAL: np.full(3, 0.25)}
COLOURS |= dict.fromkeys(LOAD_BEARING, np.ones(3))
MAP_TITLES = {"bone": "Bone surface", "surface": "Cartilage surface", "thickness": "Thickness"}
MAP_PALETTE = replace(ERROR, low=-1, high=1)  # fixed, so that two methods' maps can be compared


def write_pictures(evaluation: Evaluation, plot: Path, *, overwrite: bool) -> None:
    """Write the `picture_files`. If nothing can be mapped, an earlier map is removed."""
    plot, error_map = picture_files(plot)
    check_outputs(plot, error_map, overwrite=overwrite)
    _write_plot(evaluation, plot)
    if evaluation.maps:
        _write_map(evaluation.maps.values(), error_map)
    else:
        remove_outputs(error_map, overwrite=overwrite)


def _write_map(cases: Collection[CommonMaps], path: Path) -> None:
    """Map the mean signed errors (Yin et al. 2010, figure 9), where half the cases have one."""
    panels = []
    for name, title in MAP_TITLES.items():
        known = [case[name] for case in cases if np.isfinite(case[name]).any()]
        if known:
            counts = np.isfinite(known).sum(0)
            mean = np.nansum(known, 0) / np.where(2 * counts >= len(known), counts, np.nan)
            panels.append(Panel(f"{title}, mean of {len(known)}" if known[1:] else title, mean))
    regions = np.array([case["region"] for case in cases])
    votes = [(regions == number).sum(0) for number in range(1, regions.max() + 1)]
    usual = np.where(regions.any(0), np.argmax(votes, 0) + 1, 0)
    quantity = "Error (mm): positive is outward, or thicker"
    with map_figure(panels, usual, MAP_PALETTE, quantity) as figure, atomic_write(path) as draft:
        figure.savefig(draft, dpi=200)


def _write_plot(evaluation: Evaluation, path: Path) -> None:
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
        if structure in LOAD_BEARING:
            continue  # their volumes are parts of the plates'
        true, found = (
            np.divide(evaluation.values(structure, m), 1000)
            for m in ("reference_volume_mm3", "volume_mm3")
        )
        correlation = evaluation.mean(structure)["volume_correlation"]
        label = structure if correlation is None else f"{structure}, r = {correlation:.3f}"
        volumes.scatter(true, found, label=label, **style)
    for axes, title in ((dice, "Dice"), (distance, "Average symmetric surface distance (mm)")):
        axes.set_xticks(range(len(evaluation.structures)), evaluation.structures, rotation=60)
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
    with atomic_write(path) as draft:
        figure.savefig(draft, dpi=110)
