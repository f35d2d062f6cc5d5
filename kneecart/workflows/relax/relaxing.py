"""`kneecart.relax`: read a series, tell what it is, align its times, and map it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.volume import Volume
from kneecart.io.overwriting import check_outputs, input_paths
from kneecart.io.time_series import SeriesSource, read_time_series
from kneecart.io.timed_image import TimedImage
from kneecart.labels.findings import merge_findings
from kneecart.progress import Progress, silent
from kneecart.relaxometry.alignment import align_times
from kneecart.relaxometry.mapping import check_decays, map_decay, map_dess
from kneecart.relaxometry.noise import estimate_noise
from kneecart.relaxometry.protocol import plan_mapping
from kneecart.relaxometry.settings import MAP_NAMES, Kind, RelaxSettings
from kneecart.relaxometry.times import split_times
from kneecart.settings import build_settings
from kneecart.workflows.relax.result import RelaxationMap, map_files


def relax(
    scan: SeriesSource,
    output: Path | str | None = None,
    *,
    kind: Kind | None = None,
    times: Sequence[float] | str | None = None,
    series: str | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> RelaxationMap:
    """Map T2 or T1rho from a series with several echo or spin-lock times, or a two-echo DESS.

    Args:
        scan: A DICOM folder or a 4-D image, or a list of folders or images with a time or more
            each. An image is a path, a `SimpleITK.Image`, or a `Volume` with the times last.
        output: Where to write the map. Its quality and how it was made are written beside it.
        kind: `t2` or `t1rho`. By default T1rho if the series is named so, and otherwise T2.
        times: Each image's echo or spin-lock time in ms, in their order, instead of the header's.
        series: Which DICOM series to read. Several are separated by commas.
        settings: Values for the fields of `RelaxSettings`.
        overwrite: Whether to replace outputs that were edited, or are not ours.
        progress: Called with the share done and what is being done.

    """
    relax_settings, given = build_settings(RelaxSettings, settings), parse_times(times)
    if kind not in (None, *MAP_NAMES):
        raise UsageError(f"`kind` is t2 or t1rho, not '{kind}'.")
    if output:
        check_outputs(*map_files(Path(output)), inputs=(scan,), overwrite=overwrite)
    progress(0, "Reading the series")
    images, of_reading = read_time_series(scan, series)
    result = map_images(images, relax_settings, kind, given, progress)
    findings = merge_findings(of_reading, result.findings)
    result = replace(result, findings=findings, inputs=input_paths(scan))
    if output:
        progress(0.8, "Writing the map")
        result.save(output, overwrite=overwrite)
    return result


def map_images(
    images: Sequence[TimedImage],
    settings: RelaxSettings,
    kind: Kind | None = None,
    given: Sequence[float] | None = None,
    progress: Progress = silent,
) -> RelaxationMap:
    """Map images that have been read. `given` are their times in ms, if the user states them."""
    plan = plan_mapping([image.acquisition for image in images], kind, given, settings)
    volumes = _finite([images[index].volume for index in plan.order])
    check_decays(volumes, plan.times)
    progress(0.3, "Aligning the times")
    # A DESS takes both echoes within each repetition, so nothing can move between them.
    arrays, moved = align_times(volumes, plan.times, register=settings.align and not plan.dess)
    progress(0.7, "Fitting")
    noise = estimate_noise(plan.times, arrays) if settings.noise is None else settings.noise
    if plan.dess:
        mapped = map_dess(plan.dess, arrays, noise, settings)
    else:
        mapped = map_decay(plan.times, arrays, noise, settings)
    if np.isnan(mapped.times).all():
        raise KneeCartError(
            f"No voxel of the scan decays with a time of up to {settings.longest_time:g} ms, and "
            "stands out of the noise. Check the series and its `times`."
        )
    return RelaxationMap(
        MAP_NAMES[plan.kind],
        volumes[0].with_array(mapped.times),
        volumes[0].with_array(mapped.quality),
        tuple(plan.times.tolist()),
        noise,
        plan.dess,
        settings,
        (*plan.findings, *moved),
    )


def parse_times(times: Sequence[float] | str | None) -> list[float] | None:
    """The times as numbers, if they are given. Text is read by `split_times`."""
    if times is None:
        return None
    try:
        return [float(time) for time in (split_times(times) if isinstance(times, str) else times)]
    except (TypeError, ValueError):
        raise UsageError(f"`times` takes numbers in ms, such as 1,10,30; not '{times}'.") from None


def _finite(volumes: list[Volume]) -> list[Volume]:
    """A voxel that is no number at one time has no signal at any, and so gets no value."""
    for volume in list(volumes):
        if not (finite := np.isfinite(volume.array)).all():
            volumes = [
                v.with_array(np.where(finite, v.array, 0)) if v.grid.matches(volume.grid) else v
                for v in volumes
            ]
    return volumes
