"""Leave out the values that an automatic result cannot vouch for, and say why."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from kneecart.image.volume import Array
from kneecart.labels.doubt import CAUSES, PlateDoubt
from kneecart.labels.findings import Finding, FindingKind
from kneecart.labels.structures import STRUCTURES
from kneecart.morphometry.measures import Values, region_masks
from kneecart.morphometry.plates import PlateMap
from kneecart.morphometry.regions import PLATE_REGION, UNDIVIDED_REGIONS
from kneecart.quality.plausibility import USUAL_SIGNAL

TRUSTED_TO = 0.3  # mm of mean thickness
SUSPECTED_SHARE = 0.02  # of a region's area, from which a suspected hole withholds its dABp
NEAREST_CELLS = 4
NOT_CARTILAGE = "by its signal, what is outlined may be fluid or meniscus over bare bone"
OF_COVERAGE = ("dABp", "cAB")


@dataclass(frozen=True)
class RegionDoubt:
    """How far one region's automatic values may be off."""

    errors: Array
    """What each of `CAUSES` adds to the error of its mean thickness, in mm."""
    suspected_share: float
    """Of its area, in suspected holes."""
    suspected_loss: float
    """By how many mm its mean thickness is too large if those are holes."""

    @property
    def error(self) -> float:
        """In all, in mm."""
        return float(self.errors.sum()) + self.suspected_loss

    @property
    def reason(self) -> str:
        """The largest cause. Uncertainty follows from a poor scan, so that is named first."""
        if self.suspected_loss > 0.5 * self.errors.sum():
            return "part of it may be a hole"
        of_scan = self.errors[1:]
        return list(CAUSES.values())[1 + of_scan.argmax() if of_scan.max() > 0.04 else 0]


def errors_at(positions: Array, doubt: PlateDoubt) -> Array:
    """What each of `CAUSES` adds to the error `(n, 4)`, from the cells around points `(n, 3)`."""
    if not (count := min(NEAREST_CELLS, len(doubt.points))):
        return np.zeros((len(positions), len(CAUSES)))
    away, cells = KDTree(doubt.points).query(positions, list(range(1, count + 1)))
    pull = doubt.areas[cells] / (away**2 + 9)
    return np.einsum("vc,vck->vk", pull / pull.sum(1, keepdims=True), doubt.errors[cells])


def region_doubts(plate: int, measured: PlateMap, doubt: PlateDoubt) -> dict[str, RegionDoubt]:
    """The means over the tAB of the plate and of each of its regions."""
    in_tab = measured.subchondral.extent > 0
    positions = measured.cartilage.positions[in_tab]
    weights = (measured.subchondral.mesh.areas * measured.subchondral.extent)[in_tab]
    errors, depth = errors_at(positions, doubt), np.zeros(len(positions))
    for *centre, radius, deep in doubt.holes:
        depth[np.linalg.norm(positions - centre, axis=1) < np.hypot(radius, 1.2)] = deep
    doubts = {}
    for name, region in region_masks(plate, measured).items():
        if (area := weights @ region[in_tab]) > 0:
            share = weights * region[in_tab] / area
            doubts[name] = RegionDoubt(share @ errors, share @ (depth > 0), share @ depth)
    return doubts


def withhold(
    values: dict[str, Values], plate: int, measured: PlateMap, doubt: PlateDoubt
) -> list[Finding]:
    """Empty the doubtful ones among a plate's values, in place."""
    structure, regions_by_reason = STRUCTURES[plate], defaultdict(list)
    is_cartilage = USUAL_SIGNAL[0] < doubt.relative_signal < USUAL_SIGNAL[1]
    for name, region in region_doubts(plate, measured, doubt).items():
        if region.error > TRUSTED_TO or not is_cartilage:
            values[name] = dict.fromkeys(values[name])
            regions_by_reason[region.reason if is_cartilage else NOT_CARTILAGE].append(name)
        elif region.suspected_share > SUSPECTED_SHARE:
            values[name].update(dict.fromkeys(OF_COVERAGE))
    findings = [
        Finding(
            FindingKind.WITHHELD,
            f"The values of {', '.join(regions)} are withheld, as they may be over {TRUSTED_TO} mm "
            f"off: {reason}. Check the {structure.name}; once it is accepted or edited, it is "
            "measured.",
            plate,
            tuple(regions),
            withholds=True,
        )
        for reason, regions in regions_by_reason.items()
    ]
    for *centre, radius, _ in doubt.holes:
        name = region_at(np.array(centre), plate, measured)
        values[name].update(dict.fromkeys(OF_COVERAGE))
        message = (
            f"A patch of {name}, {2 * radius:.0f} mm across, may be a hole that is outlined as "
            f"cartilage, so dABp is withheld there until the {structure.name} is accepted or "
            "edited."
        )
        findings.append(
            Finding(FindingKind.SUSPECTED_HOLE, message, plate, (name,), withholds=True)
        )
    return findings


def region_at(point: Array, plate: int, measured: PlateMap) -> str:
    """The smallest of the plate's regions that holds a point, or lies under it."""
    layout = measured.subchondral.layout
    if layout is None:
        return PLATE_REGION[plate]
    nearest = np.linalg.norm(measured.cartilage.positions - point, axis=1).argmin()
    return UNDIVIDED_REGIONS[layout.regions[nearest] - 1]
