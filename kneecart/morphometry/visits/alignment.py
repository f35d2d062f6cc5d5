"""Lay one bone of two visits onto each other: by its outlines, and then by the scans."""

import numpy as np

from kneecart.anatomy.template import joint_end
from kneecart.image.masks import dilate
from kneecart.image.registration import register_rigidly, similarity
from kneecart.image.volume import Array, Volume
from kneecart.morphometry.bone import Bone
from kneecart.shape.alignment import fit_similarity
from kneecart.shape.mesh import Mesh, dot, normalise, sample_indices
from kneecart.shape.pose import robust_pose_step, transform_points

OUTLIER_DISTANCE = 0.6  # mm; osteophytes grow between visits, and should not pull
CONVERGED = 0.003  # mm by which a step moves any point
MASK_SPACING = 1.4  # mm; the mask reaches one such voxel beyond the bone, to take in its edge
FARTHEST_REFINEMENT = 1.0  # mm on average; outlines are aligned better than that
CLEARLY_MORE_ALIKE = 0.1
LEAST_SIMILARITY = (
    0.3  # rescans have over 0.8, knees with another marrow 0.4, and misplaced ones 0.2
)


def register_outlines(first: Bone, second: Bone) -> tuple[Array, float]:
    """Align one bone of two visits rigidly, by point-to-plane iterative closest points.

    The start comes from the two fitted shape models, whose vertices correspond. Returns the 4 x 4
    transform from the first visit onto the second, and the median distance in mm that remains.
    """
    source, target = first.surface.mesh, second.surface.mesh
    if known := first.alignments.get(target):
        return known
    end = joint_end(first.model.shape.mean, first.label)
    matrix = fit_similarity(
        first.fit.mesh.vertices[end], second.fit.mesh.vertices[end], scaling=False
    )
    sampled = source.vertices[sample_indices(len(source.vertices), 6000)]
    for _ in range(15):
        points = transform_points(matrix, sampled)
        points = points[second.surface.seen(points)]
        distances, nearest = target.tree.query(points)
        normals = target.normals[nearest]
        residuals = dot(points - target.vertices[nearest], normals)
        misfits = distances / OUTLIER_DISTANCE
        step = robust_pose_step(points, normals, residuals, misfits, np.ones(6))
        matrix = step @ matrix
        if np.abs(transform_points(step, points) - points).max(initial=0) < CONVERGED:
            break
    first.alignments[target] = matrix, float(np.median(target.distances(points)))
    return first.alignments[target]


def register_scans(
    bone: Bone, labels: Volume, first: Volume, second: Volume, start: Array
) -> Array | None:
    """Refine the 4 x 4 motion `start` of a bone by the two scans' signal in and around it.

    `bone` and `labels` are the first visit's. Returns `None` if the scans are not alike there, as
    when one of them does not belong to its labels.
    """
    coarse = labels.downsample(MASK_SPACING)
    mask = coarse.with_array(dilate(coarse.array == bone.label))
    mask = mask.crop(mask.grid.box_around(bone.mesh.vertices))
    motion = register_rigidly(first, second, mask, start)

    def alike(matrix: Array) -> float:
        return similarity(first, second.moved(np.linalg.inv(matrix)), mask)

    moved, at_start = (transform_points(m, bone.mesh.vertices) for m in (motion, start))
    if np.linalg.norm(moved - at_start, axis=1).mean() > FARTHEST_REFINEMENT:
        if alike(motion) > alike(start) + CLEARLY_MORE_ALIKE:
            return None  # the scans contradict their outlines
        motion = start  # the search was led astray, as by a marrow lesion that has come
    return motion if alike(motion) > LEAST_SIMILARITY else None


def project_onto(mesh: Mesh, target: Mesh) -> Mesh:
    """Move each vertex along its normal, by at most 3 mm, onto a surface that lies close by."""
    nearest = target.tree.query(mesh.vertices)[1]
    heights = np.clip(dot(target.vertices[nearest] - mesh.vertices, target.normals[nearest]), -3, 3)
    normals = normalise(mesh.smoothed(mesh.normals, 10))
    return mesh.with_vertices(mesh.vertices + mesh.smoothed(heights, 3)[:, None] * normals)
