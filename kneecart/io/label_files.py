"""Read a knee's label map from any file, and give it our label values and its place."""

from dataclasses import replace
from pathlib import Path
from typing import TypeAlias, cast

import numpy as np
import SimpleITK as sitk

from kneecart.errors import KneeCartError
from kneecart.image.resample import resample
from kneecart.image.volume import Grid, Volume
from kneecart.io.label_contents import LabelFile
from kneecart.io.scan import Scan, describe_grid
from kneecart.io.stored_labels import read_label_file, whole_numbers
from kneecart.labels.findings import Finding, FindingKind
from kneecart.labels.naming import from_names
from kneecart.labels.numbering import LabelMap, from_numbers
from kneecart.labels.placement import axis_orders, has_no_position, place_on_scan
from kneecart.labels.schemes import numbering_of

LabelSource: TypeAlias = LabelMap | Volume | sitk.Image | Path | str
IMORPHICS_SCHEME = "2=FC,4=MTC,5=LTC,7=PC"


def read_labels(
    source: LabelSource,
    scheme: str | None = None,
    scan: Scan | None = None,
    name: str = "The label map",
) -> LabelMap:
    """Read a knee's label map from anywhere, and give it our label values.

    Segments that are named as structures are taken by their names. Otherwise the numbers follow
    `scheme`, and are refused if they contradict the anatomy. A file without geometry, as those of
    OAI-ZIB and iMorphics are, is laid on `scan` where its anatomy shows. Messages call labels in
    memory `name`.
    """
    if isinstance(source, LabelMap):
        return source
    if isinstance(source, Volume):
        return _numbered(source.with_array(whole_numbers(source.array, name)), scheme, scan, name)
    if not isinstance(source, sitk.Image):
        name = str(source)
    if isinstance(source, (str, Path)) and Path(source).suffix.lower() == ".mat":
        from kneecart.io.imorphics import read_contours  # noqa: PLC0415 - scipy.io is slow to import

        contours = read_contours(Path(source), scan)
        return _placed(contours, IMORPHICS_SCHEME, cast("Scan", scan), name)
    file = read_label_file(source, name, scan.volume.grid if scan else None)
    values, numbers = file.layers[0], [value for *_, value in file.segments]
    segments = [(title, file.layers[layer].array) for title, layer, _ in file.segments]
    labels = from_names(segments, values.affine, name, scheme, numbers)
    labels = labels or _without_names(file, scheme, scan, name)
    findings = file.findings + labels.findings
    return replace(
        labels, method=file.method, doubts=file.doubts, findings=findings, reviews=file.reviews
    )


def _without_names(file: LabelFile, scheme: str | None, scan: Scan | None, name: str) -> LabelMap:
    """No segment is named as a structure, so the numbers count. A refusal lists the names."""
    if len(file.layers) > 1:
        raise KneeCartError(
            f"{name} has several layers, and no segment that is named as a structure"
            f"{_listing(file)}. Name them, such as FC, MTC, LTC and PC."
        )
    try:
        return _numbered(file.layers[0], scheme, scan, name)
    except KneeCartError as error:
        if not file.segments:
            raise
        raise type(error)(f"{error} No segment is named as a structure{_listing(file)}.") from error


def _listing(file: LabelFile) -> str:
    names = ", ".join(f"'{name}'" for name, *_ in file.segments)
    return names and f": {names}"


def _numbered(values: Volume, scheme: str | None, scan: Scan | None, name: str) -> LabelMap:
    if scan and has_no_position(values) and axis_orders(values, scan.volume):
        # A scan may itself start at the origin, and then the labels do share its place.
        corners = scan.volume.grid.indices(values.grid.corners)
        box = [(0, 0, 0), np.array(scan.volume.grid.shape) - 1]
        if not np.allclose([corners.min(0), corners.max(0)], box, atol=0.05):
            return _placed(values, scheme, scan, name)
    return from_numbers(values, scheme, name)


def _placed(values: Volume, scheme: str | None, scan: Scan, name: str) -> LabelMap:
    placed = place_on_scan(values, numbering_of(scheme or "kneecart"), scan.volume, name)
    message = f"{name} has no position. It was laid on the scan where it follows the anatomy."
    finding = Finding(FindingKind.PLACED, message)
    return replace(from_numbers(placed, scheme, name), findings=(finding,))


def on_grid(labels: Volume, grid: Grid, source: str, other: str) -> Volume:
    """Put labels on a grid whose voxels they share, in another axis order or crop.

    Nothing is interpolated: labels that would shift or lose voxels are refused, in a message that
    calls them `source` and the grid's owner `other`.
    """
    if labels.grid.matches(grid):
        return Volume(labels.array, grid.affine)
    indices = grid.indices(np.vstack([labels.grid.corners, labels.grid.points(np.eye(3))]))
    if np.abs(indices - indices.round()).max() < 0.05 and np.isclose(
        labels.grid.voxel_volume, grid.voxel_volume, 0.01
    ):
        moved = resample(labels, grid, nearest=True)
        if np.count_nonzero(moved.array) == np.count_nonzero(labels.array):
            return moved
    raise KneeCartError(
        f"{source} is not on the grid of {other}: {describe_grid(labels.grid)}, "
        f"against {describe_grid(grid)}."
    )
