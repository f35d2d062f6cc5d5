"""Bring a map onto a segmentation: by its geometry, and by registration if the knee has moved.

A map is a poor picture. It may show the whole knee or only the cartilage, and a film of fluid can
look like a plate. So it is registered to several pictures of the knee, and each answer is judged by
one test: how well the map's values then tell cartilage, bone and the rest apart. The map stays
where its geometry puts it unless one answer does clearly better, or all answers agree and the best
does somewhat better.
"""

import numpy as np
from scipy.special import entr

from kneecart.errors import KneeCartError
from kneecart.image.masks import dilate
from kneecart.image.resample import block_average
from kneecart.image.volume import Array, Volume
from kneecart.labels.findings import Finding, FindingKind
from kneecart.labels.structures import STRUCTURES
from kneecart.relaxometry.motion import Motion
from kneecart.relaxometry.partial_volume import nearest_values
from kneecart.shape.pose import transform_points
from kneecart.shape.profiles import inside_grid

LEAST_COVERED = 0.05  # of the cartilage; a few slices through one compartment cover more
TISSUES = np.array(
    [0, *(1 + ("bone", "cartilage", "meniscus").index(s.kind) for s in STRUCTURES.values())],
    np.uint8,
)
"""By label: 0 for what is not labelled, 1 bone, 2 cartilage, 3 meniscus."""
PICTURES = (1, 0, 2, 1), (0, 0, 1, 1)
"""Each tissue's grey, in a picture for a map of the whole knee and in one for a masked map."""
REGISTERED_AT, NEAR = 0.7, 3.0  # mm; what lies up to about twice `NEAR` from the cartilage counts
PROBES, SCATTER, BINS = 30_000, 1.5, 16  # points, by how many mm about the cartilage, and values
LEAST_SHIFT = 0.4  # mm; less is within the outlines' own error
LEAST_MATCH = 0.06  # real maps have 0.1 to 0.3, and those that lie 3 mm off about 0.03
LEAST_GAIN, GAIN_IF_AGREED = 1.1, 1.02
AGREED_SHIFT = 1.2  # mm that every answer must reach; outlines that are off explain less
POLISHING_STEPS, POLISHING_GAIN = (1.0, 0.5, 0.25), 1.005  # mm, and the gain that is no chance


def check_covers(name: str, volume: Volume, points: Array) -> None:
    """Refuse a map whose field of view misses the cartilage, which lies at `points` `(n, 3)`."""
    share = inside_grid(volume.grid, points, -volume.grid.spacing.min() / 2).mean()
    if share < LEAST_COVERED:
        away = np.linalg.norm(volume.grid.corners.mean(0) - points.mean(0))
        raise KneeCartError(
            f"The map {name} does not cover the knee: {share:.0%} of the cartilage lies in it, and "
            f"its centre is {away:.0f} mm away. It is of another knee or session, or its file has "
            "lost its geometry."
        )


def register_map(
    name: str, volume: Volume, labels: Volume, scan: Volume | None
) -> tuple[Array, list[Finding]]:
    """Find the 4 x 4 motion that lays a map onto labels with cartilage; most often that is none.

    The map has NaN for no value. It, the labels and their scan are in one space.
    """
    tissues = labels.with_array(TISSUES[labels.array])
    pictures = [tissues.with_array(np.array(greys, np.uint8)[tissues.array]) for greys in PICTURES]
    if scan:
        pictures.append(scan.crop(scan.grid.box_around(labels.grid.corners)))
    coarse = block_average(pictures[1], NEAR)
    near, moving = coarse.with_array(dilate(coarse.array > 0)), _for_registration(volume)
    motions = [Motion.between(_for_registration(picture), moving, near) for picture in pictures]

    rng = np.random.default_rng(0)
    probes = rng.choice(tissues.points_of(2, 3), PROBES) + rng.normal(0, SCATTER, (PROBES, 3))

    def best_of(answers: list[Motion]) -> tuple[Motion, float, float]:
        scored = ((one, *_matches(volume, one.back, tissues, probes)) for one in answers)
        return max(scored, key=lambda entry: entry[2] - entry[1])

    motion, before, after = best_of(motions)
    gain = GAIN_IF_AGREED if _agree(motions, motion, probes) else LEAST_GAIN
    if motion.shift >= LEAST_SHIFT and after >= max(LEAST_MATCH, gain * before):
        # Polishing undoes a wrong shift but no wrong turn, so another answer may now be the best.
        polished = [Motion.of(_polished(volume, m.back, tissues, probes), near) for m in motions]
        motion = best_of(polished)[0]
        message = f"The knee had moved in the map {name}, which was moved back by {motion}."
        return motion.back, [Finding(FindingKind.MAP_MOVED, message)]
    if max(before, after) < LEAST_MATCH:
        message = (
            f"The map {name} does not show this knee's cartilage clearly enough to check where it "
            "lies, so it is placed by its geometry alone. Look at it on the slices."
        )
        return np.eye(4), [Finding(FindingKind.MAP_UNMATCHED, message)]
    return np.eye(4), []


def _agree(motions: list[Motion], best: Motion, points: Array) -> bool:
    """Whether all motions are large, and take points `(n, 3)` to about where the best one does."""
    goals = transform_points(best.back, points)
    return all(
        motion.shift >= AGREED_SHIFT
        and np.linalg.norm(transform_points(motion.back, points) - goals, axis=1).mean()
        < best.shift / 2
        for motion in motions
    )


def _polished(volume: Volume, motion: Array, tissues: Volume, probes: Array) -> Array:
    """Shift a motion along the axes for as long as the map tells the tissues apart better.

    Registering a map can end a mm off, most of all across its slices.
    """
    for step in POLISHING_STEPS:
        for direction in np.vstack([np.eye(3), -np.eye(3)]):
            shift = np.eye(4)
            shift[:3, 3] = step * direction
            before, after = _matches(volume.moved(motion), shift, tissues, probes)
            if after > POLISHING_GAIN * before:
                motion = shift @ motion
    return motion


def _for_registration(volume: Volume) -> Volume:
    finite = np.nan_to_num(volume.array.astype(np.float32), posinf=0, neginf=0)
    return block_average(volume.with_array(finite), REGISTERED_AT)


def _matches(volume: Volume, motion: Array, tissues: Volume, probes: Array) -> tuple[float, float]:
    """How well a map tells the tissues apart before and after a motion, where it covers both."""
    (before, first), (after, second), (classes, labelled) = (
        nearest_values(source, probes) for source in (volume, volume.moved(motion), tissues)
    )
    used = first & second & labelled
    classes = classes[used].astype(int)
    return _information(before[used], classes), _information(after[used], classes)


def _information(values: Array, classes: Array) -> float:
    """The mutual information of values and classes `(n,)`, as a share of the classes' entropy.

    Having no value counts as a value, since that is how many maps show bone.
    """
    known = ~np.isnan(values)
    if known.sum() < PROBES / 200:
        return 0.0
    low, high = np.percentile(values[known], [1, 99])
    bins = np.digitize(values, np.linspace(low, high, BINS))
    counts = np.bincount(np.where(known, bins + 1, 0) * 4 + classes, minlength=4 * (BINS + 2))
    joint = counts.reshape(-1, 4) / len(values)
    of_classes, of_values = entr(joint.sum(0)).sum(), entr(joint.sum(1)).sum()
    return float((of_classes + of_values - entr(joint).sum()) / max(of_classes, 0.1))
