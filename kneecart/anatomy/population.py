"""A population's bones: their shapes, and where and how thick their cartilage is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from kneecart.anatomy.labelled_bones import BoneSurface, LabelledBone
from kneecart.anatomy.template import joint_end, template
from kneecart.image.volume import Array
from kneecart.io.model_file import BUILTIN, Model, read_model
from kneecart.labels.structures import BONES, STRUCTURES
from kneecart.shape.alignment import fit_similarity
from kneecart.shape.distribution import ShapeModel, principal_components
from kneecart.shape.fitting import ShapeFit
from kneecart.shape.mesh import dot, sample_indices

POPULATION_FILE = BUILTIN / "population.kcmodel"

MOST_MODES = 16


@dataclass(frozen=True)
class BoneModel:
    """The statistics of one bone and its cartilage, on the template's `n` vertices."""

    shape: ShapeModel
    cover: Array
    """The share of people who have cartilage at each vertex, `(n,)`."""
    thickness: Array
    """The mean thickness `(n,)` in mm, with 0 for people who have no cartilage there."""
    thickness_modes: Array
    """The principal components `(count, n)` of thickness in mm, each one SD long."""

    @classmethod
    def of(cls, people: Sequence[LabelledBone], bone: int) -> "BoneModel":
        """Learn shape and cartilage from people's bones, aligned on the joint's end.

        The mean shape is put in the template's place, so that poses of the mean knee apply to it.
        """
        reference = template(bone)
        end = joint_end(reference, bone)
        shapes = [person.mesh.vertices for person in people]
        shape = ShapeModel.of(shapes, reference.faces, most=MOST_MODES, by=end)
        to_template = fit_similarity(shape.mean.vertices[end], reference.vertices[end])
        modes = (shape.modes @ to_template[:3, :3].T).astype(np.float32)
        return cls.on(ShapeModel(shape.mean.moved(to_template), modes), people)

    @classmethod
    def on(cls, shape: ShapeModel, people: Sequence[LabelledBone]) -> "BoneModel":
        """Learn only the cartilage from these people, and take the shape model as given."""
        thickness = np.array([person.thickness for person in people])
        mean, modes, _ = principal_components(thickness, most=MOST_MODES)
        return cls(shape, (thickness > 0).mean(0), mean, modes)

    def loosened(self, size: float = 1.0) -> ShapeModel:
        """Add smooth artificial modes to the shape model, so that it can fit an unseen bone.

        They are broad bends of `1.5 size` mm and local swellings of `size` mm.
        """
        shape = self.shape
        count = round(float(np.sqrt(shape.mean.areas.sum())) / 2)
        return shape.with_modes(shape.bending(30, 1.5 * size, 5), shape.swelling(9, size, count))

    @cached_property
    def for_fitting(self) -> ShapeModel:
        """The shape model, loosened as far as suits `fit_to_surface`."""
        return self.loosened(0.5)


def as_model(bones: Mapping[int, BoneModel]) -> Model:
    """Store bone models, by label, as the arrays of a model file."""
    model = Model("population")
    for bone, bone_model in bones.items():
        key = STRUCTURES[bone].key
        model.arrays.update(bone_model.shape.as_arrays(key))
        for name in ("cover", "thickness", "thickness_modes"):
            model.arrays[f"{key}_{name}"] = getattr(bone_model, name).astype(np.float16)
    return model


def bone_models(model: Model) -> dict[int, BoneModel]:
    """Read the bone models, by label, that `as_model` stored."""
    keys = {bone: STRUCTURES[bone].key for bone in BONES}
    return {
        bone: BoneModel(
            ShapeModel.from_arrays(model.arrays, key),
            *(
                model.arrays[f"{key}_{n}"].astype(float)
                for n in ("cover", "thickness", "thickness_modes")
            ),
        )
        for bone, key in keys.items()
        if f"{key}_cover" in model.arrays
    }


@cache
def builtin_bones() -> dict[int, BoneModel]:
    """Load the bone models, by label, that ship with the package."""
    return bone_models(read_model(POPULATION_FILE))


def fit_to_surface(fit: ShapeFit, surface: BoneSurface, rounds: int = 14) -> ShapeFit:
    """Fit a shape model's pose and weights to a labelled bone's surface.

    In each round, vertices are drawn towards the tangent plane at the nearest point of the surface.
    The pull fades beyond a tolerance that narrows from 4 to 0.8 mm, so osteophytes, which lie far
    from the model, do not bend it. Surface that faces another way does not pull at all.
    """
    target, sampled = surface.mesh, sample_indices(len(fit.mesh.vertices), 2500)
    for step in range(rounds):
        vertices = sampled[surface.seen(fit.mesh.vertices[sampled])]
        points = fit.mesh.vertices[vertices]
        distances, nearest = target.tree.query(points, eps=0.1)
        normals = target.normals[nearest]
        tolerance = max(4 * 0.7**step, 0.8)
        facing = dot(normals, fit.mesh.normals[vertices]) > 0.3
        precisions = 0.15 * facing / (tolerance**2 + distances**2)
        fit = fit.step_towards(
            vertices, normals, dot(target.vertices[nearest] - points, normals), precisions
        )
    return fit
