"""A shape model in a pose, and the least-squares steps that move it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from kneecart.image.volume import Array
from kneecart.shape.distribution import ShapeModel
from kneecart.shape.mesh import Mesh, dot

POSE = 7
"""Rotation, translation and log scale precede the modes' weights in a change."""
POSE_DAMPING = np.array([30.0] * 3 + [0.03] * 3 + [100])  # a step of about 10 degrees, 6 mm, 10 %


@dataclass(frozen=True, eq=False)
class ShapeFit:
    """`matrix` is the similarity transform from the model to the patient."""

    model: ShapeModel
    matrix: Array
    weights: Array

    @classmethod
    def at(cls, model: ShapeModel, matrix: Array) -> "ShapeFit":
        """The mean shape in a pose."""
        return cls(model, matrix, np.zeros(len(model.modes)))

    @cached_property
    def shape(self) -> Mesh:
        """In the model's space."""
        return self.model.instance(self.weights)

    @cached_property
    def mesh(self) -> Mesh:
        """In the patient."""
        return self.shape.moved(self.matrix)

    def jacobian(self, vertices: Array, directions: Array) -> Array:
        """How far each parameter moves these vertices along directions in the model's space."""
        arms = self.shape.vertices[vertices] - self.model.mean.vertices.mean(0)
        modes = np.einsum("kni,ni->nk", self.model.modes[:, vertices], directions, dtype=np.float32,
                          casting="same_kind")  # fmt: skip
        pose = [np.cross(arms, directions), directions, dot(arms, directions)]
        return np.column_stack([*pose, modes]).astype(np.float32)

    def stepped(self, jacobian: Array, wanted: Array, precisions: Array) -> "ShapeFit":
        """The most probable fit that makes the wanted changes, each with 1 / variance."""
        weighted = jacobian.T * precisions.astype(np.float32)
        prior = np.concatenate([POSE_DAMPING, np.ones(len(self.weights))])
        pull = weighted @ wanted.astype(np.float32) - np.concatenate([np.zeros(POSE), self.weights])
        change = np.linalg.solve(weighted @ jacobian + np.diag(prior), pull)
        centre, update = self.model.mean.vertices.mean(0), np.eye(4)
        update[:3, :3] = Rotation.from_rotvec(change[:3]).as_matrix() * np.exp(change[6])
        update[:3, 3] = centre + change[3:6] - update[:3, :3] @ centre
        return ShapeFit(self.model, self.matrix @ update, self.weights + change[POSE:])

    def towards(
        self, vertices: Array, directions: Array, distances: Array, precisions: Array
    ) -> "ShapeFit":
        """Move vertices by distances along unit directions in the patient."""
        jacobian = self.jacobian(vertices, directions @ self.matrix[:3, :3])
        return self.stepped(jacobian, distances, precisions)

    def under(self, model: ShapeModel) -> "ShapeFit":
        """As nearly the same shape as another model with the same mean can give."""
        return ShapeFit(model, self.matrix, model.weights_of(self.shape.vertices))
