"""Rebuild the built-in shape models of the bones and of the whole joint."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from cohort import SOURCE, label_files, labels_of, tool

from kneecart.anatomy.joint_model import joint_model
from kneecart.anatomy.labelled_bones import labelled_bones
from kneecart.anatomy.population import POPULATION_FILE, BoneModel, as_model
from kneecart.anatomy.template import joint_end, template
from kneecart.labels.structures import BONES, FEMUR, PATELLA, TIBIA
from kneecart.progress import Progress
from kneecart.shape.mesh import spread_out

ANCHORS = {FEMUR: 300, TIBIA: 200, PATELLA: 60}


def build(data: Path, _work: Path, progress: Progress) -> None:
    """From each person's first visit."""
    files, people = [file for file in label_files(data) if "_00m" in file.name], []
    for number, file in enumerate(files):
        progress(number / len(files), file.name)
        people.append(labelled_bones(labels_of(file), list(BONES)))
    model = as_model({b: BoneModel.of([person[b] for person in people], b) for b in BONES})
    chosen = {}
    for bone, count in ANCHORS.items():
        end = np.flatnonzero(joint_end(template(bone), bone))
        chosen[bone] = end[spread_out(template(bone).vertices[end], count)]
    knees = [np.vstack([own[b].mesh.vertices[chosen[b]] for b in ANCHORS]) for own in people]
    anchors = np.vstack([template(bone).vertices[chosen[bone]] for bone in ANCHORS])
    model.arrays.update(
        joint_model(knees, anchors, np.repeat(list(ANCHORS), list(ANCHORS.values())))
    )
    replace(model, trained_on=f"{len(files)} people's {SOURCE}").save(POPULATION_FILE)


if __name__ == "__main__":
    tool(build)
