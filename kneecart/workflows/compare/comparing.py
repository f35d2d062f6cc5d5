"""`kneecart.compare`: the change between two visits of one knee."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side
from kneecart.io.atomic import check_writable
from kneecart.io.scan_files import ScanSource
from kneecart.labels.findings import Finding, FindingKind, by_visit
from kneecart.labels.structures import FEMUR, TIBIA
from kneecart.morphometry.change import paired_maps
from kneecart.morphometry.settings import MeasureSettings
from kneecart.progress import Progress, silent, subprogress
from kneecart.settings import build_settings
from kneecart.workflows.compare.result import Comparison
from kneecart.workflows.measure.labelled_knee import Labelled, LabelledKnee
from kneecart.workflows.measure.measuring import _measurement


def compare(
    baseline: Labelled,
    followup: Labelled,
    output: Path | str | None = None,
    *,
    baseline_image: ScanSource | None = None,
    followup_image: ScanSource | None = None,
    scheme: str | None = None,
    side: Side | None = None,
    settings: Mapping[str, Any] | None = None,
    names: tuple[str, str] | None = None,
    progress: Progress = silent,
) -> Comparison:
    """The change between two visits of one knee; see `measure`."""
    chosen = build_settings(MeasureSettings, settings)
    if output:
        check_writable(Path(output, "change.html"))
    first = LabelledKnee.of(baseline, baseline_image, scheme, side, subprogress(progress, 0, 0.15))
    second = LabelledKnee.of(
        followup, followup_image, scheme, side, subprogress(progress, 0.15, 0.3)
    )
    if names:
        first, second = replace(first, name=names[0]), replace(second, name=names[1])
    if first.side != second.side:
        raise KneeCartError(
            f"The baseline is a {first.side} knee and the follow-up a {second.side} one."
        )
    surveys = (
        first.survey(subprogress(progress, 0.3, 0.5)),
        second.survey(subprogress(progress, 0.5, 0.7)),
    )
    maps = paired_maps(*surveys, chosen, subprogress(progress, 0.7, 0.9))
    before, after = (
        _measurement(*own, chosen) for own in zip((first, second), surveys, maps, strict=True)
    )
    findings = by_visit(before.findings, after.findings)
    if not {FEMUR, TIBIA} & surveys[0].bones.keys() & surveys[1].bones.keys():
        findings.append(
            Finding(FindingKind.UNVERIFIED, "Nothing shows that both visits are of one person.")
        )
    result = Comparison(before, after, tuple(findings))
    if output:
        progress(0.9, "Making the report")
        result.save(output)
    return result
