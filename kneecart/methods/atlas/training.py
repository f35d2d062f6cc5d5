"""Train an `atlas` model, which only chooses one knee and keeps it."""

from collections.abc import Sequence

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.intensity import signal_level
from kneecart.image.volume import Volume, bounding_box
from kneecart.io.model_file import Model
from kneecart.labels.structures import PLATES
from kneecart.localise.template import make_centred_frame
from kneecart.methods.atlas.settings import AtlasTraining
from kneecart.methods.base import TrainingCase, check_reference
from kneecart.progress import Progress
from kneecart.shape.alignment import iterative_closest_points
from kneecart.shape.mesh import sample_indices

KEPT_MARGIN = 20.0  # mm of scan around the labels
STORED_LEVEL = 100  # of muscle and cartilage, in the model's 8-bit scan


def train(
    cases: Sequence[TrainingCase], settings: AtlasTraining, _seed: int, progress: Progress
) -> Model:
    """Keep one knee as the atlas: the named one, or that whose cartilage is most typical."""
    named = {case.name: case for case in cases}
    check_reference(settings.reference, named)
    atlas = named.get(settings.reference) or _choose_most_typical(cases, progress)
    return build_model(*atlas.load())


def build_model(image: Volume, labels: Volume) -> Model:
    """Pack a scan and its labels into a model, cropped, with the cartilage's centre as origin."""
    cartilage = labels.downsample(1).points_of(*PLATES)
    if not len(cartilage):
        raise KneeCartError("The atlas's labels have no cartilage.")
    box = bounding_box(labels.array > 0, KEPT_MARGIN / labels.grid.spacing)
    signal = image.array[box] * (STORED_LEVEL / signal_level(image))
    frame = make_centred_frame(labels.grid, cartilage.mean(0))
    arrays = {
        "scan": np.clip(signal + 0.5, 0, 255).astype(np.uint8),
        "labels": labels.array[box],
        "affine": frame @ labels.grid.crop(box).affine,
    }
    return Model("atlas", arrays=arrays)


def _choose_most_typical(cases: Sequence[TrainingCase], progress: Progress) -> TrainingCase:
    """Choose the case whose plates lie nearest to the others', and have the most usual volumes."""
    clouds, volumes = [], []
    for number, case in enumerate(cases):
        progress(number / len(cases), f"Comparing {case.name}")
        labels = case.load()[1].downsample(1)
        points = labels.points_of(*PLATES)
        clouds.append(points[sample_indices(len(points), 600)])
        sizes = [np.count_nonzero(labels.array == plate) + 1 for plate in PLATES]
        volumes.append(np.log(np.array(sizes) * labels.grid.voxel_volume))
    unusual = np.abs(volumes - np.median(volumes, axis=0)).mean(1)
    others = [clouds[n] for n in sample_indices(len(clouds), 10)]
    away = [
        np.mean([iterative_closest_points(cloud, other, least_gain=0.02)[1] for other in others])
        for cloud in clouds
    ]
    return cases[int(np.argmin(np.log(np.add(away, 1e-9)) + unusual))]
