"""What pulls an appearance model in one step of its search: the texture, and the joint model."""

from typing import NamedTuple

import numpy as np

from kneecart.image.resample import values_at
from kneecart.image.volume import Array, Volume
from kneecart.methods.aam.appearance import DEPTHS, AppearanceModel
from kneecart.methods.aam.joint import Expectation
from kneecart.shape.fitting import POSE_PARAMETERS, ShapeFit
from kneecart.shape.pose import transform_points

EVIDENCE = (100.0, 500.0, 2000.0, 4000.0)
"""How many independent samples each scale's texture counts as, against the model's prior."""
JOINT_EVIDENCE = 4.0
"""How many independent points a plate's anchors in the joint model count as."""
OUTLIER_ERROR = 2.0  # in RMS errors; a sample that errs by this much has half the weight
PRESENCE = (0.3, 0.7)  # the shares of the model's signal between which a vertex gains its weight


class Term(NamedTuple):
    """One part of the least-squares problem, as the arguments of `ShapeFit.step`."""

    jacobian: Array
    wanted: Array
    precisions: Array


def texture_term(
    model: AppearanceModel, level: int, fit: ShapeFit, image: Volume, *, robust: bool,
    free_rim: bool = False,
) -> Term:  # fmt: skip
    """Ask for the difference between the masked scan's texture and the model's to vanish.

    The thesis counts all samples alike. If `robust`, those that err far more than the rest count
    less, as on a spur. And where the mask has a hole, the plate's two faces do not count at all:
    they would move through each other without ever meeting it. The rim does count there, so that
    the plate ends where the mask does, unless it is a `free_rim`.
    """
    scale = model.scales[level]
    texture_modes = scale.to_texture @ scale.texture_modes
    combined = len(texture_modes)
    points = transform_points(fit.matrix, model.sample_points(fit.shape.vertices, level))
    seen = values_at(image, points)
    error = seen - scale.texture - fit.weights[:combined] @ texture_modes
    jacobian = fit.jacobian(np.repeat(scale.vertices, len(DEPTHS)), scale.slopes)
    jacobian[:, POSE_PARAMETERS : POSE_PARAMETERS + combined] -= texture_modes.T

    weights = np.ones(len(error))
    if robust:
        found, usual = (own.reshape(-1, len(DEPTHS)).max(1) for own in (seen, scale.texture))
        presence = np.interp(found / np.maximum(usual, 1e-3), PRESENCE, (0, 1))
        held = model.rim[scale.vertices] & (not free_rim)
        weights = np.maximum(presence, held).repeat(len(DEPTHS))
    variance = weights @ error**2 / max(weights.sum(), 1) + 1e-6
    variances = variance + robust * (error / OUTLIER_ERROR) ** 2
    return Term(jacobian, -error, EVIDENCE[level] / len(error) * weights / variances)


def joint_terms(fit: ShapeFit, expected: Expectation) -> list[Term]:
    """Ask for the plate's anchors to lie where the joint model expects them.

    One term pulls their centre, and one the anchors relative to it. They are apart because a
    plate's size and tilt are better known than its place, above all the patella's. Each gives way
    the more, the further off the scan shows the plate.
    """
    count = len(expected.vertices)
    axes = np.tile(fit.matrix[:3, :3], (count, 1))  # the patient's, in the model's space
    jacobian = fit.jacobian(expected.vertices.repeat(3), axes).reshape(count, 3, -1)
    offsets = expected.points - fit.mesh.vertices[expected.vertices]
    shift, spread = offsets.mean(0), (offsets - offsets.mean(0)).ravel()
    of_shift = 1 / (expected.centre_sd**2 + np.mean(shift**2))
    of_spread = JOINT_EVIDENCE / count / (expected.spread_sd**2 + np.mean(spread**2))
    relative = (jacobian - jacobian.mean(0)).reshape(3 * count, -1)
    return [
        Term(jacobian.mean(0), shift, np.full(3, of_shift)),
        Term(relative, spread, np.full(3 * count, of_spread)),
    ]
