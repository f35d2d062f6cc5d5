"""Rebuild the population-mean knee: align each bone of each person, and average their shapes."""

from pathlib import Path

import numpy as np
from cohort import SOURCE, anatomy_of, first_visits, provenance, tool, with_provenance
from scipy import linalg

from kneecart.anatomy.fields import Anatomy, BoneShape, Field
from kneecart.anatomy.mean_knee import MEAN_KNEE_FILE, as_model, fit_bone_pose
from kneecart.image.masks import distance_to
from kneecart.image.volume import Array, Grid, Volume
from kneecart.labels.structures import BONES, FEMUR, TIBIA
from kneecart.progress import Progress
from kneecart.shape.pose import transform_points

SPACING = 1.0  # mm
ROUNDS = 2
SHAFT_ENDS = {FEMUR: 105.0, TIBIA: -75.0}  # mm, superior


def mean_bone(knees: list[Anatomy], bone: int, template: Anatomy) -> BoneShape:
    """The mean of one bone's distance fields, with the median thickness of its cartilage.

    Each knee's bone is aligned with the `template`'s. The result is then moved to the mean of those
    poses, so that it has the people's mean position and size and not the template's.
    """
    poses = [fit_bone_pose(knee.surface_of(bone), bone, template).matrix for knee in knees]
    drift = linalg.expm(np.mean([linalg.logm(pose).real for pose in poses], axis=0))
    points = transform_points(np.linalg.inv(drift), template.surface_of(bone))
    ends = np.array([points.min(0) - 15, points.max(0) + 15])
    if bone in SHAFT_ENDS:
        ends[int(bone == FEMUR), 2] = SHAFT_ENDS[bone]
    grid = Grid.covering(ends, SPACING)
    distance, thicknesses = np.zeros(grid.shape, np.float32), []
    for knee, pose in zip(knees, poses, strict=True):
        to_knee = np.linalg.inv(pose) @ drift
        scale = np.cbrt(np.linalg.det(to_knee[:3, :3]))
        inner = knee.shapes[bone].bone.on(grid.moved(to_knee))
        distance += inner / scale / len(knees)
        thicknesses.append((inner - knee.shapes[bone].covered.on(grid.moved(to_knee))) / scale)
    # The median keeps the plate's rim where half the knees have it; a mean would smear it out.
    thickness = np.maximum(np.median(thicknesses, axis=0), 0)
    covered = distance - np.where(thickness > 0.25, thickness, 0)
    plate = Volume((covered < 0) & (distance > 0) & (thickness > 0.6), grid.affine)
    near = plate.with_array(distance_to(plate).round()).downsample(2)
    return BoneShape(_rounded(distance, grid), _rounded(covered, grid), Field.of(near))


def _rounded(distance: Array, grid: Grid) -> Field:
    """Precise only near the surface, which makes the file small."""
    step = np.where(np.abs(distance) < 5, 0.05, 0.5)
    return Field.of(Volume(np.round(np.clip(distance, -10, 25) / step) * step, grid.affine))


def build(data: Path, work: Path, progress: Progress) -> None:
    """Rebuild the mean knee from each person's first visit in DATA.

    The first round aligns everyone with the first person, and the next with that round's mean.
    """
    made_from = provenance(data, {"spacing": SPACING, "rounds": ROUNDS, "shaft_ends": SHAFT_ENDS})
    knees = [anatomy_of(file, work) for file in first_visits(data)]
    mean = knees[0]
    for number in range(ROUNDS):
        progress(number / ROUNDS, "Averaging")
        mean = Anatomy({bone: mean_bone(knees, bone, mean) for bone in BONES})
    source = f"The average of {len(knees)} people's {SOURCE}"
    with_provenance(as_model(mean, source), source, made_from).save(MEAN_KNEE_FILE)


if __name__ == "__main__":
    tool(build)
