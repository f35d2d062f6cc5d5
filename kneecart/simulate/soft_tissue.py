"""Invented soft tissue around a right knee's bones.

Positions are in mm for a femur 80 mm wide: x medial, y posterior, z superior.
"""

import numpy as np
from numpy.typing import ArrayLike

from kneecart.anatomy.fields import Landmarks
from kneecart.image.volume import Array
from kneecart.labels.structures import FEMUR, PATELLA, TIBIA
from kneecart.simulate.canvas import Canvas
from kneecart.simulate.contrast import Contrast
from kneecart.simulate.skeleton import Skeleton

# Centre and radii. Each row's y is measured from the back of the condyles.
MUSCLES = {
    "vastus medialis": ((28, -42, 97), (26, 31, 72)),
    "vastus lateralis": ((-27, -42, 115), (20, 29, 72)),
    "vastus intermedius": ((0, -56, 150), (24, 14, 62)),
    "biceps femoris": ((-33, 2, 85), (14, 19, 78)),
    "semimembranosus": ((14, 20, 100), (20, 19, 78)),
    "sartorius": ((45, 4, 50), (8, 14, 90)),
    "medial gastrocnemius": ((18, 18, -50), (21, 22, 100)),
    "lateral gastrocnemius": ((-19, 14, -40), (17, 17, 88)),
    "popliteus": ((0, -4, -42), (27, 13, 32)),
    "soleus": ((-8, 4, -110), (30, 20, 70)),
    "tibialis anterior": ((-27, -34, -90), (15, 19, 66)),
}


