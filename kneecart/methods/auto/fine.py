"""The second stage: draw bones, cartilage and menisci around the coarse outline."""

import numpy as np
from scipy import ndimage

from kneecart.image.intensity import signal_level
from kneecart.image.masks import dilate, largest_component
from kneecart.image.resample import block_average, interpolate
from kneecart.image.volume import Array, Grid, Volume
from kneecart.io.model_file import Model
from kneecart.io.network_layout import Layout
from kneecart.labels.classes import CERTAIN, ClassMaps
from kneecart.labels.structures import BONES, FEMUR, LABEL_OF, PATELLA, PLATES_OF, STRUCTURES
from kneecart.learning.folding import compress, fold, unfold
from kneecart.learning.onnx_network import Network, softmax
from kneecart.learning.tiles import plan_tiles
from kneecart.localise.coarse import CoarseSegmentation
from kneecart.methods.auto.hints import articular_map, blur_hints
from kneecart.methods.auto.level import cartilage_level
from kneecart.progress import Progress

SIDE_MULTIPLE = 8  # the network folds its input, and then halves it twice
CORE_DEPTH = 2  # blocks of about 1 mm, beyond the 2 mm over which a hint rises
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
    count = len(stated.classes.labels)
    folded = np.zeros((count, 8, *inputs.shape[1:]), np.uint8)
    folded[0] = CERTAIN
    # The largest first, so that the others fit into the memory that it took.
    for index, tile in enumerate(sorted(tiles, key=lambda tile: -tile.size)):
        progress(index / len(tiles), "Drawing bones and cartilage")
        logits = network(inputs[:, *tile.shown])
        logits = logits.reshape(count, 8, *logits.shape[1:])[:, :, tile.rows]
        kept = folded[:, :, *tile.kept]
        for z in range(kept.shape[2]):  # a slice stays in the processor's cache
            kept[:, :, z] = softmax(logits[:, :, z]) * CERTAIN + 0.5
        del logits
    del network
    for bone, hint in zip(BONES, hints[bones], strict=True):
        _fill_core(folded, stated.classes.channel(STRUCTURES[bone].key), hint)
    values = unfold(folded.reshape(-1, *inputs.shape[1:]))
    return ClassMaps(values, signal.affine, stated.classes), signal.array


def _fill_core(folded: Array, channel: int | None, hint: Array) -> None:
    """Give a bone the background that lies deep inside its hint, in place.

    The network learned from patches at the surfaces, and can lose its way where it sees none.
    """
    outside = hint < 0.8
    for _ in range(CORE_DEPTH):
        outside = dilate(outside)
    core = ~outside
    folded[channel][:, core] += folded[0][:, core]
    folded[0][:, core] = 0


def make_fine_inputs(
    image: Volume, coarse: CoarseSegmentation, stated: Layout
) -> tuple[Volume, Array]:
    """The relative signal on the network's grid, and its blocks' hints `(hints, z, y, x)`."""
    bones = _bone_hints(coarse)
    found = Volume(sum(bones.values()) > 0.4, coarse.maps.affine)  # type: ignore[arg-type]
    grid = Grid.covering(found.points_of(1), stated.spacing, margin=MARGIN, multiple=SIDE_MULTIPLE)
    crop = image.crop(image.grid.box_around(grid.corners, margin=2))
    signal = interpolate(block_average(crop, 0.34), grid)
    by_cartilage = stated.inputs[0] == "signal over cartilage"
    signal /= cartilage_level(crop, coarse, grid) if by_cartilage else signal_level(crop)

    blocks = grid.crop((slice(None, None, 2),) * 3)

    def hint(name: str) -> Array:
        if name in ARTICULAR_HINTS:
            chosen = [LABEL_OF[key] for key in ARTICULAR_HINTS[name]]
            return articular_map({bone: coarse.poses[bone].matrix for bone in chosen}, blocks)
        return interpolate(found.with_array(bones[LABEL_OF[name]]), blocks)

    return Volume(signal, grid.affine), blur_hints(np.stack([*map(hint, stated.inputs[1:])]))


def _bone_hints(coarse: CoarseSegmentation) -> dict[int, Array]:
    """Each bone with its cartilage, without the stray pieces that wrap-around causes."""
    maps = coarse.maps
    bones = {bone: maps[bone] + maps[PLATES_OF[bone][0]] for bone in BONES}
    for bone in bones.values():
        bone *= ndimage.binary_dilation(largest_component(bone > 0.4), iterations=2)  # noqa: PLW2901
    # The patella's front borders on fat as dark as marrow. From a hint that is too large the fine
    # network runs on to the skin; from one too small it stops at the cortex.
    femur_width = (maps[FEMUR] > 0.5).any((0, 1)).sum()
    excess = maps[PATELLA].sum(1).max() - THIN_PATELLA * femur_width
    for _ in range(min(round(excess), 4)):
        bones[PATELLA][:, 1:] = np.minimum(bones[PATELLA][:, 1:], bones[PATELLA][:, :-1])
    return bones
