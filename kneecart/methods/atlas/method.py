"""The `atlas` method's entry points."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.intensity import signal_level
from kneecart.image.masks import distance_to
from kneecart.image.resample import resample, values_at
from kneecart.image.volume import Array, Grid, Volume, bounding_box, mask_of
from kneecart.io.model_file import Model
from kneecart.labels.structures import PLATES, STRUCTURES
from kneecart.localise.template import affine_frame, centred_on, pattern
from kneecart.methods.atlas.deformation import moves_on, refined
from kneecart.methods.atlas.settings import AtlasSettings, AtlasTraining
from kneecart.methods.base import Knee, Prediction, TrainingCase, check_support
from kneecart.methods.bonefirst.scales import Scales
from kneecart.progress import Progress
from kneecart.shape.alignment import iterative_closest_points
from kneecart.shape.mesh import sample_indices
from kneecart.shape.pose import transform_points
from kneecart.shape.profiles import within

COARSEST_GRID = 20.0  # mm
NEAR_CARTILAGE, NEAR_BONE = 7.0, 5.0  # mm by which the mask is dilated
POINTS = 12_000  # on the coarsest grid; each finer one has twice as many
LEAST_CORRELATION = 0.5
FIELD_SPACING = 1.25  # mm
KEPT_MARGIN = 20.0  # mm of scan around the labels
STORED_LEVEL = 100  # of muscle and cartilage, in the model's 8-bit scan


def train(
    examples: Sequence[TrainingCase], settings: AtlasTraining, _seed: int, progress: Progress
) -> Model:
    """Keep one knee: the named one, or that whose cartilage is most like the others'."""
    named = {example.name: example for example in examples}
    if settings.reference not in ("", *named):
        raise UsageError(f"The reference is one of {', '.join(named)}; not '{settings.reference}'.")
    return model_of(*(named.get(settings.reference) or _most_typical(examples, progress)).load())


def model_of(image: Volume, labels: Volume) -> Model:
    """A labelled upright right knee as a model, with the joint's centre as its origin."""
    box = bounding_box(labels.array > 0, KEPT_MARGIN / labels.grid.spacing)
    signal = image.array[box] * (STORED_LEVEL / signal_level(image))
    frame = centred_on(labels.grid, labels.downsample(1).points_of(*PLATES).mean(0))
    arrays = {
        "scan": np.clip(signal + 0.5, 0, 255).astype(np.uint8),
        "labels": labels.array[box],
        "affine": frame @ labels.grid.crop(box).affine,
    }
    return Model("atlas", arrays=arrays)


def _most_typical(examples: Sequence[TrainingCase], progress: Progress) -> TrainingCase:
    clouds, volumes = [], []
    for number, example in enumerate(examples):
        progress(number / len(examples), f"Comparing {example.name}")
        labels = example.load()[1].downsample(1)
        points = labels.points_of(*PLATES)
        clouds.append(points[sample_indices(len(points), 600)])
        sizes = [np.count_nonzero(labels.array == plate) + 1 for plate in PLATES]
        volumes.append(np.log(np.array(sizes) * labels.grid.voxel_volume))
    unusual = np.abs(volumes - np.median(volumes, axis=0)).mean(1)
    others = [clouds[n] for n in sample_indices(len(clouds), 10)]
    away = [
        np.mean([iterative_closest_points(own, o, least_gain=0.02)[1] for o in others])
        for own in clouds
    ]
    return examples[int(np.argmin(np.log(np.add(away, 1e-9)) + unusual))]


def segment(knee: Knee, model: Model, settings: AtlasSettings, progress: Progress) -> Prediction:
    """Register the atlas to the scan, affinely and then freely, and carry its labels over."""
    if settings.atlas_scan is not None:
        model = model_of(settings.atlas_scan, settings.atlas_labels)
    scan, labels = (
        Volume(model.arrays[name], model.arrays["affine"]) for name in ("scan", "labels")
    )
    scan = scan.with_array(scan.array.astype(np.float32))
    progress(0, "Aligning the atlas")
    affine = affine_frame(knee.image, pattern(scan, np.eye(4)))
    points = transform_points(np.linalg.inv(affine), _mask_points(labels))
    points = points[within(knee.image.grid, points)]
    if len(points) < POINTS:
        raise KneeCartError("No knee was found: the atlas fits nowhere in the scan.")
    grid = Grid.covering(knee.image.grid.corners, FIELD_SPACING, margin=FIELD_SPACING)
    field, moved = np.zeros((*grid.shape, 3)), transform_points(affine, points)
    own, theirs = Scales.of(knee.image), Scales.of(scan)
    spacings = np.geomspace(
        COARSEST_GRID,
        settings.finest_grid,
        round(np.log2(COARSEST_GRID / settings.finest_grid)) + 1,
    )
    for level, spacing in enumerate([COARSEST_GRID, *spacings]):
        progress(
            0.1 + 0.8 * (level / (len(spacings) + 1)) ** 2, f"Deforming the atlas, {spacing:.2g} mm"
        )
        scale, few = ("coarse", "medium", "medium", "fine")[min(level, 3)], slice(POINTS << level)
        images = getattr(own, scale), getattr(theirs, scale)
        lattice = refined(*images, points[few], moved[few], spacing, settings.stiffness)
        moved = moved + lattice(points) - points
        field += moves_on(lattice, grid)
    pair = values_at(own.medium, points[:POINTS]), values_at(theirs.medium, moved[:POINTS])
    check_support("joint", float(np.corrcoef(np.minimum(pair, 1.3))[0, 1]), LEAST_CORRELATION)
    progress(0.9, "Carrying the labels over")
    structures = tuple(label for label in STRUCTURES if (labels.array == label).any())
    return Prediction(
        _carried(labels, affine, Volume(field, grid.affine), knee.image.grid), structures
    )


def _mask_points(labels: Volume) -> Array:
    """Random points of the dilated mask, thrice as dense near the cartilage as along the bones."""
    coarse = resample(labels, Grid.covering(labels.grid.corners, 1.0), nearest=True)
    near = distance_to(coarse.with_array(mask_of(coarse.array, *PLATES))) < NEAR_CARTILAGE
    along = np.abs(distance_to(coarse.with_array(coarse.array > 0))) < NEAR_BONE
    rng = np.random.default_rng(0)
    voxels = np.argwhere(near | (along & (rng.random(near.shape) < 1 / 3)))
    voxels = voxels[rng.permutation(len(voxels))]
    return coarse.grid.points(voxels + rng.uniform(-0.5, 0.5, voxels.shape))


def _carried(labels: Volume, affine: Array, moves: Volume, grid: Grid) -> Array:
    """Past the atlas's ends its last slices repeat, which carries the shafts on."""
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
