"""Read a label file as it is stored: plain numbers, Slicer's segments, or a DICOM SEG.

`label_files.py` then gives its numbers and names their meaning.
"""

from itertools import count, takewhile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Grid, Volume
from kneecart.io.images import ending_of, read_image
from kneecart.io.json_files import read_json_or_refuse
from kneecart.io.label_contents import LabelFile
from kneecart.io.segmentations import METHOD_KEY, doubt_file, takes_tags
from kneecart.labels.doubt import DOUBT_TAG, doubts_from_texts
from kneecart.labels.review import REVIEW_TAGS, reviews_from_texts
from kneecart.labels.schemes import MOST_DIGITS, structure_named

LARGEST_LABEL = 65535


def read_label_file(
    source: sitk.Image | Path | str, name: str = "The label map", scan: Grid | None = None
) -> LabelFile:
    """Read a NRRD, NIfTI or MetaImage file of whole numbers, a DICOM SEG, or take an image.

    An image that SimpleITK read from a `.seg.nrrd` still has its segments' names. Messages
    call it `name`. A SEG gets its empty slices back from the grid of its `scan`.
    """
    if isinstance(source, sitk.Image):
        image, texts = source, _record_tags(source)
    else:
        path = Path(source)
        if seg := _read_dicom(path, scan):
            return seg
        image, name = read_image(path), str(path)
        tags, beside = _record_tags(image), _doubts_beside(path)
        # A converted file may have both. The one that `store_reviews` writes to counts.
        texts = beside | tags if takes_tags(path) else tags | beside
    if image.GetDimension() != 3:
        raise KneeCartError(f"{name} is not a 3-D label map.")
    volume = Volume.from_sitk(image)
    values = whole_numbers(volume.array, name).reshape(*volume.array.shape[:3], -1)
    layers = [volume.with_array(layer) for layer in np.moveaxis(values, -1, 0)]
    method = image.GetMetaData(METHOD_KEY) if image.HasMetaDataKey(METHOD_KEY) else None
    doubts, reviews = doubts_from_texts(texts, name), reviews_from_texts(texts, name)
    # Slicer keeps the segments' tags when it saves, but not the header's other fields.
    method = method or next((r.method for r in reviews.values() if r.method), None)
    header = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    segments = _segments(header, len(layers), name)
    return LabelFile(layers, segments, method, doubts, (), reviews, header)


def _read_dicom(path: Path, scan: Grid | None) -> LabelFile | None:
    """Read a SEG, or the only one in a folder as archives export it. Other formats give `None`."""
    if ending_of(path) and not path.is_dir():
        return None
    from kneecart.io import dicom_seg_reading as dicom  # noqa: PLC0415 - slow to import

    if path.is_dir():
        files = [file for file in sorted(path.iterdir()) if dicom.dicom_modality(file) == "SEG"]
        if len(files) != 1:
            raise KneeCartError(
                f"{path} is a folder with {len(files) or 'no'} DICOM SEG files. "
                "Give the label map's own file."
            )
        path = files[0]
    modality = dicom.dicom_modality(path)
    if modality is None:
        return None
    if modality != "SEG":
        raise KneeCartError(f"{path} is no label map: its DICOM modality is {modality}, not SEG.")
    return dicom.read_dicom_seg(path, scan)


def _segments(header: dict[str, str], layers: int, name: str) -> list[tuple[str, int, int]]:
    segments = []
    for n in takewhile(lambda n: {f"Segment{n}_Name", f"Segment{n}_ID"} & header.keys(), count()):
        title = header.get(f"Segment{n}_Name") or header.get(f"Segment{n}_ID", "")
        # Before Slicer 4.11 each segment had a layer of its own, with the value 1.
        layer = header.get(f"Segment{n}_Layer", str(n if layers > 1 else 0)).strip()
        value = header.get(f"Segment{n}_LabelValue", "1").strip()
        if not (layer.isdecimal() and value.isdecimal() and int(layer) < layers):
            raise KneeCartError(
                f"The header of {name} is damaged: the segment '{title}' has the layer '{layer}' "
                f"and the value '{value}', in a file of {layers} layers."
            )
        segments.append((title, int(layer), int(value)))
    if len({segment[1:] for segment in segments}) < len(segments):
        raise KneeCartError(f"The header of {name} does not tell its segments' voxels apart.")
    return segments


def _doubts_beside(path: Path) -> dict[str, str]:
    """A damaged file must not read as a result without doubt."""
    file = doubt_file(path)
    try:
        return read_json_or_refuse(file) or {}
    except KneeCartError as error:
        raise KneeCartError(
            f"{error} It holds the doubts and verdicts of {path.name}. Restore it, or segment the "
            "scan again."
        ) from error


def _record_tags(image: sitk.Image) -> dict[str, str]:
    """The text of each segment's doubt by the segment's ID, and of each review by its tag.

    A copy of a segment has its tags too, and comes after it. So the first segment counts.
    """
    texts: dict[str, str] = {}
    for key in sorted(image.GetMetaDataKeys(), key=lambda key: (len(key), key)):
        if key.endswith("_Tags"):
            tags = dict(tag.partition(":")[::2] for tag in image.GetMetaData(key).split("|"))
            texts = {tag: tags[tag] for tag in REVIEW_TAGS.values() if tag in tags} | texts
            if DOUBT_TAG in tags and image.HasMetaDataKey(key.replace("_Tags", "_ID")):
                texts[image.GetMetaData(key.replace("_Tags", "_ID"))] = tags[DOUBT_TAG]
    return texts


def whole_numbers(array: Array, source: str) -> Array:
    """Convert label values to unsigned integers, since many tools store them as floats.

    Other values are refused, in a message that calls the array `source`.
    """
    if array.dtype == np.uint8:
        return array
    rounded = np.round(array)
    error = np.abs(array - rounded).max()
    # nibabel stretches floats over the range of the stored type, which moves each label a little,
    # but all its voxels alike. Interpolated labels and probabilities have values in between.
    whole = error < 0.01 or (error < 0.2 and len(np.unique(array)) == len(np.unique(rounded)))
    if not (whole and 0 <= rounded.min() <= rounded.max() <= LARGEST_LABEL):
        raise KneeCartError(
            f"{source} is no label map: its values are not whole numbers from 0 to {LARGEST_LABEL}."
        )
    return rounded.astype(np.uint16)


def read_segment(source: Volume | sitk.Image | Path | str, segment: str | int | None) -> Volume:
    """Read one segment as a mask, by its name or label value, or with `None` all of them."""
    file = LabelFile([source], []) if isinstance(source, Volume) else read_label_file(source)
    first = file.layers[0]
    if segment is None:
        return first.with_array(np.any([layer.array > 0 for layer in file.layers], axis=0))
    structure = structure_named(str(segment))
    for name, layer, value in file.segments:
        if name == segment or (structure and structure_named(name) == structure):
            return first.with_array(file.layers[layer].array == value)
    if str(segment).isdecimal() and len(str(segment)) <= MOST_DIGITS and len(file.layers) == 1:
        return first.with_array(first.array == int(segment))
    names = ", ".join(name for name, *_ in file.segments) or "only numbers; give a label value"
    raise KneeCartError(f"There is no segment '{segment}'. The label map has: {names}.")
