"""`kneecart.measure` and `kneecart.compare`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kneecart.image.orientation import Side, mirroring
from kneecart.io.atomic import check_writable
from kneecart.io.scan_files import ScanSource
from kneecart.morphometry.knee import MeasurableKnee, map_plates
from kneecart.morphometry.measures import compartment_values
from kneecart.morphometry.plates import PlateMap
from kneecart.morphometry.settings import MeasureSettings
from kneecart.morphometry.withholding import withhold
from kneecart.progress import Progress, silent, subprogress
from kneecart.settings import build_settings
from kneecart.workflows.measure.labelled_knee import Labelled, LabelledKnee
from kneecart.workflows.measure.result import Measurement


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
    chosen = build_settings(MeasureSettings, settings)
    if output:
        check_writable(Path(output, "report.html"))
    subject = LabelledKnee.of(labels, image, scheme, side, subprogress(progress, 0, 0.3))
    survey = subject.survey(subprogress(progress, 0.3, 0.6))
    result = _measurement(
        subject, survey, map_plates(survey, chosen, subprogress(progress, 0.6, 0.8)), chosen
    )
    progress(0.8, "Making the report")
    result = replace(result, name=name or subject.name, slices=subject.slices())
    if output:
        result.save(output)
    return result


def _measurement(
    subject: LabelledKnee,
    survey: MeasurableKnee,
    maps: dict[int, PlateMap],
    settings: MeasureSettings,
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
