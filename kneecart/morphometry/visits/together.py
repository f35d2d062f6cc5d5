"""Measure a knee's visits on one bone surface, one tAB and one set of regions.

Nothing here knows which visit came first. They are put in an order of their own, from the most
cartilage to the least, so swapping two of them changes no value.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.threads import in_threads
from kneecart.image.volume import Array, Volume
from kneecart.labels.findings import FindingKind
from kneecart.labels.structures import BONES, FEMUR, PLATES, PLATES_OF, STRUCTURES, TIBIA
from kneecart.morphometry.knee import MeasurableKnee
from kneecart.morphometry.plates import PlateMap, SubchondralArea
from kneecart.morphometry.thickness import Cartilage
from kneecart.morphometry.visits.alignment import project_onto, register_outlines, register_scans
from kneecart.morphometry.visits.faces import follow_faces
from kneecart.morphometry.visits.shared_area import shared_extent
from kneecart.progress import Progress
from kneecart.shape.mesh import Mesh

ANOTHER_PERSON = 0.5
"""The median distance in mm between femurs or tibias from which they are not one person's."""
UNLIKE = 1.0  # mm, likewise, from which one bone is not compared


@dataclass(frozen=True, eq=False)
class Visit:
    """One visit of an upright right knee."""

    knee: MeasurableKnee
    maps: dict[int, PlateMap]
    """Its plates, as `map_plates` finds them for this visit alone."""
    scan: Volume | None = None
    """In the space of the knee's labels, with a finite signal that starts at 0."""
    automatic: frozenset[int] = frozenset()
    """The plates that are as a method drew them. Only these may be followed in the scan."""


@dataclass(frozen=True)
class SharedVisits:
    """The visits on their shared areas, in the order in which they were given."""

    visits: list[Visit]
    followed: set[int]
    """The plates whose change was read from the scans, and not only from their outlines."""
    unlike_scans: set[int]
    """The bones about which the scans did not match, so that they were not used."""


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
    for number, bone in enumerate(BONES):
        progress(number / len(BONES), f"Comparing the cartilage on the {STRUCTURES[bone].name}")
        present = [visit for visit in ordered if visit.maps.keys() & PLATES_OF[bone]]
        if len(present) > 1:
            present.sort(key=lambda visit: _faults(visit, bone))
            _share_bone(bone, present, result)
    return result


def _least_worn_first(visits: Sequence[Visit]) -> list[Visit]:
    """Sort by the volume of the plates that all visits have, and then by anything of their own."""
    plates = [p for p in PLATES if all(visit.knee.volumes[p] is not None for visit in visits)]

    def rank(visit: Visit) -> tuple[float, int]:
        labels, scan = visit.knee.labels, visit.scan
        arrays = [labels.array, labels.affine, *([scan.downsample(5).array] if scan else [])]
        volume = sum(visit.knee.volumes[plate] or 0 for plate in plates)
        return -round(volume, 3), zlib.crc32(b"".join(array.tobytes() for array in arrays))

    return sorted(visits, key=rank)


def _faults(visit: Visit, bone: int) -> tuple[int, ...]:
    """What makes a visit unfit to give the others their area on a bone, the gravest first."""
    plates, knee = PLATES_OF[bone], visit.knee
    cut = sum(len(knee.cut_in_part[plate].regions) for plate in plates if plate in knee.cut_in_part)
    return not knee.bones[bone].has_its_shape, len(set(plates) - visit.maps.keys()), cut


@dataclass(frozen=True)
class _Placed:
    """A visit, with the leading visit's bone laid onto its own."""

    visit: Visit
    motion: Array
    """4 x 4, from the leading visit to this one."""
    mesh: Mesh
    scan: Volume | None
    """Moved onto the leading visit, if it may be used."""


