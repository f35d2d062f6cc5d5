"""Training patches for the two networks, simulated as they are needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np

from kneecart.anatomy.fields import Anatomy
from kneecart.anatomy.mean_knee import fit_bone_pose, mean_knee
from kneecart.image.intensity import typical_signal
from kneecart.image.volume import Array, Grid
from kneecart.io.network_layout import Layout
from kneecart.labels.classes import Classes, with_background
from kneecart.labels.structures import BONES, FEMUR, TIBIA
from kneecart.learning.folding import Patch, compress, fold
from kneecart.methods.auto.hints import articular_map, blur_hints
from kneecart.simulate.acquisition import acquire
from kneecart.simulate.canvas import Canvas
from kneecart.simulate.contrast import random_contrast
from kneecart.simulate.render import TISSUES, Scene, random_pose

# Those that training makes patches for.
COARSE = Layout((2.0, 2.0, 2.0), ("signal over tissue",), Classes(TISSUES.keys[:6]))
FINE = Layout(
    (0.5, 0.5, 0.7),
    ("signal over cartilage", "femur", "tibia", "patella", "articular femur", "articular tibia"),
    TISSUES,
)

COARSE_SHAPE, FINE_SHAPE = (80, 64, 64), (64, 64, 48)
COARSE_SEQUENCES = {"dess": 0.32, "spgr": 0.12, "pd": 0.28, "t2": 0.14, "unsuppressed": 0.14}
FINE_SEQUENCES = {
    "dess": 0.52, "spgr": 0.08, "pd": 0.15, "spin-lock": 0.14, "t2": 0.05, "unsuppressed": 0.06,
}  # fmt: skip
# The chance that a fine patch lies on the femur, its cartilage, the tibia, and so on. Knees whose
# cartilage is drawn coarsely teach the bones and the menisci.
FINELY_DRAWN, COARSELY_DRAWN = (0.04, 0.36, 0.03, 0.37, 0.02, 0.18), (0.3, 0, 0.2, 0.38, 0.12, 0)
POOL_SIZE, USES_OF_A_SCENE = 48, 3


@dataclass(frozen=True)
class Knees:
    """The anatomy to learn from."""

    finely_drawn: Sequence[Anatomy]
    coarsely_drawn: Sequence[Anatomy]

    def pick(self, rng: np.random.Generator, coarse_chance: float) -> tuple[Anatomy, bool]:
        """One knee, and whether its cartilage is drawn coarsely."""
        coarse = bool(self.coarsely_drawn) and rng.random() < coarse_chance
        group = self.coarsely_drawn if coarse else self.finely_drawn
        return group[int(rng.integers(len(group)))], coarse


class PatchSource(Protocol):
    """A painted piece of a knee that can be scanned again and again."""

    def patch(self) -> Patch:
        """Another scan of it."""


class PatchPool:
    """Draws patches from the latest scenes, since a scene costs more than learning from it."""

    def __init__(self, make: Callable[[np.random.Generator], PatchSource]) -> None:
        self._make = make
        self._scenes: list[PatchSource] = []
        self._drawn = 0

    def __call__(self, rng: np.random.Generator) -> Patch:
        """The next patch."""
        self._drawn += 1
        if len(self._scenes) < POOL_SIZE or self._drawn % USES_OF_A_SCENE == 0:
            self._scenes = [*self._scenes[1 - POOL_SIZE :], self._make(rng)]
            return self._scenes[-1].patch()
        return self._scenes[int(rng.integers(POOL_SIZE))].patch()


class CoarseScene:
    """Most of a knee, at the coarse network's spacing."""

    def __init__(self, knees: Knees, rng: np.random.Generator) -> None:
        centre = rng.normal([0, 0, 10], [10, 12, 16]) * (3 if rng.random() < 0.12 else 1)
        tilt = 18 if rng.random() < 0.35 else 8
        self.canvas = canvas = Canvas(
            Grid.around(centre, COARSE_SHAPE, COARSE.spacing, random_pose(rng, tilt, 0.08)),
            rng,
        )
        self.sequence = _pick(COARSE_SEQUENCES, rng)
        scene = Scene(knees.pick(rng, 0.55)[0], canvas, random_contrast(self.sequence, rng), 0.3)
        self.shares = scene.paint()[: len(COARSE.classes.keys)]
        if canvas.chance(0.04):
            _paint_no_knee(canvas)
            self.shares[:] = 0
        self.image = canvas.image
        self.lateral = np.clip(0.5 - canvas.lift(canvas.guide[0]) / 16, 0, 1)

    def patch(self) -> Patch:
        """One more target channel holds 1 on the knee's lateral side and 0 on its medial."""
        canvas, rng = self.canvas, self.canvas.rng
        canvas.image = self.image.copy()
        if canvas.chance(0.25):
            _wrap_around(canvas)
        image = acquire(canvas, _voxel_size(self.sequence, rng), canvas.between(0.005, 0.05))
        floor = canvas.between(0, 0.15) if canvas.chance(0.85) else canvas.between(0.15, 0.7)
        image = np.sqrt(image**2 + floor**2)  # of averaged Rician noise
        image -= image.min() * canvas.between(0, 1)
        seen = _field_of_view(canvas, chance=0.55, most=0.24)
        level = typical_signal(image[::2, ::2, ::2][seen[::2, ::2, ::2]])
        signal = compress(image * seen / (level * float(np.exp(rng.normal(0, 0.15)))))
        target = np.concatenate([with_background(self.shares * seen), self.lateral[None]])
        mirror = slice(None, None, rng.choice([-1, 1]))
        return fold(signal[None, ..., mirror]), fold(target[..., mirror])


