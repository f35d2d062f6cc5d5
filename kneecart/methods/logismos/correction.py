"""Make the surfaces pass through points that the user has placed (paper, VI-D)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.labels.findings import Finding, FindingKind
from kneecart.methods.logismos.columns import BONE_NODES, CENTRE, NODES, STEP, Columns
from kneecart.methods.logismos.joint import Joint
from kneecart.shape.mesh import Mesh

FARTHEST = 1.5  # mm from a column
RADIUS = 2.5  # mm; the SD of the patch that a point takes along
PULL, PIN = 3.0, 200.0  # costs per mm
TOLERANCE = 0.7  # mm


@dataclass(frozen=True)
class Pin:
    """A point, and the node of a bone's inner or outer surface that it chooses."""

    point: Array
    outer: bool
    bone: int
    column: int
    node: int

    def patch(self, own: Columns) -> Array:
        """How much each column is taken along."""
        away = np.linalg.norm(own.points[:, CENTRE] - own.points[self.column, CENTRE], axis=1)
        return np.exp(-0.5 * (away / RADIUS) ** 2) * (away < 2.5 * RADIUS)


def pins_of(bones: Mapping[int, Columns], points: Array | None, *, outer: bool) -> list[Pin]:
    """A point between two bones belongs to the one whose own surface it would move less."""
    pins = []
    for number, point in enumerate([] if points is None else points, 1):
        choices = []
        for bone, own in bones.items():
            away = np.linalg.norm(own.points[:, : None if outer else BONE_NODES] - point, axis=2)
            column, node = map(int, np.unravel_index(away.argmin(), away.shape))
            layer = STEP * own.cartilage[column].astype(float).sum() * outer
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


def opened(bones: Mapping[int, Columns], pins: list[Pin]) -> dict[int, Columns]:
    """Let cartilage be where points ask for it."""
    result = dict(bones)
    for pin in (pin for pin in pins if pin.outer):
        own = result[pin.bone]
        result[pin.bone] = replace(own, covered=own.covered | (pin.patch(own) > 0))
    return result


def pin_down(joint: Joint, pins: list[Pin]) -> Array:
    """Change the costs, and return the graph's columns that the points hold."""
    held = np.zeros(len(joint.costs), bool)
    for pin in pins:
        columns = (joint.outer if pin.outer else joint.inner)[pin.bone]
        pulls = PULL * pin.patch(joint.bones[pin.bone])
        pulls[pin.column] = PIN
        nodes = joint.outwards(np.arange(len(NODES)), pin.bone)
        joint.costs[columns] += pulls[:, None] * STEP * np.abs(nodes - pin.node)
        held[columns[pin.column]] = True
    return held


def missed(pins: list[Pin], surfaces: Mapping[int, tuple[Mesh, Mesh]]) -> tuple[Finding, ...]:
    """Points that contradict each other, or the constraints."""
    count = sum(surfaces[p.bone][p.outer].distances(p.point[None])[0] > TOLERANCE for p in pins)
    message = (
        f"The surfaces miss {count} of the {len(pins)} points by over {TOLERANCE} mm: those "
        "contradict other points, or the limits on smoothness and thickness."
    )
    return (Finding(FindingKind.POINTS_MISSED, message),) if count else ()
