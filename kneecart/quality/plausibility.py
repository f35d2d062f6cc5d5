"""Is this a knee? The limits are wide: disease is reported, and is never a reason to refuse."""

import numpy as np
from scipy.spatial import KDTree

from kneecart.anatomy.limits import (
    SMALLEST_BONE,
    UNUSUAL_SHAPE,
    check_bones_found,
    check_shape,
    structure_volumes,
)
from kneecart.anatomy.mean_knee import fit_bone_pose, mean_knee, surface_points
from kneecart.errors import KneeCartError
from kneecart.image.resample import values_at
from kneecart.image.volume import Array, Volume
from kneecart.labels.doubt import Doubts
from kneecart.labels.findings import Finding, FindingKind
from kneecart.labels.structures import (
    BONES,
    FC,
    FEMUR,
    LTC,
    MTC,
    PATELLA,
    PC,
    PLATES,
    STRUCTURES,
    TIBIA,
)
from kneecart.quality.preprocessing import thick_slices
from kneecart.shape.pose import FEW_STEPS

USUAL_PLATE = {FC: (5.0, 30.0), MTC: (0.6, 5.0), LTC: (0.6, 5.5), PC: (0.7, 7.5)}  # cm3
USUAL_SIGNAL = (0.55, 1.3)  # over the femoral cartilage opposite; healthy plates go down to 0.65
OPPOSITE = 8.0  # mm from a plate, within which femoral cartilage lies opposite it
LEAST_CHANGE = 0.06  # of the signal, 3 mm from cartilage; scans have 0.2 and more
ONE_LAYER = 2.5  # mm between femur and tibia; two healthy plates fill 3.5 to 5
WORN_AWAY = 0.05  # cm3
WIDEST_JOINT = 15.0  # mm between femur and tibia
THICKEST_CARTILAGE = 9.0  # mm


def check_result(labels: Volume, structures: tuple[int, ...], image: Volume) -> list[Finding]:
    """Refuse an impossible result of any method, and report what is unusual in a possible one."""
    volumes = structure_volumes(labels)
    plates = [plate for plate in PLATES if plate in structures]
    findings = []
    if FEMUR in structures and TIBIA in structures:
        check_bones_found(labels.downsample(1.5))
        findings += _check_bones(labels, volumes, structures)
    elif _hardly_any(volumes, plates) or _lies_in_even_signal(labels, image):
        raise KneeCartError(
            "Hardly any cartilage was found: this is no knee, or its contrast or position differs "
            "from the scans that the model was trained on."
        )
    for plate in plates:
        findings += _check_plate_volume(plate, volumes[plate])
    findings += _check_joint_space(labels)
    findings += _check_signals(labels, image)
    findings += [
        Finding(
            FindingKind.CUT_OFF,
            f"The {STRUCTURES[plate].name} is cut off by the edge of the scan.",
            plate,
        )
        for plate in _labels_at_edge(labels.array, image.array)
        if plate in plates
    ]
    if thick := thick_slices(labels.grid):
        findings.append(thick)
    return findings


def suspected_holes(doubts: Doubts) -> list[Finding]:
    """A finding at each, with its place in LPS mm."""
    return [
        Finding(
            FindingKind.SUSPECTED_HOLE,
            f"The {STRUCTURES[plate].name} may have a hole {2 * radius:.0f} mm across at "
            f"({x:.0f}, {y:.0f}, {z:.0f}) LPS. It is outlined as cartilage: check it.",
            plate,
        )
        for plate, doubt in doubts.items()
        for x, y, z, radius, _ in doubt.holes
    ]


def _hardly_any(volumes: Array, plates: list[int]) -> bool:
    """Without bones, only the cartilage itself shows that this is a knee."""
    least = np.array([USUAL_PLATE[plate][0] for plate in plates])
    return volumes[plates].sum() < 0.2 * least.sum() or np.sum(volumes[plates] < least / 2) >= 3


def _lies_in_even_signal(labels: Volume, image: Volume) -> bool:
    """A classifier that knows where plates usually lie can draw them where the scan shows none.

    Real cartilage is thin, so a few mm away the signal is another tissue's. A constant image stands
    for no scan at all, and tells nothing.
    """
    points = labels.downsample(2).points_of(*PLATES)
    if not len(points) or not np.ptp(image.downsample(4).array):
        return False
    signal, steps = values_at(image, points), 3 * np.vstack([np.eye(3), -np.eye(3)])
    change = np.mean([np.abs(values_at(image, points + step) - signal) for step in steps])
    return bool(change < LEAST_CHANGE * signal.mean())


