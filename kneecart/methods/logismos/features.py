"""The features of the columns' nodes (paper, sections III-A, III-B and III-E).

Unlike the paper's, derivatives are taken along the column, which makes them the same all around a
bone. Stored classifiers depend on the features' order.
"""

import numpy as np

from kneecart.anatomy.population import BoneModel
from kneecart.filters.separable import CENTRAL_DIFFERENCE, IDENTITY, correlate
from kneecart.filters.tensors import ELEMENTS, eigenvalues
from kneecart.image.volume import Array, Volume
from kneecart.methods.bonefirst.scales import ScaleSpace
from kneecart.shape.profiles import sample_profiles

CONTEXT = (-3.0, -1.8, -1.2, -0.6, 0.6, 1.2, 1.8, 3.0)  # mm along the column
HERE, AHEAD = 6, (13, 14)  # the features with the fine signal at a node, and 0.6 and 1.2 mm on
BLURRED = 0.7  # mm; so near the bone, a node is partly bone
EVEN = 0.15  # a layer ends where the signal leaves its mean by this share
REACH = 3.0
"""Columns are sampled this many mm beyond the nodes that get features."""
SECOND_DIFFERENCE = np.array([1.0, -2, 1])


def extend_offsets(nodes: Array) -> Array:
    """Continue the nodes' evenly spaced offsets, in mm, by `REACH` at both ends."""
    step = nodes[1] - nodes[0]
    extra = round(REACH / step)
    return nodes[0] + step * np.arange(-extra, len(nodes) + extra)


def surface_features(
    scales: ScaleSpace, lines: Array, step: float, level: Array, model: BoneModel, vertices: Array
) -> Array:
    """Compute the features that tell a bone's surface, as `(columns, nodes, features)`.

    They are the signal and its first and second difference at three scales, the signal at
    `CONTEXT`, the node's contrast with its two sides, and the column's place and mean cartilage
    thickness on the mean shape.

    `lines` `(columns, samples, 3)` are points `step` mm apart, at the offsets of `extend_offsets`.
    Each column's signal is divided by its `level`, and `vertices` says which vertex of the model it
    belongs to.
    """
    extra = round(REACH / step)
    count = lines.shape[1] - 2 * extra

    def at(values: Array, offset: float) -> Array:
        first = extra + round(offset / step)
        return values[:, first : first + count]

    columns = []
    for volume, width in ((scales.coarse, 1.8), (scales.medium, 0.9), (scales.fine, step)):
        values = sample_profiles(volume, lines) / level[:, None].astype(np.float32)
        behind, here, ahead = (at(values, offset) for offset in (-width, 0, width))
        columns += [here, ahead - behind, ahead + behind - 2 * here]
    columns += [at(values, offset) for offset in CONTEXT]
    columns.append(at(values, 0) / (at(values, -0.6) + at(values, 0.6) + 0.05))
    places = (*model.shape.mean.vertices[vertices].T, model.thickness[vertices])
    columns += [np.broadcast_to(place[:, None], here.shape) for place in places]
    return np.stack(columns, -1, dtype=np.float32, casting="same_kind")


def cartilage_features(
    scales: ScaleSpace, features: Array, points: Array, heights: Array, level: Array,
    model: BoneModel, vertices: Array,
) -> Array:  # fmt: skip
    """Add to the surface `features` those that tell cartilage from what lies over it.

    They are the node's height over the bone, the darkest and brightest signal on the way there, the
    Hessian's three eigenvalues, and the share of people with cartilage at the vertex, followed by
    `_layer_features`. `points` is `(columns, nodes, 3)` and `heights` `(columns, nodes)`, in mm.
    """
    crop = scales.medium.crop(scales.medium.grid.box_around(points.reshape(-1, 3), 2))
    curvatures = np.zeros((3, *heights.shape))
    if crop.array.size:
        elements = [
            sample_profiles(_second_derivative(crop, axes), points).ravel() for axes in ELEMENTS
        ]
        curvatures = eigenvalues(elements).reshape(3, *heights.shape) / level[:, None]
    # What lies between the bone and a node says whether the cartilage has ended before it.
    signal = np.where(heights > BLURRED, features[..., HERE], np.nan)
    lowest, highest = (
        np.nan_to_num(f.accumulate(signal, axis=1), nan=1) for f in (np.fmin, np.fmax)
    )
    more = [
        heights, heights - model.thickness[vertices, None], lowest, highest,
        features[..., HERE] - lowest, features[..., HERE] - highest, *curvatures,
        np.broadcast_to(model.cover[vertices, None], heights.shape),
        *_layer_features(features, heights),
    ]  # fmt: skip
    return np.concatenate([features, np.stack(more, -1)], -1, dtype=np.float32, casting="same_kind")


def _layer_features(features: Array, heights: Array) -> list[Array]:
    """Describe the layer of even signal that lies on the bone, in `(columns, nodes)` each.

    They are the mean signal from the bone to a node, and the signal at and just beyond the node
    over that mean, which no error in the level changes. Then come the height at which the layer
    ends, how far the node lies from there, and the signal beyond. These reach further than
    `CONTEXT`, and so tell thick cartilage from thin cartilage under muscle.
    """
    signal, clear = features[..., HERE], heights > BLURRED
    count = np.cumsum(clear, axis=1)
    mean = np.where(clear, np.cumsum(signal * clear, axis=1) / np.maximum(count, 1), signal)
    ratios = [features[..., index] / np.maximum(mean, 0.1) for index in (HERE, *AHEAD)]
    ended = (np.abs(ratios[0] - 1) > EVEN) & (heights > 2 * BLURRED)
    ended[:, -1] = True
    last = ended.argmax(1)[:, None]
    end, beyond = (np.take_along_axis(values, last, 1) for values in (heights, ratios[1]))
    return [mean, *ratios, *np.broadcast_arrays(end, heights - end, beyond)]


def _second_derivative(volume: Volume, axes: tuple[int, int]) -> Volume:
    kernels = [
        (IDENTITY, CENTRAL_DIFFERENCE / step, SECOND_DIFFERENCE / step**2)[axes.count(axis)]
        for axis, step in enumerate(volume.grid.spacing)
    ]
    return volume.with_array(correlate(volume.array, kernels))
