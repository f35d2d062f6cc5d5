"""Make a patch of a training scan's cartilage thicker, for the forests to learn from.

A forest calls nothing cartilage that lies higher over the bone than any that it has seen, so the
training knees would set a limit to thickness. Here the middle third of a plate is drawn out, and
all that lies over it is lifted. Both of its edges stay as sharp as they were.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from kneecart.anatomy.labelled_bones import LabelledBone
from kneecart.image.volume import Array, Volume
from kneecart.shape.mesh import dot, normalise
from kneecart.shape.profiles import sample_profiles

RADIUS = 9.0  # mm
CONTEXT = 6.0  # mm of scan around the patch, which its features need
THINNEST = 1.0  # mm of cartilage that has a middle to draw out
ADDED = (0.5, 5.5)  # mm, at the patch's two ends


@dataclass(frozen=True)
class ThickPatch:
    """A piece of a scan and of its cartilage's mask, both warped."""

    image: Volume
    cartilage: Volume
    vertices: Array
    """The bone's vertices in the patch."""


def thicken_patch(
    labelled: LabelledBone, image: Volume, cartilage: Volume, rng: np.random.Generator
) -> ThickPatch | None:
    """Thicken the cartilage around a random vertex. A bone without cartilage gives `None`."""
    mesh, covered = labelled.mesh, labelled.thickness > THINNEST
    if not covered.any():
        return None
    chosen = rng.choice(np.flatnonzero(covered))
    centre, up = mesh.vertices[chosen], mesh.normals[chosen]
    away = np.linalg.norm(mesh.vertices - centre, axis=1)
    around = np.flatnonzero(away < RADIUS + CONTEXT)
    grid = image.grid.crop(image.grid.box_around((centre + 4 * up)[None], RADIUS + CONTEXT))
    points = grid.centres
    nearest = around[KDTree(mesh.vertices[around]).query(points, eps=0.5)[1]]

    along = normalise(np.cross(up, rng.standard_normal(3)))
    added = np.interp((points - centre) @ along, [-RADIUS, RADIUS], ADDED)
    normals = normalise(mesh.smoothed(mesh.normals, 6))[nearest]
    third = np.maximum(mesh.smoothed(labelled.thickness, 3), THINNEST)[nearest] / 3
    heights = dot(points - mesh.vertices[nearest], normals)
    lifted = added * np.clip((heights - third) / (third + added), 0, 1)
    sources = (points - lifted[:, None] * normals).reshape(*grid.shape, 3)
    return ThickPatch(
        Volume(sample_profiles(image, sources), grid.affine),
        Volume(sample_profiles(cartilage, sources), grid.affine),
        np.flatnonzero(covered & (away < RADIUS)),
    )
