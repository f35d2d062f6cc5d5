"""Optimal surfaces by one minimum cut (Li et al. 2006; Yin et al. 2010, II-B to II-D).

A column is a row of candidate positions, its nodes, on a line through one vertex of a surface.
Every column takes one of its nodes. Smoothness, separation and no-overlap constraints all say the
same thing: one column's node is at most so much higher than another's.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from kneecart.image.volume import Array

INFINITE = 2**30
"""SciPy's capacities are 32-bit and wrap silently, so the finite ones are scaled to sum to less."""
FINEST_COST = 1 / 64  # of the median column's range of costs


class InfeasibleError(ValueError):
    """The constraints contradict each other."""


@dataclass(frozen=True)
class Constraints:
    """Limits `node[first] - node[second] <= most`, as three integer arrays of one length.

    `first` and `second` are columns' numbers, and `node` is the index that a column takes.
    """

    first: Array
    second: Array
    most: Array

    @classmethod
    def between(cls, pairs: ArrayLike, least: int, most: int) -> "Constraints":
        """Require `least <= node[first] - node[second] <= most` of columns `pairs` `(2, n)`."""
        first, second = np.asarray(pairs)
        bounds = np.repeat([most, -least], len(first))
        return cls(np.concatenate([first, second]), np.concatenate([second, first]), bounds)

    @classmethod
    def joined(cls, groups: list["Constraints"]) -> "Constraints":
        """Combine several groups of constraints into one."""
        fields = zip(*(vars(group).values() for group in groups), strict=True)
        return cls(*(np.concatenate(arrays) for arrays in fields))


def optimal_nodes(costs: Array, constraints: Constraints) -> Array:
    """Choose the node of each column so that the constraints hold and the total cost is least.

    `costs` is `(columns, nodes)`, and the result `(columns,)`. A column's usable nodes must be one
    run of finite costs; the others are infinite. Raises `InfeasibleError` if no choice is allowed.

    Each graph node stands for the statement "this column's surface lies at k or higher", and weighs
    the cost at k less that at k - 1. An arc of infinite capacity leads from a statement to one that
    it implies: the node below, or what a constraint demands of another column. An allowed choice is
    then a set of nodes that no such arc leaves, and the lightest one is the source's side of a
    minimum cut (section II-D).

    Whole-numbered costs are solved exactly while their sum fits SciPy's 32-bit capacities. Others
    are rounded to `FINEST_COST`.
    """
    usable = np.isfinite(costs)
    low, high = _feasible_ranges(
        usable.argmax(1), costs.shape[1] - 1 - usable[:, ::-1].argmax(1), constraints
    )
    counts = high - low
    total = int(counts.sum())
    if not total:
        return low
    # The graph's node `start[column] + k` says: this column's surface lies at k or higher.
    start = np.cumsum(counts) - counts - low - 1
    column, k = _ranges(low + 1, counts)
    steps = _integer_steps(np.where(usable, costs, 0), usable, column, k)
    graph_nodes = np.arange(total)
    reached = np.maximum(low[constraints.first], low[constraints.second] + constraints.most)
    arc, level = _ranges(reached + 1, np.maximum(high[constraints.first] - reached, 0))
    stacked = graph_nodes[k > low[column] + 1]
    source, sink = total, total + 1
    gains, losses = graph_nodes[steps < 0], graph_nodes[steps > 0]
    tails = [stacked, start[constraints.first[arc]] + level, np.full(len(gains), source), losses]
    heads = [
        stacked - 1, start[constraints.second[arc]] + level - constraints.most[arc],
        gains, np.full(len(losses), sink),
    ]  # fmt: skip
    capacities = [np.full(len(stacked) + len(arc), INFINITE - 1), -steps[gains], steps[losses]]
    graph = sparse.csr_array(
        (
            np.concatenate(capacities),
            (np.concatenate(tails).astype(np.int32), np.concatenate(heads).astype(np.int32)),
        ),
        (total + 2, total + 2),
    )
    graph.data = np.minimum(graph.data, INFINITE - 1).astype(np.int32)  # repeated arcs were summed
    residual = graph - csgraph.maximum_flow(graph, source, sink).flow
    closure = csgraph.breadth_first_order(residual > 0, source, return_predecessors=False)[1:]
    return low + np.bincount(column[closure], minlength=len(costs))


def _integer_steps(costs: Array, usable: Array, column: Array, k: Array) -> Array:
    """Each node's cost less that of the node below, as integers."""
    steps = costs[column, k] - costs[column, k - 1]
    spread = np.median(
        np.where(usable, costs, -np.inf).max(1) - np.where(usable, costs, np.inf).min(1)
    )
    exact = np.array_equal(steps, np.round(steps))
    unit = 1 if exact else (spread or np.abs(steps).max()) * FINEST_COST
    unit = max(unit, 2 * np.abs(steps).sum() / (INFINITE - 2 * len(steps)))
    return (np.round(costs[column, k] / unit) - np.round(costs[column, k - 1] / unit)).astype(
        np.int64
    )


def _ranges(starts: Array, counts: Array) -> tuple[Array, Array]:
    """For all ranges one after another: which range, and the number in it."""
    which = np.repeat(np.arange(len(counts)), counts)
    return which, np.arange(len(which)) + (starts - np.cumsum(counts) + counts)[which]


def _feasible_ranges(low: Array, high: Array, constraints: Constraints) -> tuple[Array, Array]:
    """Drop the nodes that no solution can use."""
    while (low <= high).all():
        before = low.sum(), high.sum()
        np.minimum.at(high, constraints.first, high[constraints.second] + constraints.most)
        np.maximum.at(low, constraints.second, low[constraints.first] - constraints.most)
        if before == (low.sum(), high.sum()):
            return low, high
    raise InfeasibleError