def _check_bones(labels: Volume, volumes: Array, structures: tuple[int, ...]) -> list[Finding]:
    sparse = labels.downsample(1.5)
    surfaces = {bone: surface_points(sparse, bone) for bone in BONES}
    findings = []
    for bone in (FEMUR, TIBIA):
        name = STRUCTURES[bone].name
        pose = fit_bone_pose(surfaces[bone], bone, mean_knee(), FEW_STEPS)
        check_shape(bone, [pose])
        if np.median(pose.distances) > UNUSUAL_SHAPE:
            message = f"The {name} has an unusual shape. Check its outline."
            findings.append(Finding(FindingKind.SHAPE, message, bone))
    trees = {bone: KDTree(points) for bone, points in surfaces.items()}
    if trees[FEMUR].query(surfaces[TIBIA], distance_upper_bound=WIDEST_JOINT)[0].min() == np.inf:
        raise KneeCartError("No knee was found: what looked like femur and tibia do not meet.")
    if PATELLA in structures and volumes[PATELLA] < SMALLEST_BONE[PATELLA]:
        findings.append(Finding(FindingKind.MISSING, "No patella was found.", PATELLA))
    for plate in (STRUCTURES[label] for label in PLATES):
        away = trees[plate.bone].query(sparse.points_of(plate.label))[0] > THICKEST_CARTILAGE
        if away.sum() > 0.05 * len(away):
            message = f"{away.mean():.0%} of the {plate.name} does not lie on its bone."
            findings.append(Finding(FindingKind.CONTACT, message, plate.label))
    return findings


def _check_plate_volume(label: int, volume: float) -> list[Finding]:
    plate, (low, high) = STRUCTURES[label], USUAL_PLATE[label]
    if volume > 2 * high:
        raise KneeCartError(
            f"The {plate.name} came out at {volume:.0f} cm3, which no knee has: the model cannot "
            "handle this scan's contrast, or the voxel size in the header is wrong."
        )
    if volume < WORN_AWAY:
        message = f"No {plate.name} was found: it is worn away, or not in the scan."
        return [Finding(FindingKind.MISSING, message, plate.label)]
    if not low <= volume <= high:
        size = FindingKind.SMALL if volume < low else FindingKind.LARGE
        message = (
            f"The {plate.name} is unusually {size}: {volume:.1f} cm3, against {low:g} to {high:g}."
        )
        return [Finding(size, message, label)]
    return []


def _check_joint_space(labels: Volume) -> list[Finding]:
    """A single layer between two bones gets shared out, so a lost plate can come out as thin."""
    findings = []
    for plate in (STRUCTURES[MTC], STRUCTURES[LTC]):
        columns = labels.array[:, (labels.array == plate.label).any(0)]
        femur, tibia = columns == FEMUR, columns[::-1] == TIBIA
        gaps = (femur.argmax(0) + tibia.argmax(0) - len(columns))[femur.any(0) & tibia.any(0)]
        if len(gaps) and (gap := np.percentile(gaps, 10) * labels.grid.spacing[0]) < ONE_LAYER:
            message = (
                f"Femur and tibia are only {gap:.1f} mm apart at the {plate.name}. It, or the "
                "femoral cartilage, may be worn away there, and what is left shared between them."
            )
            findings.append(Finding(FindingKind.NARROW, message, plate.label))
    return findings


def relative_signals(labels: Volume, image: Volume) -> dict[int, float]:
    """The median signal of the tibial and patellar plates over that of the femoral one opposite.

    Fluid or meniscus over bare bone can have a plate's shape, but not its signal. The cartilage
    opposite is the measure, since the coil sees both alike.
    """
    labels, image = labels.downsample(1), image.downsample(1)
    femoral, femoral_signal = labels.points_of(FC), image.array[labels.array == FC]
    ratios = {}
    for plate in (MTC, LTC, PC):
        points = labels.points_of(plate)
        low, high = points.min(0, initial=np.inf), points.max(0, initial=-np.inf)
        near = ((femoral > low - OPPOSITE) & (femoral < high + OPPOSITE)).all(1)
        tree = KDTree(points, 32, balanced_tree=False)
        near[near] = tree.query(femoral[near], distance_upper_bound=OPPOSITE)[0] < OPPOSITE
        if near.sum() >= 100:
            signal, opposite = image.array[labels.array == plate], femoral_signal[near]
            ratios[plate] = float(np.median(signal) / max(np.median(opposite), 1e-6))
    return ratios


def _check_signals(labels: Volume, image: Volume) -> list[Finding]:
    return [
        Finding(
            FindingKind.SIGNAL,
            f"The {STRUCTURES[plate].name} has {ratio:.0%} of the signal of the femoral cartilage "
            "opposite. Fluid or meniscus may have been outlined in place of either.",
            plate,
        )
        for plate, ratio in relative_signals(labels, image).items()
        if not USUAL_SIGNAL[0] < ratio < USUAL_SIGNAL[1]
    ]


def _labels_at_edge(labels: Array, image: Array) -> list[int]:
    """Labels in the outermost slices that hold signal; beyond those lies only padding."""
    touching: set[int] = set()
    for axis in range(3):
        for step in (1, -1):
            pairs = zip(*(np.moveaxis(a, axis, 0)[::step] for a in (labels, image)), strict=True)
            outermost = next((own for own, signal in pairs if signal.any()), 0)
            touching.update(np.flatnonzero(np.bincount(np.ravel(outermost))).tolist())
    return sorted(touching)
