"""The result of segmenting a scan."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from kneecart import __version__
from kneecart.image.orientation import Side
from kneecart.image.volume import Volume
from kneecart.io.images import ending_of, stem_of, write_volume
from kneecart.io.segmentations import write_labels
from kneecart.labels.doubt import Doubts
from kneecart.labels.findings import Finding
from kneecart.labels.structures import STRUCTURES
from kneecart.localise.side import SideSource
from kneecart.methods.extras import Extras

DICOM_ENDING = ".dcm"
SIDE_SOURCES = {"given": "as given", "anatomy": "by its anatomy", "header": "by its DICOM header"}


@dataclass(frozen=True)
class Segmentation:
    """A label map on the scan's own grid, and how it came about."""

    labels: Volume
    structures: tuple[int, ...]
    side: Side
    side_source: SideSource
    method: str
    settings: dict[str, Any]
    findings: tuple[Finding, ...]
    extras: Extras = field(default_factory=Extras)
    sources: tuple[Path, ...] = ()
    """The scan's DICOM files."""
    doubts: Doubts = field(default_factory=dict)
    """From which `measure` knows the regions to withhold."""

    @property
    def volumes(self) -> dict[str, float]:
        """Each structure's volume in mm3."""
        voxel = self.labels.grid.voxel_volume
        return {
            STRUCTURES[label].key: int(np.count_nonzero(self.labels.array == label)) * voxel
            for label in self.structures
        }

    def summary(self) -> dict[str, Any]:
        """All but the voxels, for JSON."""
        return {
            "version": __version__,
            "method": self.method,
            "settings": self.settings,
            "side": self.side,
            "side_source": self.side_source,
            "volumes_mm3": {key: round(volume, 1) for key, volume in self.volumes.items()},
            "findings": [finding.to_json() for finding in self.findings],
        }

    def save(self, path: Path | str) -> None:
        """Write the labels, and beside them each extra as `<name>_<extra>`."""
        path = Path(path)
        if path.suffix == DICOM_ENDING:
            from kneecart.io.dicom_seg import write_dicom_seg  # noqa: PLC0415 - slow to import

            write_dicom_seg(
                self.labels, self.structures, self.side, self.sources, path, self.method
            )
        else:
            write_labels(self.labels, path, self.side, self.structures, self.method, self.doubts)
        self.save_extras(path.with_suffix(".nrrd") if path.suffix == DICOM_ENDING else path)

    def save_extras(self, path: Path) -> None:
        """Write them beside the labels' file."""
        extras, ending = self.extras, ending_of(path)

        def beside(name: str) -> Path:
            return path.with_name(f"{stem_of(path)}_{name}")

        for key, volume in extras.probabilities.items():
            write_volume(volume, beside(f"probability_{key}{ending.removeprefix('.seg')}"))
        if extras.before_alignment:
            file = beside(f"before_alignment{ending}")
            write_labels(extras.before_alignment, file, self.side, self.structures)
        for surface in extras.surfaces:
            from kneecart.io.meshes import write_mesh  # noqa: PLC0415 - slow to import

            write_mesh(surface.mesh, beside(f"{surface.name}.vtp"))
        if extras.graph:
            extras.graph.save(beside("graph.kcmodel"))


def remarks(summary: dict[str, Any]) -> list[str]:
    """The side and the findings of a `Segmentation.summary`, a sentence each."""
    side = f"Side: {summary['side']}, {SIDE_SOURCES[summary['side_source']]}."
    return [side, *(finding["message"] for finding in summary["findings"])]
