"""The result of correcting a label map."""

from dataclasses import dataclass
from pathlib import Path

from kneecart.image.volume import Volume
from kneecart.io.label_forms import LabelForm
from kneecart.io.overwriting import check_outputs
from kneecart.io.scan import Scan
from kneecart.labels.findings import describe_findings
from kneecart.labels.numbering import LabelMap
from kneecart.workflows.label_checks import side_of_label_map
from kneecart.workflows.segment.outputs import DICOM_ENDING, check_output_suits_scan, label_files


@dataclass(frozen=True, kw_only=True, repr=False)
class Correction(LabelMap):
    """Corrected labels. Every verb that takes labels takes this too."""

    changes: dict[str, tuple[float, float]]
    """The mm3 that each changed structure has gained and lost, by its key."""
    form: LabelForm
    """The same labels with the numbers, names and layers that they came with."""
    scan: Scan
    inputs: tuple[Path, ...]

    def __repr__(self) -> str:
        return f"{self.describe()}\n{describe_findings(self.findings)}"

    @property
    def labels(self) -> Volume:
        """The labels in our numbering, whatever the file's."""
        return self.volume

    def describe(self) -> str:
        """What has changed, in one sentence."""
        changes = (f"{key} +{more:.0f} -{less:.0f}" for key, (more, less) in self.changes.items())
        return f"Changed, in mm3: {', '.join(changes) or 'nothing'}."

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        """Write the labels in their own numbering, in any format that `segment` writes.

        Only a `.seg.nrrd` keeps the segments' names. A file that was edited, or is not ours, is
        replaced only with `overwrite`.
        """
        path = Path(path)
        check_outputs(*label_files(path), inputs=self.inputs, overwrite=overwrite)
        if path.suffix != DICOM_ENDING:
            self.form.write(path, self)
            return
        from kneecart.io.dicom_seg import export_labels  # noqa: PLC0415 - slow to import

        check_output_suits_scan(path, self.scan)
        side = side_of_label_map(self, None, self.scan.header_side)
        export_labels(self, None, self.scan, side, path, None)
