"""A user's labels as an upright right knee, with bones if they can be had."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side, check_side, mirroring
from kneecart.image.threads import Background
from kneecart.image.volume import Array, Volume, mask_of
from kneecart.io.images import stem_of
from kneecart.io.label_files import read_labels
from kneecart.io.scan import side_in_header
from kneecart.io.scan_files import ScanSource, read_scan
from kneecart.labels.compartments import upright_labels
from kneecart.labels.doubt import Doubts
from kneecart.labels.findings import Finding, FindingKind
from kneecart.labels.frame import rotation_to_upright
from kneecart.labels.numbering import LabelMap
from kneecart.labels.schemes import TC
from kneecart.labels.structures import BONES, PLATES, PLATES_OF, STRUCTURES, TIBIA
from kneecart.labels.verdicts import Standings, open_doubts, plate_standings, rejection_findings
from kneecart.morphometry.cuts import with_standard_margin
from kneecart.morphometry.knee import MeasurableKnee
from kneecart.morphometry.places import Place, find_places
from kneecart.morphometry.plates import PlateMap
from kneecart.progress import Progress
from kneecart.report.slice_stack import Overlay, SliceStack, stack_slices
from kneecart.report.slices import draw_slices
from kneecart.workflows.compare.protocols import Protocol, protocol_of
from kneecart.workflows.label_checks import side_of_label_map
from kneecart.workflows.measure.against_scan import (
    add_missing_bones,
    check_labels,
    check_overlap,
    without_padding,
)
from kneecart.workflows.segment.result import Labelled, Segmentation


@dataclass(frozen=True)
class LabelledKnee:
    """A knee's labels, turned into an upright right knee, and what is known about them."""

    name: str
    labels: Volume
    side: Side
    rotation: Array
    """4 x 4, which set the knee upright before it was mirrored."""
    method: str | None
    checks: Background[tuple[Finding, ...]]
    """They go on while the bones are fitted; see `findings`."""
    image: Volume | None
    """The scan, if there is one: turned by `rotation`, but not mirrored."""
    unnamed: frozenset[int]
    """The plates that the labels' numbering or segments do not speak of."""
    doubts: Doubts
    """The method's doubts about the plates that nobody has edited or judged since."""
    standings: Standings
    protocol: Protocol

    @classmethod
    def read(
        cls, source: Labelled, image: ScanSource | None, series: str | None, scheme: str | None,
        side: Side | None, progress: Progress,
    ) -> "LabelledKnee":  # fmt: skip
        """Read, decide the side, and let `auto` add the bones that the labels lack."""
        check_side(side)
        progress(0, "Reading the labels")
        scan = None if image is None else read_scan(image, series)
        name = stem_of(Path(source)) if isinstance(source, (str, Path)) else "knee"
        method: str | None
        of_reading: tuple[Finding, ...] = ()
        if isinstance(source, Segmentation):
            labels, side, method = source.labels, source.side, source.method
            label_map = source.label_map
            named = label_map.expressible
        else:
            label_map = read_labels(source, scheme, scan)
            if not label_map.volume.array.any():
                raise KneeCartError(f"The label map '{name}' holds no bone and no cartilage.")
            header_side = (scan and scan.header_side) or side_in_header(None, name)
            labels, method = label_map.volume, label_map.method
            # Without bones, only the header can show that medial and lateral are swapped.
            boneless = not mask_of(labels.array, *BONES).any()
            side = side_of_label_map(
                label_map, side or (header_side if boneless else None), header_side
            )
            of_reading = label_map.findings
            named = label_map.expressible | set(
                PLATES_OF[TIBIA] if TC in label_map.expressible else ()
            )
        standings = plate_standings(label_map)
        doubts = open_doubts(label_map, standings)
        if scan:
            check_overlap(labels, scan)
        labels, added = add_missing_bones(labels, scan, side, progress) if scan else (labels, ())
        if added and not isinstance(source, Segmentation):
            side_of_label_map(LabelMap(labels, named), side)  # the new bones may deny the side
        labels = with_standard_margin(without_padding(labels, source, scan))
        rotation = rotation_to_upright(labels)
        labels = upright_labels(labels.moved(rotation), side)
        scan = scan and replace(scan, volume=scan.volume.moved(rotation))

        def check() -> tuple[Finding, ...]:
            if isinstance(source, Segmentation):
                return *source.findings, *added
            of_scan = scan.findings if scan else ()
            return *of_scan, *of_reading, *check_labels(labels, scan, side), *added

        return cls(
            name,
            labels,
            side,
            rotation,
            method,
            Background(check),
            scan.volume if scan else None,
            frozenset(PLATES) - named,
            {plate: doubt.moved(mirroring(side) @ rotation) for plate, doubt in doubts.items()},
            standings,
            protocol_of(scan, labels.grid if method else None),
        )

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Those of the scan, of reading the labels, and of checking them."""
        return self.checks.result()

    def fit_bones(self, progress: Progress) -> MeasurableKnee:
        """Find the bones' surfaces and fit their models, on which the plates are measured.

        The bone shows whether its plate is whole. A plate without one counts as cut off if it
        touches the edge of the scan. A rejected plate is not measured.
        """
        measurable = MeasurableKnee.of(self.labels, progress, self.unnamed)
        for finding in self.findings:
            cut = finding.structure if finding.kind == FindingKind.CUT_OFF else None
            if cut and STRUCTURES[cut].bone not in measurable.bones:
                measurable.cut_off(cut)
        for finding in rejection_findings(self.standings):
            measurable.leave_out(finding)
        return measurable

    @property
    def to_patient(self) -> Array:
        """The 4 x 4 transform from the upright right knee back to the patient's LPS space."""
        return self.rotation.T @ mirroring(self.side)

    def find_places(
        self, measurable: MeasurableKnee, maps: dict[int, PlateMap], findings: Collection[Finding]
    ) -> tuple[Place, ...]:
        """The doubtful places, in the patient's space. A plate with a verdict on it has none."""
        plates = [plate for plate, standing in self.standings.items() if not standing.is_judged]
        image = self.image and self.image.moved(mirroring(self.side))
        places = find_places(measurable, maps, plates, image, self.doubts, findings)
        return tuple(place.moved(self.to_patient) for place in places)

    def draw_slices(self) -> Image.Image:
        """Draw six slices with outlines."""
        return draw_slices(*self._as_scanned())

    def stack_slices(self, overlays: Iterable[Overlay] = ()) -> SliceStack | None:
        """Pack every slice with cartilage, in the patient's space. `overlays` lie as `labels`."""
        mirrored = [replace(o, values=o.values.moved(mirroring(self.side))) for o in overlays]
        stack = stack_slices(*self._as_scanned(), self.side, mirrored)
        return stack and replace(stack, grid=stack.grid.moved(self.rotation.T))

    def _as_scanned(self) -> tuple[Volume, Volume]:
        """The scan and the labels, upright but not mirrored. Greys of the labels can stand in."""
        labels = self.labels.moved(mirroring(self.side))
        if self.image:
            return self.image, labels
        greys = (labels.array > 0) * np.uint8(150) - mask_of(labels.array, *BONES) * np.uint8(80)
        return labels.with_array(greys), labels
