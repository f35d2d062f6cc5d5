"""Two visits of one knee, on the same bone, tAB and regions."""

import numpy as np

from kneecart.anatomy.template import joint_end
from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.labels.findings import FindingKind
from kneecart.labels.structures import PATELLA, PLATES_OF, STRUCTURES
from kneecart.morphometry.bone import Bone
from kneecart.morphometry.knee import MeasurableKnee
from kneecart.morphometry.plates import PlateMap, find_subchondral_areas
from kneecart.morphometry.settings import MeasureSettings
from kneecart.morphometry.thickness import Cartilage
from kneecart.progress import Progress
from kneecart.shape.alignment import fit_similarity
from kneecart.shape.mesh import Mesh, dot, normalise, sample_indices
from kneecart.shape.pose import robust_pose_step, transform_points

ANOTHER_PERSON = 0.5
"""The median distance in mm between femurs or tibias from which they are not one person's."""
UNLIKE = 1.0  # mm, likewise, from which one bone is not compared
OUTLIER_DISTANCE = 0.6  # mm; osteophytes grow between visits, and should not pull


def register_bone(first: Bone, second: Bone) -> tuple[Array, float]:
    """Align one bone of two visits rigidly, by point-to-plane iterative closest points.

    The start comes from the two fitted shape models, whose vertices correspond. Returns the 4 x 4
    transform from the first visit onto the second, and the median distance in mm that remains.
    """
    end = joint_end(first.model.shape.mean, first.label)
    matrix = fit_similarity(
        first.fit.mesh.vertices[end], second.fit.mesh.vertices[end], scaling=False
    )
    source, target = first.surface.mesh, second.surface.mesh
    sampled = source.vertices[sample_indices(len(source.vertices), 6000)]
    for _ in range(15):
        points = transform_points(matrix, sampled)
        points = points[second.surface.seen(points)]
        distances, nearest = target.tree.query(points)
        normals = target.normals[nearest]
        residuals = dot(points - target.vertices[nearest], normals)
        misfits = distances / OUTLIER_DISTANCE
        matrix = robust_pose_step(points, normals, residuals, misfits, np.ones(6)) @ matrix
    return matrix, float(np.median(target.distances(points)))


def map_both_visits(
    first: MeasurableKnee, second: MeasurableKnee, settings: MeasureSettings, progress: Progress
) -> tuple[dict[int, PlateMap], dict[int, PlateMap]]:
    """Map both visits' cartilage onto the first visit's bones, with shared tAB and regions.

    Each bone is registered, and its mesh laid onto the second visit's surface, so that a vertex is
    the same place in both. tAB comes from both visits' cartilage. From the first alone, every
    difference in how the margin was drawn could only count as a loss.

    Returns each visit's maps by plate. Bones too unlike to be one person's are refused.
    """
    shared = [bone for bone in first.bones if bone in second.bones]
    motions = {bone: register_bone(first.bones[bone], second.bones[bone]) for bone in shared}
    misfits = [misfit for bone, (_, misfit) in motions.items() if bone != PATELLA]
    if misfits and np.mean(misfits) > ANOTHER_PERSON:
        raise KneeCartError(
            "These are not the same person's knee: after alignment the bones lie "
            f"{np.mean(misfits):.2f} mm "
            f"apart, and those of one person under {ANOTHER_PERSON} mm."
        )
    maps: tuple[dict[int, PlateMap], dict[int, PlateMap]] = {}, {}
    for number, (label, (motion, misfit)) in enumerate(motions.items()):
        if misfit > UNLIKE or first.bones[label].has_its_shape != second.bones[label].has_its_shape:
            name = STRUCTURES[label].name
            message = f"The visits' outlines of the {name} differ, so only volumes are compared."
            second.explain(PLATES_OF[label], FindingKind.UNLIKE, message, label)
            continue
        progress(number / len(motions), f"Comparing the cartilage on the {STRUCTURES[label].name}")
        bone = first.bones[label]
        meshes = bone.mesh, _project_onto(bone.mesh.moved(motion), second.bones[label].mesh)
        layers = {
            plate: [
                Cartilage.on(m, visit.mask(plate))
                for m, visit in zip(meshes, (first, second), strict=True)
            ]
            for plate in PLATES_OF[label]
        }
        covered = {
            plate: before.covered | after.covered for plate, (before, after) in layers.items()
        }
        for plate, area in find_subchondral_areas(bone, covered, settings.femoral_cut).items():
            for visit_maps, layer in zip(maps, layers[plate], strict=True):
                visit_maps[plate] = PlateMap(area, layer)
    return first.accepted(maps[0]), second.accepted(maps[1])


def _project_onto(mesh: Mesh, target: Mesh) -> Mesh:
    """Move each vertex along its normal, by at most 3 mm, onto a surface that lies close by."""
    nearest = target.tree.query(mesh.vertices)[1]
    heights = np.clip(dot(target.vertices[nearest] - mesh.vertices, target.normals[nearest]), -3, 3)
    normals = normalise(mesh.smoothed(mesh.normals, 10))
    return mesh.with_vertices(mesh.vertices + mesh.smoothed(heights, 3)[:, None] * normals)
