"""Read label maps: plain numbers, or Slicer's named and layered segments."""

from dataclasses import dataclass, field, replace
from itertools import count, takewhile
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk

from kneecart.errors import KneeCartError
from kneecart.image.resample import resample
from kneecart.image.volume import Array, Grid, Volume
from kneecart.io.images import read_image
from kneecart.io.json_files import read_json
from kneecart.io.scan import Scan, describe_grid
from kneecart.io.segmentations import METHOD_KEY, doubt_file
from kneecart.labels.doubt import DOUBT_TAG, Doubts, doubts_from_texts
from kneecart.labels.numbering import LabelMap, from_names, from_numbers
from kneecart.labels.schemes import structure_named

LabelSource: TypeAlias = LabelMap | Volume | sitk.Image | Path | str
LARGEST_LABEL = 65535


@dataclass(frozen=True)
class LabelFile:
    """What a file holds, before any meaning is given to it."""

    layers: list[Volume]
    segments: list[tuple[str, int, int]]
    """Each segment's name, layer and value."""
    method: str | None = None
    doubts: Doubts = field(default_factory=dict)

    @classmethod
    def read(cls, source: sitk.Image | Path | str, name: str = "The label map") -> "LabelFile":
        """Read a NRRD, NIfTI or MetaImage file of whole numbers, or take an image in memory.

        An image that SimpleITK read from a `.seg.nrrd` still has its segments' names. Messages
        call it `name`.
        """
        if isinstance(source, sitk.Image):
            image, doubt_texts = source, {}
        else:
            path = Path(source)
            image, doubt_texts, name = read_image(path), _doubts_beside(path), str(path)
        if image.GetDimension() != 3:
            raise KneeCartError(f"{name} is not a 3-D label map.")
        volume = Volume.from_sitk(image)
        values = whole_numbers(volume.array, name).reshape(*volume.array.shape[:3], -1)
        layers = [volume.with_array(layer) for layer in np.moveaxis(values, -1, 0)]
        method = image.GetMetaData(METHOD_KEY) if image.HasMetaDataKey(METHOD_KEY) else None
        doubts = doubts_from_texts(doubt_texts | _doubt_tags(image), name)
        return cls(layers, _segments(image), method, doubts)

    def masks(self) -> list[tuple[str, Array]]:
        """Each segment's name and voxels."""
        return [(name, self.layers[layer].array == value) for name, layer, value in self.segments]


def _segments(image: sitk.Image) -> list[tuple[str, int, int]]:
    header = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    return [
        # Before Slicer 4.11 each segment had a layer of its own, with the value 1.
        (
            header[f"Segment{n}_Name"],
            int(header.get(f"Segment{n}_Layer", n)),
            int(header.get(f"Segment{n}_LabelValue", 1)),
        )
        for n in takewhile(lambda n: f"Segment{n}_Name" in header, count())
    ]


def _doubts_beside(path: Path) -> dict[str, str]:
    """A damaged file must not read as a result without doubt."""
    file = doubt_file(path)
    texts = read_json(file)
    if not texts and file.exists():
        raise KneeCartError(f"{file} is damaged. Segment the scan again.")
    return texts


def _doubt_tags(image: sitk.Image) -> dict[str, str]:
    """The text of each segment's doubt, by the segment's ID."""
    texts = {}
    for key in image.GetMetaDataKeys():
        if key.endswith("_Tags") and image.HasMetaDataKey(key.replace("_Tags", "_ID")):
            tags = dict(tag.partition(":")[::2] for tag in image.GetMetaData(key).split("|"))
            if DOUBT_TAG in tags:
                texts[image.GetMetaData(key.replace("_Tags", "_ID"))] = tags[DOUBT_TAG]
    return texts


def whole_numbers(array: Array, source: str) -> Array:
    """Convert label values to unsigned integers, since many tools store them as floats.

    Other values are refused, in a message that calls the array `source`.
    """
    if array.dtype == np.uint8:
        return array
    rounded = np.round(array)
    if not (
        np.abs(array - rounded).max() < 0.01
        and 0 <= rounded.min() <= rounded.max() <= LARGEST_LABEL
    ):
        raise KneeCartError(
            f"{source} is no label map: its values are not whole numbers from 0 to {LARGEST_LABEL}."
        )
    return rounded.astype(np.uint16)


def read_labels(
    source: LabelSource,
    scheme: str | None = None,
    scan: Scan | None = None,
    name: str = "The label map",
) -> LabelMap:
    """Read a knee's label map from anywhere, and give it our label values.

    Segments that are named as structures are taken by their names. Otherwise the numbers follow
    `scheme`, and are refused if they contradict the anatomy. A file without geometry, as those of
    OAI-ZIB and iMorphics are, takes that of `scan`. Messages call labels in memory `name`.
    """
    if isinstance(source, LabelMap):
        return source
    if isinstance(source, Volume):
        return from_numbers(source.with_array(whole_numbers(source.array, name)), scheme, name)
    if not isinstance(source, sitk.Image):
        name = str(source)
    if isinstance(source, (str, Path)) and Path(source).suffix.lower() == ".mat":
        from kneecart.io.imorphics import read_contours  # noqa: PLC0415 - scipy.io is slow to import

        return from_numbers(read_contours(Path(source), scan), "2=FC,4=MTC,5=LTC,7=PC", name)
    file = LabelFile.read(source, name)
    values = file.layers[0]
    if named := from_names(file.masks(), values.affine, name):
        return replace(named, method=file.method, doubts=file.doubts)
    if len(file.layers) > 1:
        raise KneeCartError(
            f"{name} has several layers. Name its segments, such as FC, MTC, LTC and PC."
        )
    placeless = np.allclose(values.grid.axes, np.eye(3)) and not values.affine[:3, 3].any()
    if placeless and scheme == "oai-zib" and scan and scan.volume.array.shape == values.array.shape:
        values = scan.volume.with_array(values.array)
    return replace(from_numbers(values, scheme, name), doubts=file.doubts)


def read_segment(source: Volume | sitk.Image | Path | str, segment: str | int | None) -> Volume:
    """Read one segment as a mask, by its name or label value, or with `None` all of them."""
    file = LabelFile([source], []) if isinstance(source, Volume) else LabelFile.read(source)
    first = file.layers[0]
    if segment is None:
        return first.with_array(np.any([layer.array > 0 for layer in file.layers], axis=0))
    structure = structure_named(str(segment))
    for name, layer, value in file.segments:
        if name == segment or (structure and structure_named(name) == structure):
            return first.with_array(file.layers[layer].array == value)
    if str(segment).isdecimal() and len(file.layers) == 1:
        return first.with_array(first.array == int(segment))
    names = ", ".join(name for name, *_ in file.segments) or "only numbers; give a label value"
    raise KneeCartError(f"There is no segment '{segment}'. The label map has: {names}.")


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