def _share_bone(label: int, visits: Sequence[Visit], result: SharedVisits) -> None:
    """Replace the visits' maps of one bone's plates. The first visit leads."""
    lead, placed = visits[0], _place(label, visits, result)
    bone = lead.knee.bones[label]
    surfaces = [one.mesh.moved(np.linalg.inv(one.motion)).vertices for one in placed]
    mesh = bone.mesh.with_vertices(np.mean(surfaces, 0))
    for plate in PLATES_OF[label]:
        measured = [one for one in placed if plate in one.visit.maps]
        if len(measured) < 2:
            continue
        if plate not in lead.maps:
            for one in measured:
                _leave_unlike(one.visit, label, (plate,))
            continue
        masks = [one.visit.knee.mask(plate) for one in measured]
        layers = [lead.maps[plate].cartilage]
        layers += [Cartilage.on(o.mesh, m) for o, m in zip(measured[1:], masks[1:], strict=True)]
        own = lead.maps[plate].subchondral
        covered = [layer.covered for layer in layers]
        extent = np.any(covered, 0).astype(float)
        if own.layout:
            extents = [own.extent, *(_own_extent(one, plate) for one in measured[1:])]
            extent = shared_extent(mesh, extents, covered, bone.compare_with_model(plate)[0])
        scans = [one.scan for one in measured if one.scan and plate in one.visit.automatic]
        if len(scans) == len(measured):
            masks = [m.moved(np.linalg.inv(o.motion)) for o, m in zip(measured, masks, strict=True)]
            layers = follow_faces(mesh, layers, masks, scans)
            result.followed.add(plate)
        for one, layer in zip(measured, layers, strict=True):
            _store(one, plate, replace(own, mesh=mesh, extent=extent), layer, lead.knee)


def _place(label: int, visits: Sequence[Visit], result: SharedVisits) -> list[_Placed]:
    """Register one bone of the first visit onto the others, and drop those where it differs."""
    lead, bone = visits[0], visits[0].knee.bones[label]
    placed = [_Placed(lead, np.eye(4), bone.mesh, lead.scan)]
    for visit in visits[1:]:
        other, scan = visit.knee.bones[label], None
        motion, misfit = register_outlines(bone, other)
        if misfit > UNLIKE or bone.has_its_shape != other.has_its_shape:
            _leave_unlike(visit, label, PLATES_OF[label])
            continue
        if lead.scan and visit.scan and lead.automatic & visit.automatic & set(PLATES_OF[label]):
            refined = register_scans(bone, lead.knee.labels, lead.scan, visit.scan, motion)
            if refined is None:
                result.unlike_scans.add(label)
            else:
                motion, scan = refined, visit.scan.moved(np.linalg.inv(refined))
        placed.append(
            _Placed(visit, motion, project_onto(bone.mesh.moved(motion), other.mesh), scan)
        )
    return placed


def _leave_unlike(visit: Visit, bone: int, plates: Sequence[int]) -> None:
    message = (
        f"The visits' outlines of the {STRUCTURES[bone].name} differ, so only volumes are compared."
    )
    dropped = tuple(plate for plate in plates if visit.maps.pop(plate, None))
    visit.knee.explain(dropped, FindingKind.UNLIKE, message, bone)


def _own_extent(placed: _Placed, plate: int) -> Array:
    """The tAB that a visit has when it is measured alone, at the shared vertices."""
    own = placed.visit.maps[plate].subchondral
    return own.extent[own.mesh.tree.query(placed.mesh.vertices)[1]]


def _store(
    placed: _Placed, plate: int, area: SubchondralArea, layer: Cartilage, lead: MeasurableKnee
) -> None:
    """Give a visit its map on the shared area, which lies in the space of the `lead`."""
    knee, motion = placed.visit.knee, placed.motion
    knee.volumes[plate] = float(layer.volumes.sum()) or knee.volumes[plate]
    area = replace(
        area, mesh=area.mesh.moved(motion), common=area.common and area.common.moved(motion)
    )
    placed.visit.maps[plate] = PlateMap(area, layer)
    # A region that is cut in the leading visit has only a part of its area in all of them.
    cuts = (one.cut_in_part[plate].regions for one in (knee, lead) if plate in one.cut_in_part)
    if regions := tuple(dict.fromkeys(region for cut in cuts for region in cut)):
        knee.cut_off_regions(plate, regions)
