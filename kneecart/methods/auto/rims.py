"""Find holes by their rims, on the surface of the bone.

Healthy cartilage can be as bright as the fluid in a hole elsewhere, so brightness does not tell
them apart. But its signal changes gradually along the plate, and is lowest next to the bone:

    healthy    ======########======      a hole    ======|########|======   surface
               ------========------                ------|########|------   deep layer
               ////////////////////                //////////////////////   bone

So the deep and the middle layer are read at points all over the bone, and every patch that is
brighter than some level is scored by the step at its rim and by how even it is within.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from kneecart.filters.separable import smooth
from kneecart.image.masks import dilate
from kneecart.image.resample import values_at
from kneecart.image.volume import Array, Volume, voxels_in
from kneecart.shape.mesh import normalise

POINT_SPACING = 0.9  # mm
HEIGHTS = np.arange(0, 6, 0.4)  # mm along the bone's normal
THINNEST = 1.2  # mm; in thinner cartilage the blur of its faces sets the signal
DEPTHS = (0.25, 0.55)  # of the thickness: the deep layer and the middle one
NEIGHBOURS, RIM_WIDTH = 1.4, 3.0  # mm
LEVELS = np.log(np.geomspace(0.85, 2.1, 13))  # of the cartilage's level
PATCH_AREAS = (18.0, 500.0)  # mm2; a wider hole is the network's to find
LEAST_ENCLOSURE = 0.4  # its rim over that of a disc of its area; the plate's margin is no rim
UNEVENNESS_PENALTY = 1.5  # fluid is even, and a bright place in cartilage has a peak
ROUND_ENOUGH, BAND_PENALTY = 1.3, 0.15  # healthy plates have bright bands along ridges and contacts
CHANCE_AREA = 6.0  # mm2; over its area, the step that a patch of healthy cartilage can have
POOL_SIGNAL, POOL_SPREAD = 1.28, 0.09  # over the cartilage's level; SD of the logarithm
SMALLEST_POOL = 80.0  # mm2


@dataclass(frozen=True)
class BrightPatch:
    """A connected piece of a plate that is brighter than what surrounds it."""

    members: Array
    """The indices of its points."""
    evidence: float
    """That it is a hole: the logarithm of the step that most of its rim exceeds in both layers,
    less what its unevenness, its length and its smallness could explain."""


class PlateLayers:
    """The signal in two layers of all that the network took for cartilage or defect on one bone."""

    def __init__(self, bone: Volume, plate: Array, signal: Array) -> None:
        """`bone` and `plate` are probabilities from 0 to 1, on one grid with the `signal`."""
        points, normals = _surface_under(bone, plate)
        rays = points[:, None] + HEIGHTS[:, None] * normals[:, None]
        shares = values_at(bone.with_array(plate), rays.reshape(-1, 3)).reshape(rays.shape[:2])
        shares[:, 2:] = np.minimum.accumulate(shares[:, 2:], axis=1)  # not what lies beyond a gap
        step = HEIGHTS[1] - HEIGHTS[0]
        thickness = shares.sum(1) * step
        base = shares @ HEIGHTS * step / np.maximum(thickness, 0.1) - thickness / 2
        kept = thickness > THINNEST
        self.points, self.normals, self.thickness = points[kept], normals[kept], thickness[kept]
        heights = [(base + depth * thickness)[kept, None] for depth in DEPTHS]
        layers = [
            values_at(bone.with_array(signal), self.points + h * self.normals) for h in heights
        ]
        self.tree = KDTree(self.points)
        self._near, self._around = (self._within(mm) for mm in (NEIGHBOURS, RIM_WIDTH))
        self._layers = np.log(np.maximum(np.column_stack(layers), 0.05))
        self._smoothed = self._near @ self._layers / self._near.sum(1)[:, None]
        crowding = np.median(self._around.sum(1)) if kept.any() else 1
        self.point_area = float(np.pi * RIM_WIDTH**2 / crowding)

    def _within(self, radius: float) -> sparse.csr_array:
        pairs, count = self.tree.query_pairs(radius, output_type="ndarray"), len(self.points)
        upper = sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count))
        return upper + upper.T + sparse.eye_array(count)

    def bright_patches(self) -> Iterator[BrightPatch]:
        """Of a size that holes have, at each of `LEVELS`. Those of different levels overlap."""
        for level in LEVELS:
            if not (bright := self._smoothed.mean(1) > level).any():
                return
            # The points at the rim itself are blurred, so the step is taken from those beside them.
            inner, outer = (self._near @ side == 0 for side in (~bright, bright))
            edge = bright & ~inner
            (high, has_inner), (low, has_outer) = (
                self._mean_around(edge, s) for s in (inner, outer)
            )
            on_rim, steps = edge.copy(), np.zeros(len(edge))
            on_rim[edge], steps[edge] = has_inner & has_outer, (high - low).min(1)
            for members in self._components(bright):
                rim, inside = members[on_rim[members]], members[inner[members]]
                area = len(members) * self.point_area
                length = len(rim) * self.point_area / (0.75 * NEIGHBOURS)
                enclosed = length > LEAST_ENCLOSURE * 2 * np.sqrt(np.pi * area)
                if enclosed and len(inside) and area < PATCH_AREAS[1]:
                    chance = CHANCE_AREA / area
                    chance += UNEVENNESS_PENALTY * self._smoothed[inside].std()
                    _, width, reach = np.sqrt(np.linalg.eigvalsh(np.cov(self.points[members].T)))
                    chance += BAND_PENALTY * max(reach / width - ROUND_ENOUGH, 0)
                    yield BrightPatch(members, float(np.percentile(steps[rim], 25) - chance))

    def pools(self) -> Iterator[Array]:
        """The members of each wide patch that is as bright and as even as fluid, and has no layers.

        A hole that takes most of a plate, or lies at its margin, has too little rim to judge by.
        """
        for members in self._components(self._smoothed.min(1) > np.log(POOL_SIGNAL)):
            deep, middle = np.median(self._smoothed[members], axis=0)
            even = self._smoothed[members].std() < POOL_SPREAD and middle - deep < POOL_SPREAD / 2
            if even and len(members) * self.point_area > SMALLEST_POOL:
                yield members

    def _components(self, among: Array) -> Iterator[Array]:
        """The members of each connected piece of some of the points, but for the smallest."""
        chosen = np.flatnonzero(among)
        pieces = csgraph.connected_components(self._near[chosen][:, chosen])[1]
        for piece in np.flatnonzero(np.bincount(pieces) * self.point_area > PATCH_AREAS[0]):
            yield chosen[pieces == piece]

    def lie_over(self, patch: BrightPatch, positions: Array) -> Array:
        """Which positions `(n, 3)` are in the plate over a patch."""
        corners = self.points[patch.members]
        low, high = corners.min(0) - HEIGHTS[-1], corners.max(0) + HEIGHTS[-1]
        over = ((positions > low) & (positions < high)).all(1)
        nearest = self.tree.query(positions[over])[1]
        offsets = positions[over] - self.points[nearest]
        sideways = np.linalg.norm(np.cross(offsets, self.normals[nearest]), axis=1)
        over[over] = np.isin(nearest, patch.members) & (sideways < RIM_WIDTH)
        return over

    def _mean_around(self, places: Array, among: Array) -> tuple[Array, Array]:
        """At some `places`, each layer's mean `among` other points within `RIM_WIDTH`.

        Both are masks of the points. Also says of each place whether it has any of those near it.
        """
        weighted = np.column_stack([self._layers, np.ones(len(among))]) * among[:, None]
        sums = self._around[np.flatnonzero(places)] @ weighted
        return sums[:, :-1] / np.maximum(sums[:, -1:], 1), sums[:, -1] > 0


def _surface_under(bone: Volume, plate: Array) -> tuple[Array, Array]:
    """Points of the bone's surface that the plate covers, and the outward normals there."""
    grid = bone.grid
    voxels = voxels_in((bone.array >= 0.5) & dilate(plate > 0.4))
    cells = np.ravel_multi_index((voxels * grid.spacing // POINT_SPACING).astype(int).T, grid.shape)
    # Of each cell the outermost voxel, so that all lie at about one height.
    order = np.argsort(bone.array[tuple(voxels.T)], kind="stable")
    points = grid.points(voxels[order[np.unique(cells[order], return_index=True)[1]]])
    soft = bone.with_array(smooth(bone.array, 1.2, grid.spacing, 2.5))
    slopes = [values_at(soft, points - d) - values_at(soft, points + d) for d in np.eye(3) / 2]
    return points, normalise(np.column_stack(slopes))