class SoftTissue:
    """Paints the leg from the skin inwards."""

    def __init__(
        self, canvas: Canvas, skeleton: Skeleton, landmarks: Landmarks, contrast: Contrast
    ) -> None:
        self.canvas, self.skeleton, self.marks = canvas, skeleton, landmarks
        self.contrast = contrast
        self.ragged = canvas.noise(canvas.between(5, 10))
        self.grain = canvas.texture(canvas.between(0.08, 0.28))

    def paint(self) -> None:
        """Fill the canvas with everything but the three bones and their cartilage."""
        muscles = self._muscle_bellies()
        self._fat()
        self._strands()
        self._muscles(muscles)
        if self.canvas.oddities:
            self._clutter()
        self._joint_cavity()
        self._ligaments()
        self._menisci()
        if self.canvas.oddities and self.canvas.chance(0.25):
            self._film()
        self._vessels()
        self._fibula()
        self._skin(np.minimum(*muscles))

    def _at(self, positions: ArrayLike, jitter: float = 2.0) -> Array:
        """Scale positions to this knee and shake them."""
        points = np.asarray(positions, float) * self.marks.size
        return points + self.canvas.rng.normal(0, jitter, points.shape)

    def _behind(self, positions: ArrayLike, jitter: float = 2.0) -> Array:
        return self._at(positions, jitter) + np.array([0, self.marks.condyle_back, 0])

    def _solid(self, distance: Array, signal: Array | float, roughness: float = 0.4) -> None:
        if distance.min() < 3:
            self.canvas.fill(self.canvas.lift(distance) + roughness * self.ragged, signal)

    def _muscle_bellies(self) -> tuple[Array, Array]:
        """Two interleaved groups, so that neighbours can differ and have fascia between them."""
        bulk = self.canvas.between(0.85, 1.25) * self.marks.size
        bellies = [
            self.canvas.ellipsoid(
                self._behind(centre, 3.5),
                np.array(radii)
                * [bulk, bulk, self.marks.size]
                * self.canvas.rng.uniform(0.85, 1.15, 3),
            )
            for centre, radii in MUSCLES.values()
        ]
        return np.minimum.reduce(bellies[::2]), np.minimum.reduce(bellies[1::2])

    def _fat(self) -> None:
        canvas, contrast = self.canvas, self.contrast
        canvas.image += contrast.fat * self.grain
        if canvas.chance(0.25):  # fat suppression fails where the field is uneven
            canvas.image *= 1 + np.clip(canvas.noise(45) - 0.7, 0, 1.2)
        for _ in range(2):
            size = canvas.between(5, 12)
            septa = canvas.sheet(
                canvas.noise([2 * size, size, size]) * size, canvas.between(0.2, 1)
            )
            signal = contrast.synovium if canvas.chance(0.6) else contrast.tendon
            canvas.blend(septa * np.clip(0.4 + 0.5 * canvas.noise(10), 0, 1), signal)

    def _strands(self) -> None:
        """The fat pads are streaked with vessels and folds, many of them along the cartilage."""
        canvas, to_surface = self.canvas, self.skeleton.to_surface
        if canvas.voxel > 1.2 or not canvas.chance(0.75):
            return
        period = canvas.between(1.8, 4.5)
        level = to_surface / period + canvas.between(0.3, 1.2) * canvas.noise(canvas.between(4, 9))
        strands = canvas.sheet((level - np.round(level)) * period, canvas.between(0.3, 1))
        patchy = np.clip(canvas.between(-0.3, 0.5) + 0.6 * canvas.noise(canvas.between(2, 6)), 0, 1)
        near = np.clip(1.3 - to_surface / canvas.between(5, 25), 0, 1)
        canvas.blend(strands * patchy * near, self.contrast.synovium * canvas.between(0.7, 1.3))

    def _muscles(self, groups: tuple[Array, Array]) -> None:
        canvas, contrast, skeleton = self.canvas, self.contrast, self.skeleton
        gap = np.maximum(canvas.between(-1, 3) + 1.5 * canvas.noise(18), 0.2)
        keep_off = gap - skeleton.to_surface
        size = canvas.between(4, 9)
        streaks = canvas.sheet(
            canvas.noise([5 * size, size, size]) * size, canvas.between(0.1, 1.2)
        )
        streaks *= np.clip(0.3 + 0.6 * canvas.noise(12), 0, 1)
        fibres = canvas.texture(canvas.between(0.02, 0.1)) * contrast.muscle
        fibres += streaks * (contrast.fat - fibres)
        for group in groups:
            if group.min() < 6:
                distance = np.maximum(
                    canvas.lift(group) + 1.5 * canvas.noise([30, 12, 12]), keep_off
                )
                border = contrast.fat if canvas.chance(0.6) else contrast.tendon
                canvas.blend(canvas.sheet(distance - 0.5, canvas.between(0.2, 1.4)), border)
                canvas.fill(distance, fibres * canvas.between(0.9, 1.1))

    def _clutter(self) -> None:
        """Blobs of any signal stand for all that this simulation does not know."""
        canvas = self.canvas
        for _ in range(canvas.rng.choice(3, p=[0.5, 0.35, 0.15])):
            size = canvas.between(4, 14)
            level = canvas.between(1, 2) - canvas.noise(size * canvas.rng.uniform(0.6, 2, 3))
            canvas.fill(level * size * 0.7, canvas.between(0.05, 1.2) * self.grain)

    def _joint_cavity(self) -> None:
        canvas, contrast, skeleton = self.canvas, self.contrast, self.skeleton
        to_femur = skeleton.covered[FEMUR]
        to_other = np.minimum(skeleton.covered[TIBIA], skeleton.covered[PATELLA])
        cavity = np.minimum(skeleton.to_cartilage, (to_femur + to_other - 5) / 2)
        cavity = np.maximum(cavity, skeleton.to_surface)
        lining = cavity - canvas.between(-2.2, 2.2) - canvas.between(0.8, 2) * canvas.noise(9)
        fluid = cavity - canvas.between(-2.8, 1.1) - canvas.between(0.8, 2.2) * canvas.noise(12)
        if canvas.chance(0.6):
            # Effusion gathers in the pouch above the patella and in the gutters beside it.
            pouch = canvas.ellipsoid(
                self.marks.patella_top + self._at([0, 14, -2], 4),
                self._at([44, 22, canvas.between(22, 45)]),
            )
            depth = canvas.between(0.2, 3.5) + canvas.between(0.5, 2) * canvas.noise(16)
            layer = np.abs(to_femur - canvas.between(1, 7)) - depth
            fluid = np.minimum(fluid, np.maximum(layer, canvas.lift(pouch)))
        if canvas.chance(0.85):  # nothing but fluid fits between two plates that nearly touch
            cleft = to_femur + to_other - canvas.between(1.5, 4) - 0.7 * self.ragged
            fluid = np.minimum(fluid, np.maximum(cleft, skeleton.to_cartilage - 3))
        if canvas.chance(0.2):
            cyst = canvas.ellipsoid(
                self._behind([20, 14, 12], 6), canvas.rng.uniform(3, [9, 9, 22])
            )
            fluid = np.minimum(fluid, canvas.lift(cyst) + self.ragged)
        lining = np.minimum(lining, fluid - canvas.between(-0.5, 1.2))
        if canvas.chance(0.6):
            capsule = canvas.sheet(np.minimum(lining, cavity) - 0.8, canvas.between(0.5, 2.2))
            canvas.blend(capsule * np.clip(0.5 + 0.7 * canvas.noise(16), 0, 1), contrast.tendon)
        if canvas.oddities and canvas.chance(0.5):
            # Synovium and the roots of ligaments cover the bare bone of the notch and the eminence.
            cover = skeleton.to_surface - canvas.between(-1, 2) - 2 * canvas.noise(10)
            lining = np.minimum(lining, np.maximum(cover, skeleton.to_cartilage - 14))
        canvas.fill(lining, contrast.synovium * self.grain)
        canvas.fill(fluid, contrast.fluid * self.grain**0.3)
        if canvas.chance(0.5):
            # Where no fluid parts them, a dark line runs between cartilage and what lies on it.
            line = canvas.sheet(skeleton.to_surface - 0.3, canvas.between(0.3, 0.9))
            patchy = np.clip(canvas.between(0.3, 0.9) + 0.5 * canvas.noise(12), 0, 1)
            dry = np.clip(fluid, 0, 1) * np.clip(2 - skeleton.to_cartilage / 2, 0, 1)
            canvas.blend(line * patchy * dry, canvas.between(0.2, 0.55))

    def _ligaments(self) -> None:
        canvas, marks = self.canvas, self.marks
        dark = self.contrast.tendon * self.grain
        top, tip = marks.patella_top + [0, -3, -3], marks.patella_tip + [0, -3, 3]
        front = np.array([marks.femur_shaft[0], min(marks.femur_shaft[1] - 27, top[1] + 8), 150])
        over_patella = (top + tip) / 2 - [0, 8 * marks.size, 0]
        cords: list[tuple[ArrayLike, float, ArrayLike]] = [
            ([tip, marks.tuberosity + self._at([0, -1, -5], 1)], 2.3, (5, 1, 1)),
            ([top, front + self._at([0, 0, 0], 4)], 3.4, (4, 1, 1)),
            ([top, over_patella, tip], canvas.between(0.3, 2), (7, 1, 1)),
            (self._behind([[7, -22, 19], [4, -7, 12], [0, -3, -10]]), 3.4, (1.5, 1, 1)),
            (self._at([[42, 3, 30], [40, 2, 0], [28, 0, -50]], 1), 1.3, (1, 6, 1)),
            (self._at([[-42, 8, 25], [-43, 22, -22]]), 2.0, (1, 1.5, 1)),
            (self._at([[-42, -22, 110], [-42, -14, 20], [-32, -16, -12]]), 1.2, (1, 8, 1)),
            (self._behind([[26, 18, 50], [30, 7, 5], [28, -8, -14]]), 3.0, (1.4, 1, 1)),
            (self._behind([[28, 34, 90], [36, 18, 0], [34, -14, -50]]), 2.2, (1, 1, 1)),
        ]
        for path, radius, widening in cords:
            self._solid(canvas.cord(path, radius * canvas.between(0.8, 1.25), widening), dark)
        anterior_cruciate = [self._behind([-8, -13, 21]), self._at([2, -9, 0])]
        striped = dark + canvas.between(0, 0.6) * self.contrast.synovium * self.grain
        self._solid(canvas.cord(anterior_cruciate, canvas.between(3, 5)), striped, 0.8)

    def _menisci(self) -> None:
        """Dark at their faces, brighter within, and joined to the capsule by loose tissue."""
        canvas, contrast, distance = self.canvas, self.contrast, self.skeleton.to_menisci
        if distance.min() > 3:
            return
        if canvas.chance(0.7):
            reach = canvas.between(0.5, 3) + self.ragged
            loose = np.maximum(distance - reach, canvas.between(0.3, 1.5) - self.skeleton.to_unworn)
            signal = contrast.meniscus + canvas.between(-0.1, 0.35) + 0.12 * canvas.noise(1.6)
            canvas.blend(canvas.share(loose) * 0.85, np.abs(signal))
        core = np.clip(-distance - canvas.between(0.3, 1), 0, 1.5) * canvas.between(0, 0.25)
        core *= np.clip(1 + 0.7 * canvas.noise(canvas.between(2, 6)), 0, 3)
        signal = (contrast.meniscus + core) * canvas.texture(canvas.between(0.05, 0.22))
        if canvas.oddities and canvas.chance(0.2):
            tear = canvas.sheet(canvas.noise([5, 14, 14]) * 4, canvas.between(0.3, 0.9))
            signal += tear * np.clip(canvas.noise(14) + 0.3, 0, 1) * (contrast.synovium - signal)
        if canvas.oddities and canvas.chance(0.35):  # degenerate, or at the magic angle: mottled
            signal *= np.exp(canvas.between(0, 0.3)) * canvas.texture(canvas.between(0.1, 0.35))
        canvas.fill(distance, signal)

    def _film(self) -> None:
        """Fluid wets the tibial cartilage, also under the menisci. Experts leave this line out."""
        canvas, skeleton = self.canvas, self.skeleton
        width = canvas.between(0.25, 0.7) * np.exp(0.3 * canvas.noise(8))
        patchy = np.clip(canvas.between(0.5, 1.2) + 0.4 * canvas.noise(14), 0, 1)
        patchy *= np.clip(2 - skeleton.to_cartilage / 2, 0, 1)
        # The film is thinner than it looks, so it seldom has all of the fluid's signal.
        signal = 1 + canvas.between(0.1, 0.9) * (min(self.contrast.fluid, 2.2) - 1)
        canvas.blend(canvas.share(skeleton.covered[TIBIA] - width) * patchy, signal)

    def _vessels(self) -> None:
        canvas = self.canvas
        size = canvas.between(9, 16)
        # Two noise fields are both zero along winding lines.
        lines = np.hypot(*(canvas.noise([1.8 * size, size, size]) for _ in range(2))) * size * 0.7
        radius = canvas.between(0.1, 1) + 0.4 * canvas.noise(15)
        share = canvas.share(np.maximum(lines - radius, 1 - self.skeleton.to_surface))
        thin = np.clip(radius / canvas.voxel, 0, 1)
        canvas.blend(share * thin, canvas.between(0.6, 1.7))
        course = self._behind([[8, -8, 130], [-2, 0, 40], [-5, 7, -10], [-9, 5, -120]], 3)
        for offset in ([0, 0, 0], [-3, 7, 0], [-4, 15, 0]):
            cord = canvas.cord(course + self._at(offset, 1), canvas.between(2, 4.2))
            self._solid(cord, canvas.between(0.15, 1.7) * self.grain**0.5)

    def _fibula(self) -> None:
        canvas = self.canvas
        head = self._at([-33, 19, -29], 2.5)
        foot = head + self._at([2, 4, -120], 5)
        distance = np.minimum(
            canvas.ellipsoid(head, self._at([12, 12, 15], 1)),
            canvas.cord([head, foot], canvas.between(5.5, 7.5)),
        )
        if distance.min() < 4:
            to_tibia = self.skeleton.bone[TIBIA]
            outline = canvas.lift(distance) + 0.6 * self.ragged
            canvas.fill(np.maximum(outline - 0.5, to_tibia - 3), canvas.between(0.3, 1))
            outline = np.maximum(outline, canvas.between(1, 3) - to_tibia)
            canvas.fill(outline, self.contrast.cortex)
            canvas.fill(outline + canvas.between(0.5, 1.5), self.contrast.marrow * self.grain**0.6)

    def _skin(self, muscles: Array) -> None:
        canvas, marks = self.canvas, self.marks
        x, y, z = canvas.guide
        axis = np.interp(
            z, [-60, 10, 80], [marks.tibia_shaft[1] + 18, 4, marks.femur_shaft[1] + 14]
        )
        core = (np.hypot(x / 44, (y - axis) / 43) - marks.size) * 44
        extensor = canvas.cord(
            [
                marks.tuberosity,
                marks.patella_tip,
                marks.patella_top,
                marks.patella_top + [0, 8, 90],
            ],
            canvas.between(6, 20),
            (2, 1, 1),
        )
        fat = canvas.between(3, 22) * np.clip(1 + y / 70, canvas.between(0.2, 0.9), 1.2)
        parts = np.stack([core, muscles, extensor]).astype(np.float32)
        outline = -5 * np.log(np.exp(-np.clip(parts, -60, 200) / 5).sum(0)) - fat
        if outline.max() > -4:
            distance = canvas.lift(outline) + canvas.noise(35)
            under_skin = np.minimum(self.skeleton.to_surface, 13) - canvas.between(3, 7)
            distance = np.where(under_skin < 5, np.minimum(distance, under_skin), distance)
            skin = canvas.between(0.3, 1.1) if canvas.chance(0.7) else self.contrast.fat
            canvas.fill(-distance - canvas.between(0.6, 2), skin)
            canvas.fill(-distance, 0.0)
