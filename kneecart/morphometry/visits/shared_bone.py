"""Put the visits' plates on one bone onto the mesh, tAB and regions of a leading visit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kneecart.image.threads import Background
from kneecart.image.volume import Array, Volume, mask_of
from kneecart.labels.findings import FindingKind
from kneecart.labels.structures import PLATES, PLATES_OF, STRUCTURES
from kneecart.morphometry.cuts import cut_regions
from kneecart.morphometry.knee import MeasurableKnee
from kneecart.morphometry.plates import PlateMap, SubchondralArea
from kneecart.morphometry.thickness import Cartilage
from kneecart.morphometry.visits.alignment import project_onto, register_outlines, register_scans
from kneecart.morphometry.visits.faces import follow_faces
from kneecart.morphometry.visits.shared_area import shared_extent
from kneecart.morphometry.visits.visit import SharedVisits, Visit
from kneecart.shape.mesh import Mesh

UNLIKE = 1.0  # mm; the median distance from which two visits' bones are not compared


@dataclass(frozen=True)
class _Placed:
    """A visit, with the leading visit's bone laid onto its own."""

    visit: Visit
    motion: Array
    """4 x 4, from the leading visit to this one."""
    mesh: Mesh
    scan: Volume | None
    """Moved onto the leading visit, if it may be used."""


def share_bone(label: int, visits: Sequence[Visit], result: SharedVisits) -> None:
    """Replace the visits' maps of one bone's plates. The first visit leads."""
    lead, bone = visits[0], visits[0].knee.bones[label]
    common, placed = Background(bone.fit_common_mesh), _place(label, visits, result)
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
            opposites = [_plates_facing(label, one) for one in measured]
            masks = [m.moved(np.linalg.inv(o.motion)) for o, m in zip(measured, masks, strict=True)]
            layers = follow_faces(mesh, layers, masks, opposites, scans)
            result.followed.add(plate)
        area = SubchondralArea(mesh, extent, own.layout, common.result() if own.layout else None)
        for one, layer in zip(measured, layers, strict=True):
            _store(one, plate, area, layer, lead.knee)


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


def _plates_facing(bone: int, placed: _Placed) -> Volume:
    """The mask of the other bones' plates, moved along with this bone onto the leading visit."""
    labels, others = placed.visit.knee.labels, set(PLATES) - set(PLATES_OF[bone])
    return labels.with_array(mask_of(labels.array, *others)).moved(np.linalg.inv(placed.motion))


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
    cuts = [one.cut_in_part[plate].regions for one in (knee, lead) if plate in one.cut_in_part]
    cuts.append(cut_regions(knee.labels, plate, placed.visit.maps[plate], knee.cuts))
    if regions := tuple(dict.fromkeys(region for cut in cuts for region in cut)):
        knee.cut_off_regions(plate, regions)
