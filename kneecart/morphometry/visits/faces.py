"""Follow a plate's two faces from visit to visit in the registered scans.

A method that outlines each scan by itself must decide each time where a blurred edge lies, and
leans towards the usual thickness. So it adds noise to a change, and shrinks it. How far an edge has
*moved* is a much easier question. Each face starts at each visit's outline, and is moved along the
bone's normals until the signal about it matches that of the other visits (`edge_shifts`). Where the
scans show no edge, it stays with the outline.

Only the differences between the visits come from this. Their mean thickness stays the outlines'.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kneecart.image.masks import crop_to_mask
from kneecart.image.volume import Array, Volume
from kneecart.morphometry.thickness import NORMAL_BLUR, THICKNESS_BLUR, Cartilage
from kneecart.morphometry.visits.edges import OFFSETS, edge_shifts
from kneecart.shape.mesh import Mesh, normalise
from kneecart.shape.profiles import measure_layer, points_along, sample_profiles

PROFILE_BLUR, SHIFT_BLUR, GAIN_BLUR = 0.6, 0.8, 4.0  # mm along the bone
ROUNDS = 3
FLUID_PERCENTILE = 99  # of the signal over the plate
BRIGHT_FLUID, DIMMEST_FLUID = 1.15, 1.35
"""Over cartilage's signal: from the first, fluid counts as bright, and as at least the second."""
THINNEST = 0.05  # mm; what an outline shows as covered stays so


def follow_faces(
    bone: Mesh, layers: Sequence[Cartilage], masks: Sequence[Volume], scans: Sequence[Volume]
) -> list[Cartilage]:
    """Correct each visit's thickness and volume of one plate, where all visits have cartilage.

    `layers` are measured at the vertices of `bone`. The plate's boolean `masks` and the `scans`,
    whose signal starts at 0, have been moved onto that bone.
    """
    patch, vertices = bone.submesh(np.all([layer.covered for layer in layers], 0))
    if not len(vertices):
        return list(layers)
    normals = normalise(bone.smoothed(bone.normals, bone.rounds_for(NORMAL_BLUR)))[vertices]
    middles, depths = np.stack([_outlined_layer(patch, normals, mask) for mask in masks], 1)
    rays = _Rays.through(patch, normals, middles.mean(0), depths.mean(0), scans)
    found = rays.follow(middles + depths / 2, 1) - rays.follow(middles - depths / 2, -1)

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
    mask = crop_to_mask(mask)
    layer = measure_layer(mask.with_array(mask.array.view(np.uint8)), patch.vertices, normals)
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
        signals = np.column_stack([sample_profiles(scan, points) for scan in scans])
        gains = patch.smoothed(signals, patch.rounds_for(GAIN_BLUR)).T
        return cls(patch, normals, depths, scans, np.maximum(gains, 0.1 * gains.mean() + 1e-9))

    def follow(self, outlined: Array, outwards: int) -> Array:
        """Move a face from its `outlined` heights `(visits, n)` to where the visits' edges match.

        `outwards` is 1 for the plate's surface, and -1 for its face on the bone.
        """
        patch, moved = self.patch, np.zeros_like(outlined)
        middle, pooling = -self.depths[:, None] / 2, patch.rounds_for(SHIFT_BLUR)
        for _ in range(ROUNDS):
            profiles = self._profiles(outlined + outwards * moved, outwards)
            fluid = _fluid(profiles) if outwards > 0 else None
            shifts, weights = edge_shifts(profiles, middle, moved, outwards > 0, fluid)
            # Pool the neighbours' shifts, and with a weight of 1 the way back to the outline.
            pull = patch.smoothed((weights * shifts).T, pooling).T
            moved = moved + (pull - moved) / (patch.smoothed(weights, pooling) + 1)
        return outlined + outwards * moved

    def _profiles(self, heights: Array, outwards: int) -> Array:
        """Each visit's signal across a face at its own heights, `(visits, n, len(OFFSETS))`."""
        profiles, rounds = [], max(self.patch.rounds_for(PROFILE_BLUR), 1)
        for scan, height, gain in zip(self.scans, heights, self.gains, strict=True):
            face = self.patch.vertices + height[:, None] * self.normals
            signal = sample_profiles(scan, points_along(face, outwards * self.normals, OFFSETS))
            profiles.append(self.patch.smoothed(signal / gain[:, None], rounds))
        return np.array(profiles, np.float32)


def _fluid(profiles: Array) -> float | None:
    """The signal of fluid: the brightest that lies on the plate, or `None` if none is bright."""
    level = np.percentile(profiles.mean(0)[:, OFFSETS > 0.2].max(1), FLUID_PERCENTILE)
    return max(float(level), DIMMEST_FLUID) if level > BRIGHT_FLUID else None
