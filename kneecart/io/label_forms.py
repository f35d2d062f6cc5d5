"""Write changed labels back in the form that they came in: their numbers, names and layers."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Box, Volume, mask_of
from kneecart.io.images import ending_of
from kneecart.io.json_files import write_json
from kneecart.io.label_contents import LabelFile
from kneecart.io.label_files import LabelSource
from kneecart.io.scan import Scan
from kneecart.io.segmentations import (
    doubt_file,
    plate_tags,
    record_texts,
    segment_fields,
    write_segments,
)
from kneecart.io.stored_labels import read_label_file, whole_numbers
from kneecart.labels.findings import FindingKind
from kneecart.labels.naming import segment_labels
from kneecart.labels.numbering import LabelMap
from kneecart.labels.placement import place_on_scan
from kneecart.labels.review import carrier_of
from kneecart.labels.schemes import TC, name_of, numbering_of
from kneecart.labels.structures import BONES, LTC, MTC, PLATES

FOREIGN = 255
"""Stands, among our labels, for a value of the file's that is no structure of ours."""


@dataclass(frozen=True)
class Segment:
    """One value in one layer of a file. `label` is ours, or `None` if it is no structure."""

    layer: int
    value: int
    label: int | None
    fields: dict[str, str]
    """Its name and its other fields in a `.seg.nrrd` header."""


@dataclass(frozen=True)
class LabelForm:
    """A label map as its file holds it. `values` has a fourth axis for the layers."""

    values: Volume
    segments: list[Segment]

    @classmethod
    def read(
        cls, source: LabelSource, labels: LabelMap, scheme: str | None, scan: Scan
    ) -> "LabelForm":
        """The form of a source of which `read_labels` has made `labels`, on their grid.

        Contours, and labels that are already ours, take our numbering.
        """
        if isinstance(source, LabelMap) or str(source).lower().endswith(".mat"):
            file = LabelFile([labels.volume], [])
            numbering = {label: label for label in sorted(labels.expressible)}
        else:
            if isinstance(source, Volume):
                file = LabelFile([source.with_array(whole_numbers(source.array, "The labels"))], [])
            else:
                file = read_label_file(source, scan=scan.volume.grid)
            numbering = numbering_of(scheme or "kneecart")
        layers = [layer.array for layer in file.layers]
        placed = any(finding.kind == FindingKind.PLACED for finding in labels.findings)
        if placed and file.layers[0] is not labels.volume:
            layers = [place_on_scan(file.layers[0], numbering, scan.volume, "The labels").array]
        values = labels.volume.with_array(np.stack(layers, -1))
        return cls(values, _segments_of(file, scheme, numbering, labels))

    def foreign(self) -> Array:
        """Where a layer that holds structures has a value that is none, and must stay."""
        taken = np.zeros(self.values.grid.shape, bool)
        for layer in {segment.layer for segment in self.segments if segment.label}:
            ours = [s.value for s in self.segments if s.label and s.layer == layer]
            taken |= ~mask_of(self.values.array[..., layer], 0, *ours)
        return taken

    def relabel(self, box: Box, old: Array, new: Array) -> None:
        """Make, in place, the change from our labels `old` to `new` in one box of the array."""
        view, changed = self.values.crop(box), old != new
        gains = []
        for label in np.unique(new[changed & (new > 0)]).tolist():
            voxels = np.argwhere(changed & (new == label))
            gains += self._shares(view, label, voxels)
        for segment in self.segments:
            layer = view.array[..., segment.layer]
            layer[changed & (old == segment.label) & (layer == segment.value)] = 0
        for segment, voxels in gains:
            view.array[(*voxels.T, segment.layer)] = segment.value

    def _shares(self, view: Volume, label: int, voxels: Array) -> list[tuple[Segment, Array]]:
        """Share a structure's new voxels out. A plate in several parts grows by the nearest."""
        own = [s for s in self.segments if s.label == label]
        own = own or [s for s in self.segments if s.label == TC and label in (MTC, LTC)]
        if not own:
            raise KneeCartError(
                f"The labels have no segment or number for the {name_of(label)}. Add one."
            )
        parts = [np.argwhere(view.array[..., s.layer] == s.value) for s in own]
        if len(own) == 1 or label in BONES or not sum(map(len, parts)):
            return [(own[0], voxels)]  # a bone's further values are lesions
        nearest = KDTree(view.grid.points(np.vstack(parts))).query(view.grid.points(voxels))[1]
        owners = np.repeat(np.arange(len(own)), [len(part) for part in parts])[nearest]
        return [(segment, voxels[owners == n]) for n, segment in enumerate(own)]

    def check_fits(self, path: Path) -> None:
        """Refuse a format that would lose segments."""
        if self.values.array.shape[3] > 1 and ending_of(path) != ".seg.nrrd":
            raise KneeCartError(
                f"The labels have several layers, which {path} cannot hold. Write a .seg.nrrd."
            )

    def write(self, path: Path, labels: LabelMap) -> None:
        """Write it with the records of `labels`: in its segments' tags, or in a file beside it."""
        self.check_fits(path)
        fields = [dict(segment.fields) for segment in self.segments]
        names = {str(n): own["Name"] for n, own in enumerate(fields)}
        stored = "".join(own.get("Tags", "") for own in fields)
        for plate in PLATES:
            carrier = fields[int(carrier_of(plate, names))]
            for tag, text in plate_tags(plate, labels.doubts, labels.reviews):
                if f"{tag}:{text}" not in stored:
                    kept = (t for t in carrier.get("Tags", "").split("|") if t.split(":")[0] != tag)
                    carrier["Tags"] = "|".join([*filter(None, kept), f"{tag}:{text}", ""])
        if ending_of(path) != ".seg.nrrd":
            write_json(doubt_file(path), record_texts(labels.doubts, labels.reviews))
        array = self.values.array
        array = array[..., 0] if array.shape[3] == 1 else array
        write_segments(replace(self.values, array=array), path, fields, labels.method)


def _segments_of(
    file: LabelFile, scheme: str | None, numbering: dict[int, int], labels: LabelMap
) -> list[Segment]:
    """The file's own segments, and where its numbers count, one for each of the others."""
    values = [value for *_, value in file.segments]
    meanings = segment_labels([name for name, *_ in file.segments], scheme, values)
    places = list(file.segments)
    if not any(meanings):
        array = file.layers[0].array
        present = np.flatnonzero(np.bincount(array[array > 0])).tolist()
        places += [("", 0, value) for value in sorted({*numbering, *present} - {*values})]
        meanings = [numbering.get(value) for *_, value in places]
    segments: list[Segment] = []
    for n, ((name, layer, value), label) in enumerate(zip(places, meanings, strict=True)):
        own = {
            key.removeprefix(prefix): text
            for key, text in file.header.items()
            if key.startswith(prefix := f"Segment{n}_") and not key.endswith("_Extent")
        }
        fields = {"ID": f"Segment_{n + 1}", "Name": name_of(label) if label else f"Label {value}"}
        if label and label != TC and not own and all(s.label != label for s in segments):
            fields = segment_fields(label, labels.side, {}, {})
        fields |= own | {"Layer": str(layer), "LabelValue": str(value)}
        segments.append(Segment(layer, value, label, fields | ({"Name": name} if name else {})))
    return segments
