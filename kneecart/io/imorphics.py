"""iMorphics contours: a MATLAB file of polygons, slice by slice."""

import zlib
from pathlib import Path

import numpy as np
from scipy import io

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Volume
from kneecart.io.scan import Scan
from kneecart.labels.structures import FC, LTC, MTC, PC

FIELDS = {
    "FemoralCartilage": FC, "MedialTibialCartilage": MTC, "LateralTibialCartilage": LTC,
    "PatellarCartilage": PC,
}  # fmt: skip
READ_ERRORS = (
    OSError, KeyError, ValueError, TypeError, IndexError, AttributeError, NotImplementedError,
    zlib.error, io.matlab.MatReadError,
)  # fmt: skip
FARTHEST = 1e6  # pixels


def read_contours(path: Path, scan: Scan | None) -> Volume:
    """Fill the cartilage contours of an iMorphics `.mat` file into labels on their scan's grid.

    The file has no geometry: its slices follow the names of the scan's DICOM files. Its meniscus
    contours are not read.
    """
    if scan is None or len(scan.sources) != len(scan.volume.array):
        raise KneeCartError(
            f"The contours in {path} have no geometry. Give their scan's DICOM folder with them."
        )
    try:
        slices = io.loadmat(path, variable_names=["datastruct"])["datastruct"].ravel()
        contours = [
            (number, label, _corners(polygon))
            for number, fields in enumerate(slices)
            for name, label in FIELDS.items()
            if name in fields.dtype.names
            for polygon in fields[name].ravel()
            if polygon.size
        ]
    except READ_ERRORS as error:
        raise KneeCartError(f"{path} is not a file of iMorphics contours.") from error
    if len(slices) != len(scan.sources):
        raise KneeCartError(f"{path} has {len(slices)} slices, and its scan {len(scan.sources)}.")
    labels = np.zeros(scan.volume.array.shape, np.uint8)
    places = sorted(
        range(len(slices)), key=lambda k: (len(scan.sources[k].name), scan.sources[k].name)
    )
    for number, label, polygon in contours:
        labels[places[number]][_fill_polygon(polygon, labels.shape[1:])] = label
    return scan.volume.with_array(labels)


def _corners(polygon: Array) -> Array:
    """A contour's x and y, `(n, 2)`. Its third column, if it has one, is the slice."""
    corners = polygon[:, :2].astype(float, casting="same_kind")
    if corners.shape[1:] != (2,) or not (np.abs(corners) < FARTHEST).all():
        raise ValueError(polygon)
    return corners


def _fill_polygon(polygon: Array, shape: tuple[int, ...]) -> Array:
    """The pixels whose centres lie inside. x and y count from the image's lower left corner."""
    columns, rows = polygon[:, 0] - 0.5, shape[0] - polygon[:, 1] - 0.5
    ends = np.roll(rows, -1)
    row, edge = np.nonzero(
        (rows <= np.arange(shape[0])[:, None]) != (ends <= np.arange(shape[0])[:, None])
    )
    at = (
        columns[edge]
        + (row - rows[edge]) / (ends - rows)[edge] * (np.roll(columns, -1) - columns)[edge]
    )
    crossings = np.zeros((shape[0], shape[1] + 1), int)
    np.add.at(crossings, (row, np.clip(np.ceil(at), 0, shape[1]).astype(int)), 1)
    return crossings.cumsum(1)[:, :-1] % 2 == 1
