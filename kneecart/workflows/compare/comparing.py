"""`kneecart.compare`: the change between two visits of one knee."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.orientation import Side
from kneecart.image.threads import Background, one_blas_thread
from kneecart.io.images import ending_of, stem_of
from kneecart.io.overwriting import check_outputs, input_paths
from kneecart.io.scan import Scan
from kneecart.io.scan_files import ScanSource, read_scan
from kneecart.labels.numbering import LabelMap
from kneecart.morphometry.knee import load_anatomy
from kneecart.morphometry.settings import MeasureSettings
from kneecart.progress import Progress, silent, subprogress
from kneecart.quality.preprocessing import MOST_LABELS
from kneecart.settings import build_settings
from kneecart.workflows.compare.interval import years_of_dates
from kneecart.workflows.compare.result import Comparison
from kneecart.workflows.compare.visits import PreparedVisit, compare_visits
from kneecart.workflows.measure.labelled_knee import LabelledKnee
from kneecart.workflows.measure.named_maps import MapSources, read_maps
from kneecart.workflows.segment.result import Labelled, Segmentation
from kneecart.workflows.segment.road import segment


@one_blas_thread()
def compare(
    baseline: Labelled | Scan,
    followup: Labelled | Scan,
    output: Path | str | None = None,
    *,
    baseline_image: ScanSource | None = None,
    followup_image: ScanSource | None = None,
    baseline_maps: MapSources | None = None,
    followup_maps: MapSources | None = None,
    baseline_date: date | str | None = None,
    followup_date: date | str | None = None,
    series: str | None = None,
    scheme: str | None = None,
    side: Side | None = None,
    settings: Mapping[str, Any] | None = None,
    names: tuple[str, str] | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Comparison:
    """Measure the change between two visits of one knee, region by region; see docs/change.md.

    The bones are aligned and both visits are measured in one set of regions, so that a change is
    not just a shifted border. With both scans, the change of automatic plates is read from the
    scans themselves. Another side or another person's bones are refused.

    The arguments are those of `measure`, with labels, an image, maps and one of the `names` for
    each visit. A scan in the place of labels is segmented by `auto`. The two dates, such as
    `2021-01-15`, give the change per year.
    """
    measure_settings = build_settings(MeasureSettings, settings)
    years = years_of_dates(baseline_date, followup_date)
    sources, images = (baseline, followup), (baseline_image, followup_image)
    inputs = input_paths(*sources, *images, baseline_maps, followup_maps)
    if output:
        check_outputs(*Comparison.files.paths(Path(output)), inputs=inputs, overwrite=overwrite)
    if lone := sorted(set(baseline_maps or ()) ^ set(followup_maps or ())):
        raise UsageError(
            f"Only one visit has the map {lone[0]}. Give it in `baseline_maps` and `followup_maps`."
        )
    anatomy = Background(load_anatomy)
    preparing = []  # the first visit is measured while the second is read
    for n, maps in enumerate([read_maps(baseline_maps), read_maps(followup_maps)]):
        step = subprogress(progress, 0.2 * n, 0.2 * (n + 1))
        knee = _read_knee(sources[n], images[n], series, scheme, side, step)
        knee = replace(knee, name=names[n]) if names else knee
        anatomy.result()
        preparing.append(Background(PreparedVisit.of, knee, maps, measure_settings, silent))
    visits = []
    for n, visit in enumerate(preparing):
        progress(0.4 + 0.15 * n, "Measuring each visit")
        visits.append(visit.result())
    (outcome,) = compare_visits(visits, measure_settings, subprogress(progress, 0.7, 0.9))
    if isinstance(outcome, KneeCartError):
        raise outcome
    result = replace(outcome, inputs=inputs, years=years)
    if output:
        progress(0.9, "Making the report")
        result.save(output, overwrite=overwrite)
    return result


def _read_knee(
    source: Labelled | Scan, image: ScanSource | None, series: str | None, scheme: str | None,
    side: Side | None, progress: Progress,
) -> LabelledKnee:  # fmt: skip
    """Read a visit's labels, or segment its scan if it came in their place."""
    scan = _scan_in(source, series) if image is None else None
    if scan is None and not isinstance(source, Scan):
        return LabelledKnee.read(source, image, series, scheme, side, progress)
    if scan is None:
        raise UsageError("A visit that is given as a scan takes no other scan beside it.")
    labels = segment(scan, side=side, progress=progress)
    knee = LabelledKnee.read(labels, scan, series, None, side, silent)
    return replace(knee, name=stem_of(Path(source))) if isinstance(source, (str, Path)) else knee


def _scan_in(source: Labelled | Scan, series: str | None) -> Scan | None:
    """The scan, if that is what was given: a folder of DICOM images, or a volume of many values."""
    if isinstance(source, (Scan, Segmentation, LabelMap)):
        return source if isinstance(source, Scan) else None
    if isinstance(source, (str, Path)) and Path(source).is_dir():
        from kneecart.io.dicom_seg_reading import dicom_modality  # noqa: PLC0415 - slow to import

        has_seg = any(dicom_modality(file) == "SEG" for file in Path(source).iterdir())
        return None if has_seg else read_scan(source, series)
    if isinstance(source, (str, Path)) and ending_of(Path(source)) == ".seg.nrrd":
        return None
    try:
        scan = read_scan(source, series)
    except KneeCartError:
        return None  # reading it as labels names the fault
    return scan if len(np.unique(scan.volume.downsample(2).array)) > MOST_LABELS else None
