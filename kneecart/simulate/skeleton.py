"""One random variant of a knee's bones, cartilage and menisci."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from kneecart.anatomy.fields import Anatomy
from kneecart.image.volume import Array, Grid
from kneecart.labels.structures import BONES, FEMUR, PATELLA, TIBIA
from kneecart.simulate.canvas import Canvas
from kneecart.simulate.menisci import invent_menisci

THICKENING = {FEMUR: (-0.1, 0.2), TIBIA: (-0.2, 0.15), PATELLA: (-0.12, 0.2)}
"""The range of the logarithm of a plate's thickness over that in its label map. Other groups draw
the femoral cartilage thicker than those maps do, and the tibial thinner."""


@dataclass(frozen=True)
class Skeleton:
    """Signed distances in mm on the canvas, negative inside. The dictionaries are by bone."""

    bone: dict[int, Array]
    covered: dict[int, Array]
    """To the bone with its cartilage."""
    to_menisci: Array
    to_cartilage: Array
    """To where the cartilage was before any wear."""
    to_unworn: Array
    """To the nearest bone or cartilage before any wear."""

    @cached_property
    def to_bone(self) -> Array:
        """To the nearest bone."""
        return _least(*self.bone.values())

    @cached_property
    def to_surface(self) -> Array:
        """To the nearest bone or cartilage."""
        return _least(*self.covered.values())


def vary_skeleton(anatomy: Anatomy, canvas: Canvas, wear: float) -> Skeleton:
    """Bend, swell and wear a knee. `wear` is the chance that a bone loses some or all cartilage."""
    swelling = canvas.between(0, 0.9 if canvas.oddities else 0.3) * canvas.noise(22)
    if canvas.oddities and canvas.chance(0.25):  # the bone under arthritic cartilage is uneven
        bumps = canvas.between(0.1, 0.45) * canvas.noise(canvas.between(3, 7))
        bumps *= np.clip(canvas.noise(20), 0, 1.5)
    else:
        bumps = np.zeros_like(swelling)
    grids = {label: canvas.grid.moved(_joint_motion(label, canvas)) for label in BONES}
    bone, covered, to_cartilage, unworn = {}, {}, [], []
    for label, shape in anatomy.shapes.items():
        # Each plate varies alone, or the line between two that touch could be guessed unseen.
        factor = np.exp(
            canvas.between(*THICKENING[label]) + canvas.between(0, 0.15) * canvas.noise(14)
        )
        inner = shape.bone.on(grids[label])
        thickness = np.maximum(inner - shape.covered.on(grids[label]), 0) * factor
        bump = np.clip(bumps, -0.5 * thickness, 0.5 * thickness)
        bone[label], thickness = inner + swelling - bump, thickness - bump
        unworn.append(bone[label] - thickness)
        if canvas.chance(wear):
            kept, settled = _wear(canvas)
            bone[label] -= thickness * settled
            thickness *= kept
        covered[label] = bone[label] - thickness
        to_cartilage.append(shape.cartilage.on(grids[label]))
    # Plates that now overlap meet half way, as they do under load.
    for other in (TIBIA, PATELLA):
        middle = (covered[FEMUR] - covered[other]) / 2
        covered[FEMUR] = np.maximum(covered[FEMUR], middle)
        covered[other] = np.maximum(covered[other], -middle)
    if canvas.oddities and canvas.chance(0.15):  # unless a film of fluid keeps them apart
        film = np.maximum(canvas.between(0.1, 0.5) + 0.2 * canvas.noise(12), 0)
        parted = np.maximum(covered[TIBIA], film - covered[FEMUR])
        covered[TIBIA] = np.minimum(parted, np.maximum(bone[TIBIA] - 0.6, covered[TIBIA]))
    bone = {label: np.maximum(bone[label], covered[label]) for label in BONES}
    to_unworn = _least(*unworn)
    menisci = _menisci(anatomy, canvas, grids[TIBIA], unworn[0] + unworn[1])
    clearance = canvas.between(-0.4, 0.3) + canvas.between(0, 0.35) * canvas.noise(10)
    menisci = np.maximum(menisci, np.maximum(clearance, 0) - to_unworn)
    return Skeleton(bone, covered, menisci, _least(*to_cartilage), to_unworn)


def _menisci(anatomy: Anatomy, canvas: Canvas, grid: Grid, gap: Array) -> Array:
    """Signed distance to the menisci, which move with the tibia. They may overlap the cartilage."""
    if not anatomy.menisci:
        return invent_menisci(canvas, gap, anatomy.landmarks.size)
    distance = anatomy.menisci[canvas.rng.integers(len(anatomy.menisci))].on(grid)
    distance += canvas.between(0, 0.4) * canvas.noise(10) - canvas.between(-0.1, 0.6)
    if canvas.oddities and canvas.chance(0.12):  # macerated or resected
        distance = np.maximum(distance, (canvas.noise(18) - 0.7) * 8)
    return distance


def _wear(canvas: Canvas) -> tuple[Array, Array | float]:
    """The shares of the thickness that stay cartilage, and that close as the joint narrows."""
    if canvas.chance(0.25):  # even thinning
        kept = np.clip(canvas.between(0.4, 0.8) + 0.15 * canvas.noise(18), 0, 1)
        return kept, 1 - kept
    intact = canvas.between(0.3, 1.8) if canvas.chance(0.45) else canvas.between(-2, 0.3)
    size = canvas.between(6, 24)
    level = intact - canvas.noise(size)
    kept = np.clip(level * np.exp(canvas.between(0, 2.8)), 0, 1)
    if size > 11 and canvas.chance(0.5):  # only a wide defect lets the other bone sink in
        return kept, np.clip(0.6 - level, 0, 1 - kept) * canvas.between(0.6, 1)
    return kept, 0.0


def _least(first: Array, second: Array, third: Array) -> Array:
    return np.minimum(np.minimum(first, second), third)


def _joint_motion(bone: int, canvas: Canvas) -> Array:
    """From the canvas to where this bone was in its label map."""
    motion = np.eye(4)
    if bone == TIBIA and canvas.oddities and canvas.chance(0.4):
        pivot = np.array([0, 0, 30.0])  # centre of the femur's distal curvature
        angles = [-canvas.between(-5, 14), 0, canvas.between(-5, 5)]
        motion[:3, :3] = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
        motion[:3, 3] = pivot - motion[:3, :3] @ pivot + [0, 0, canvas.between(-0.3, 1)]
    if bone == PATELLA and canvas.chance(0.4):
        motion[:3, 3] = [canvas.between(-1, 2), canvas.between(0, 3), canvas.between(-4, 4)]
    return motion
