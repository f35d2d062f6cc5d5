"""Follow a plate's two faces from visit to visit in the registered scans.

A method that outlines each scan by itself must decide each time where a blurred edge lies, and
leans towards the usual thickness. So it adds noise to a change, and shrinks it. How far an edge has
*moved* is a much easier question. All scans are read along the bone's normals across each face, and
their differences give its shift (`edge_shifts`). Where they show no edge, the outline decides.

Only the differences between the visits come from this. Their mean thickness stays the outlines'.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kneecart.image.volume import Array, Volume
from kneecart.morphometry.thickness import NORMAL_BLUR, THICKNESS_BLUR, Cartilage
from kneecart.morphometry.visits.edges import edge_shifts
from kneecart.morphometry.visits.profile_edges import (
    OFFSETS,
    TOUCHING,
    find_bone_face,
    find_surface,
)
from kneecart.shape.mesh import Mesh, normalise
from kneecart.shape.profiles import measure_layer, points_along, sample_profiles

PROFILE_BLUR, NEIGHBOURS, GAIN_BLUR = 0.6, 2.5, 4.0  # mm along the bone
SMALL_SHIFT = 0.15  # mm from the visits' mean, up to which the signal changes in proportion
THICK = 2.5  # mm; from here on, the signal in a plate's middle is clear of both faces
APART = 1.5  # mm; the gap to the opposite plate, if that is further off or missing
THINNEST = 0.05  # mm; what an outline shows as covered stays so


def follow_faces(
    bone: Mesh, layers: Sequence[Cartilage], masks: Sequence[Volume], opposites: Sequence[Volume],
    scans: Sequence[Volume],
) -> list[Cartilage]:  # fmt: skip
    """Correct each visit's thickness and volume of one plate, where all visits have cartilage.

    `layers` are measured at the vertices of `bone`. The boolean `masks` of the plate, those of the
    plates that face it (`opposites`), and the `scans`, whose signal starts at 0, have been moved
    onto that bone.
    """
    patch, vertices = bone.submesh(np.all([layer.covered for layer in layers], 0))
    if not len(vertices):
        return list(layers)
    normals = normalise(bone.smoothed(bone.normals, bone.rounds_for(NORMAL_BLUR)))[vertices]
    middles, depths = np.stack([_outlined_layer(patch, normals, mask) for mask in masks], 1)
    rays = _Rays.through(patch, normals, middles.mean(0), depths.mean(0), scans)
    surfaces = middles + depths / 2
    gaps = np.array([rays.gaps(*visit) for visit in zip(surfaces, opposites, strict=True)])
    found = rays.follow(surfaces, gaps) - rays.follow(middles - depths / 2, None)

    thickness, from_surface = (
        np.mean([getattr(layer, name)[vertices] for layer in layers], 0)
        for name in ("thickness", "thickness_from_surface")
    )
    # Where a plate tapers, it is thinner than it is deep along the bone's normal.
    changes = (found - found.mean(0)) * np.minimum(thickness / depths.mean(0), 1)
    areas = (bone.areas + np.mean([layer.surface_areas for layer in layers], 0))[vertices] / 2
    volumes = np.mean([layer.volumes[vertices] for layer in layers], 0)

    def corrected(own: Array, values: Array) -> Array:
        result = own.copy()
        result[vertices] = values
        return result

    return [
        replace(
            layer,
            thickness=corrected(layer.thickness, (thickness + change).clip(THINNEST)),
            thickness_from_surface=corrected(
                layer.thickness_from_surface, (from_surface + change).clip(THINNEST)
            ),
            volumes=corrected(layer.volumes, volumes + change * areas),
        )
        for layer, change in zip(layers, changes, strict=True)
    ]


def _outlined_layer(patch: Mesh, normals: Array, mask: Volume) -> Array:
    """The height of the outlined plate's middle over each vertex, and its depth, `(2, n)` in mm."""
    layer = measure_layer(mask, patch.vertices, normals)
    sums = np.column_stack([layer.depth, layer.depth * layer.middle])
    depth, moment = patch.smoothed(sums, patch.rounds_for(THICKNESS_BLUR)).T
    depth = depth.clip(THINNEST)
    return np.array([moment / depth, depth])


