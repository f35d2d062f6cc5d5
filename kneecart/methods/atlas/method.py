"""The `atlas` method's entry points."""

import numpy as np
import SimpleITK as sitk

from kneecart.errors import KneeCartError
from kneecart.image.masks import distance_to
from kneecart.image.resample import resample, values_at
from kneecart.image.volume import Array, Grid, Volume, mask_of
from kneecart.io.model_file import Model
from kneecart.labels.structures import PLATES, STRUCTURES
from kneecart.localise.template import compute_pattern, register_template
from kneecart.methods.atlas.deformation import evaluate_lattice, optimise_lattice
from kneecart.methods.atlas.settings import AtlasSettings
from kneecart.methods.atlas.training import build_model, train
from kneecart.methods.base import Knee, Prediction, check_support
from kneecart.methods.bonefirst.scales import ScaleSpace
from kneecart.progress import Progress
from kneecart.shape.pose import transform_points
from kneecart.shape.profiles import inside_grid

__all__ = ["segment", "train"]

COARSEST_GRID = 20.0  # mm
NEAR_CARTILAGE, NEAR_BONE = 7.0, 5.0  # mm by which the mask is dilated
POINTS = 12_000  # on the coarsest grid; each finer one has twice as many
LEAST_CORRELATION = 0.5  # between scan and registered atlas, under which no knee was found
FIELD_SPACING = 1.25  # mm


def segment(knee: Knee, model: Model, settings: AtlasSettings, progress: Progress) -> Prediction:
    """Register the atlas to the scan, and carry its labels over.

    An affine registration is followed by B-spline lattices from `COARSEST_GRID` down to
    `finest_grid`, each about half as wide as the last, on ever sharper images and with twice as
    many points. Only points near the atlas's labels are compared. The prediction's structures are
    those that the atlas holds.
    """
    if settings.atlas_scan is not None:
        model = build_model(settings.atlas_scan, settings.atlas_labels)
    atlas_scan, labels = (
        Volume(model.arrays[name], model.arrays["affine"]) for name in ("scan", "labels")
    )
    atlas_scan = atlas_scan.with_array(atlas_scan.array.astype(np.float32))
    progress(0, "Aligning the atlas")
    affine = register_template(knee.image, compute_pattern(atlas_scan, np.eye(4)))
    points = transform_points(np.linalg.inv(affine), _sample_mask_points(labels))
    points = points[inside_grid(knee.image.grid, points)]
    if len(points) < POINTS:
        raise KneeCartError("No knee was found: the atlas fits nowhere in the scan.")
    grid = Grid.covering(knee.image.grid.corners, FIELD_SPACING, margin=FIELD_SPACING)
    field, moved = np.zeros((*grid.shape, 3)), transform_points(affine, points)
    scan_scales, atlas_scales = ScaleSpace.of(knee.image), ScaleSpace.of(atlas_scan)
    spacings = lattice_spacings(settings.finest_grid)
    for level, spacing in enumerate(spacings):
        progress(0.1 + 0.8 * (level / len(spacings)) ** 2, f"Deforming the atlas, {spacing:.2g} mm")
        scale = ("coarse", "medium", "medium", "fine")[min(level, 3)]
        subset = slice(POINTS * 2**level)
        images = getattr(scan_scales, scale), getattr(atlas_scales, scale)
        lattice = optimise_lattice(
            *images, points[subset], moved[subset], spacing, settings.stiffness
        )
        moved = moved + lattice(points) - points
        field += evaluate_lattice(lattice, grid)
    pair = (
        values_at(scan_scales.medium, points[:POINTS]),
        values_at(atlas_scales.medium, moved[:POINTS]),
    )
    check_support("joint", float(np.corrcoef(np.minimum(pair, 1.3))[0, 1]), LEAST_CORRELATION)
    progress(0.9, "Carrying the labels over")
    structures = tuple(label for label in STRUCTURES if (labels.array == label).any())
    warped = _warp_labels(labels, affine, Volume(field, grid.affine), knee.image.grid)
    return Prediction(warped, structures)


def lattice_spacings(finest: float) -> list[float]:
    """Give each level's spacing in mm, halving down to `finest`. The coarsest is used twice."""
    halvings = round(np.log2(COARSEST_GRID / finest))
    return [COARSEST_GRID, *np.geomspace(COARSEST_GRID, finest, halvings + 1)[:-1], finest]


def _sample_mask_points(labels: Volume) -> Array:
    """Draw points `(n, 3)` near the labels, thrice as densely near cartilage as elsewhere."""
    coarse = resample(labels, Grid.covering(labels.grid.corners, 1.0), nearest=True)
    near = distance_to(coarse.with_array(mask_of(coarse.array, *PLATES))) < NEAR_CARTILAGE
    along = np.abs(distance_to(coarse.with_array(coarse.array > 0))) < NEAR_BONE
    rng = np.random.default_rng(0)
    voxels = np.argwhere(near | (along & (rng.random(near.shape) < 1 / 3)))
    voxels = voxels[rng.permutation(len(voxels))]
    return coarse.grid.points(voxels + rng.uniform(-0.5, 0.5, voxels.shape))


def _warp_labels(labels: Volume, affine: Array, moves: Volume, grid: Grid) -> Array:
    """Resample the atlas's labels onto `grid`, from `affine @ point + moves(point)`.

    Past the atlas's ends its last slices repeat, which carries the shafts on.
    """
    back = np.linalg.inv(affine)
    field = sitk.DisplacementFieldTransform(
        moves.with_array(moves.array @ back[:3, :3].T).to_sitk()
    )
    linear = sitk.AffineTransform(affine[:3, :3].ravel().tolist(), affine[:3, 3].tolist())
    image = sitk.Resample(
        labels.to_sitk(), grid.shape[::-1], sitk.CompositeTransform([linear, field]),
        sitk.sitkNearestNeighbor, grid.affine[:3, 3].tolist(), grid.spacing[::-1].tolist(),
        grid.axes.ravel().tolist(), 0, sitk.sitkUInt8, True,
    )  # fmt: skip
    return sitk.GetArrayFromImage(image)
