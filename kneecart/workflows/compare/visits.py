"""Take a knee's visits, two or more, from their labels and scans to their comparisons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from kneecart.errors import KneeCartError
from kneecart.image.orientation import mirroring
from kneecart.image.threads import Background
from kneecart.image.volume import Volume
from kneecart.labels.findings import Finding, FindingKind, by_visit
from kneecart.labels.review import Status
from kneecart.labels.structures import PLATES, STRUCTURES
from kneecart.morphometry.knee import map_plates
from kneecart.morphometry.regions import PLATE_REGION
from kneecart.morphometry.settings import MeasureSettings
from kneecart.morphometry.visits.together import check_same_person, measure_together
from kneecart.morphometry.visits.visit import Visit
from kneecart.progress import Progress, silent, subprogress
from kneecart.quality.preprocessing import preprocess_signal
from kneecart.workflows.compare.protocols import compare_protocols
from kneecart.workflows.compare.result import Comparison
from kneecart.workflows.measure.labelled_knee import LabelledKnee
from kneecart.workflows.measure.map_measuring import PlacedMaps, place_maps, with_map_measures
from kneecart.workflows.measure.measuring import build_measurement
from kneecart.workflows.measure.named_maps import NamedMap
from kneecart.workflows.measure.result import Measurement

UNVERIFIED = Finding(FindingKind.UNVERIFIED, "Nothing shows that both visits are of one person.")


@dataclass(frozen=True)
class PreparedVisit:
    """All that can be done for one visit before the others are known."""

    knee: LabelledKnee
    """Without its scan, of which `alone` keeps as much as is needed."""
    alone: Visit
    maps: PlacedMaps

    @classmethod
    def of(
        cls, knee: LabelledKnee, maps: Mapping[str, NamedMap], settings: MeasureSettings,
        progress: Progress,
    ) -> "PreparedVisit":  # fmt: skip
        """Fit the bones, measure the plates alone, and place the maps such as T2."""
        measurable = knee.fit_bones(subprogress(progress, 0, 0.6))
        plates = map_plates(measurable, settings, subprogress(progress, 0.6, 1))
        automatic = frozenset(
            plate
            for plate, standing in knee.standings.items()
            if knee.method and standing.status in (Status.AUTOMATIC, Status.ACCEPTED)
        )
        scan = _signal(knee) if settings.follow_scans and automatic & plates.keys() else None
        placed = place_maps(knee, maps, settings, silent)
        return cls(replace(knee, image=None), Visit(measurable, plates, scan, automatic), placed)

    def measured(self, settings: MeasureSettings, shared: Visit | None = None) -> Measurement:
        """Its values on the areas of a `shared` visit, or else as `measure` gives them."""
        visit = shared or self.alone
        return build_measurement(self.knee, visit.knee, visit.maps, settings)


def _signal(knee: LabelledKnee) -> Volume | None:
    """The scan about the labels, on the upright right knee, with a clean signal."""
    if knee.image is None:
        return None
    scan = knee.image.with_array(preprocess_signal(knee.image)[0]).moved(mirroring(knee.side))
    scan = scan.crop(scan.grid.box_around(knee.labels.grid.corners))
    return scan.with_array(scan.array.copy("K"))


def compare_visits(
    visits: Sequence[PreparedVisit], settings: MeasureSettings, progress: Progress
) -> list[Comparison | KneeCartError]:
    """Compare each later visit with the first, all on the same areas and regions.

    A visit of the other side, of another person or of another protocol takes no part, and gets the
    reason in the place of its comparison.
    """
    first, results = visits[0], dict[int, Comparison | KneeCartError]()
    remarks = {}
    for number, visit in enumerate(visits[1:], 1):
        try:
            remarks[number] = [
                *_check_same_knee(first, visit),
                *_check_protocols(first.knee, visit.knee, settings),
            ]
        except KneeCartError as error:
            results[number] = error
    taken = [first, *(visits[number] for number in remarks)]
    # Between unlike scans, the signal has moved where no face has.
    alike = not any(compare_protocols(first.knee.protocol, one.knee.protocol) for one in taken)
    alone = [visit.alone if alike else replace(visit.alone, scan=None) for visit in taken]
    shared = measure_together(alone, progress)
    building = [
        Background(own.measured, settings, one)
        for own, one in zip(taken, shared.visits, strict=True)
    ]
    before, *later = (visit.result() for visit in building)
    for number, after in zip(remarks, later, strict=True):
        baseline = with_map_measures(before, _also_in(first.maps, visits[number].maps))
        followup = with_map_measures(after, _also_in(visits[number].maps, first.maps))
        findings = by_visit(baseline.findings, followup.findings)
        findings += [_unlike_scans(bone) for bone in sorted(shared.unlike_scans)]
        findings += remarks[number]
        plates = shared.followed & baseline.maps.keys() & followup.maps.keys()
        followed = tuple(PLATE_REGION[plate] for plate in PLATES if plate in plates)
        results[number] = Comparison(baseline, followup, tuple(findings), followed=followed)
    return [results[number] for number in sorted(results)]


def _check_same_knee(first: PreparedVisit, later: PreparedVisit) -> list[Finding]:
    if first.knee.side != later.knee.side:
        raise KneeCartError(
            f"The baseline is a {first.knee.side} knee and the follow-up a {later.knee.side} one."
        )
    return [] if check_same_person(first.alone, later.alone) else [UNVERIFIED]


def _check_protocols(
    first: LabelledKnee, later: LabelledKnee, settings: MeasureSettings
) -> list[Finding]:
    """Refuse a method's outlines of unlike scans. Those from elsewhere are only noted."""
    findings = compare_protocols(first.protocol, later.protocol)
    if findings and (first.method or later.method) and not settings.across_protocols:
        raise KneeCartError(
            f"{findings[0].message} To compare them all the same, set across_protocols=true."
        )
    return findings


def _also_in(own: PlacedMaps, other: PlacedMaps) -> PlacedMaps:
    """Those of a visit's maps that the other visit has too."""
    volumes = {name: volume for name, volume in own.volumes.items() if name in other.volumes}
    return replace(own, volumes=volumes)


def _unlike_scans(bone: int) -> Finding:
    message = (
        f"The scans do not match about the {STRUCTURES[bone].name}, so the change on it is that of "
        "the outlines alone. Check that each scan belongs to its labels, and is of one sequence."
    )
    return Finding(FindingKind.SCANS_UNLIKE, message, bone)
