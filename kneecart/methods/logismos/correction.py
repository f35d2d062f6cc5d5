"""Make the surfaces pass through points that the user has placed.

A point changes the costs of the columns around it, and the graph is solved again, so all its
constraints still hold. The paper shows such guidance in section VI-D without saying how it works.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.labels.findings import Finding, FindingKind
from kneecart.methods.logismos.columns import BONE_NODES, CENTRE, NODES, STEP, Columns
from kneecart.methods.logismos.joint import JointGraph
from kneecart.shape.mesh import Mesh

FARTHEST = 1.5  # mm from a column
RADIUS = 2.5  # mm; the SD of the patch that a point takes along
PULL, PIN = 3.0, 200.0  # costs per mm
TOLERANCE = 0.7  # mm


@dataclass(frozen=True)
class Pin:
    """A user's point, and the node that a surface must take because of it."""

    point: Array
    outer: bool
    """Whether that is the cartilage's outer surface, and not the bone's."""
    bone: int
    column: int
    node: int

    def patch(self, columns: Columns) -> Array:
        """Weigh how much each of the bone's columns follows the point: 1 at it, 0 far from it."""
        away = np.linalg.norm(
            columns.points[:, CENTRE] - columns.points[self.column, CENTRE], axis=1
        )
        return np.exp(-0.5 * (away / RADIUS) ** 2) * (away < 2.5 * RADIUS)


def make_pins(bones: Mapping[int, Columns], points: Array | None, *, outer: bool) -> list[Pin]:
    """Tie each of the `points` `(n, 3)`, in mm, to its nearest node.

    A point between two bones goes to the one whose surface it would move less. One that is
    `FARTHEST` or more from every node is refused.
    """
    pins = []
    for number, point in enumerate([] if points is None else points, 1):
        choices = []
        for bone, columns in bones.items():
            away = np.linalg.norm(
                columns.points[:, : None if outer else BONE_NODES] - point, axis=2
            )
            column, node = map(int, np.unravel_index(away.argmin(), away.shape))
            layer = STEP * columns.cartilage[column].astype(float).sum() * outer
            if away.min() < FARTHEST:
                choices.append((abs(NODES[node] - layer), Pin(point, outer, bone, column, node)))
        if not choices:
            kind, reach = ("Cartilage", NODES[-1]) if outer else ("Bone", NODES[BONE_NODES - 1])
            raise KneeCartError(
                f"{kind} point {number} is out of reach: a surface can move from {-NODES[0]:.1f} "
                "mm "
                f"inside to {reach:.1f} mm outside the bone that was found."
            )
        pins.append(min(choices, key=lambda choice: choice[0])[1])
    return pins


def allow_cartilage(bones: Mapping[int, Columns], pins: list[Pin]) -> dict[int, Columns]:
    """Mark the columns around each cartilage point as covered, so that they can have a layer."""
    result = dict(bones)
    for pin in (pin for pin in pins if pin.outer):
        columns = result[pin.bone]
        result[pin.bone] = replace(columns, covered=columns.covered | (pin.patch(columns) > 0))
    return result


def apply_pins(graph: JointGraph, pins: list[Pin]) -> Array:
    """Add to the graph's costs, in place, a pull towards each pin's node.

    The pin's own column is held there, and those around it are drawn along. Returns a mask of the
    graph's columns that are held.
    """
    held = np.zeros(len(graph.costs), bool)
    for pin in pins:
        columns = (graph.outer if pin.outer else graph.inner)[pin.bone]
        pulls = PULL * pin.patch(graph.bones[pin.bone])
        pulls[pin.column] = PIN
        nodes = graph.outwards(np.arange(len(NODES)), pin.bone)
        graph.costs[columns] += pulls[:, None] * STEP * np.abs(nodes - pin.node)
        held[columns[pin.column]] = True
    return held


def report_missed_points(
    pins: list[Pin], surfaces: Mapping[int, tuple[Mesh, Mesh]]
) -> tuple[Finding, ...]:
    """Warn of points that the surfaces miss, as they contradict others or the constraints."""
    count = sum(surfaces[p.bone][p.outer].distances(p.point[None])[0] > TOLERANCE for p in pins)
    message = (
        f"The surfaces miss {count} of the {len(pins)} points by over {TOLERANCE} mm: those "
        "contradict other points, or the limits on smoothness and thickness."
    )
    return (Finding(FindingKind.POINTS_MISSED, message),) if count else ()
