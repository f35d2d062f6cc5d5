"""How bone looks in a scan."""

import numpy as np

from kneecart.image.volume import Array
from kneecart.labels.structures import PATELLA, TIBIA
from kneecart.simulate.canvas import Canvas
from kneecart.simulate.contrast import Contrast
from kneecart.simulate.skeleton import Skeleton


def paint_bones(canvas: Canvas, skeleton: Skeleton, contrast: Contrast) -> None:
    """Paint periosteum, cortex and marrow over the soft tissue."""
    height = canvas.lift(canvas.guide[2])
    to_bone = skeleton.to_bone
    bare = np.clip((skeleton.to_cartilage - 2) / 3, 0, 1)
    if canvas.chance(0.4):
        periosteum = canvas.sheet(to_bone - 0.8, canvas.between(0.3, 1.2)) * bare
        patchy = np.clip(0.5 + 0.5 * canvas.noise(12), 0, 1)
        canvas.blend(periosteum * patchy, contrast.synovium * canvas.between(0.6, 1))
    # People who draw bones disagree on whether the whole dark line belongs to them.
    canvas.blend(canvas.share(to_bone - canvas.between(0, 0.7)) * bare, contrast.cortex)
    unworn = skeleton.to_surface < skeleton.to_unworn + 0.2
    if canvas.oddities and canvas.chance(0.4):
        insertions = _insertions(canvas, skeleton) * unworn
        canvas.blend(insertions, canvas.between(0.6, 1.15) * canvas.texture(0.12))
    if canvas.oddities and canvas.chance(0.6):
        # In real scans a plate runs on as a thin bright line, which experts do not outline.
        width = canvas.between(0.3, 0.9) * np.exp(0.3 * canvas.noise(9))
        reach = canvas.between(0.3, 1.3) - skeleton.to_cartilage / canvas.between(15, 60)
        patchy = np.clip(reach + 0.5 * canvas.noise(11), 0, 1)
        if canvas.chance(0.35):  # most often on the tibia
            patchy *= skeleton.bone[TIBIA] < 3
        canvas.blend(canvas.share(to_bone - width) * patchy * unworn, canvas.between(0.55, 1.15))

    shaft = np.clip((np.abs(height - 8) - canvas.between(35, 55)) * canvas.between(0.03, 0.1), 0, 4)
    shaft *= skeleton.bone[PATELLA] > 1
    cortex = canvas.between(0.2, 1.0) * np.exp(0.3 * canvas.noise(12)) + shaft
    solid = canvas.share(to_bone)
    marrow = np.minimum(canvas.share(to_bone + cortex), solid)
    canvas.image *= 1 - solid
    canvas.image += marrow * _marrow_signal(canvas, contrast, height)
    canvas.image += (solid - marrow) * contrast.cortex


def _insertions(canvas: Canvas, skeleton: Skeleton) -> Array:
    """The share of fibrocartilage, in which ligaments and menisci end between the tibial plates.

    It looks much like a plate, and only its place tells it from one.
    """
    x, _, z = canvas.guide
    between_plates = np.clip((canvas.between(12, 22) - np.abs(x)) / 5, 0, 1)
    between_plates *= np.clip(z / 5 + 4, 0, 1)  # not down the shaft
    width = canvas.between(0.8, 2.6) * np.exp(0.35 * canvas.noise(9))
    width = np.minimum(width, 0.8 + np.maximum(skeleton.to_cartilage, 0))
    patchy = np.clip(canvas.between(0.6, 1.3) + 0.5 * canvas.noise(12), 0, 1)
    free = 1 - canvas.share(skeleton.to_menisci)
    return canvas.share(skeleton.bone[TIBIA] - width) * canvas.lift(between_plates) * patchy * free


def _marrow_signal(canvas: Canvas, contrast: Contrast, height: Array) -> Array:
    """Marrow with trabecular grain, red marrow in the shafts, growth-plate scars and lesions."""
    signal = contrast.marrow * canvas.texture(canvas.between(0.04, 0.32))
    signal *= 1 + canvas.between(-0.1, 0.5) * np.clip((np.abs(height) - 30) / 40, 0, 1)
    if canvas.chance(0.4):
        level = np.abs(height - 9) - canvas.between(20, 26) + 2 * canvas.noise(14)
        scar = contrast.cortex if canvas.chance(0.7) else contrast.muscle
        signal += canvas.sheet(level, canvas.between(0.3, 1)) * 0.7 * (scar - signal)
    if canvas.oddities and canvas.chance(0.5):
        level = canvas.noise(canvas.between(8, 28)) + 0.2 * canvas.noise(2.5)
        oedema = np.clip((level - canvas.between(0.5, 1.8)) * canvas.between(0.6, 3), 0, 1)
        signal += oedema * (canvas.between(0.35, 0.9) * max(contrast.fluid, 0.9) - signal)
    if canvas.oddities and canvas.chance(0.3):
        cysts = canvas.share((canvas.between(2.2, 3) - canvas.noise(5)) * 2.5)
        signal += cysts * (contrast.fluid * canvas.between(0.5, 1) - signal)
    return signal
