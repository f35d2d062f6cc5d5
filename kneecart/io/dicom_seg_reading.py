"""Read a DICOM Segmentation: binary, fractional or label map, from any tool.

This uses pydicom alone, which every Slicer has. highdicom's `get_volume` would also trust
Spacing Between Slices, which writers copy from scans that hold the gap there.
"""

import json
import re
import struct
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.errors import BytesLengthException, InvalidDicomError

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Grid, Volume
from kneecart.io.images import check_voxel_count
from kneecart.io.label_contents import LabelFile
from kneecart.labels.doubt import doubts_from_texts
from kneecart.labels.findings import Finding, FindingKind
from kneecart.labels.review import reviews_from_texts

MAKER = "KneeCartilage"
RECORD_GROUP, RECORD_ELEMENT = 0x0063, 0x01
"""Our private element: JSON with the scan's whole grid, the method and its doubts."""
SAME_PLANE = 0.02  # mm
DAMAGE = (
    InvalidDicomError, BytesLengthException, struct.error, OSError, EOFError, ValueError,
    TypeError, AttributeError, LookupError, RuntimeError,
)  # fmt: skip


def dicom_modality(path: Path) -> str | None:
    """The modality of a DICOM file, whatever its name, or `None` for anything else."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            header = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=["Modality"])
            return str(header.get("Modality") or "unknown")
    except DAMAGE:
        return None


def read_dicom_seg(path: Path, scan: Grid | None = None) -> LabelFile:
    """Read the segments onto a grid that holds their frames.

    A SEG may leave out empty slices, and so hide where the scan ended. That is taken from our own
    record or from the `scan`'s grid, if the frames lie in it.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about values that we do not use
            return _read(pydicom.dcmread(path), path, scan)
    except DAMAGE as error:
        raise KneeCartError(
            f"The DICOM SEG {path} is truncated or damaged, has no place in the patient, or is "
            "compressed in a way that cannot be read."
        ) from error


