"""Measure a knee's visits on one bone surface, one tAB and one set of regions.

Nothing here knows which visit came first. They are put in an order of their own, from the most
cartilage to the least, so swapping two of them changes no value.
"""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.threads import Background, in_threads
from kneecart.labels.structures import BONES, FEMUR, PLATES, PLATES_OF, STRUCTURES, TIBIA
from kneecart.morphometry.visits.alignment import register_outlines
from kneecart.morphometry.visits.shared_bone import share_bone
from kneecart.morphometry.visits.visit import SharedVisits, Visit
from kneecart.progress import Progress

ANOTHER_PERSON = 0.5
"""The median distance in mm between femurs or tibias from which they are not one person's."""


def check_same_person(first: Visit, second: Visit) -> bool:
    """Refuse bones too unlike to be one person's. Returns whether there were any to tell by."""
    one, other = (visit.knee.bones for visit in _least_worn_first([first, second]))
    shared = [bone for bone in (FEMUR, TIBIA) if bone in one and bone in other]
    misfits = in_threads(lambda bone: register_outlines(one[bone], other[bone])[1], shared)
    if misfits and np.mean(misfits) > ANOTHER_PERSON:
        raise KneeCartError(
            "These are not the same person's knee: after alignment the bones lie "
            f"{np.mean(misfits):.2f} mm apart, and those of one person under {ANOTHER_PERSON} mm."
        )
    return bool(misfits)


def measure_together(visits: Sequence[Visit], progress: Progress) -> SharedVisits:
    """Map all visits' cartilage onto shared areas, bone by bone.

    A vertex is then the same place in every visit, and has the same area, share in tAB and region.
    Each visit's maps lie in its own space. The `visits` themselves are left as they are.
    """
    copies = [replace(visit, knee=visit.knee.copy(), maps=dict(visit.maps)) for visit in visits]
    result, ordered = SharedVisits(copies, set(), set()), _least_worn_first(copies)
    present = {bone: _fittest_first(ordered, bone) for bone in BONES}
    # Side by side: each bone changes only what belongs to its own plates.
    sharing = {b: Background(share_bone, b, on, result) for b, on in present.items() if len(on) > 1}
    for number, (bone, work) in enumerate(sharing.items()):
        progress(number / len(sharing), f"Comparing the cartilage on the {STRUCTURES[bone].name}")
        work.result()
    return result


def _least_worn_first(visits: Sequence[Visit]) -> list[Visit]:
    """Sort by the volume of the plates that all visits have, and then by anything of their own."""
    plates = [p for p in PLATES if all(visit.knee.volumes[p] is not None for visit in visits)]

    volumes = {v: round(sum(v.knee.volumes[plate] or 0 for plate in plates), 3) for v in visits}
    tied = len(set(volumes.values())) < len(visits)

    def checksum(visit: Visit) -> int:
        labels, scan = visit.knee.labels, visit.scan
        arrays = [labels.array, labels.affine, *([scan.downsample(5).array] if scan else [])]
        return zlib.crc32(b"".join(array.tobytes() for array in arrays))

    return sorted(visits, key=lambda visit: (-volumes[visit], tied and checksum(visit)))


def _fittest_first(visits: Sequence[Visit], bone: int) -> list[Visit]:
    """The visits that have a map on this bone, with the one that should lead at the head."""
    present = [visit for visit in visits if visit.maps.keys() & PLATES_OF[bone]]
    return sorted(present, key=lambda visit: _faults(visit, bone))


def _faults(visit: Visit, bone: int) -> tuple[int, ...]:
    """What makes a visit unfit to give the others their area on a bone, the gravest first."""
    plates, knee = PLATES_OF[bone], visit.knee
    cut = sum(len(knee.cut_in_part[plate].regions) for plate in plates if plate in knee.cut_in_part)
    return not knee.bones[bone].has_its_shape, len(set(plates) - visit.maps.keys()), cut
