"""Invented soft tissue around a right knee's bones. That within the joint is in `joint_tissue`."""

import numpy as np

from kneecart.image.volume import Array
from kneecart.labels.structures import TIBIA
from kneecart.simulate import joint_tissue
from kneecart.simulate.leg import Leg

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


def paint_soft_tissue(leg: Leg) -> None:
    """Fill the canvas with everything but the three bones and their cartilage.

    Each tissue covers the earlier ones. Their order also fixes which random numbers each draws.
    """
    canvas = leg.canvas
    muscles = _muscle_bellies(leg)
    _paint_fat(leg)
    _paint_strands(leg)
    _paint_muscles(leg, muscles)
    if canvas.oddities:
        _paint_clutter(leg)
    joint_tissue.paint_joint_cavity(leg)
    joint_tissue.paint_ligaments(leg)
    joint_tissue.paint_menisci(leg)
    if canvas.oddities and canvas.chance(0.25):
        joint_tissue.paint_film(leg)
    _paint_vessels(leg)
    _paint_fibula(leg)
    _paint_skin(leg, np.minimum(*muscles))


def _muscle_bellies(leg: Leg) -> tuple[Array, Array]:
    """Two interleaved groups, so that neighbours can differ and have fascia between them."""
    bulk = leg.canvas.between(0.85, 1.25) * leg.marks.size
    bellies = [
        leg.canvas.ellipsoid(
            leg.behind(centre, 3.5),
            np.array(radii) * [bulk, bulk, leg.marks.size] * leg.canvas.rng.uniform(0.85, 1.15, 3),
        )
        for centre, radii in MUSCLES.values()
    ]
    return np.minimum.reduce(bellies[::2]), np.minimum.reduce(bellies[1::2])


def _paint_fat(leg: Leg) -> None:
    """Fat fills all that is not painted over, and has thin septa."""
    canvas, contrast = leg.canvas, leg.contrast
    canvas.image += contrast.fat * leg.grain
    if canvas.chance(0.25):  # fat suppression fails where the field is uneven
        canvas.image *= 1 + np.clip(canvas.noise(45) - 0.7, 0, 1.2)
    for _ in range(2):
        size = canvas.between(5, 12)
        septa = canvas.sheet(canvas.noise([2 * size, size, size]) * size, canvas.between(0.2, 1))
        signal = contrast.synovium if canvas.chance(0.6) else contrast.tendon
        canvas.blend(septa * np.clip(0.4 + 0.5 * canvas.noise(10), 0, 1), signal)


def _paint_strands(leg: Leg) -> None:
    """The fat pads are streaked with vessels and folds, many of them along the cartilage."""
    canvas, to_surface = leg.canvas, leg.skeleton.to_surface
    if canvas.voxel > 1.2 or not canvas.chance(0.75):
        return
    period = canvas.between(1.8, 4.5)
    level = to_surface / period + canvas.between(0.3, 1.2) * canvas.noise(canvas.between(4, 9))
    strands = canvas.sheet((level - np.round(level)) * period, canvas.between(0.3, 1))
    patchy = np.clip(canvas.between(-0.3, 0.5) + 0.6 * canvas.noise(canvas.between(2, 6)), 0, 1)
    near = np.clip(1.3 - to_surface / canvas.between(5, 25), 0, 1)
    canvas.blend(strands * patchy * near, leg.contrast.synovium * canvas.between(0.7, 1.3))


def _paint_muscles(leg: Leg, groups: tuple[Array, Array]) -> None:
    """They keep off the bones, and have streaks of fat and a border of fat or fascia."""
    canvas, contrast, skeleton = leg.canvas, leg.contrast, leg.skeleton
    gap = np.maximum(canvas.between(-1, 3) + 1.5 * canvas.noise(18), 0.2)
    keep_off = gap - skeleton.to_surface
    size = canvas.between(4, 9)
    streaks = canvas.sheet(canvas.noise([5 * size, size, size]) * size, canvas.between(0.1, 1.2))
    streaks *= np.clip(0.3 + 0.6 * canvas.noise(12), 0, 1)
    fibres = canvas.texture(canvas.between(0.02, 0.1)) * contrast.muscle
    fibres += streaks * (contrast.fat - fibres)
    for group in groups:
        if group.min() < 6:
            distance = np.maximum(canvas.lift(group) + 1.5 * canvas.noise([30, 12, 12]), keep_off)
            border = contrast.fat if canvas.chance(0.6) else contrast.tendon
            canvas.blend(canvas.sheet(distance - 0.5, canvas.between(0.2, 1.4)), border)
            canvas.fill(distance, fibres * canvas.between(0.9, 1.1))


