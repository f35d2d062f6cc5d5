"""Triangle meshes in LPS mm."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from kneecart.image.volume import Array
from kneecart.shape.pose import transform_points


def normalise(vectors: Array) -> Array:
    """Vectors `(..., 3)` scaled to length 1; zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def dot(first: Array, second: Array) -> Array:
    """Of vectors `(..., 3)`, pair by pair."""
    return np.einsum("...i,...i->...", first, second)


def spread_out(points: Array, count: int) -> Array:
    """Indices of points that each lie as far as can be from those before, from the most central."""
    chosen = [int(np.linalg.norm(points - points.mean(0), axis=1).argmin())]
    away = np.full(len(points), np.inf)
    for _ in range(min(count, len(points)) - 1):
        offsets = points - points[chosen[-1]]
        away = np.minimum(away, dot(offsets, offsets))
        chosen.append(int(away.argmax()))
    return np.array(chosen)


def sample_indices(count: int, most: int) -> Array:
    """At most `most` of the indices below `count`, always the same, without a regular stride."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


@dataclass(frozen=True, eq=False)
class Mesh:
    """Vertices `(n, 3)`, and faces `(m, 3)` that run anticlockwise seen from outside."""

    vertices: Array
    faces: Array

    def __reduce__(self) -> tuple[type, tuple[Array, Array]]:
        return Mesh, (self.vertices, self.faces)  # without what is cached

    def with_vertices(self, vertices: Array) -> "Mesh":
        """The same faces elsewhere."""
        return Mesh(vertices, self.faces)

    def moved(self, matrix: Array) -> "Mesh":
        """Under a 4 x 4 transform, which may mirror."""
        faces = self.faces if np.linalg.det(matrix) > 0 else self.faces[:, ::-1]
        return Mesh(transform_points(matrix, self.vertices), faces)

    def submesh(self, kept: Array) -> tuple["Mesh", Array]:
        """The faces whose vertices are all kept, and the old numbers of their vertices."""
        faces = self.faces[kept[self.faces].all(1)]
        old, renumbered = np.unique(faces, return_inverse=True)
        return Mesh(self.vertices[old], renumbered.reshape(faces.shape)), old

    @cached_property
    def face_vectors(self) -> Array:
        """Each face's normal times its area."""
        a, b, c = (self.vertices[corner] for corner in self.faces.T)
        return np.cross(b - a, c - a) / 2

    @cached_property
    def normals(self) -> Array:
        """Outward unit vectors at the vertices."""
        return normalise(np.column_stack([self._to_vertices(part) for part in self.face_vectors.T]))

    @cached_property
    def areas(self) -> Array:
        """A third of the area of the faces around each vertex."""
        return self._to_vertices(np.linalg.norm(self.face_vectors, axis=1)) / 3

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        """1 where two vertices share an edge."""
        starts, ends = self.faces.ravel(), self.faces[:, [1, 2, 0]].ravel()
        count = len(self.vertices)
        one_way = sparse.csr_array((np.ones(len(starts)), (starts, ends)), (count, count))
        return ((one_way + one_way.T) > 0).astype(np.float32)

    @cached_property
    def edges(self) -> Array:
        """Each edge once, `(2, count)`."""
        return np.array(sparse.triu(self.adjacency).nonzero())

    @cached_property
    def tree(self) -> KDTree:
        """Of the vertices."""
        return KDTree(self.vertices, balanced_tree=False)

    @cached_property
    def _averaging(self) -> sparse.csr_array:
        ring = self.adjacency + sparse.eye_array(len(self.vertices), dtype=np.float32)
        return sparse.csr_array(ring / ring.sum(1)[:, None])

    def smoothed(self, values: Array, rounds: int) -> Array:
        """Values at the vertices, each averaged with its neighbours' so many times."""
        for _ in range(rounds):
            values = self._averaging @ values
        return values

    def rounds_for(self, sigma: float) -> int:
        """How many rounds of `smoothed` come closest to a Gaussian of `sigma` mm."""
        edges = np.subtract(*self.vertices[self.edges])
        return round(sigma**2 / (3 / 7 * float(dot(edges, edges).mean())))

    def grown(self, region: Array, rings: int = 1) -> Array:
        """A set of vertices with its neighbours."""
        for _ in range(rings):
            region = region | (self.adjacency @ region > 0)
        return region

    def patches(self, region: Array) -> Array:
        """Number a set's connected patches from 1; vertices outside it get 0."""
        inside = np.flatnonzero(region)
        numbers = np.zeros(len(region), np.intp)
        if len(inside):
            numbers[inside] = 1 + csgraph.connected_components(self.adjacency[inside][:, inside])[1]
        return numbers

    def distance_along(self, sources: Array, limit: float = np.inf) -> Array:
        """Of each vertex from a set, along the edges; infinite beyond the limit."""
        if not sources.any():
            return np.full(len(sources), np.inf)
        lengths = np.linalg.norm(np.subtract(*self.vertices[self.edges]), axis=1) + 1e-9
        graph = sparse.csr_array((lengths, tuple(self.edges)), self.adjacency.shape)
        return csgraph.dijkstra(graph, False, np.flatnonzero(sources), limit=limit, min_only=True)

    def distances(self, points: Array) -> Array:
        """Of points from the surface: from a disc of its share of area at the nearest vertex."""
        away, nearest = self.tree.query(points)
        height = dot(points - self.vertices[nearest], self.normals[nearest])
        aside = np.sqrt(np.maximum(away**2 - height**2, 0)) - 0.8 * np.sqrt(self.areas[nearest])
        return np.hypot(height, np.maximum(aside, 0))

    def _to_vertices(self, values: Array) -> Array:
        return np.bincount(self.faces.ravel(), np.repeat(values, 3), len(self.vertices))


def mean_surface_distance(first: Mesh, second: Mesh) -> float:
    """The mean of both directions, weighted by area."""
    pairs = (first, second), (second, first)
    return float(np.mean([np.average(b.distances(a.vertices), weights=a.areas) for a, b in pairs]))
