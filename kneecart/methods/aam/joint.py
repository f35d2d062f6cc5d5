"""A joint model of where the plates lie relative to each other (thesis section 6.1.1).

The thesis combines each knee's atlases into one, so that the plates' relative positions can guide
the segmentation. Here a few vertices of every plate, its *anchors*, form one shape for each knee,
and a principal component analysis learns how that shape varies. Given some plates, the model then
says where it expects another, and how far off it usually is.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kneecart.image.volume import Array
from kneecart.labels.structures import FC, STRUCTURES
from kneecart.shape.alignment import fit_similarity
from kneecart.shape.distribution import ShapeModel
from kneecart.shape.fitting import ShapeFit
from kneecart.shape.mesh import Mesh, farthest_point_sample

FEMORAL_ANCHORS, OTHER_ANCHORS = 80, 30
FEWEST_KNEES = 3  # with all plates
STEPS = 6
ANCHOR_SD = 6.0  # mm; well over an anchor's own error, because its neighbours err with it
OUTLIER_DISTANCE = 5.0  # mm
LEAST_SD = 1.5  # mm; a few knees may agree by chance
NO_FACES = np.empty((0, 3), np.intp)


@dataclass(frozen=True)
class Expectation:
    """Where the other plates put one plate."""

    vertices: Array
    """The indices of the plate's anchors, and `points` their places `(anchors, 3)` in mm."""
    points: Array
    centre_sd: float
    """The usual error of the points' centre, in mm along each axis."""
    spread_sd: float
    """That of a point relative to the centre, which says how well size and tilt are known."""

    def pose_of(self, mean: Mesh) -> Array:
        """The 4 x 4 similarity transform that lays the plate's mean shape there."""
        return fit_similarity(mean.vertices[self.vertices], self.points)


@dataclass(frozen=True)
class JointModel:
    """A shape model of all plates' anchors, in the order of `anchors`."""

    shape: ShapeModel
    anchors: dict[int, Array]
    """By the plate's label, indices of the vertices of its mesh."""
    errors: dict[int, Array]
    """By the plate's label, the two SDs of its `Expectation`."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "JointModel | None":
        """Read the joint model of an `aam` model file, if it has one."""
        if "joint_plates" not in arrays:
            return None
        keys = {plate: STRUCTURES[plate].key for plate in arrays["joint_plates"].tolist()}
        anchors, errors = (
            {plate: arrays[f"joint_{key}_{name}"] for plate, key in keys.items()}
            for name in ("anchors", "errors")
        )
        return cls(ShapeModel.from_arrays(arrays, "joint"), anchors, errors)

    def as_arrays(self) -> dict[str, Array]:
        """Name the arrays for a model file."""
        arrays = self.shape.as_arrays("joint") | {"joint_plates": np.array(list(self.anchors))}
        for plate, anchors in self.anchors.items():
            arrays[f"joint_{STRUCTURES[plate].key}_anchors"] = anchors
            arrays[f"joint_{STRUCTURES[plate].key}_errors"] = self.errors[plate]
        return arrays

    def expect(self, plate: int, meshes: Mapping[int, Mesh]) -> Expectation | None:
        """Say where a plate should lie, from the other plates among `meshes`.

        The model is fitted to their anchors, with little weight on those that lie far off. One
        small plate says too little about the knee's pose, and gives `None`.
        """
        others = [other for other in self.anchors if other != plate and other in meshes]
        if FC not in others and len(others) < 2:
            return None
        owners = np.repeat(list(self.anchors), [len(own) for own in self.anchors.values()])
        rows = np.flatnonzero(np.isin(owners, others))
        seen = np.vstack([meshes[other].vertices[self.anchors[other]] for other in others])
        fit = ShapeFit.at(self.shape, fit_similarity(self.shape.mean.vertices[rows], seen))
        for _ in range(STEPS):
            offsets = seen - fit.mesh.vertices[rows]
            weights = 1 / (1 + np.square(offsets).sum(1) / OUTLIER_DISTANCE**2)
            axes = np.tile(np.eye(3), (len(rows), 1))
            fit = fit.step_towards(
                rows.repeat(3), axes, offsets.ravel(), weights.repeat(3) / ANCHOR_SD**2
            )
        points = fit.mesh.vertices[owners == plate]
        return Expectation(self.anchors[plate], points, *self.errors[plate])


def learn_joint_model(knees: Sequence[Mapping[int, Mesh]]) -> JointModel | None:
    """Learn from each knee's corresponding meshes, by the plate's label, as they lie in that knee.

    Every knee must have the same plates. The errors are measured by leaving each knee out in turn.
    Too few knees, or a single plate, give `None`.
    """
    if len(knees) < FEWEST_KNEES or len(knees[0]) < 2:
        return None
    anchors = {
        plate: farthest_point_sample(
            mesh.vertices, FEMORAL_ANCHORS if plate == FC else OTHER_ANCHORS
        )
        for plate, mesh in knees[0].items()
    }
    shapes = [np.vstack([knee[p].vertices[own] for p, own in anchors.items()]) for knee in knees]
    model = JointModel(ShapeModel.of(shapes, NO_FACES), anchors, dict.fromkeys(anchors, np.ones(2)))
    variances: dict[int, list[list[float]]] = {plate: [] for plate in anchors}
    for number, knee in enumerate(knees):
        rest = ShapeModel.of(shapes[:number] + shapes[number + 1 :], NO_FACES)
        for plate, own in anchors.items():
            if expected := replace(model, shape=rest).expect(plate, knee):
                offsets = knee[plate].vertices[own] - expected.points
                variances[plate].append([np.mean(offsets.mean(0) ** 2), offsets.var(0).mean()])
    errors = {
        plate: np.maximum(np.sqrt(np.mean(own or [[0, 0]], axis=0)), LEAST_SD)
        for plate, own in variances.items()
    }
    return replace(model, errors=errors)
