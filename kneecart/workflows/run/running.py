"""`kneecart.run`: segment one scan, measure it, and write the files of a batch's case."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kneecart.errors import OutputKeptError, UsageError
from kneecart.image.orientation import Side, check_side
from kneecart.image.threads import Background
from kneecart.io.converted import with_second_echo
from kneecart.io.images import stem_of
from kneecart.io.json_files import write_json
from kneecart.io.model_file import Model
from kneecart.io.overwriting import check_outputs, remove_outputs
from kneecart.io.scan_files import ScanSource, read_scan
from kneecart.progress import Progress, silent, subprogress
from kneecart.workflows.batch.records import (
    RECORD,
    SEGMENTATION,
    file_digest,
    holds_correction,
    voxel_digest,
)
from kneecart.workflows.measure.result import Measurement
from kneecart.workflows.run.options import Options
from kneecart.workflows.run.steps import case_files, measure_case, remove_measures, save_case
from kneecart.workflows.segment.outputs import extra_files_at_stake
from kneecart.workflows.segment.result import Segmentation
from kneecart.workflows.segment.road import segment


@dataclass(frozen=True)
class RunResult:
    """One scan's segmentation and its measures, whose findings include the segmentation's."""

    folder: Path
    segmentation: Segmentation
    measurement: Measurement

    def __repr__(self) -> str:
        return f"RunResult in {self.folder}\n{self.measurement!r}"


def run(
    scan: ScanSource,
    output: Path | str,
    *,
    method: str | None = None,
    model: Model | Path | str | None = None,
    side: Side | None = None,
    settings: Mapping[str, Any] | None = None,
    series: str | None = None,
    meshes: bool = False,
    dicom_seg: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> RunResult:
    """Segment a knee scan, measure it and write its report, as `batch` does for each of its scans.

    This is faster than `segment` and then `measure`, because the scan is read and checked once. A
    two-echo DESS also gives T2.

    Args:
        scan: A DICOM folder, a NRRD, NIfTI or MetaImage file, a `SimpleITK.Image` or a `Volume`.
        output: The folder into which to write the segmentation, the tables and the report.
        method: By default the model's method, or else `auto`.
        model: A model file or a result of `train`. By default the method's built-in model.
        side: `left` or `right`, to override what the anatomy shows.
        settings: Values for the settings of the method, of `measure` and of `relax`.
        series: Which series to read, where a DICOM folder holds several.
        meshes: Whether to write the VTP and STL files too.
        dicom_seg: Whether to write a DICOM SEG too. The scan must be DICOM.
        overwrite: Whether to replace outputs that were edited, or are not ours.
        progress: Called with the share done and what is being done.

    """
    check_side(side)
    folder, settings = Path(output), settings or {}
    options = Options.checked(method, model, settings, None, meshes, dicom_seg)
    inputs = scan, model, settings
    _check_folder(folder, options, inputs, overwrite=overwrite)

    progress(0, "Reading the scan")
    source = read_scan(scan, series)
    if dicom_seg and not source.sources:
        raise UsageError("A DICOM SEG refers to DICOM images, and the scan is none.")
    digest = Background(voxel_digest, source.volume)  # finding the knee leaves a core free
    later_steps = options.measuring | options.relaxing
    segmentation = segment(
        source,
        method=method,
        model=model,
        side=side,
        settings={name: value for name, value in settings.items() if name not in later_steps},
        progress=subprogress(progress, 0.02, 0.7),
    )
    title = stem_of(Path(scan).absolute()) if isinstance(scan, (str, Path)) else "knee"
    measurement = measure_case(
        segmentation, source, options, title=title, series=series,
        echoes=with_second_echo(Path(scan)) if isinstance(scan, (str, Path)) else (),
        progress=subprogress(progress, 0.7, 0.95),
    )  # fmt: skip

    progress(0.95, "Writing the files")
    _check_folder(folder, options, inputs, overwrite=overwrite)
    remove_outputs(*case_files(folder, options), overwrite=overwrite)
    remove_measures(folder)
    segmentation.save(folder / SEGMENTATION, overwrite=overwrite)
    voxels = digest.result()
    origin = {
        "recipe": options.segmenting_recipe([voxels, series or ""], side or ""),
        "summary": segmentation.summary(),
        "voxels": voxels,
    }
    write_json(folder / RECORD, {"written": {file_digest(folder / SEGMENTATION): origin}})
    save_case(measurement, folder, folder / SEGMENTATION, source, options)
    return RunResult(folder, segmentation, measurement)


def _check_folder(
    folder: Path, options: Options, inputs: Iterable[object], *, overwrite: bool
) -> None:
    labels = folder / SEGMENTATION
    files = labels, *extra_files_at_stake(labels, options.segmenting), *case_files(folder, options)
    check_outputs(*files, folder / RECORD, inputs=inputs, overwrite=overwrite)
    # A correction that `correct` or a review wrote is sealed like any output; the record tells it.
    if not overwrite and (folder / RECORD).exists() and holds_correction(folder):
        raise OutputKeptError(f"{labels} was corrected.")
