"""Rebuild the built-in shape models of the bones and of the whole joint."""

from pathlib import Path

import numpy as np
from cohort import SOURCE, matched_bones, provenance, tool, with_provenance

from kneecart.anatomy.joint_model import joint_model
from kneecart.anatomy.population import POPULATION_FILE, BoneModel, as_model
from kneecart.anatomy.template import joint_end, template
from kneecart.labels.structures import BONES, FEMUR, PATELLA, TIBIA
from kneecart.progress import Progress
from kneecart.shape.mesh import farthest_point_sample

ANCHORS = {FEMUR: 300, TIBIA: 200, PATELLA: 60}  # vertices in the model of the whole joint


def build(data: Path, _work: Path, progress: Progress) -> None:
    """Rebuild the shape models from each person's first visit in DATA.

    Each bone gets a model of its shape and its cartilage. The model of the whole joint, from which
    the sample knees are drawn, follows a few hundred vertices spread over the bones' joint ends.
    """
    made_from = provenance(data, {"anchors": ANCHORS})
    people = matched_bones(data, progress)
    model = as_model({b: BoneModel.of([person[b] for person in people], b) for b in BONES})
    chosen = {}
    for bone, count in ANCHORS.items():
        end = np.flatnonzero(joint_end(template(bone), bone))
        chosen[bone] = end[farthest_point_sample(template(bone).vertices[end], count)]
    knees = [np.vstack([person[b].mesh.vertices[chosen[b]] for b in ANCHORS]) for person in people]
    anchors = np.vstack([template(bone).vertices[chosen[bone]] for bone in ANCHORS])
    model.arrays.update(
        joint_model(knees, anchors, np.repeat(list(ANCHORS), list(ANCHORS.values())))
    )
    with_provenance(model, f"{len(people)} people's {SOURCE}", made_from).save(POPULATION_FILE)


if __name__ == "__main__":
    tool(build)
