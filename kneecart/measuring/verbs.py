"""`kneecart.measure` and `kneecart.compare`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kneecart.errors import KneeCartError
from kneecart.io.atomic import check_writable
from kneecart.io.scans import ScanSource
from kneecart.measuring.results import Comparison, Measurement
from kneecart.measuring.subject import Labelled, Subject
from kneecart.morphometry.change import paired_maps
from kneecart.morphometry.knee import Survey, maps_of
from kneecart.morphometry.measures import compartment_values
from kneecart.morphometry.plates import PlateMap
from kneecart.morphometry.settings import MeasureSettings
from kneecart.morphometry.withholding import withhold
from kneecart.orientation import mirroring
from kneecart.progress import Progress, part, silent
from kneecart.scan import Finding, by_visit
from kneecart.settings import build
from kneecart.structures import FEMUR, TIBIA, Side


def measure(
    labels: Labelled,
    output: Path | str | None = None,
    *,
    image: ScanSource | None = None,
    scheme: str | None = None,
    side: Side | None = None,
    settings: Mapping[str, Any] | None = None,
    name: str | None = None,
    progress: Progress = silent,
) -> Measurement:
    """Measure a label map, or a result of `segment`, and write the files into the folder `output`.

    The `image` is shown in the report, and gives the bones that the labels lack. `name` is the
    report's title.
    """
    chosen = build(MeasureSettings, settings)
    if output:
        check_writable(Path(output, "report.html"))
    subject = Subject.of(labels, image, scheme, side, part(progress, 0, 0.3))
    survey = subject.survey(part(progress, 0.3, 0.6))
    result = _measurement(
        subject, survey, maps_of(survey, chosen, part(progress, 0.6, 0.8)), chosen
    )
    progress(0.8, "Making the report")
    result = replace(result, name=name or subject.name, slices=subject.slices())
    if output:
        result.save(output)
    return result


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
    chosen = build(MeasureSettings, settings)
    if output:
        check_writable(Path(output, "change.html"))
    first = Subject.of(baseline, baseline_image, scheme, side, part(progress, 0, 0.15))
    second = Subject.of(followup, followup_image, scheme, side, part(progress, 0.15, 0.3))
    if names:
        first, second = replace(first, name=names[0]), replace(second, name=names[1])
    if first.side != second.side:
        raise KneeCartError(
            f"The baseline is a {first.side} knee and the follow-up a {second.side} one."
        )
    surveys = (
        first.survey(part(progress, 0.3, 0.5)),
        second.survey(part(progress, 0.5, 0.7)),
    )
    maps = paired_maps(*surveys, chosen, part(progress, 0.7, 0.9))
    before, after = (
        _measurement(*own, chosen) for own in zip((first, second), surveys, maps, strict=True)
    )
    findings = by_visit(before.findings, after.findings)
    if not {FEMUR, TIBIA} & surveys[0].bones.keys() & surveys[1].bones.keys():
        findings.append(Finding("unverified", "Nothing shows that both visits are of one person."))
    result = Comparison(before, after, tuple(findings))
    if output:
        progress(0.9, "Making the report")
        result.save(output)
    return result


def _measurement(
    subject: Subject, survey: Survey, maps: dict[int, PlateMap], settings: MeasureSettings
) -> Measurement:
    values, withheld = survey.values(maps), []
    for plate in sorted(subject.doubts.keys() & maps.keys()):
        withheld += withhold(values, plate, maps[plate], subject.doubts[plate])
    values |= compartment_values(values)
    findings = tuple(dict.fromkeys((*subject.findings, *survey.findings, *withheld)))
    return Measurement(
        subject.name,
        values,
        findings,
        subject.side,
        subject.method,
        settings,
        maps,
        survey.labels,
        subject.rotation.T @ mirroring(subject.side),
    )
