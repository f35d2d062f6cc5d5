"""How cartilage and its defects look in a scan.

Healthy cartilage is far from even: it brightens from the bone to the surface, with the angle of its
fibres to the field, and away from load. All of that is gradual. A defect differs by its sharp rim
and by a filling that is the same from the bone up, so that is what a network must learn to see.

Cartilage fills a few per cent of a canvas, so the arrays here are flat lists of those voxels.
"""

import numpy as np

from kneecart.image.volume import Array
from kneecart.labels.structures import BONES, FEMUR, TIBIA
from kneecart.simulate.canvas import Canvas
from kneecart.simulate.contrast import Contrast
from kneecart.simulate.skeleton import Skeleton

LIKE_CARTILAGE = (0.65, 1.22)
"""A filling with a plate's shape and this much of its signal cannot be told from it."""
OUTLINE_SHIFT = 0.15
"""The mm by which experts draw both edges of a plate further out than their middle greys. They
start where the signal is plainly there, and take in the blurred rim at the surface."""
FULL_THICKNESS = 0.45  # mm; where less cartilage is left, the bone counts as bare


class CartilageLayer:
    """The voxels that unworn cartilage would fill, to be painted once or in many ways."""

    def __init__(self, canvas: Canvas, skeleton: Skeleton) -> None:
        outermost = np.minimum(skeleton.to_unworn, skeleton.to_surface)
        reach = canvas.voxel / 2 + OUTLINE_SHIFT
        self.voxels = np.flatnonzero(
            (outermost < np.minimum(reach, skeleton.to_bone - 0.01)) & (skeleton.to_bone > -reach)
        )
        self.bone = np.stack([skeleton.bone[bone].take(self.voxels) for bone in BONES])
        self.covered = np.stack([skeleton.covered[bone].take(self.voxels) for bone in BONES])
        self.unworn = outermost.take(self.voxels)
        self.owner = self.covered.argmin(0)
        """The index in `BONES` of the bone that each voxel lies on."""
        self.height = np.maximum(np.choose(self.owner, self.bone), 0)
        self.thickness = np.choose(self.owner, self.bone - self.covered)
        rise = np.gradient(skeleton.to_bone, canvas.grid.spacing[0], axis=0).take(self.voxels)
        self.cosine = np.clip(rise, -1, 1)
        """Of the angle between the bone's normal and the scanner's field."""
        indices = np.column_stack(np.unravel_index(self.voxels, canvas.grid.shape))
        self.positions = (indices * canvas.grid.spacing).astype(np.float32)

    def paint(self, canvas: Canvas, contrast: Contrast, holes: int = 0) -> tuple[Array, Array]:
        """Paint the cartilage, with so many focal defects, onto soft tissue and bones.

        Returns each listed voxel's share of each bone's cartilage `(3, n)` as experts would outline
        it, and its share of the fluid that fills a full-thickness defect `(n,)`.
        """
        signal, covered = self._signal(canvas, contrast), self.covered.copy()
        fluid = contrast.fluid if canvas.chance(0.9) else contrast.meniscus
        filling = np.full_like(signal, fluid)
        # Left unfilled, a worn patch shows the synovium or the fluid that was painted around it.
        visible = not LIKE_CARTILAGE[0] < fluid < LIKE_CARTILAGE[1]
        filled = np.full(len(signal), visible and canvas.chance(0.92))
        for _ in range(holes):
            self._cut_hole(canvas, contrast, signal, covered, filling, filled)

        solid = canvas.share(self.bone)
        room = np.maximum(1 - solid.sum(0), 1e-6)
        left = _plate_shares(canvas, self.bone, covered).sum(0)
        lost = np.clip(canvas.share(self.unworn) - solid.sum(0) - left, 0, 1)
        lost *= filled & (covered.min(0) > self.unworn + 0.1)
        filling *= np.exp(canvas.between(0, 0.08) * self._noise(canvas, canvas.between(1.5, 8)))

        image = canvas.image.reshape(-1)
        # What is there already is the bone's share and soft tissue; only the latter gives way.
        bony = np.minimum(solid.sum(0) * contrast.cortex, image[self.voxels])
        soft = (image[self.voxels] - bony) * np.clip(1 - (left + lost) / room, 0, 1)
        image[self.voxels] = bony + soft + left * signal + lost * filling
        remaining = np.choose(self.owner, self.bone - covered)
        outlined = _plate_shares(canvas, self.bone - OUTLINE_SHIFT, _as_outlined(covered))
        return outlined, lost * (remaining < FULL_THICKNESS)

    def _noise(self, canvas: Canvas, size: float) -> Array:
        return canvas.noise(size).take(self.voxels)

    def _signal(self, canvas: Canvas, contrast: Contrast) -> Array:
        """Of healthy cartilage, about 1 in the middle of the femur's."""
        on_tibia = self.owner == BONES.index(TIBIA)
        depth = np.clip(self.height / np.maximum(self.thickness, 1.0), 0, 1)
        slope = contrast.layering + canvas.between(0, 0.45) * on_tibia
        slope += canvas.between(0, 0.3) * self._noise(canvas, canvas.between(8, 20))
        # Tibial cartilage goes on brightening up to its surface, and the others level off.
        power = np.where(on_tibia, canvas.between(0.8, 2.4), canvas.between(0.3, 1.1))
        logarithm = np.maximum(slope, -0.15) * (depth ** power.astype(np.float32) - 0.5**power)
        logarithm = logarithm.astype(np.float32)
        logarithm -= canvas.between(-0.03, 0.3) * on_tibia
        logarithm += canvas.between(0.02, 0.1) * self._noise(canvas, canvas.between(0.8, 3))
        loss = np.clip(contrast.deep_loss * (1 + 0.4 * self._noise(canvas, 14)), 0, 0.85)
        deep = np.maximum(self.height, 0.2 * canvas.voxel) / canvas.between(0.4, 1.3)
        signal = 1 - loss * np.exp(-(deep ** canvas.between(1, 2)))
        if canvas.oddities:
            logarithm += self._unevenness(canvas, depth)
            if canvas.chance(0.1 + contrast.deep_loss):
                signal *= self._radial_zone(canvas, contrast, depth)
        signal *= np.exp(logarithm)
        return self._with_surface_line(canvas, contrast, signal)

    def _radial_zone(self, canvas: Canvas, contrast: Contrast, depth: Array) -> Array:
        """Thick cartilage fades into the bone: its deep fibres stand upright, and relax fastest.

        In a long echo train that zone is as dark as the bone, most of all on the tibia.
        """
        on_tibia = self.owner == BONES.index(TIBIA)
        loss = canvas.between(0, 0.45) + canvas.between(0, 0.3) * on_tibia
        loss += max(contrast.deep_loss - 0.5, 0) * (0.6 + on_tibia)
        loss *= np.clip(self.thickness / 2 - 0.3 + 0.3 * self._noise(canvas, 14), 0, 1.1)
        return 1 - np.minimum(loss, 0.85) * np.exp(-((depth / canvas.between(0.25, 0.55)) ** 2))

    def _unevenness(self, canvas: Canvas, depth: Array) -> Array:
        """The logarithm of the gradual changes along a healthy plate."""
        change = canvas.between(0.02, 0.16) * self._noise(canvas, canvas.between(10, 25))
        if canvas.chance(0.7):  # the magic angle: fibres at 55 degrees to the field are brightest
            change += canvas.between(0, 0.22) * (1 - np.abs(3 * self.cosine**2 - 1))
        if canvas.chance(0.4):  # the radial zone, or the ringing of both edges, as a band
            band = np.exp(-(((depth - canvas.between(0.3, 0.7)) / canvas.between(0.12, 0.3)) ** 2))
            change += band * (canvas.between(-0.3, 0.15) + 0.12 * self._noise(canvas, 9))
        if canvas.chance(0.55):  # where its fibres run along the field it is as dark as a meniscus
            level = self._noise(canvas, canvas.between(7, 18)) - canvas.between(0.4, 1.4)
            patches = np.clip(level * canvas.between(0.6, 1.6), 0, 1) * canvas.between(0.3, 0.9)
            change -= patches * (1 - canvas.between(0, 0.8) * depth**2)
        return change

    def _with_surface_line(self, canvas: Canvas, contrast: Contrast, signal: Array) -> Array:
        """Experts' outlines take in the film of fluid, or the dark line, at the surface."""
        to_surface = self.covered.min(0)
        femur = BONES.index(FEMUR)
        gap = self.covered[femur] + np.delete(self.covered, femur, 0).min(0)
        touching = np.clip(1.5 - gap, 0, 1)
        for where, widest, wet in ((touching, 1.3, 0.55), (1 - touching, 0.7, 0.15)):
            if canvas.chance(0.75):
                bright = canvas.chance(wet)
                line = contrast.fluid if bright else canvas.between(0.3, 0.8)
                patchy = np.clip(canvas.between(0.2, 0.8) + 0.45 * self._noise(canvas, 10), 0, 1)
                film = canvas.sheet(to_surface, canvas.between(0.2, widest if bright else 0.8))
                if bright:  # they give it to the femur, or to neither plate
                    film *= np.where(self.owner == BONES.index(TIBIA), 0.3, 1)
                signal += film * where * patchy * (min(line, 2.2) - signal)
        return signal

    def _cut_hole(
        self, canvas: Canvas, contrast: Contrast, signal: Array, covered: Array, filling: Array,
        filled: Array,
    ) -> None:  # fmt: skip
        """Thin `covered` around one place, and give the hole its `filling`, all in place."""
        candidates = np.flatnonzero((self.thickness > 1.1) & (self.covered.min(0) < 0))
        if not len(candidates):
            return
        centre = candidates[canvas.rng.integers(len(candidates))]
        owner = self.owner[centre]
        offsets = (self.positions - self.positions[centre]) * canvas.rng.uniform(0.75, 1.3, 3)
        radius = canvas.between(2.5, 11)
        beyond = np.linalg.norm(offsets, axis=1).astype(np.float32) - radius
        beyond += canvas.between(0, 0.25) * radius * self._noise(canvas, radius)
        kept = np.clip(0.5 + beyond / np.exp(canvas.between(-1.5, 1.0)), 0, 1)
        if canvas.chance(0.2):  # a partial-thickness defect
            kept = np.maximum(kept, canvas.between(0.3, 0.7))
        inside = (kept < 1) & (self.owner == owner)
        if not inside.any():
            return
        around = float(np.percentile(signal[inside], 60))
        fluid = contrast.fluid
        if LIKE_CARTILAGE[0] < fluid / around < 1.35 or (fluid > 1 and canvas.chance(0.4)):
            fluid = around * (canvas.between(1.35, 2) if fluid > 0.9 else canvas.between(0.3, 0.6))
        covered[owner] += (1 - kept) * (self.bone[owner] - covered[owner])
        filling[inside], filled[inside] = fluid, True


def _plate_shares(canvas: Canvas, bone: Array, covered: Array) -> Array:
    """Each plate's share of a voxel `(3, n)`, from the distances to its two surfaces."""
    solid = canvas.share(bone)
    plates = np.maximum(canvas.share(covered) - solid, 0)
    room = np.maximum(1 - solid.sum(0), 0)
    return plates * np.minimum(room / np.maximum(plates.sum(0), 1e-6), 1)


def _as_outlined(covered: Array) -> Array:
    """The distances to the plates' surfaces as experts draw them. Plates that touch stay put."""
    drawn = covered - OUTLINE_SHIFT
    femur = BONES.index(FEMUR)
    others = [index for index in range(len(BONES)) if index != femur]
    drawn[others] = np.maximum(drawn[others], (covered[others] - covered[femur]) / 2)
    drawn[femur] = np.maximum(drawn[femur], (covered[femur] - covered[others].min(0)) / 2)
    return drawn
