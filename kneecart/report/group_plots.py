"""Plots of a study's groups: each knee's course, and the means of the regions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from kneecart.image.volume import Array
from kneecart.report.figures import COLOURS, WIDTH, label, paper_figure, to_svg

MOST_VECTOR_KNEES = 500  # more lines are drawn as a picture, or the SVG would be slow to open
MARKERS = "osD^v<>phPX*"
PANELS_IN_A_ROW, LEGEND_LETTERS = 3, 110


@dataclass(frozen=True)
class Course:
    """One group's knees `(knees, visits)`, and its mean, lower and upper limit `(3, visits)`."""

    knees: Array
    summary: Array


def draw_courses(
    rows: Mapping[str, Mapping[str, Course]], visits: Sequence[str], times: Sequence[float]
) -> str:
    """Draw a line for each knee. `rows` has each group's course, by the vertical axis's title."""
    groups = list(next(iter(rows.values())))
    columns = min(len(groups), PANELS_IN_A_ROW)
    lines = math.ceil(len(groups) / columns)
    margin = 0.08 * (times[-1] - times[0]) or 1
    with paper_figure(2.1 * lines * len(rows) + 0.3, min(WIDTH, 1 + 3 * columns)) as figure:
        grid = figure.subplots(lines * len(rows), columns, squeeze=False).reshape(len(rows), -1)
        for panels, (title, courses) in zip(grid, rows.items(), strict=True):
            for n, (axes, group) in enumerate(zip(panels, groups, strict=False)):
                if n:
                    axes.sharey(panels[0])
                _draw_course(axes, courses[group], np.array(times), COLOURS[n])
                axes.set_xticks(times, [label(visit) for visit in visits])
                if sum(map(len, visits)) * columns > 60:
                    axes.tick_params("x", rotation=90)
                count = np.isfinite(courses[group].knees).any(1).sum()
                axes.set_title(label(f"{group} (n = {count})"))
                axes.set(xlim=(times[0] - margin, times[-1] + margin), xlabel="Visit" * any(visits))
                axes.set_ylabel("" if n % columns else title)
            for axes in panels[len(groups) :]:
                axes.set_axis_off()
        return to_svg(figure)


def _draw_course(axes: Axes, course: Course, times: Array, colour: str) -> None:
    lines = [np.column_stack([times, knee])[np.isfinite(knee)] for knee in course.knees]
    many = len(lines) > MOST_VECTOR_KNEES
    style = {"color": colour, "alpha": float(np.clip(2.5 / np.sqrt(len(lines) + 1), 0.04, 0.6))}
    axes.add_collection(LineCollection(lines, linewidths=0.6, rasterized=many, **style))  # type: ignore[arg-type]
    if alone := [line[0] for line in lines if len(line) == 1]:
        x, y = np.transpose(alone)
        spread = 0.35 * (len(times) == 1) * np.random.default_rng(0).uniform(-1, 1, len(x))
        axes.scatter(x + spread, y, 9, linewidths=0, rasterized=many, **style)  # type: ignore[arg-type]
    mean, low, high = course.summary
    axes.errorbar(
        times, mean, [mean - low, high - mean], fmt="o-", color="black", linewidth=1.2,
        markersize=3.5, capsize=2.5,
    )  # fmt: skip
    axes.autoscale_view()


def draw_region_means(
    blocks: Mapping[str, Sequence[str]], groups: Mapping[str, Mapping[str, Array]], title: str,
    *, signed: bool,
) -> str:  # fmt: skip
    """Draw each region's mean with its interval, for all groups side by side.

    `blocks` has the regions of each panel by its title, and `groups` each group's mean, lower and
    upper limit by region.
    """
    longest, step = max(map(len, blocks.values())), 0.7 / len(groups)
    with paper_figure(min(1.1 + longest * (0.14 + 0.06 * len(groups)), 9)) as figure:
        panels = figure.subplots(1, len(blocks), sharex=True, squeeze=False)[0]
        for axes, (name, regions) in zip(panels, blocks.items(), strict=True):
            places, handles = np.arange(len(regions)), []
            for place in places[::2]:
                axes.axhspan(place - 0.5, place + 0.5, color="0.95", linewidth=0)
            if signed:
                axes.axvline(0, color="0.4", linewidth=0.6)
            for n, values in enumerate(groups.values()):
                mean, low, high = np.transpose([values[region] for region in regions])
                drawn = axes.errorbar(
                    mean, places + (n - (len(groups) - 1) / 2) * step, None,
                    [mean - low, high - mean], MARKERS[n], color=COLOURS[n], markersize=3.2,
                    linewidth=0.9,
                )  # fmt: skip
                handles.append(drawn)
            axes.set_yticks(places, regions)
            axes.tick_params("y", length=0)
            axes.set(title=name, ylim=(longest - 0.5, -0.5))
            axes.spines["left"].set_visible(False)
        figure.supxlabel(title, size="medium")
        names = [label(group) for group in groups]
        across = min(len(names), LEGEND_LETTERS // (max(map(len, names)) + 6))
        figure.legend(handles, names, loc="outside upper center", ncols=across)
        return to_svg(figure)
