"""What follows segmenting, for `run` and for each case of a batch: measure, and write the files."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import kneecart
from kneecart.image.orientation import Side
from kneecart.io.atomic import atomic_write
from kneecart.io.overwriting import check_outputs, remove_outputs
from kneecart.io.scan import Scan
from kneecart.labels.findings import Finding, merge_findings
from kneecart.progress import Progress, silent
from kneecart.workflows.batch.cases import ListedMap
from kneecart.workflows.result_files import MEASUREMENT_FILES
from kneecart.workflows.run.map_files import map_file, save_maps, saved_maps
from kneecart.workflows.run.options import Options

if TYPE_CHECKING:
    from kneecart.labels.numbering import LabelMap
    from kneecart.workflows.measure.result import Measurement
    from kneecart.workflows.segment.result import Segmentation

PREVIEW, PREVIEW_REDUCTION = "preview.jpg", 2
DICOM_SEG = "segmentation.dcm"


def measure_case(
    labels: "Path | Segmentation | LabelMap",
    scan: Scan | None,
    options: Options,
    *,
    title: str,
    side: Side | None = None,
    scheme: str | None = None,
    findings: Iterable[Finding] = (),
    echoes: Sequence[Path] = (),
    series: str | None = None,
    listed: Iterable[ListedMap] = (),
    progress: Progress = silent,
) -> "Measurement":
    """Measure a case's labels: a file, or what is already in memory.

    `findings` are those of the run that made a file, which the file itself does not hold. `echoes`,
    `series` and `listed` say where its maps come from; see `make_maps`.
    """
    from kneecart.workflows.run.maps import make_maps  # noqa: PLC0415 - as slow as `measure`

    maps, failed = make_maps(scan, echoes, series, listed, options.relaxing)
    result = kneecart.measure(
        labels, image=scan, scheme=scheme, side=side, settings=options.measuring, name=title,
        maps=maps, progress=progress,
    )  # fmt: skip
    return replace(result, findings=merge_findings(findings, result.findings, failed))


def save_case(
    result: "Measurement",
    folder: Path,
    labels: Path,
    scan: Scan | None,
    options: Options,
    *,
    scheme: str | None = None,
    automatic: bool = True,
) -> None:
    """Write a case's tables, report and preview, and the meshes and the DICOM SEG if wanted.

    `labels` is the file that was measured, and `automatic` says that nobody has edited it.
    """
    maps = [map_file(folder, overlay.name) for overlay in result.overlays]
    check_outputs(*dict.fromkeys([*case_files(folder, options), *maps]), overwrite=False)
    save_maps(result, folder)
    result.save(folder, meshes=options.meshes)
    with atomic_write(folder / PREVIEW) as draft:
        result.slices.reduce(PREVIEW_REDUCTION).save(draft)
    if options.dicom_seg and scan and scan.sources:
        from kneecart.io.dicom_seg import export_labels  # noqa: PLC0415 - slow to import

        method = options.method if automatic else None
        export_labels(labels, scheme, scan, result.side, folder / DICOM_SEG, method)


def case_files(folder: Path, options: Options) -> list[Path]:
    """Every file that `save_case` may write."""
    further = [PREVIEW, DICOM_SEG] if options.dicom_seg else [PREVIEW]
    files = [*MEASUREMENT_FILES.paths(folder, options.meshes), *(folder / name for name in further)]
    return [*files, *saved_maps(folder).values()]


def remove_measures(folder: Path) -> None:
    """Remove what `save_case` wrote, which must not stand beside another segmentation."""
    MEASUREMENT_FILES.remove(folder)
    remove_outputs(folder / PREVIEW, folder / DICOM_SEG, *saved_maps(folder).values())
