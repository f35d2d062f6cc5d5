"""Invented soft tissue in the joint: its fluid and lining, the ligaments and the menisci."""

import numpy as np
from numpy.typing import ArrayLike

from kneecart.labels.structures import FEMUR, PATELLA, TIBIA
from kneecart.simulate.leg import Leg


def paint_joint_cavity(leg: Leg) -> None:
    """Fluid along the cartilage and in an effusion or cyst, in its synovium and capsule."""
    canvas, contrast, skeleton = leg.canvas, leg.contrast, leg.skeleton
    to_femur = skeleton.covered[FEMUR]
    to_other = np.minimum(skeleton.covered[TIBIA], skeleton.covered[PATELLA])
    cavity = np.minimum(skeleton.to_cartilage, (to_femur + to_other - 5) / 2)
    cavity = np.maximum(cavity, skeleton.to_surface)
    lining = cavity - canvas.between(-2.2, 2.2) - canvas.between(0.8, 2) * canvas.noise(9)
    fluid = cavity - canvas.between(-2.8, 1.1) - canvas.between(0.8, 2.2) * canvas.noise(12)
    if canvas.chance(0.6):
        # Effusion gathers in the pouch above the patella and in the gutters beside it.
        pouch = canvas.ellipsoid(
            leg.marks.patella_top + leg.at([0, 14, -2], 4),
            leg.at([44, 22, canvas.between(22, 45)]),
        )
        depth = canvas.between(0.2, 3.5) + canvas.between(0.5, 2) * canvas.noise(16)
        layer = np.abs(to_femur - canvas.between(1, 7)) - depth
        fluid = np.minimum(fluid, np.maximum(layer, canvas.lift(pouch)))
    if canvas.chance(0.85):  # nothing but fluid fits between two plates that nearly touch
        cleft = to_femur + to_other - canvas.between(1.5, 4) - 0.7 * leg.ragged
        fluid = np.minimum(fluid, np.maximum(cleft, skeleton.to_cartilage - 3))
    if canvas.chance(0.2):
        cyst = canvas.ellipsoid(leg.behind([20, 14, 12], 6), canvas.rng.uniform(3, [9, 9, 22]))
        fluid = np.minimum(fluid, canvas.lift(cyst) + leg.ragged)
    lining = np.minimum(lining, fluid - canvas.between(-0.5, 1.2))
    if canvas.chance(0.6):
        capsule = canvas.sheet(np.minimum(lining, cavity) - 0.8, canvas.between(0.5, 2.2))
        canvas.blend(capsule * np.clip(0.5 + 0.7 * canvas.noise(16), 0, 1), contrast.tendon)
    if canvas.oddities and canvas.chance(0.5):
        # Synovium and the roots of ligaments cover the bare bone of the notch and the eminence.
        cover = skeleton.to_surface - canvas.between(-1, 2) - 2 * canvas.noise(10)
        lining = np.minimum(lining, np.maximum(cover, skeleton.to_cartilage - 14))
    canvas.fill(lining, contrast.synovium * leg.grain)
    canvas.fill(fluid, contrast.fluid * leg.grain**0.3)
    if canvas.chance(0.5):
        # Where no fluid parts them, a dark line runs between cartilage and what lies on it.
        line = canvas.sheet(skeleton.to_surface - 0.3, canvas.between(0.3, 0.9))
        patchy = np.clip(canvas.between(0.3, 0.9) + 0.5 * canvas.noise(12), 0, 1)
        dry = np.clip(fluid, 0, 1) * np.clip(2 - skeleton.to_cartilage / 2, 0, 1)
        canvas.blend(line * patchy * dry, canvas.between(0.2, 0.55))


def paint_ligaments(leg: Leg) -> None:
    """Dark cords: the tendons, the collateral ligaments and the two cruciates."""
    canvas, marks = leg.canvas, leg.marks
    dark = leg.contrast.tendon * leg.grain
    top, tip = marks.patella_top + [0, -3, -3], marks.patella_tip + [0, -3, 3]
    front = np.array([marks.femur_shaft[0], min(marks.femur_shaft[1] - 27, top[1] + 8), 150])
    over_patella = (top + tip) / 2 - [0, 8 * marks.size, 0]
    cords: list[tuple[ArrayLike, float, ArrayLike]] = [
        ([tip, marks.tuberosity + leg.at([0, -1, -5], 1)], 2.3, (5, 1, 1)),
        ([top, front + leg.at([0, 0, 0], 4)], 3.4, (4, 1, 1)),
        ([top, over_patella, tip], canvas.between(0.3, 2), (7, 1, 1)),
        (leg.behind([[7, -22, 19], [4, -7, 12], [0, -3, -10]]), 3.4, (1.5, 1, 1)),
        (leg.at([[42, 3, 30], [40, 2, 0], [28, 0, -50]], 1), 1.3, (1, 6, 1)),
        (leg.at([[-42, 8, 25], [-43, 22, -22]]), 2.0, (1, 1.5, 1)),
        (leg.at([[-42, -22, 110], [-42, -14, 20], [-32, -16, -12]]), 1.2, (1, 8, 1)),
        (leg.behind([[26, 18, 50], [30, 7, 5], [28, -8, -14]]), 3.0, (1.4, 1, 1)),
        (leg.behind([[28, 34, 90], [36, 18, 0], [34, -14, -50]]), 2.2, (1, 1, 1)),
    ]
    for path, radius, widening in cords:
        leg.solid(canvas.cord(path, radius * canvas.between(0.8, 1.25), widening), dark)
    anterior_cruciate = [leg.behind([-8, -13, 21]), leg.at([2, -9, 0])]
    striped = dark + canvas.between(0, 0.6) * leg.contrast.synovium * leg.grain
    leg.solid(canvas.cord(anterior_cruciate, canvas.between(3, 5)), striped, 0.8)


def paint_menisci(leg: Leg) -> None:
    """Dark at their faces, brighter within, and joined to the capsule by loose tissue."""
    canvas, contrast, distance = leg.canvas, leg.contrast, leg.skeleton.to_menisci
    if distance.min() > 3:
        return
    if canvas.chance(0.7):
        reach = canvas.between(0.5, 3) + leg.ragged
        loose = np.maximum(distance - reach, canvas.between(0.3, 1.5) - leg.skeleton.to_unworn)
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


def paint_film(leg: Leg) -> None:
    """Fluid wets the tibial cartilage, also under the menisci. Experts leave this line out."""
    canvas, skeleton = leg.canvas, leg.skeleton
    width = canvas.between(0.25, 0.7) * np.exp(0.3 * canvas.noise(8))
    patchy = np.clip(canvas.between(0.5, 1.2) + 0.4 * canvas.noise(14), 0, 1)
    patchy *= np.clip(2 - skeleton.to_cartilage / 2, 0, 1)
    # The film is thinner than it looks, so it seldom has all of the fluid's signal.
    signal = 1 + canvas.between(0.1, 0.9) * (min(leg.contrast.fluid, 2.2) - 1)
    canvas.blend(canvas.share(skeleton.covered[TIBIA] - width) * patchy, signal)
