"""Fit an appearance model to a masked scan, from coarse to fine (thesis section 6.1.3.2)."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.spatial.transform import Rotation

from kneecart.image.masks import dice
from kneecart.image.volume import Array, Volume
from kneecart.methods.aam.appearance import DEPTHS, SIGMAS, AppearanceModel, build_pyramid
from kneecart.methods.aam.atlases import Atlas
from kneecart.methods.aam.joint import Expectation
from kneecart.methods.aam.settings import AamSettings
from kneecart.methods.aam.terms import joint_terms, texture_term
from kneecart.methods.extras import SearchStep
from kneecart.shape.alignment import iterative_closest_points
from kneecart.shape.distribution import ShapeModel
from kneecart.shape.fitting import ShapeFit
from kneecart.shape.mesh import Mesh, sample_indices
from kneecart.shape.surfaces import voxelise

STEPS = 8
DEFAULTS = AamSettings()
DIVERGED_DICE = 0.55
PLAUSIBLE_SCALE = 1.45  # the largest ratio to the training knees' mean size, either way


@dataclass(frozen=True)
class PlateFit:
    """The plate that the model has synthesised."""

    mesh: Mesh
    intensity: Array
    """`(vertices,)`: the model's signal under each vertex, relative to the plate's median."""
    agreement: float
    """The Dice coefficient between the mesh's inside and the mask that it was fitted to."""
    scale: float
    """The fit's size as a multiple of the mean shape's."""
    steps: tuple[SearchStep, ...]

    @property
    def diverged(self) -> bool:
        """Whether the fit has lost the plate."""
        return self.agreement < DIVERGED_DICE or abs(np.log(self.scale)) > np.log(PLAUSIBLE_SCALE)


def fit_plate(
    model: AppearanceModel, masked: Atlas, settings: AamSettings = DEFAULTS,
    expected: Expectation | None = None,
) -> PlateFit:  # fmt: skip
    """Find the pose and parameters at which the model best reproduces a masked scan.

    The search starts from the mask's pose, and runs through the scales from coarse to fine. If the
    fit diverges, other starts are tried in turn; if all do, that with the best Dice is kept.
    Every step also draws the plate to where the joint model has `expected` it.
    """
    starts, fits = _propose_starts(model.shape.mean, masked.binary), []
    for start in chain(starts, [expected.pose_of(model.shape.mean)] if expected else []):
        fits.append(_search_from(start, model, masked, settings, expected))
        if not fits[-1].diverged:
            return fits[-1]
    return max(fits, key=lambda fit: fit.agreement)


def fit_whole_plate(model: AppearanceModel, remains: Atlas, expected: Expectation) -> PlateFit:
    """Fit a whole plate to what remains of one that is worn from its edge.

    The plate keeps the size that the joint model expects, as nothing draws its rim inwards.
    """
    start = expected.pose_of(model.shape.mean)
    return _search_from(start, model, remains, DEFAULTS, expected, free_rim=True)


def place_mean_shape(model: AppearanceModel, mask: Volume) -> Mesh:
    """Lay the mean shape on a mask, as the search first does."""
    return model.shape.mean.moved(next(_propose_starts(model.shape.mean, mask)))


def _search_from(
    start: Array, model: AppearanceModel, masked: Atlas, settings: AamSettings,
    expected: Expectation | None, *, free_rim: bool = False,
) -> PlateFit:  # fmt: skip
    """Take `STEPS` Gauss-Newton steps at each scale, from the mean shape in the pose `start`."""
    models = _build_shape_models(model, settings.flexibility)
    fit, steps = ShapeFit.at(models[0], start), []
    for level, image in enumerate(build_pyramid(masked)):
        fit = fit.under(models[level])
        for _ in range(STEPS):
            texture = texture_term(
                model, level, fit, image, robust=settings.robust, free_rim=free_rim
            )
            terms = [texture, *(joint_terms(fit, expected) if expected else ())]
            fit = fit.step(*map(np.concatenate, zip(*terms, strict=True)))
            error = float(np.sqrt(np.mean(texture.wanted**2)))
            steps.append(SearchStep(SIGMAS[level], error, fit.mesh))
    return _synthesise_plate(model, fit, masked.binary, tuple(steps))


def _build_shape_models(model: AppearanceModel, flexibility: float) -> list[ShapeModel]:
    """Give each scale the combined model's modes, and ever finer ones that no atlas showed.

    Ten knees give only nine learned modes, which are too few to follow a new plate closely.
    """
    shape = model.shape
    root = np.sqrt(shape.mean.areas.sum() / 2)  # the side of a square as large as the plate
    smooth_modes = [
        shape.bending(0.4 * root, 1.5, 8),
        np.concatenate([shape.bending(10, 0.7, round(root / 4)), shape.swelling(12, 0.4, 10)]),
        np.concatenate(
            [shape.bending(6, 0.4, round(root / 2)), shape.swelling(5, 0.5, round(root))]
        ),
    ]
    models = []
    for level, scale in enumerate(model.scales):
        combined = ShapeModel(shape.mean, np.tensordot(scale.to_shape, shape.modes, 1))
        added = smooth_modes[:level] if flexibility else []
        models.append(combined.with_modes(*(flexibility * modes for modes in added)))
    return models


def _propose_starts(mean: Mesh, mask: Volume) -> Iterator[Array]:
    """Yield 4 x 4 poses of the mean shape on the mask, the likeliest first."""
    inside = mask.points_of(1)
    points, cloud = (p[sample_indices(len(p), 1200)] for p in (mean.vertices, inside))
    yield iterative_closest_points(points, cloud)[0]
    # A mask that lacks much of the plate, or has much else, misleads the fit of size and turn.
    for degrees in ([0, 0, 0], [15, 0, 0], [-15, 0, 0], [0, 0, 15], [0, 0, -15]):
        start = np.eye(4)
        start[:3, :3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix()
        start[:3, 3] = np.median(cloud, axis=0) - start[:3, :3] @ np.median(points, axis=0)
        yield start


def _synthesise_plate(
    model: AppearanceModel, fit: ShapeFit, mask: Volume, steps: tuple[SearchStep, ...]
) -> PlateFit:
    scale = model.scales[-1]
    weights = fit.weights[: len(scale.to_texture)] @ scale.to_texture
    inner = (scale.texture + weights @ scale.texture_modes)[:: len(DEPTHS)]
    sampled = Mesh(model.shape.mean.vertices[scale.vertices], model.shape.mean.faces[:0])
    return PlateFit(
        fit.mesh,
        inner[sampled.tree.query(model.shape.mean.vertices)[1]],
        dice(voxelise(fit.mesh, mask.grid), mask.array),
        float(np.cbrt(np.linalg.det(fit.matrix))),
        steps,
    )
