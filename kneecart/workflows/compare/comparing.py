"""`kneecart.compare`: the change between two visits of one knee."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.orientation import Side
from kneecart.io.overwriting import check_outputs, input_paths
from kneecart.io.scan_files import ScanSource
from kneecart.labels.findings import Finding, FindingKind, by_visit
from kneecart.labels.structures import FEMUR, TIBIA
from kneecart.morphometry.change import map_both_visits
from kneecart.morphometry.settings import MeasureSettings
from kneecart.progress import Progress, silent, subprogress
from kneecart.settings import build_settings
from kneecart.workflows.compare.result import Comparison
from kneecart.workflows.measure.labelled_knee import LabelledKnee
from kneecart.workflows.measure.map_measuring import place_maps, with_map_measures
from kneecart.workflows.measure.measuring import build_measurement
from kneecart.workflows.measure.named_maps import MapSources, read_maps
from kneecart.workflows.segment.result import Labelled


def compare(
    baseline: Labelled,
    followup: Labelled,
    output: Path | str | None = None,
    *,
    baseline_image: ScanSource | None = None,
    followup_image: ScanSource | None = None,
    baseline_maps: MapSources | None = None,
    followup_maps: MapSources | None = None,
    series: str | None = None,
    scheme: str | None = None,
    side: Side | None = None,
    settings: Mapping[str, Any] | None = None,
    names: tuple[str, str] | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Comparison:
    """Measure the change between two visits of one knee, region by region.

    The bones are aligned and both visits are measured in one set of regions, so that a change is
    not just a shifted border. Another side or another person's bones are refused. The arguments
    are those of `measure`, with labels, an image, maps and one of the `names` for each visit.
    """
    measure_settings = build_settings(MeasureSettings, settings)
    inputs = input_paths(
        baseline, followup, baseline_image, followup_image, baseline_maps, followup_maps
    )
    if output:
        check_outputs(*Comparison.files.paths(Path(output)), inputs=inputs, overwrite=overwrite)
    if lone := sorted(set(baseline_maps or ()) ^ set(followup_maps or ())):
        raise UsageError(
            f"Only one visit has the map {lone[0]}. Give it in `baseline_maps` and `followup_maps`."
        )
    named = read_maps(baseline_maps), read_maps(followup_maps)
    first = LabelledKnee.read(
        baseline, baseline_image, series, scheme, side, subprogress(progress, 0, 0.15)
    )
    second = LabelledKnee.read(
        followup, followup_image, series, scheme, side, subprogress(progress, 0.15, 0.3)
    )
    if names:
        first, second = replace(first, name=names[0]), replace(second, name=names[1])
    if first.side != second.side:
        raise KneeCartError(
            f"The baseline is a {first.side} knee and the follow-up a {second.side} one."
        )
    measurable = (
        first.fit_bones(subprogress(progress, 0.3, 0.5)),
        second.fit_bones(subprogress(progress, 0.5, 0.7)),
    )
    maps = map_both_visits(*measurable, measure_settings, subprogress(progress, 0.7, 0.9))
    before = build_measurement(first, measurable[0], maps[0], measure_settings)
    after = build_measurement(second, measurable[1], maps[1], measure_settings)
    before = with_map_measures(before, place_maps(first, named[0], measure_settings, silent))
    after = with_map_measures(after, place_maps(second, named[1], measure_settings, silent))
    findings = by_visit(before.findings, after.findings)
    if not {FEMUR, TIBIA} & measurable[0].bones.keys() & measurable[1].bones.keys():
        findings.append(
            Finding(FindingKind.UNVERIFIED, "Nothing shows that both visits are of one person.")
        )
    result = Comparison(before, after, tuple(findings), inputs=inputs)
    if output:
        progress(0.9, "Making the report")
        result.save(output, overwrite=overwrite)
    return result
