"""Compute the voxel features of thesis section 4.1.2 at chosen voxels."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from kneecart.filters.derivatives import prewitt_derivative
from kneecart.filters.separable import smooth
from kneecart.filters.tensors import ELEMENTS, eigenvalues, eigenvectors
from kneecart.image.volume import Array, Volume
from kneecart.methods.knn.catalogue import FEATURES, Feature


class FeatureBank:
    """The features of one scan, computed on demand.

    Filtering is done for the whole volume when a feature first needs it, and kept. The costly
    eigendecompositions are done only at the voxels that are asked for.
    """

    def __init__(self, image: Volume) -> None:
        self.image = image.with_array(np.ascontiguousarray(image.array, np.float32))
        self._filtered: dict[tuple[object, ...], Array] = {}

    def at(self, names: Sequence[str], voxels: Array, *, keep: bool = True) -> Array:
        """Compute the named features at flat voxel indices, as `(voxels, names)` float32.

        Coordinates are in mm and derivatives per mm. Without `keep`, each filtered volume is
        dropped after use: memory stays small, but a second call filters again.
        """
        values = np.empty((len(names), len(voxels)), np.float32)
        ordered = sorted(
            enumerate(FEATURES[n] for n in names), key=lambda item: _filter_key(item[1])
        )
        for _, group in groupby(ordered, lambda item: _filter_key(item[1])):
            rows, features = zip(*group, strict=True)
            values[list(rows)] = self._compute_group(features, voxels)
            if not keep:
                self._filtered.clear()
        return values.T

    def _compute_group(self, features: Sequence[Feature], voxels: Array) -> list[Array]:
        """Compute features that share a kind and scales, and so their filtered volumes."""
        first = features[0]
        if first.kind == "c":
            grid = self.image.grid
            points = grid.points(np.column_stack(np.unravel_index(voxels, grid.shape)))
            return [points[:, 2 - feature.axes[0]] for feature in features]
        if first.kind == "I":
            return [self._derivative(f.scales[0], f.axes).take(voxels) for f in features]
        if first.kind == "H":
            tensor = [self._derivative(first.scales[0], axes) for axes in ELEMENTS]
        else:
            tensor = self._structure_tensor(*first.scales)
        elements = [element.take(voxels) for element in tensor]
        decomposed = list(eigenvalues(elements))
        if any(feature.number > 3 for feature in features):
            decomposed += list(eigenvectors(elements).reshape(9, -1))
        return [decomposed[feature.number - 1] for feature in features]

    def _derivative(self, scale: float, axes: tuple[int, ...], *, keep: bool = True) -> Array:
        filtered = self._filtered.get((scale, axes))
        if filtered is None:
            filtered = prewitt_derivative(self.image.array, self.image.grid.spacing, scale, axes)
        if keep:
            self._filtered[scale, axes] = filtered
        return filtered

    def _structure_tensor(self, outer: float, inner: float) -> list[Array]:
        """The six products of the gradient at scale `inner`, smoothed by `outer` (eq. 4.3)."""
        if (outer, inner, ELEMENTS[0]) not in self._filtered:
            gradient = [self._derivative(inner, (axis,), keep=False) for axis in range(3)]
            for a, b in ELEMENTS:
                product = gradient[a] * gradient[b]
                self._filtered[outer, inner, (a, b)] = smooth(
                    product, outer, self.image.grid.spacing, 3
                )
        return [self._filtered[outer, inner, element] for element in ELEMENTS]


def _filter_key(feature: Feature) -> tuple[str, tuple[float, ...]]:
    return feature.kind, feature.scales
