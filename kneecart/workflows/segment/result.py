"""The result of segmenting a scan."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from kneecart import __version__
from kneecart.anatomy.limits import structure_volumes
from kneecart.image.orientation import Side
from kneecart.image.volume import Box, Volume
from kneecart.io.images import write_volume
from kneecart.io.label_files import LabelSource
from kneecart.io.overwriting import check_outputs, is_users, remove_outputs
from kneecart.io.segmentations import doubt_file, write_labels
from kneecart.labels.doubt import Doubts
from kneecart.labels.findings import Finding, describe_findings
from kneecart.labels.numbering import LabelMap
from kneecart.labels.review import Reviews
from kneecart.labels.structures import STRUCTURES
from kneecart.labels.verdicts import started_reviews
from kneecart.localise.side import SideSource
from kneecart.methods.extras import LABEL_EXTRAS, Extras
from kneecart.workflows.segment.outputs import DICOM_ENDING, extra_file, label_files

SIDE_SOURCES = {"given": "as given", "anatomy": "by its anatomy", "header": "by its DICOM header"}


@dataclass(frozen=True)
class Segmentation:
    """A label map on the scan's own grid, and how it came about."""

    labels: Volume
    structures: tuple[int, ...]
    """The labels that the method looked for. One that it did not find has no voxels."""
    side: Side
    side_source: SideSource
    method: str
    settings: dict[str, Any]
    findings: tuple[Finding, ...]
    extras: Extras = field(default_factory=Extras)
    sources: tuple[Path, ...] = ()
    """The scan's DICOM files."""
    doubts: Doubts = field(default_factory=dict)
    """Where each plate is uncertain, from which `measure` knows the regions to withhold."""
    field_of_view: Box = (slice(None),) * 3
    """The part of the grid that is scan, and not padding."""
    reviews: Reviews = field(default_factory=dict)
    """The plates' records, if the labels have a past. A fresh result needs none."""
    inputs: tuple[Path, ...] = ()
    """The files that it was made from, which `save` never replaces."""

    def __repr__(self) -> str:
        volumes = ", ".join(f"{key} {volume:.0f}" for key, volume in self.volumes.items())
        return (
            f"Segmentation by '{self.method}': a {self.side} knee, "
            f"{SIDE_SOURCES[self.side_source]}\n"
            f"Volumes in mm3: {volumes}\n{describe_findings(self.findings)}"
        )

    @property
    def label_map(self) -> LabelMap:
        """The labels as they would be read back from the saved `.seg.nrrd`."""
        structures = frozenset(self.structures)
        labels = LabelMap(self.labels, structures, self.method, self.doubts, reviews=self.reviews)
        return replace(labels, reviews=started_reviews(labels))

    @property
    def volumes(self) -> dict[str, float]:
        """Each structure's volume in mm3."""
        return self._volumes_in(self.labels)

    @property
    def lost_volumes(self) -> dict[str, float]:
        """Each plate's lost tissue in mm3, if the setting `lost_tissue` asked for it."""
        return self._volumes_in(self.extras.lost_tissue) if self.extras.lost_tissue else {}

    def _volumes_in(self, labels: Volume) -> dict[str, float]:
        volumes = 1000 * structure_volumes(labels)
        return {STRUCTURES[label].key: float(volumes[label]) for label in self.structures}

    def summary(self) -> dict[str, Any]:
        """The method, settings, side, volumes and findings, for JSON."""
        lost = {key: round(volume, 1) for key, volume in self.lost_volumes.items()}
        return {
            "version": __version__,
            "method": self.method,
            "settings": self.settings,
            "side": self.side,
            "side_source": self.side_source,
            "volumes_mm3": {key: round(volume, 1) for key, volume in self.volumes.items()},
            **({"lost_mm3": lost} if lost else {}),
            "findings": [finding.to_json() for finding in self.findings],
        }

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        """Write the labels as `.seg.nrrd`, `.nrrd`, `.nii.gz`, `.nii` or `.mha`.

        For a DICOM scan, `.dcm` gives a DICOM SEG. Any `extras` are written beside the labels.
        A file that was edited, or is not ours, is replaced only with `overwrite`.
        """
        path, reviews = Path(path), self.label_map.reviews
        files = *label_files(path), *self._extra_writers(path)
        check_outputs(*files, inputs=(self.inputs, self.sources), overwrite=overwrite)
        if is_users(doubt_file(path)):  # a reader's verdicts on the labels that are to be replaced
            remove_outputs(*label_files(path)[1:], overwrite=overwrite)
        if path.suffix == DICOM_ENDING:
            from kneecart.io.dicom_seg import write_dicom_seg  # noqa: PLC0415 - slow to import

            write_dicom_seg(
                self.labels,
                self.structures,
                self.side,
                self.sources,
                path,
                self.method,
                self.doubts,
                reviews,
            )
        else:
            write_labels(
                self.labels, path, self.side, self.structures, self.method, self.doubts, reviews
            )
        self.save_extras(path, overwrite=overwrite)

    def save_extras(self, path: Path, *, overwrite: bool = False) -> None:
        """Write each of the `extras` beside the labels' file `path`, as `<name>_<extra>`."""
        writers = self._extra_writers(path)
        check_outputs(*writers, inputs=self.inputs, overwrite=overwrite)
        for file, write in writers.items():
            write(file)

    def _extra_writers(self, labels: Path) -> dict[Path, Callable[[Path], None]]:
        """Each extra's file, and the function that writes it there."""
        extras, beside = self.extras, partial(extra_file, labels)
        writers: dict[Path, Callable[[Path], None]] = {
            beside("probabilities", key): partial(write_volume, volume)
            for key, volume in extras.probabilities.items()
        }
        for name in LABEL_EXTRAS:
            if volume := getattr(extras, name):
                writers[beside(name)] = partial(
                    write_labels, volume, side=self.side, structures=self.structures
                )
        for surface in extras.surfaces:
            from kneecart.io.meshes import write_mesh  # noqa: PLC0415 - slow to import

            file = beside("surfaces", surface.name.removeprefix("surface_"))
            writers[file] = partial(write_mesh, surface.mesh)
        if extras.graph:
            writers[beside("keep_graph")] = partial(extras.graph.save, overwrite=True)
        return writers


Labelled: TypeAlias = LabelSource | Segmentation
"""What the verbs take as a knee's labels."""


def remarks(summary: dict[str, Any]) -> list[str]:
    """The side and the findings of a `Segmentation.summary`, a sentence each."""
    side = f"Side: {summary['side']}, {SIDE_SOURCES[summary['side_source']]}."
    lost = ", ".join(f"{key} {mm3:.0f}" for key, mm3 in summary.get("lost_mm3", {}).items())
    estimate = [f"Lost tissue in mm3, estimated: {lost}."] if lost else []
    return [side, *estimate, *(finding["message"] for finding in summary["findings"])]