def _read(seg: pydicom.Dataset, path: Path, scan: Grid | None) -> LabelFile:
    frames, record = seg.PerFrameFunctionalGroupsSequence, _record(seg)
    check_voxel_count(seg.Rows * seg.Columns * len(frames) // 8, path)
    positions = np.array(
        [_group(seg, f, "PlanePositionSequence").ImagePositionPatient for f in frames], float
    )
    own = Grid(tuple(record["shape"]), np.array(record["affine"], float)) if record else None
    grid = _grid(seg, positions, [grid for grid in (own, scan) if grid], path)
    check_voxel_count(int(np.prod(grid.shape)), path)
    slices = grid.indices(positions)[:, 0].round().astype(int)
    pixels = seg.pixel_array.reshape(len(frames), seg.Rows, seg.Columns)
    is_label_map = seg.SegmentationType == "LABELMAP"
    half = seg.MaximumFractionalValue / 2 if seg.SegmentationType == "FRACTIONAL" else 0.5
    layers: list[Array] = []
    segments = []
    for segment in seg.SegmentSequence:
        number, mask = int(segment.SegmentNumber), np.zeros(grid.shape, bool)
        if is_label_map and number == seg.get("PixelPaddingValue", 0):
            continue  # the background
        for frame, k, values in zip(frames, slices, pixels, strict=True):
            if is_label_map:
                mask[k] |= values == number
            elif _segment_of(seg, frame) == number:
                mask[k] |= values >= half
        layer = next((n for n, used in enumerate(layers) if not used[mask].any()), len(layers))
        if layer == len(layers):
            layers.append(np.zeros(grid.shape, np.uint16))
        layers[layer][mask] = number
        segments.append((_name(segment), layer, number))
    if not segments:
        raise KneeCartError(f"The DICOM SEG {path} has no segments.")
    return LabelFile(
        [Volume(layer, grid.affine) for layer in layers],
        segments,
        record.get("method"),
        doubts_from_texts(record.get("doubts", {}), str(path)),
        () if record else _lost_doubt(seg, path),
        reviews_from_texts(record.get("doubts", {}), str(path)),
    )


def _group(seg: pydicom.Dataset, frame: pydicom.Dataset, keyword: str) -> Any:
    """A functional group, which is either the frame's own or shared."""
    return (frame.get(keyword) or seg.SharedFunctionalGroupsSequence[0].get(keyword))[0]


def _segment_of(seg: pydicom.Dataset, frame: pydicom.Dataset) -> int:
    return int(_group(seg, frame, "SegmentIdentificationSequence").ReferencedSegmentNumber)


def _grid(seg: pydicom.Dataset, positions: Array, known: list[Grid], path: Path) -> Grid:
    """The first `known` grid whose slices the frames are, or else one made from the frames."""
    frames = seg.PerFrameFunctionalGroupsSequence
    orientations = np.array(
        [_group(seg, f, "PlaneOrientationSequence").ImageOrientationPatient for f in frames], float
    )
    if np.ptp(orientations, axis=0).max() > 2e-3:
        raise KneeCartError(f"The frames of the DICOM SEG {path} are not parallel.")
    measures = _group(seg, frames[0], "PixelMeasuresSequence")
    in_plane = orientations[0].reshape(2, 3).T * np.array(measures.PixelSpacing, float)[::-1]

    def holds(grid: Grid) -> bool:
        indices = grid.indices(positions)
        slices = indices[:, :1].round().clip(0, grid.shape[0] - 1)
        return bool(
            grid.shape[1:] == (seg.Rows, seg.Columns)
            and np.allclose(grid.affine[:3, :2], in_plane, atol=1e-3)
            and np.abs(indices - slices * [1, 0, 0]).max() < 0.11
        )

    if found := next(filter(holds, known), None):
        return found
    normal = np.cross(*orientations[0].reshape(2, 3))
    ordered = positions[np.argsort(positions @ normal)]
    gaps = np.diff(ordered @ normal)
    gaps = gaps[gaps > SAME_PLANE]
    if not len(gaps):
        raise KneeCartError(f"The DICOM SEG {path} has only one slice.")
    # Each gap is a whole number of slices; counted one by one, rounding does not add up.
    count = int((gaps / np.median(gaps[gaps < 1.5 * gaps.min()])).round().sum()) + 1
    step = (ordered[-1] - ordered[0]) / (count - 1)
    sources = sum(
        len(series.get("ReferencedInstanceSequence", ()))
        for series in seg.get("ReferencedSeriesSequence", ())
    )
    # Unless the frames span the whole scan, their ends are no edge that cuts a plate.
    margin = int(sources != count)
    affine = np.eye(4)
    affine[:3] = np.column_stack([in_plane, step, ordered[0] - margin * step])
    grid = Grid((count + 2 * margin, seg.Rows, seg.Columns), affine)
    if not holds(grid):
        raise KneeCartError(f"The frames of the DICOM SEG {path} are not evenly spaced.")
    return grid


def _name(segment: pydicom.Dataset) -> str:
    """The segment's label, followed by its coded terms if the label is only a number."""
    label = str(segment.get("SegmentLabel") or f"Segment {segment.SegmentNumber}")
    if not re.fullmatch(r"(?i)(segment|label)?[\W_]*\d+", label):
        return label
    terms = [label]
    for keyword, modifiers in (
        ("AnatomicRegionSequence", "AnatomicRegionModifierSequence"),
        ("SegmentedPropertyTypeCodeSequence", "SegmentedPropertyTypeModifierCodeSequence"),
    ):
        for code in segment.get(keyword, ()):
            terms += [term.CodeMeaning for term in (*code.get(modifiers, ()), code)]
    return " ".join(terms)


def _record(seg: pydicom.Dataset) -> dict[str, Any]:
    try:
        text = seg.private_block(RECORD_GROUP, MAKER)[RECORD_ELEMENT].value
    except KeyError:
        return {}
    return dict(json.loads(text)) if text else {}


def _lost_doubt(seg: pydicom.Dataset, path: Path) -> tuple[Finding, ...]:
    """Anonymisers remove private elements, and release 0.1.0 wrote none."""
    algorithms = {segment.get("SegmentAlgorithmName") for segment in seg.SegmentSequence}
    if not algorithms & {MAKER, f"{MAKER} auto"}:
        return ()
    message = (
        f"{path} was written by KneeCartilage, but lacks the record of where its outlines are "
        "doubtful, so no region is withheld. Check the outlines, or segment the scan again."
    )
    return (Finding(FindingKind.DOUBT_LOST, message),)
