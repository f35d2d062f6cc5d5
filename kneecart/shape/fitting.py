"""A shape model in a pose, and the least-squares steps that move it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kneecart.image.volume import Array
from kneecart.shape.distribution import ShapeModel
from kneecart.shape.mesh import Mesh, dot
from kneecart.shape.pose import motion_about

POSE_PARAMETERS = 7
"""How many parameters precede the modes' weights: rotation (3), translation (3) and log scale."""
POSE_DAMPING = np.array([30.0] * 3 + [0.03] * 3 + [100])  # a step of about 10 degrees, 6 mm, 10 %


@dataclass(frozen=True, eq=False)
class ShapeFit:
    """An instance of a shape model, placed in the patient.

    `weights` are its modes' in SD, and `matrix` is the 4 x 4 similarity transform from the model's
    space to the patient's. Each step of a search returns a new fit.
    """

    model: ShapeModel
    matrix: Array
    weights: Array

    @classmethod
    def at(cls, model: ShapeModel, matrix: Array) -> "ShapeFit":
        """Start a fit with the mean shape in a pose."""
        return cls(model, matrix, np.zeros(len(model.modes)))

    @cached_property
    def shape(self) -> Mesh:
        """The instance in the model's space."""
        return self.model.instance(self.weights)

    @cached_property
    def mesh(self) -> Mesh:
        """The instance in the patient's space."""
        return self.shape.moved(self.matrix)

    def jacobian(self, vertices: Array, directions: Array) -> Array:
        """Compute how far each parameter moves some vertices, each along its own direction.

        `vertices` are `n` indices, and `directions` `(n, 3)` lie in the model's space. The result
        is `(n, POSE + modes)`.
        """
        arms = self.shape.vertices[vertices] - self.model.mean.vertices.mean(0)
        moves = self.model.modes_by_vertex.take(vertices, 0)
        modes = (directions.astype(np.float32)[:, None] @ moves)[:, 0]
        pose = [np.cross(arms, directions), directions, dot(arms, directions)]
        return np.hstack([np.column_stack(pose), modes], dtype=np.float32)

    def step(self, jacobian: Array, wanted: Array, precisions: Array) -> "ShapeFit":
        """Take one Gauss-Newton step towards `n` wanted changes, weighed against the prior.

        `jacobian` `(n, POSE + modes)` says how the parameters bring about each of `wanted` `(n,)`,
        and `precisions` `(n,)` is 1 / variance of each. The prior draws the weights towards the
        mean shape, and damps the change of pose.
        """
        weighted = jacobian.T * precisions.astype(np.float32)
        prior = np.concatenate([POSE_DAMPING, np.ones(len(self.weights))])
        pull = weighted @ wanted.astype(np.float32) - np.concatenate(
            [np.zeros(POSE_PARAMETERS), self.weights]
        )
        change = np.linalg.solve(weighted @ jacobian + np.diag(prior), pull)
        update = motion_about(self.model.mean.vertices.mean(0), change[:POSE_PARAMETERS])
        return ShapeFit(self.model, self.matrix @ update, self.weights + change[POSE_PARAMETERS:])

    def step_towards(
        self, vertices: Array, directions: Array, distances: Array, precisions: Array
    ) -> "ShapeFit":
        """Take one step that moves `n` vertices by `distances` mm along unit `directions`.

        The directions `(n, 3)` are in the patient's space. `precisions` are in 1 / mm2; 0 leaves a
        vertex out.
        """
        jacobian = self.jacobian(vertices, directions @ self.matrix[:3, :3])
        return self.step(jacobian, distances, precisions)

    def under(self, model: ShapeModel) -> "ShapeFit":
        """Express the fit, as nearly as can be, in another model that has the same mean."""
        return ShapeFit(model, self.matrix, model.weights_of(self.shape.vertices))
