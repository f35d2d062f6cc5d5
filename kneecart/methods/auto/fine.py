"""The second stage: draw bones, cartilage and menisci around the coarse outline."""

import numpy as np

from kneecart.image.intensity import signal_level
from kneecart.image.resample import block_average, interpolate
from kneecart.image.threads import Background, in_threads
from kneecart.image.volume import Array, Grid, Volume
from kneecart.io.model_file import Model
from kneecart.io.network_layout import Layout
from kneecart.labels.classes import CERTAIN, ClassMaps
from kneecart.labels.structures import BONES, FEMUR, LABEL_OF, PATELLA, STRUCTURES
from kneecart.learning.folding import compress, fold, unfold
from kneecart.learning.onnx_network import Network, softmax
from kneecart.learning.tiles import plan_tiles
from kneecart.localise.coarse import CoarseSegmentation
from kneecart.methods.auto.hints import articular_map, blur_hints
from kneecart.methods.auto.level import cartilage_level
from kneecart.methods.auto.shafts import joint_heights
from kneecart.progress import Progress
from kneecart.settings import thread_count

SIDE_MULTIPLE = 8  # the network folds its input, and then halves it twice
MARGIN = 6.0  # mm around the outline
THIN_PATELLA = 0.21  # its thickness over the femur's width; the label maps have 0.24 to 0.28
ARTICULAR_HINTS = {
    "articular femur": ("femur",), "articular tibia": ("tibia",), "articular": ("femur", "tibia"),
}  # fmt: skip


def run_fine_network(
    image: Volume, coarse: CoarseSegmentation, model: Model, progress: Progress
) -> tuple[ClassMaps, Array]:
    """Each class's probability from 0 to `CERTAIN`, and the signal as the network saw it."""
    stated = Layout.of(model, "fine")
    signal, hints = make_fine_inputs(image, coarse, stated)
    inputs = np.concatenate([fold(compress(signal.array)[None]), hints])
    bones = [stated.inputs[1:].index(STRUCTURES[bone].key) for bone in BONES]
    network, tiles = Network(model.networks["fine"]), plan_tiles(hints[bones].sum(0) > 0.3)
    values = np.zeros((len(stated.classes.labels), *signal.grid.shape), np.uint8)
    values[0] = CERTAIN
    # The largest first, so that the others fit into the memory that it took.
    for index, tile in enumerate(sorted(tiles, key=lambda tile: -tile.size)):
        progress(index / len(tiles), "Drawing bones and cartilage")
        voxels = tuple(slice(2 * blocks.start, 2 * blocks.stop) for blocks in tile.kept)
        _store_probabilities(network(inputs[:, *tile.shown])[:, tile.rows], values[:, *voxels])
    return ClassMaps(values, signal.affine, stated.classes), signal.array


def _store_probabilities(logits: Array, out: Array) -> None:
    """From folded logits to voxels. A slice at a time stays in the processor's cache."""

    def store(first: int) -> None:
        for z in range(first, logits.shape[1], thread_count()):
            shares = softmax(logits[:, z].reshape(len(out), 8, *logits.shape[2:]))
            folded = (shares * CERTAIN + 0.5).astype(np.uint8).reshape(-1, 1, *logits.shape[2:])
            out[:, 2 * z : 2 * z + 2] = unfold(folded)

    in_threads(store, range(thread_count()))


def make_fine_inputs(
    image: Volume, coarse: CoarseSegmentation, stated: Layout
) -> tuple[Volume, Array]:
    """The relative signal around the joint, and its blocks' hints `(hints, z, y, x)`."""
    bones = _bone_hints(coarse)
    found = Volume(sum(bones.values()) > 0.4, coarse.maps.affine)  # type: ignore[arg-type]
    points, (low, high) = found.points_of(1), joint_heights(coarse)
    points[:, 2] = np.clip(points[:, 2], low + MARGIN, high - MARGIN)
    grid = Grid.covering(points, stated.spacing, margin=MARGIN, multiple=SIDE_MULTIPLE)
    crop = image.crop(image.grid.box_around(grid.corners, margin=2))
    if stated.inputs[0] == "signal over cartilage":
        level = Background(cartilage_level, crop, coarse, grid)
    else:
        level = Background(signal_level, crop)  # type: ignore[arg-type]
    blocks = grid.crop((slice(None, None, 2),) * 3)

    def hint(name: str) -> Array:
        if name in ARTICULAR_HINTS:
            chosen = [LABEL_OF[key] for key in ARTICULAR_HINTS[name]]
            return articular_map({bone: coarse.poses[bone].matrix for bone in chosen}, blocks)
        return interpolate(found.with_array(bones[LABEL_OF[name]]), blocks)

    hints = Background(lambda: blur_hints(np.stack([*map(hint, stated.inputs[1:])])))
    signal = interpolate(block_average(crop, 0.34), grid)
    signal /= level.result()
    return Volume(signal, grid.affine), hints.result()


def _bone_hints(coarse: CoarseSegmentation) -> dict[int, Array]:
    """Each bone with its cartilage."""
    maps, bones = coarse.maps, {**coarse.bones, PATELLA: coarse.bones[PATELLA].copy()}
    # The patella's front borders on fat as dark as marrow. From a hint that is too large the fine
    # network runs on to the skin; from one too small it stops at the cortex.
    femur_width = (maps[FEMUR] > 0.5).any((0, 1)).sum()
    excess = maps[PATELLA].sum(1).max() - THIN_PATELLA * femur_width
    for _ in range(min(round(excess), 4)):
        bones[PATELLA][:, 1:] = np.minimum(bones[PATELLA][:, 1:], bones[PATELLA][:, :-1])
    return bones
