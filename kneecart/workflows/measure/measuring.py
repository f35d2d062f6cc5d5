"""`kneecart.measure`: read the labels, fit the bones, map the plates, and write the files."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kneecart.image.orientation import Side
from kneecart.image.threads import Background, one_blas_thread
from kneecart.io.overwriting import check_outputs, input_paths
from kneecart.io.scan_files import ScanSource
from kneecart.labels.findings import merge_findings
from kneecart.labels.structures import STRUCTURES
from kneecart.morphometry.knee import MeasurableKnee, load_anatomy, map_plates
from kneecart.morphometry.measures import compartment_values
from kneecart.morphometry.menisci.measuring import measure_menisci
from kneecart.morphometry.plates import PlateMap, with_common_meshes
from kneecart.morphometry.settings import MeasureSettings
from kneecart.morphometry.statuses import without_rejected
from kneecart.morphometry.withholding import withhold
from kneecart.progress import Progress, silent, subprogress
from kneecart.settings import build_settings
from kneecart.workflows.measure.labelled_knee import LabelledKnee
from kneecart.workflows.measure.map_measuring import place_maps, with_map_measures
from kneecart.workflows.measure.named_maps import MapSources, read_maps
from kneecart.workflows.measure.result import Measurement
from kneecart.workflows.segment.result import Labelled


@one_blas_thread()
def measure(
    labels: Labelled,
    output: Path | str | None = None,
    *,
    image: ScanSource | None = None,
    maps: MapSources | None = None,
    series: str | None = None,
    scheme: str | None = None,
    side: Side | None = None,
    settings: Mapping[str, Any] | None = None,
    name: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Measurement:
    """Measure the volume, area and thickness of a knee's cartilage by region, and its menisci.

    Args:
        labels: A label map as a path, a `SimpleITK.Image` or a `Volume`, or a result of `segment`.
        output: The folder into which to write the tables, the meshes and the report.
        image: The labels' scan. The report shows it, and bones that they lack are found in it.
        maps: Maps to measure in each region, by name, such as `{"T2": "t2.nrrd"}`. Each is given
            like a scan, or is a result of `relax`.
        series: Which series of `image` to read, where a DICOM folder holds several.
        scheme: The labels' numbering, such as `oai-zib` or `1=FC,2=TC`. Named segments need none.
        side: `left` or `right`, for labels that do not show it.
        settings: Values for the fields of `MeasureSettings`.
        name: The report's title. By default the name of the labels' file.
        overwrite: Whether to replace outputs that were edited, or are not ours.
        progress: Called with the share done and what is being done.

    """
    measure_settings = build_settings(MeasureSettings, settings)
    inputs = input_paths(labels, image, maps)
    if output:
        check_outputs(*Measurement.files.paths(Path(output)), inputs=inputs, overwrite=overwrite)
    anatomy = Background(load_anatomy)
    named = read_maps(maps)
    knee = LabelledKnee.read(labels, image, series, scheme, side, subprogress(progress, 0, 0.25))
    placed = place_maps(knee, named, measure_settings, subprogress(progress, 0.25, 0.3))
    anatomy.result()
    measurable = knee.fit_bones(subprogress(progress, 0.3, 0.6))
    plates = map_plates(measurable, measure_settings, subprogress(progress, 0.6, 0.8))
    # The bones have filled the cores. The steps that follow leave one free for the pictures.
    slices = Background(knee.draw_slices)
    stack = None if placed else Background(knee.stack_slices)  # maps' overlays come only later
    result = with_map_measures(
        build_measurement(knee, measurable, plates, measure_settings), placed
    )
    progress(0.8, "Making the report")
    stack = stack or Background(knee.stack_slices, result.overlays)
    places = knee.find_places(measurable, plates, result.findings)
    result = replace(
        result, name=name or knee.name, inputs=inputs, places=places, slices=slices.result(),
        stack=stack.result(),
    )  # fmt: skip
    if output:
        result.save(output, overwrite=overwrite)
    return result


def build_measurement(
    knee: LabelledKnee,
    measurable: MeasurableKnee,
    maps: dict[int, PlateMap],
    settings: MeasureSettings,
) -> Measurement:
    """Sum the plates' thickness maps up by region, and empty the values that are in doubt."""
    with_common = Background(with_common_meshes, maps, measurable.bones)
    values, withheld = measurable.values(maps), []
    for plate in sorted(knee.doubts.keys() & maps.keys()):
        withheld += withhold(values, plate, maps[plate], knee.doubts[plate])
    values |= compartment_values(values)
    menisci = measure_menisci(measurable, maps, withheld)
    values = without_rejected(values | menisci.values, knee.standings)
    findings = merge_findings(knee.findings, measurable.findings, withheld, menisci.findings)
    return Measurement(
        knee.name,
        values,
        findings,
        knee.side,
        knee.method,
        settings,
        with_common.result(),
        measurable.labels,
        knee.to_patient,
        standings=knee.standings,
        menisci={m: one for m, one in menisci.maps.items() if values[STRUCTURES[m].key]["V"]},
    )
