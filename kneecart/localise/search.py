"""Find the one knee in a scan and how it lies, or say why there is none."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from kneecart.anatomy.limits import SMALLEST_BONE, check_bones_found, check_shape, has_usual_size
from kneecart.errors import KneeCartError
from kneecart.image.masks import connected_components
from kneecart.image.orientation import MIRROR, angle_of, nearest_rotation
from kneecart.image.resample import block_average
from kneecart.image.volume import Array, Volume, mask_of
from kneecart.io.model_file import Model
from kneecart.labels.structures import FC, FEMUR, TIBIA
from kneecart.localise.coarse import CoarseNetwork, CoarseSegmentation
from kneecart.shape.pose import Pose

SUSPICIOUS_MISFIT = 1.2  # mm; no bone of the label maps lies further from the mean knee's
CLEARLY_BETTER = 0.75
STEEPEST_TILT = 25.0  # degrees; the fine network learned from knees tilted about this far
FLIPS = {"upside down": (0,), "back to front": (1,), "upside down and back to front": (0, 1)}
WIDEST_SEARCH = 300.0  # mm; a wider scan shows whole legs, which lie along it


@dataclass(frozen=True)
class Location:
    """A knee's outline, in the space in which the knee stands upright."""

    coarse: CoarseSegmentation
    rotation: Array
    """4 x 4, from the scan's space to that one."""

    @cached_property
    def _better_side(self) -> tuple[float, Array]:
        """The misfit and the knee's remaining tilt, on the side that fits better."""
        right, left = self.coarse.poses, self.coarse.mirrored.poses
        if not right:
            return np.inf, np.eye(4)
        mirror, poses = (np.eye(4), right) if _misfit(right) <= _misfit(left) else (MIRROR, left)
        tilt = nearest_rotation(poses[FEMUR].matrix + poses[TIBIA].matrix)
        return _misfit(poses), mirror @ tilt @ mirror

    @property
    def misfit(self) -> float:
        """How unlike the mean knee's the bones are, in mm."""
        return self._better_side[0]

    @property
    def tilt(self) -> Array:
        """The 4 x 4 rotation that would align the knee with the mean one."""
        return self._better_side[1]


def _misfit(poses: dict[int, Pose]) -> float:
    """Shrunk far enough, any shape lies close to a bone's surface; so such a fit does not count."""
    if not all(map(has_usual_size, poses.values())):
        return np.inf
    return max((float(np.median(pose.distances)) for pose in poses.values()), default=np.inf)


def locate(image: Volume, model: Model) -> Location:
    """Find the knee in a scan whose array runs (superior, posterior, left), however it lies.

    Scans are planned along the leg, so the scan's own axes are tried first. They are kept if the
    knee is nearly upright in them, since the voxels then need no oblique interpolation.
    """
    network, small = CoarseNetwork(model), block_average(image, 1.4)
    along_scan = nearest_rotation(image.grid.axes).T
    best = first = _view(network, small, along_scan)
    _check_one_knee(first.coarse.labels)
    if first.misfit > SUSPICIOUS_MISFIT:
        _check_not_flipped(network, small, along_scan, first.misfit)
        if (image.grid.spacing * image.grid.shape).max() < WIDEST_SEARCH:
            limit = min(CLEARLY_BETTER * first.misfit, SUSPICIOUS_MISFIT)
            others = (_view(network, small, rotation) for rotation in _other_views(along_scan))
            best = next((view for view in others if view.misfit < limit), first)
    check_bones_found(best.coarse.labels)
    sides = [side for side in (best.coarse, best.coarse.mirrored) if side.poses]
    for bone in (FEMUR, TIBIA):
        check_shape(bone, [side.poses[bone] for side in sides])
    return best


def _view(network: CoarseNetwork, image: Volume, rotation: Array) -> Location:
    """The outline after a rotation, or after a better one that this outline suggests."""
    location = Location(network.segment(image.moved(rotation)), rotation)
    for _ in range(2):
        if angle_of(location.tilt) <= STEEPEST_TILT:
            break
        rotation = location.tilt @ location.rotation
        turned = Location(network.segment(image.moved(rotation)), rotation)
        if turned.misfit > 1.1 * location.misfit:
            break
        location = turned
    return location


def _other_views(along_scan: Array) -> Iterator[Array]:
    """The patient's axes, and the scan's turned about each one, the likelier ones first."""
    if angle_of(along_scan) > STEEPEST_TILT:
        yield np.eye(4)
    for degrees in (90, 45):
        for axis in "zxy":
            for sign in (1, -1):
                turn = Rotation.from_euler(axis, sign * degrees, degrees=True).as_matrix()
                yield nearest_rotation(turn) @ along_scan


def _check_one_knee(labels: Volume) -> None:
    femurs = (
        np.sort(connected_components(mask_of(labels.array, FEMUR, FC))[1])[::-1]
        * labels.grid.voxel_volume
    )
    if len(femurs) > 1 and femurs[1] > max(0.4 * femurs[0], 1000 * SMALLEST_BONE[FEMUR]):
        raise KneeCartError(
            "The scan shows two knees. Crop it to one at a time; if it shows only one, check the "
            "voxel size in its header."
        )


def _check_not_flipped(
    network: CoarseNetwork, image: Volume, rotation: Array, misfit: float
) -> None:
    """No leg lies like this. A header that is so wrong may be mirrored too, and hide the side."""
    misfits = {}
    for name, axes in FLIPS.items():
        flipped = image.with_array(np.flip(image.array, axes)).moved(rotation)
        misfits[name] = Location(network.segment(flipped), rotation).misfit
    best = min(misfits, key=misfits.__getitem__)
    if misfits[best] < min(CLEARLY_BETTER * misfit, SUSPICIOUS_MISFIT):
        raise KneeCartError(f"The orientation in the header is wrong: by it the knee is {best}.")