def _paint_clutter(leg: Leg) -> None:
    """Blobs of any signal stand for all that this simulation does not know."""
    canvas = leg.canvas
    for _ in range(canvas.rng.choice(3, p=[0.5, 0.35, 0.15])):
        size = canvas.between(4, 14)
        level = canvas.between(1, 2) - canvas.noise(size * canvas.rng.uniform(0.6, 2, 3))
        canvas.fill(level * size * 0.7, canvas.between(0.05, 1.2) * leg.grain)


def _paint_vessels(leg: Leg) -> None:
    """Small winding ones everywhere, and the artery, vein and nerve behind the knee."""
    canvas = leg.canvas
    size = canvas.between(9, 16)
    # Two noise fields are both zero along winding lines.
    lines = np.hypot(*(canvas.noise([1.8 * size, size, size]) for _ in range(2))) * size * 0.7
    radius = canvas.between(0.1, 1) + 0.4 * canvas.noise(15)
    share = canvas.share(np.maximum(lines - radius, 1 - leg.skeleton.to_surface))
    thin = np.clip(radius / canvas.voxel, 0, 1)
    canvas.blend(share * thin, canvas.between(0.6, 1.7))
    course = leg.behind([[8, -8, 130], [-2, 0, 40], [-5, 7, -10], [-9, 5, -120]], 3)
    for offset in ([0, 0, 0], [-3, 7, 0], [-4, 15, 0]):
        cord = canvas.cord(course + leg.at(offset, 1), canvas.between(2, 4.2))
        leg.solid(cord, canvas.between(0.15, 1.7) * leg.grain**0.5)


def _paint_fibula(leg: Leg) -> None:
    """Its head and shaft, with cortex and marrow, and the joint that it has with the tibia."""
    canvas = leg.canvas
    head = leg.at([-33, 19, -29], 2.5)
    foot = head + leg.at([2, 4, -120], 5)
    distance = np.minimum(
        canvas.ellipsoid(head, leg.at([12, 12, 15], 1)),
        canvas.cord([head, foot], canvas.between(5.5, 7.5)),
    )
    if distance.min() < 4:
        to_tibia = leg.skeleton.bone[TIBIA]
        outline = canvas.lift(distance) + 0.6 * leg.ragged
        canvas.fill(np.maximum(outline - 0.5, to_tibia - 3), canvas.between(0.3, 1))
        outline = np.maximum(outline, canvas.between(1, 3) - to_tibia)
        canvas.fill(outline, leg.contrast.cortex)
        canvas.fill(outline + canvas.between(0.5, 1.5), leg.contrast.marrow * leg.grain**0.6)


def _paint_skin(leg: Leg, muscles: Array) -> None:
    """A layer of fat and skin around muscles and kneecap. Beyond it lies air."""
    canvas, marks = leg.canvas, leg.marks
    x, y, z = canvas.guide
    axis = np.interp(z, [-60, 10, 80], [marks.tibia_shaft[1] + 18, 4, marks.femur_shaft[1] + 14])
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
        under_skin = np.minimum(leg.skeleton.to_surface, 13) - canvas.between(3, 7)
        distance = np.where(under_skin < 5, np.minimum(distance, under_skin), distance)
        skin = canvas.between(0.3, 1.1) if canvas.chance(0.7) else leg.contrast.fat
        canvas.fill(-distance - canvas.between(0.6, 2), skin)
        canvas.fill(-distance, 0.0)
