"""Read a scan in any supported format."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk

from kneecart.errors import KneeCartError
from kneecart.image.volume import Volume
from kneecart.io.images import ending_of, read_image_and_findings
from kneecart.io.scan import Scan

ScanSource: TypeAlias = Scan | Volume | sitk.Image | Path | str


def read_scan(source: ScanSource, series: str | None = None) -> Scan:
    """Read a scan, or raise a `KneeCartError` that says what is wrong with it.

    `source` is a DICOM folder or multi-frame file, or a NRRD, NIfTI or MetaImage file. A
    `SimpleITK.Image`, a `Volume` or a `Scan` is taken as it is. Where a DICOM folder holds several
    series, `series` is the number, the UID or a part of the description of the one to read.
    """
    if isinstance(source, Scan):
        return source
    if isinstance(source, Volume):
        return Scan(source)
    if isinstance(source, sitk.Image):
        return Scan(_scalar_volume(source, "The image"))
    path = Path(source)
    if not path.exists():
        raise KneeCartError(f"{path} does not exist.")
    if path.is_file() and ending_of(path):
        image, findings = read_image_and_findings(path)
        return Scan(_scalar_volume(image, str(path)), findings=tuple(findings))
    from kneecart.io.dicom import read_dicom  # noqa: PLC0415 - pydicom is slow to import

    return read_dicom(path, series)


def _scalar_volume(image: sitk.Image, name: str) -> Volume:
    if image.GetDimension() == 2:
        raise KneeCartError(f"{name} holds only one slice; a 3-D volume is needed.")
    count = int(np.prod(image.GetSize()[3:])) * image.GetNumberOfComponentsPerPixel()
    if count > 1 or "complex" in image.GetPixelIDTypeAsString():
        raise KneeCartError(
            f"{name} is a vector, colour or 4-D volume with several values a voxel. "
            "Save one of them (of several echoes, the first) as a 3-D file."
        )
    more_axes = (0,) * (image.GetDimension() - 3)
    return Volume.from_sitk(image[(slice(None),) * 3 + more_axes] if more_axes else image)