@dataclass(frozen=True)
class _Rays:
    """Lines from a patch of bone through its plate, along which all visits' scans are read."""

    patch: Mesh
    normals: Array
    depths: Array
    """Of the plate, in mm."""
    scans: Sequence[Volume]
    gains: Array
    """The signal of cartilage about each line, `(visits, n)`, which takes out the coil."""

    @classmethod
    def through(
        cls, patch: Mesh, normals: Array, middles: Array, depths: Array, scans: Sequence[Volume]
    ) -> "_Rays":
        points = patch.vertices + middles[:, None] * normals
        weights = depths.clip(max=THICK) ** 2  # in a thin plate, a loss would pass for the coil
        signals = [weights * sample_profiles(scan, points) for scan in scans]
        sums = patch.smoothed(np.column_stack([weights, *signals]), patch.rounds_for(GAIN_BLUR)).T
        gains = sums[1:] / sums[0]
        return cls(patch, normals, depths, scans, np.maximum(gains, 0.1 * gains.mean() + 1e-9))

    def gaps(self, surface: Array, opposite: Volume) -> Array:
        """How far the `opposite` plates' mask begins over the heights `surface`, `(n,)` in mm."""
        if not opposite.array.any():
            return np.full(len(surface), APART)
        layer = measure_layer(opposite, self._points(surface), self.normals)
        return np.where(layer.peak > 0.5, layer.middle - layer.depth / 2, APART).clip(max=APART)

    def follow(self, outlined: Array, gaps: Array | None) -> Array:
        """Move a face from its `outlined` heights `(visits, n)` to where the scans have it.

        The plate's surface has `gaps` `(visits, n)` to the opposite plate, and its face on the bone
        has none.
        """
        patch, outwards, depths = self.patch, -1 if gaps is None else 1, self.depths[:, None]
        # To shift a whole profile would also shift what has stayed in place, and that would hold
        # the face back. So all visits are read at one height, unless their outlines are far apart.
        ahead = outlined - outlined.mean(0)
        ahead *= SMALL_SHIFT / np.abs(ahead).max(0).clip(SMALL_SHIFT)
        profiles = self._profiles(outlined - ahead, outwards)
        rounds = max(patch.rounds_for(PROFILE_BLUR), 1)
        smoothed = np.array([patch.smoothed(visit, rounds) for visit in profiles])
        if gaps is None:
            edge, expected = find_bone_face(smoothed, depths), [-ahead, -ahead]
        else:
            edge = find_surface(smoothed, depths, gaps.mean(0).clip(0)[:, None])
            opened = (gaps - gaps.mean(0)) * (gaps.mean(0) < TOUCHING)
            expected = [ahead, ahead + opened]
        shifts, weights = edge_shifts(edge, profiles, smoothed, depths, np.array(expected))

        # More smoothing would carry a loss over its region's border. So only a faint edge leans on
        # its neighbours, with the outline's weight of 1. Plates that touch unseen do not, or both
        # would be given the same film.
        sums = np.column_stack([weights, *(weights * shifts)])
        close, wide = (patch.smoothed(sums, n).T for n in (1, patch.rounds_for(NEIGHBOURS)))
        neighbours = wide[1:] / (wide[0] + 1) * patch.smoothed(1.0 - edge.unseen[:, 0], 1)
        return outlined + outwards * (close[1:] + neighbours) / (close[0] + 1)

    def _profiles(self, heights: Array, outwards: int) -> Array:
        """Each visit's signal across a face at its own heights, `(visits, n, len(OFFSETS))`."""
        profiles = []
        for scan, height, gain in zip(self.scans, heights, self.gains, strict=True):
            lines = points_along(self._points(height), outwards * self.normals, OFFSETS)
            profiles.append(sample_profiles(scan, lines) / gain[:, None])
        return np.array(profiles, np.float32)

    def _points(self, heights: Array) -> Array:
        return self.patch.vertices + heights[:, None] * self.normals
