"""Make the common mesh. It is no step of `make models`, since users' results lie on it."""

from pathlib import Path

import click
from cohort import SOURCE, matched_bones, provenance, tool, with_provenance

from kneecart.anatomy.common_mesh import COMMON_MESH_FILE, digest_of_arrays
from kneecart.anatomy.population import BoneModel, as_model
from kneecart.anatomy.template import joint_end
from kneecart.labels.structures import BONES
from kneecart.progress import Progress
from kneecart.shape.distribution import ShapeModel

MODE_STEP = 1 / 16  # mm; coarse steps halve the file, and no thickness is read off the modes


def without_shaft(model: BoneModel, bone: int) -> BoneModel:
    """The joint's end of a bone's model, with its shapes and cover, but no modes of thickness."""
    mean, kept = model.shape.mean.submesh(joint_end(model.shape.mean, bone))
    shape = ShapeModel(mean, model.shape.modes[:, kept])
    return BoneModel(
        shape, model.cover[kept], model.thickness[kept], model.thickness_modes[:0, kept]
    )


def build(data: Path, _work: Path, progress: Progress) -> None:
    """Learn a common mesh from each person's first visit in DATA, unless its file exists."""
    if COMMON_MESH_FILE.exists():
        raise click.ClickException(
            f"{COMMON_MESH_FILE.name} is frozen. Another mesh needs another number and file."
        )
    made_from = provenance(data, {})
    people = matched_bones(data, progress)
    model = as_model(
        {b: without_shaft(BoneModel.of([person[b] for person in people], b), b) for b in BONES}
    )
    for name in (name for name in model.arrays if name.endswith("_modes")):
        model.arrays[name] = (model.arrays[name] / MODE_STEP).round() * MODE_STEP + 0
    with_provenance(model, f"{len(people)} people's {SOURCE}", made_from).save(COMMON_MESH_FILE)
    click.echo(f"Its digest is {digest_of_arrays(model.arrays)}.")


if __name__ == "__main__":
    tool(build)
