"""The groups' mean maps on the common mesh, and their differences with a corrected test."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from kneecart.anatomy.common_mesh import vertex_count, vertex_ranges
from kneecart.image.volume import Array
from kneecart.progress import Progress, subprogress
from kneecart.report.common_maps import fitted_palette
from kneecart.report.palettes import THICKNESS, Palette
from kneecart.statistics.estimates import describe
from kneecart.statistics.permutation import permutation_test
from kneecart.statistics.settings import SummarySettings
from kneecart.workflows.map_files import common_surfaces
from kneecart.workflows.region_table import Surface
from kneecart.workflows.summarise.knee_maps import CHANGE, KneeMaps
from kneecart.workflows.summarise.study import Rows, Study

MOST_MAPPED_VISITS = 6
SHARED_BY = 0.5  # of the knees; a vertex that fewer have lies at the plates' varying margin
SIGNIFICANT = 0.05


@dataclass(frozen=True, eq=False)
class GroupMap:
    """One group's mean of a quantity at a visit, or with a `reference` its difference from that."""

    quantity: str
    """Such as `thickness`, `thickness_change` or `T2`."""
    unit: str
    visit: str
    group: str
    reference: str | None
    knees: int
    values: dict[str, Array]
    """On the common mesh of the whole knee: `mean`, `sd` and `n`, or `difference`, `t` and `p`."""
    palette: Palette = THICKNESS

    def __repr__(self) -> str:
        return f"GroupMap of {self.title}"

    @property
    def who(self) -> str:
        """The group, or the two that are compared."""
        return self.group if self.reference is None else f"{self.group} less {self.reference}"

    @property
    def title(self) -> str:
        """Such as `thickness change, 24m, drug less placebo`."""
        return ", ".join(filter(None, (self.quantity.replace("_", " "), self.visit, self.who)))

    @property
    def shown(self) -> Array:
        """The mean or the difference, which `palette` colours."""
        return next(iter(self.values.values()))

    def surfaces(self) -> dict[str, Surface]:
        """The meshes of `femur`, `tibia` and `patella` with the `values`, for a 3-D view.

        They are those of the mean right knee, in LPS mm.
        """
        return common_surfaces(self.values)


@dataclass(frozen=True)
class _Stack:
    """The `values` `(rows, vertices)` of those rows that have a map, where enough of them do."""

    values: Array
    rows: Array
    vertices: Array

    @classmethod
    def of(cls, whole: Array, rows: Array) -> "_Stack":
        """The vertices are chosen blind to the groups, so that this favours no grouping."""
        known = np.isfinite(whole)
        counts = (known[:, vertices].sum(0) for vertices in vertex_ranges().values())
        shared = np.concatenate([n >= max(SHARED_BY * n.max(), 1) for n in counts])
        mapped = known.any(1)
        return cls(whole[np.ix_(mapped, shared)], rows[mapped], np.flatnonzero(shared))


def map_groups(
    study: Study, stored: KneeMaps, settings: SummarySettings, progress: Progress
) -> list[GroupMap]:
    """Map thickness and its change, and then whatever else the knees' files turn out to hold."""
    visits = [(rows, v) for rows in study.tables for v in study.visits_of(rows, MOST_MAPPED_VISITS)]
    maps: list[GroupMap] = []
    for number, (rows, visit) in enumerate(visits):
        step = subprogress(progress, number / len(visits), (number + 1) / len(visits))
        chosen = rows.where(visit, *study.groups)
        for name in _quantities(stored, rows.of_change):
            stack = _Stack.of(stored.stack(rows, chosen, name, step), chosen)
            maps += _map_visit(study.groups, rows, stack, name, settings)
            del stack  # before the next is read, which takes the most memory
    return _with_palettes(maps)


def plain_name(text: str) -> str:
    """Text as part of a file's or an array's name."""
    return re.sub(r"[^A-Za-z0-9.+-]+", "_", text).strip("_")[:80]


def _quantities(stored: KneeMaps, of_change: bool) -> Iterator[str]:
    first = "thickness" + CHANGE * of_change
    yield first
    yield from [n for n in stored.names if n != first and n.endswith(CHANGE) == of_change]


def _map_visit(
    groups: list[str], rows: Rows, stack: _Stack, name: str, settings: SummarySettings
) -> Iterator[GroupMap]:
    chosen = stack.rows
    measure = name.removesuffix(CHANGE)
    unit = next((c.unit for c in rows.table.columns if c.measure == measure), "")
    unit = "mm" if measure == "thickness" else unit

    def group_map(group: str, reference: str | None, knees: Array, **values: Array) -> GroupMap:
        whole = {key: np.full(vertex_count(), np.nan, np.float32) for key in values}
        for key, array in values.items():
            whole[key][stack.vertices] = array
        visit, count = rows.visits[chosen[0]], int(knees.sum())
        return GroupMap(name, unit, visit, group, reference, count, whole)

    members, means = {group: rows.groups[chosen] == group for group in groups}, {}
    for group in (group for group in groups if members[group].any()):
        n, means[group], sd = describe(stack.values[members[group]])
        yield group_map(group, None, members[group], mean=means[group], sd=sd, n=n)
    reference, *others = groups
    for group in (group for group in others if {group, reference} <= means.keys()):
        both = members[group] | members[reference]
        test = permutation_test(
            stack.values[both], rows.people[chosen[both]], members[group][both],
            settings.permutations, settings.seed,
        )  # fmt: skip
        difference = means[group] - means[reference]
        yield group_map(group, reference, both, difference=difference, t=test.t, p=test.p)


def _with_palettes(maps: list[GroupMap]) -> list[GroupMap]:
    """All means of a quantity get one scale, and so do all its differences."""

    def kind(one: GroupMap) -> tuple[str, bool]:
        return one.quantity, one.reference is not None

    palettes = {
        (quantity, compared): fitted_palette(
            [one.shown for one in maps if kind(one) == (quantity, compared)],
            signed=compared or quantity.endswith(CHANGE),
            from_zero=quantity == "thickness",
        )
        for quantity, compared in set(map(kind, maps))
    }
    return [replace(one, palette=palettes[kind(one)]) for one in maps]
