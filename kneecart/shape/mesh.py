"""Triangle meshes in LPS mm."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from kneecart.image.volume import Array
from kneecart.shape.pose import transform_points

CACHED_VALUES = 100_000  # which fit in the processor's cache
OF_FACES = ("adjacency", "edges", "on_border", "_averaging", "_corners")
"""The cached properties of a `Mesh` that do not depend on where its vertices lie."""


def normalise(vectors: Array) -> Array:
    """Vectors `(..., 3)` scaled to length 1; zero stays zero."""
    return vectors / np.maximum(np.sqrt(dot(vectors, vectors))[..., None], 1e-12)


def dot(first: Array, second: Array) -> Array:
    """The dot products of two arrays of vectors `(..., 3)`, pair by pair."""
    return np.einsum("...i,...i->...", first, second)


def farthest_point_sample(points: Array, count: int) -> Array:
    """Choose the indices of `count` evenly spread points `(n, 3)`, by farthest point sampling.

    The first is the most central point, and each next lies as far as can be from those before.
    """
    chosen = [int(np.linalg.norm(points - points.mean(0), axis=1).argmin())]
    away = np.full(len(points), np.inf)
    for _ in range(min(count, len(points)) - 1):
        np.minimum(away, cdist(points[chosen[-1:]], points, "sqeuclidean")[0], out=away)
        chosen.append(int(away.argmax()))
    return np.array(chosen)


def nearest_among(few: Array, points: Array) -> tuple[Array, Array]:
    """Each of the `points`' distance from the nearest of a `few` hundred others, and its index.

    Both are `(count, 3)`. Among so few, a matrix product finds it sooner than a k-d tree.
    """
    centre = few.mean(0)
    # |p - f|^2 is least where p . f - |f|^2 / 2 is largest.
    goals = np.vstack([(few - centre).T, -dot(few - centre, few - centre) / 2], dtype=np.float32)
    lifted = np.column_stack([points - centre, np.ones(len(points))]).astype(np.float32)
    parts = np.array_split(lifted, len(points) * len(few) // CACHED_VALUES + 1)
    nearest = np.concatenate([(part @ goals).argmax(1) for part in parts])
    offsets = points - few[nearest]
    return np.sqrt(dot(offsets, offsets)), nearest


def sample_indices(count: int, most: int) -> Array:
    """Choose at most `most` of the indices below `count`: at random, but always the same ones.

    A regular stride could fall in step with the order of a mesh's vertices.
    """
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


@dataclass(frozen=True, eq=False)
class Mesh:
    """Vertices `(n, 3)`, and faces `(m, 3)` that run anticlockwise seen from outside."""

    vertices: Array
    faces: Array

    def __reduce__(self) -> tuple[type, tuple[Array, Array]]:
        return Mesh, (self.vertices, self.faces)  # without what is cached

    def with_vertices(self, vertices: Array) -> "Mesh":
        """The same faces elsewhere. What is known of how they connect is kept."""
        mesh = Mesh(vertices, self.faces)
        vars(mesh).update({name: vars(self)[name] for name in OF_FACES if name in vars(self)})
        return mesh

    def moved(self, matrix: Array) -> "Mesh":
        """Apply a 4 x 4 transform. If it mirrors, the faces are reversed to still face out."""
        vertices, mirrors = transform_points(matrix, self.vertices), np.linalg.det(matrix) < 0
        return Mesh(vertices, self.faces[:, ::-1]) if mirrors else self.with_vertices(vertices)

    def submesh(self, kept: Array) -> tuple["Mesh", Array]:
        """Cut out the faces whose vertices are all `kept`, a boolean array `(n,)`.

        Returns the new mesh, and for each of its vertices the index in this one.
        """
        first, second, third = kept[self.faces.T]
        faces, used = self.faces[first & second & third], np.zeros(len(kept), bool)
        used[faces] = True
        return Mesh(self.vertices[used], (np.cumsum(used) - 1)[faces]), np.flatnonzero(used)

    @cached_property
    def face_vectors(self) -> Array:
        """Each face's normal times its area in mm2, `(m, 3)`."""
        a, b, c = (self.vertices.take(corner, 0) for corner in self.faces.T)
        (ux, uy, uz), (vx, vy, vz) = (b - a).T, (c - a).T
        return np.column_stack([uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx]) / 2

    @cached_property
    def normals(self) -> Array:
        """The outward unit vector at each vertex, `(n, 3)`."""
        return normalise(self._corners @ self.face_vectors)

    @cached_property
    def areas(self) -> Array:
        """Each vertex's share of the surface in mm2: a third of the faces around it."""
        return self._corners @ np.sqrt(dot(self.face_vectors, self.face_vectors)) / 3

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        """The sparse `(n, n)` matrix that is 1 where two vertices share an edge."""
        starts, ends = self.faces.ravel(), self.faces[:, [1, 2, 0]].ravel()
        count = len(self.vertices)
        pairs = starts.astype(np.int32), ends.astype(np.int32)
        one_way = sparse.csr_array((np.ones(len(starts), np.float32), pairs), (count, count))
        both_ways = one_way + one_way.T
        both_ways.data[:] = 1
        return both_ways

    @cached_property
    def edges(self) -> Array:
        """The two vertices of each edge, `(2, count)`, with every edge once."""
        return np.array(sparse.triu(self.adjacency).nonzero())

    @cached_property
    def tree(self) -> KDTree:
        """A k-d tree of the vertices, for finding the nearest."""
        return KDTree(self.vertices, balanced_tree=False)

    @cached_property
    def on_border(self) -> Array:
        """Which vertices `(n,)` lie on the mesh's open edge: they have more edges than faces."""
        return np.diff(self.adjacency.indptr) > self._corners.sum(1)

    @cached_property
    def _corners(self) -> sparse.csc_array:
        """The sparse `(n, m)` matrix that is 1 where a vertex is a corner of a face."""
        corners, shape = self.faces.ravel(), (len(self.vertices), len(self.faces))
        return sparse.csc_array(
            (np.ones(len(corners)), corners, 3 * np.arange(shape[1] + 1)), shape
        )

    @cached_property
    def _squared_lengths(self) -> Array:
        edges = np.subtract(*self.vertices.take(self.edges, 0))
        return dot(edges, edges)

    @cached_property
    def _averaging(self) -> sparse.csr_array:
        ring = self.adjacency + sparse.eye_array(len(self.vertices), dtype=np.float32)
        sizes = np.diff(ring.indptr)
        weights = np.repeat(1 / sizes, sizes).astype(np.float32)
        return sparse.csr_array((weights, ring.indices, ring.indptr), ring.shape)

    def smoothed(self, values: Array, rounds: int) -> Array:
        """Average values `(n, ...)` at the vertices with their neighbours', `rounds` times over."""
        # Converted once, and not by SciPy in each round.
        averaging = self._averaging.astype(np.result_type(values, np.float32), copy=False)
        for _ in range(rounds):
            values = averaging @ values
        return values

    def rounds_for(self, sigma: float) -> int:
        """How many rounds of `smoothed` come closest to a Gaussian of `sigma` mm."""
        return round(sigma**2 / (3 / 7 * float(self._squared_lengths.mean())))

    def grown(self, region: Array, rings: int = 1) -> Array:
        """Dilate a boolean region `(n,)` of vertices by so many rings of neighbours."""
        for _ in range(rings):
            region = region | (self.adjacency @ region > 0)
        return region

    def patches(self, region: Array) -> Array:
        """Number the connected components of a boolean region `(n,)` from 1; the rest gets 0."""
        inside = np.flatnonzero(region)
        numbers = np.zeros(len(region), np.intp)
        if len(inside):
            # Edges run both ways, so "strong" finds the same components, without a transpose.
            graph = self.adjacency[inside][:, inside]
            numbers[inside] = 1 + csgraph.connected_components(graph, connection="strong")[1]
        return numbers

    def distance_along(self, sources: Array, limit: float = np.inf) -> Array:
        """Compute each vertex's distance in mm, along the edges, from a boolean region `(n,)`.

        Vertices further away than `limit` get infinity.
        """
        if not sources.any():
            return np.full(len(sources), np.inf)
        lengths = np.sqrt(self._squared_lengths) + 1e-9
        ends = tuple(self.edges.astype(np.int32))  # SciPy 1.13's search takes no wider indices
        graph = sparse.csr_array((lengths, ends), self.adjacency.shape)
        return csgraph.dijkstra(graph, False, np.flatnonzero(sources), limit=limit, min_only=True)

    def distances(self, points: Array) -> Array:
        """Estimate the unsigned distances in mm of points `(count, 3)` from the surface.

        Around the nearest vertex, the surface is taken as a flat disc. The distance to the vertex
        itself would overstate short distances by up to half an edge.
        """
        away, nearest = self.tree.query(points)
        height = dot(points - self.vertices[nearest], self.normals[nearest])
        aside = np.sqrt(np.maximum(away**2 - height**2, 0)) - 0.8 * np.sqrt(self.areas[nearest])
        return np.hypot(height, np.maximum(aside, 0))


def mean_surface_distance(first: Mesh, second: Mesh) -> float:
    """The distance in mm between two meshes: the mean of both directions, each weighted by area."""
    pairs = (first, second), (second, first)
    return float(np.mean([np.average(b.distances(a.vertices), weights=a.areas) for a, b in pairs]))
