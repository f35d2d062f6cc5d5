"""A first look at all training scans: their frames, and where the plates lie in those."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array, Volume, bounding_box, mask_of
from kneecart.labels.structures import BONES_AND_PLATES
from kneecart.localise.template import compute_pattern, make_centred_frame
from kneecart.methods.base import TrainingCase
from kneecart.methods.knn import frame as frames
from kneecart.methods.knn.settings import KnnTraining
from kneecart.progress import Progress

CROP_MARGIN, PLATE_MARGIN = 6.0, 14.0  # mm around the training scans' cartilage


@dataclass(frozen=True)
class ScanSummary:
    """What a first look at all training scans tells. Positions are in mm, in the common frame."""

    frames: list[Array]
    """For each scan, the 4 x 4 matrix from the patient's space into the frame."""
    spacing: Array
    """The median voxel size."""
    crop: Array
    """The lowest and highest corner around all cartilage, `(2, 3)`; `boxes` has each plate's."""
    boxes: dict[int, Array]
    centres: dict[int, Array]
    """Each plate's centre over all scans (thesis section 4.1.3.1)."""
    template: Array
    """The mean of the scans' patterns, by which a new scan is centred."""


def summarise_scans(
    cases: Sequence[TrainingCase], plates: list[int], settings: KnnTraining, progress: Progress
) -> ScanSummary:
    """Find each scan's frame, and the boxes and centres of the `plates` over all scans."""
    scan_frames, spacings, patterns = [], [], []
    points: dict[int, list[Array]] = {plate: [] for plate in plates}
    for number, case in enumerate(cases):
        progress(number / len(cases), f"Locating the cartilage in {case.name}")
        image, labels = case.load()
        # Menisci would widen the box, and so change which voxels the downsampling keeps.
        box = bounding_box(mask_of(labels.array, *BONES_AND_PLATES))
        sparse = labels.crop(box).downsample(1)
        if settings.centring == "bones":
            scan_frames.append(frames.frame_from_bones(labels))
        else:
            middle = (
                image.grid.corners if settings.centring == "scan" else sparse.points_of(*plates)
            )
            scan_frames.append(make_centred_frame(image.grid, middle.mean(0)))
        spacings.append(image.grid.spacing)
        patterns.append(compute_pattern(image, scan_frames[-1]))
        for plate in plates:
            points[plate].append(
                Volume(sparse.array, scan_frames[-1] @ sparse.affine).points_of(plate)
            )
    pooled = {plate: np.vstack(clouds) for plate, clouds in points.items()}
    return ScanSummary(
        frames=scan_frames,
        spacing=np.median(spacings, axis=0),
        crop=corners_around(np.vstack(list(pooled.values())), CROP_MARGIN),
        boxes={plate: corners_around(cloud, PLATE_MARGIN) for plate, cloud in pooled.items()},
        centres={plate: cloud.mean(0) for plate, cloud in pooled.items()},
        template=np.mean(patterns, axis=0),
    )


def corners_around(points: Array, margin: float) -> Array:
    """The lowest and highest value of each column, `margin` further out, as two rows."""
    return np.array([points.min(0) - margin, points.max(0) + margin])
