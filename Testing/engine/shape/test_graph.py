import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import broken

from kneecart.shape.graph import Constraints, InfeasibleError, optimal_nodes


def brute_force(costs, constraints):
    choices = np.array(list(itertools.product(range(costs.shape[1]), repeat=len(costs))))
    allowed = (
        choices[:, constraints.first] - choices[:, constraints.second] <= constraints.most
    ).all(1)
    return costs[np.arange(len(costs)), choices[allowed]].sum(1).min(initial=np.inf)


def total(costs, nodes):
    return costs[np.arange(len(costs)), nodes].sum()


def assert_solved_as_by_brute_force(costs, constraints):
    best = brute_force(costs, constraints)
    if best == np.inf:
        with pytest.raises(InfeasibleError):
            optimal_nodes(costs, constraints)
    else:
        nodes = optimal_nodes(costs, constraints)
        assert (broken(constraints, nodes), total(costs, nodes)) == (0, best)


def layered_object(first, columns, rng):
    """A ring of columns with two surfaces."""
    inner = first + np.arange(columns)
    outer, step = inner + columns, rng.integers(0, 3)
    smoothness = [
        Constraints.between([ring, np.roll(ring, 1)], -step, step) for ring in (inner, outer)
    ]
    return [
        *smoothness,
        Constraints.between([outer, inner], rng.integers(0, 2), rng.integers(1, 4)),
    ]


@pytest.mark.parametrize("seed", range(40))
def test_one_object_has_the_optimum_of_brute_force(seed):
    rng = np.random.default_rng(seed)
    costs, constraints = (
        rng.integers(-20, 20, (6, 5)).astype(float),
        Constraints.joined(layered_object(0, 3, rng)),
    )
    assert_solved_as_by_brute_force(costs, constraints)


@pytest.mark.parametrize("seed", range(40))
def test_two_objects_with_forbidden_nodes_have_it_too_or_none(seed):
    rng = np.random.default_rng(seed)
    costs = rng.integers(0, 50, (8, 4)).astype(float)
    costs[rng.integers(8, size=2), rng.choice([0, -1], 2)] = np.inf
    contact = Constraints(np.array([2, 3]), np.array([4, 5]), rng.integers(-2, 3, 2))
    constraints = Constraints.joined(
        [*layered_object(0, 2, rng), *layered_object(4, 2, rng), contact]
    )
    assert_solved_as_by_brute_force(costs, constraints)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e12])
def test_costs_of_any_size_do_not_wrap(scale):
    rng = np.random.default_rng(1)
    costs, constraints = rng.random((6, 5)) * scale, Constraints.joined(layered_object(0, 3, rng))
    costs = costs.round() if scale > 1 else costs
    found = total(costs, optimal_nodes(costs, constraints))
    assert found == pytest.approx(brute_force(costs, constraints), abs=0.05 * scale)


@st.composite
def graph_problems(draw):
    """Any constraints, also repeated or on one column, and columns with unusable ends."""
    columns, nodes = draw(st.integers(2, 5)), draw(st.integers(2, 5))
    row = st.lists(st.integers(-30, 30), min_size=nodes, max_size=nodes)
    costs = np.array([draw(row) for _ in range(columns)], float)
    for column in costs:
        low = draw(st.integers(0, 1))
        column[:low] = column[max(nodes - draw(st.integers(0, 1)), low + 1) :] = np.inf
    index = st.integers(0, columns - 1)
    limits = draw(st.lists(st.tuples(index, index, st.integers(-1, 3)), max_size=8))
    return costs, Constraints(*np.array(limits, int).reshape(-1, 3).T)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(graph_problems())
def test_any_problem_has_the_optimum_of_brute_force_or_is_refused(problem):
    assert_solved_as_by_brute_force(*problem)