class FineScene:
    """A piece of a knee, at the fine network's spacing."""

    def __init__(self, knees: Knees, rng: np.random.Generator) -> None:
        anatomy, coarse = knees.pick(rng, 0.16)
        places = _places(anatomy)[rng.choice(6, p=COARSELY_DRAWN if coarse else FINELY_DRAWN)]
        # Some patches stray deep into a bone or a muscle, where the network sees no surface.
        stray = 18 if rng.random() < 0.07 else 4
        centre = places[rng.integers(len(places))] + rng.normal(0, stray, 3)
        axes = random_pose(rng, 13 if rng.random() < 0.3 else 7, 0.07)
        canvas = Canvas(Grid.around(centre, FINE_SHAPE, FINE.spacing, axes), rng)
        self.sequence = _pick(FINE_SEQUENCES, rng)
        self.scene = Scene(anatomy, canvas, random_contrast(self.sequence, rng), wear=0.14)
        self.blocks = Canvas(canvas.grid.crop((slice(None, None, 2),) * 3), rng)
        poses = {bone: pose.copy() for bone, pose in _poses(anatomy).items()}
        for pose in poses.values():
            pose[:3, 3] += rng.normal(0, 1.5, 3)
        self.articular = [articular_map({b: p}, self.blocks.grid) for b, p in poses.items()]

    def patch(self) -> Patch:
        """With new cartilage, defects, artefacts and hints."""
        canvas, rng = self.scene.canvas, self.scene.canvas.rng
        shares = self.scene.paint(holes=rng.choice(3, p=[0.68, 0.22, 0.1]))
        noise = canvas.between(0.01, 0.12) if canvas.chance(0.95) else canvas.between(0.12, 0.35)
        motion = canvas.between(0.1, 1.2) if canvas.chance(0.05) else 0.0
        image = acquire(canvas, _voxel_size(self.sequence, rng), noise, motion)
        # Segmenting divides by the level of the femoral cartilage nearby, which it has to estimate.
        # Thin or worn cartilage makes that estimate too low more often than too high.
        femoral = image[shares[1] > 0.5]
        level = float(np.percentile(femoral, 55)) if len(femoral) > 500 else 1.0
        image /= level ** canvas.between(0.5, 1) * float(np.exp(rng.normal(-0.06, 0.18)))
        hints = blur_hints(np.stack([*self._spoilt_bones(), *self.articular]))
        if canvas.chance(0.2):
            seen = _field_of_view(canvas, chance=0.2, most=0.4)
            image, shares, hints = image * seen, shares * seen, hints * seen[::2, ::2, ::2]
        mirror = slice(None, None, rng.choice([-1, 1]))
        signal = fold(compress(image)[None, ..., mirror])
        inputs = np.concatenate([signal, hints[..., mirror]])
        return inputs, fold(with_background(shares)[..., mirror])

    def _spoilt_bones(self) -> list[Array]:
        """In place of the coarse network's, and often worse, so that edges come from the scan."""
        blocks, skeleton = self.blocks, self.scene.skeleton
        error = blocks.between(0.5, 2) if blocks.chance(0.6) else blocks.between(2, 5)
        hints = []
        for bone in BONES:
            distance = skeleton.covered[bone][::2, ::2, ::2] + skeleton.bone[bone][::2, ::2, ::2]
            offset = blocks.noise(blocks.between(8, 30)) + 0.4 * blocks.rng.standard_normal()
            distance = distance / 2 + error * offset
            hints.append(np.clip(0.5 - distance / blocks.between(2, 7), 0, 1))
        return hints


