"""Read the images of several echo or spin-lock times, however they were saved."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.volume import Volume
from kneecart.io.converted import echo_files_in, read_sidecar
from kneecart.io.images import ending_of, read_image_and_findings
from kneecart.io.scan import Scan
from kneecart.io.scan_files import ScanSource
from kneecart.io.timed_image import Acquisition, TimedImage
from kneecart.labels.findings import Finding

SeriesSource: TypeAlias = ScanSource | Sequence[ScanSource]
MOST_TIMES = 64


def sources_of(scan: SeriesSource) -> list[ScanSource]:
    """One source or several, as a list."""
    return [scan] if isinstance(scan, (str, os.PathLike, Scan, Volume, sitk.Image)) else list(scan)


def read_time_series(
    scan: SeriesSource, series: str | None = None
) -> tuple[list[TimedImage], list[Finding]]:
    """Read every time's image, in the order in which they are given or stored.

    A source is a DICOM folder or file, a 3-D or 4-D image as a file or in memory, or a folder of
    such files as dcm2niix writes them. `series` chooses among a DICOM folder's series.
    """
    if not (sources := sources_of(scan)):
        raise UsageError("No scan is given.")
    paths = [Path(source) for source in sources if isinstance(source, (str, os.PathLike))]
    if missing := [path for path in paths if not path.exists()]:
        raise KneeCartError(f"{missing[0]} does not exist.")
    if len(paths) == len(sources) and not any(p.is_file() and ending_of(p) for p in paths):
        from kneecart.io.dicom_times import read_dicom_times  # noqa: PLC0415 - slow to import

        if found := read_dicom_times(paths, series):
            return found
        sources = [file for path in paths for file in echo_files_in(path)]
    images: list[TimedImage] = []
    findings: list[Finding] = []
    for source in sources:
        own, of_file = _read_images(source)
        images += own
        findings += of_file
    return images, list(dict.fromkeys(findings))


def _read_images(source: ScanSource) -> tuple[list[TimedImage], Sequence[Finding]]:
    """The one image of a 3-D source, or the several of a 4-D one."""
    findings: Sequence[Finding] = ()
    stated = Acquisition()
    if isinstance(source, (str, os.PathLike)):
        path = Path(source)
        if not ending_of(path):
            raise KneeCartError(f"{path} is no NRRD, NIfTI or MetaImage file, as the others are.")
        source, findings = read_image_and_findings(path)
        stated = read_sidecar(path)
    if isinstance(source, Scan):
        findings, source = source.findings, source.volume
    volume = _with_times_last(source) if isinstance(source, sitk.Image) else source
    if np.iscomplexobj(volume.array):
        volume = volume.with_array(np.abs(volume.array))
    arrays = np.moveaxis(volume.array.reshape(*volume.grid.shape, -1), -1, 0)
    if len(arrays) > MOST_TIMES:
        raise KneeCartError(f"The scan has {len(arrays)} times; the limit is {MOST_TIMES}.")
    if len(arrays) > 1:  # a sidecar's one echo time is not that of all
        stated = replace(stated, echo_time=None)
    volumes = (volume.with_array(np.ascontiguousarray(array, np.float32)) for array in arrays)
    return [TimedImage(volume, stated) for volume in volumes], findings


def _with_times_last(image: sitk.Image) -> Volume:
    """A volume `(k, j, i, times)`, whether the times are an axis or a voxel's components."""
    dimension = image.GetDimension()
    if dimension < 3:
        raise KneeCartError("The scan holds only one slice; a 3-D volume is needed for each time.")
    if dimension == 3:
        return Volume.from_sitk(image)
    array = sitk.GetArrayFromImage(image)
    times = np.moveaxis(array, range(dimension - 3), range(3 - dimension, 0))
    first = Volume.from_sitk(image[(slice(None),) * 3 + (0,) * (dimension - 3)])
    return first.with_array(times)
