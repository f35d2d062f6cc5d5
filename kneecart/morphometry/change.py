"""Two visits of one knee, on the same bone, tAB and regions."""

import numpy as np
from scipy.spatial.transform import Rotation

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
from kneecart.shape.alignment import similarity
from kneecart.shape.mesh import Mesh, dot, normalise, sample_indices
from kneecart.shape.pose import transform_points

ANOTHER_PERSON = 0.5
"""The median distance in mm between femurs or tibias from which they are not one person's."""
UNLIKE = 1.0  # mm, likewise, from which one bone is not compared


def rigid_motion(first: Bone, second: Bone) -> tuple[Array, float]:
    """From the first visit's bone onto the second's, and the median distance that remains."""
    end = joint_end(first.model.shape.mean, first.label)
    matrix = similarity(first.fit.mesh.vertices[end], second.fit.mesh.vertices[end], scaling=False)
    own, target = first.surface.mesh, second.surface.mesh
    sampled = own.vertices[sample_indices(len(own.vertices), 6000)]
    for _ in range(15):
        points = transform_points(matrix, sampled)
        points = points[second.surface.seen(points)]
        away, nearest = target.tree.query(points)
        normals, centre = target.normals[nearest], points.mean(0)
        jacobian = np.hstack([np.cross(points - centre, normals), normals])
        weighted = jacobian.T / (1 + (away / 0.6) ** 2)  # osteophytes grow between visits
        change = np.linalg.solve(
            weighted @ jacobian + np.eye(6),
            weighted @ dot(target.vertices[nearest] - points, normals),
        )
        update = np.eye(4)
        update[:3, :3] = Rotation.from_rotvec(change[:3]).as_matrix()
        update[:3, 3] = centre + change[3:] - update[:3, :3] @ centre
        matrix = update @ matrix
    return matrix, float(np.median(target.distances(points)))


def paired_maps(
    first: MeasurableKnee, second: MeasurableKnee, settings: MeasureSettings, progress: Progress
) -> tuple[dict[int, PlateMap], dict[int, PlateMap]]:
    """Both visits' plates on the first one's bones.

    tAB comes from both visits' cartilage. From the first alone, every difference in how the margin
    was drawn could only count as a loss.
    """
    shared = [bone for bone in first.bones if bone in second.bones]
    motions = {bone: rigid_motion(first.bones[bone], second.bones[bone]) for bone in shared}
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
        meshes = bone.mesh, _laid_on(bone.mesh.moved(motion), second.bones[label].mesh)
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
        for plate, ground in find_subchondral_areas(bone, covered, settings.femoral_cut).items():
            for own, layer in zip(maps, layers[plate], strict=True):
                own[plate] = PlateMap(ground, layer)
    return first.accepted(maps[0]), second.accepted(maps[1])


def _laid_on(mesh: Mesh, target: Mesh) -> Mesh:
    """Each vertex moved along its normal onto a surface that lies close by."""
    nearest = target.tree.query(mesh.vertices)[1]
    heights = np.clip(dot(target.vertices[nearest] - mesh.vertices, target.normals[nearest]), -3, 3)
    normals = normalise(mesh.smoothed(mesh.normals, 10))
    return mesh.with_vertices(mesh.vertices + mesh.smoothed(heights, 3)[:, None] * normals)