@cache
def _poses(anatomy: Anatomy) -> dict[int, Array]:
    return {b: fit_bone_pose(anatomy.surface_of(b), b, mean_knee()).matrix for b in (FEMUR, TIBIA)}


@cache
def _places(anatomy: Anatomy) -> list[Array]:
    """For each bone, points on its surface and points in its cartilage."""
    places = []
    for bone, shape in anatomy.shapes.items():
        surface, cartilage = anatomy.surface_of(bone), shape.cartilage.stored
        plate = cartilage.grid.points(np.argwhere(cartilage.array <= 0))
        places += [surface, plate if len(plate) else surface]
    return places


def _pick(weights: dict[str, float], rng: np.random.Generator) -> str:
    return str(rng.choice(list(weights), p=list(weights.values())))


def _voxel_size(sequence: str, rng: np.random.Generator) -> Array:
    if sequence == "spin-lock":  # a long echo train blurs more than its voxel size says
        return rng.uniform([0.6, 0.6, 1.0], [1.1, 1.1, 2.0])
    thick = rng.random() < (0.07 if sequence in ("dess", "spgr") else 0.5)
    voxel = np.full(3, rng.uniform(0.3, 0.7))
    slices = rng.uniform(2, 5.2) if thick else 0.3 + 1.6 * rng.random() ** 1.3
    voxel[rng.choice(3, p=[0.08, 0.14, 0.78])] = slices
    return voxel


def _field_of_view(canvas: Canvas, chance: float, most: float) -> Array:
    """Which voxels the scan reaches; the rest are padding."""
    seen = np.ones(canvas.grid.shape, bool)
    for axis, count in enumerate(seen.shape):
        for view in (np.moveaxis(seen, axis, 0), np.moveaxis(seen, axis, 0)[::-1]):
            if canvas.chance(chance):
                view[: int(count * canvas.between(0, most))] = False
    return seen


def _wrap_around(canvas: Canvas) -> None:
    """Tissue beyond one edge folds in at the other."""
    view = np.moveaxis(canvas.image, canvas.rng.integers(3), 0)[:: canvas.rng.choice([-1, 1])]
    depth, start = canvas.rng.integers(4, 16), canvas.rng.integers(1, 10)
    fading = np.linspace(1, canvas.between(0, 1), depth, dtype=np.float32)[:, None, None]
    view[:depth] += canvas.between(0.3, 1) * fading * view[-start - depth : -start]


def _paint_no_knee(canvas: Canvas) -> None:
    canvas.image[:] = canvas.between(0, 1)
    for _ in range(canvas.rng.integers(6)):
        size = canvas.between(6, 50)
        level = (canvas.between(-0.5, 1.2) - canvas.noise(size)) * size
        canvas.fill(level, canvas.between(0, 1.3) * canvas.texture(0.15))
