"""Write labels as a DICOM Segmentation that refers to the scan's own images."""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path

import highdicom
import numpy as np
import pydicom
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from kneecart import __version__
from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side
from kneecart.image.volume import Grid, Volume
from kneecart.io.atomic import atomic_write
from kneecart.io.dicom_seg_reading import MAKER, RECORD_ELEMENT, RECORD_GROUP, SAME_PLANE
from kneecart.io.label_files import on_grid, read_labels
from kneecart.io.scan import Scan
from kneecart.io.segmentations import record_texts
from kneecart.labels import terminology
from kneecart.labels.compartments import with_named_plates
from kneecart.labels.doubt import Doubts
from kneecart.labels.numbering import LabelMap
from kneecart.labels.review import Reviews
from kneecart.labels.structures import STRUCTURES, Structure
from kneecart.labels.verdicts import carried_reviews

# The standard wants these present even if empty, but anonymisers often remove them.
MAY_BE_EMPTY = (
    "PatientID", "PatientName", "PatientBirthDate", "PatientSex", "StudyID", "StudyDate",
    "StudyTime", "AccessionNumber", "ReferringPhysicianName",
)  # fmt: skip
SERIES_NUMBER = 900


def export_labels(
    file: Path | LabelMap, scheme: str | None, scan: Scan, side: Side, path: Path,
    method: str | None,
) -> None:  # fmt: skip
    """Convert the label map `file`, numbered by `scheme`, to a DICOM SEG of its `scan`.

    Merged tibial plates are told apart first. `method` is as for `write_dicom_seg`.
    """
    grid = scan.volume.grid
    label_map = read_labels(file, scheme, scan)
    name = "The label map" if isinstance(file, LabelMap) else str(file)
    labels = on_grid(label_map.volume, grid, name, "its scan")
    labels, structures = with_named_plates(labels, label_map.expressible, side)
    reviews = carried_reviews(label_map, labels)
    write_dicom_seg(labels, structures, side, scan.sources, path, method, label_map.doubts, reviews)


def write_dicom_seg(
    labels: Volume,
    structures: Sequence[int],
    side: Side,
    sources: Sequence[Path],
    path: Path,
    method: str | None,
    doubts: Doubts | None = None,
    reviews: Reviews | None = None,
) -> None:
    """Write a binary DICOM SEG with one coded segment for each of the `structures`.

    `labels` lie on the grid that was read from the DICOM files `sources`, whose patient and study
    the SEG takes over. With a `method` the segments are marked as automatic, and without one as
    semi-automatic, since someone may have corrected them. The `doubts` and `reviews` go in a
    private element.
    """
    if not sources:
        raise KneeCartError("A DICOM SEG refers to DICOM images, and the scan is none.")
    numbers = np.zeros(len(STRUCTURES) + 1, np.uint8)
    numbers[list(structures)] = np.arange(1, len(structures) + 1)
    grid = labels.grid
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about values of the scan's that are only passed on
        images = [pydicom.dcmread(file, stop_before_pixels=True, force=True) for file in sources]
        for image, keyword in ((i, k) for i in images for k in MAY_BE_EMPTY if k not in i):
            setattr(image, keyword, None)
        try:
            orientation, measures = _state_geometry(images, grid)
            segmentation = highdicom.seg.Segmentation(
                source_images=images,
                pixel_array=numbers[labels.array],
                segmentation_type="BINARY",
                segment_descriptions=[
                    _describe_segment(n, STRUCTURES[s], side, method)
                    for n, s in enumerate(structures, 1)
                ],
                series_instance_uid=highdicom.UID(),
                series_number=SERIES_NUMBER,
                sop_instance_uid=highdicom.UID(),
                instance_number=1,
                manufacturer="KneeCartilage contributors",
                manufacturer_model_name="KneeCartilage",
                software_versions=__version__,
                device_serial_number="none",
                series_description="Knee cartilage, for research",
                plane_orientation=orientation,
                pixel_measures=measures,
                plane_positions=[
                    highdicom.PlanePositionSequence("PATIENT", _position(grid, k))
                    for k in range(grid.shape[0])
                ],
            )
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise KneeCartError(f"The scan's DICOM headers do not allow a SEG: {error}") from error
        record = {
            "shape": grid.shape,
            "affine": grid.affine.tolist(),
            "method": method,
            "doubts": record_texts(doubts or {}, reviews or {}),
        }
        block = segmentation.private_block(RECORD_GROUP, MAKER, create=True)
        block.add_new(RECORD_ELEMENT, "UT", json.dumps(record))
        with atomic_write(path) as draft:
            segmentation.save_as(draft)


def _state_geometry(
    images: Sequence[pydicom.Dataset], grid: Grid
) -> tuple[highdicom.PlaneOrientationSequence, highdicom.PixelMeasuresSequence]:
    """The grid's orientation and voxel size, which also go into the headers in memory.

    highdicom copies them from the images, and wants them and the positions exactly alike. Scanners
    round them slice by slice, repeat them in every frame, or give the gap as the slices' spacing.
    """
    along_row, along_column, _ = grid.axes.T
    step = round(abs(float(np.cross(along_row, along_column) @ grid.affine[:3, 2])), 6)
    orientation = highdicom.PlaneOrientationSequence(
        "PATIENT", np.round([*along_row, *along_column], 8).tolist()
    )
    spacing = grid.spacing[1:].round(8).tolist()
    measures = highdicom.PixelMeasuresSequence(spacing, step, step)
    for image in images:
        if "PerFrameFunctionalGroupsSequence" not in image:
            image.update(orientation[0])
            image.update(measures[0])
            stated = np.array(image.get("ImagePositionPatient") or np.zeros(3), float)
            position = _position(grid, round(grid.indices(stated)[0]))
            if np.allclose(stated, position, rtol=0, atol=SAME_PLANE):
                image.update(highdicom.PlanePositionSequence("PATIENT", position)[0])
            continue
        if not image.get("SharedFunctionalGroupsSequence"):
            image.SharedFunctionalGroupsSequence = [pydicom.Dataset()]
        image.SharedFunctionalGroupsSequence[0].PlaneOrientationSequence = orientation
        image.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence = measures
    return orientation, measures


def _position(grid: Grid, index: int) -> list[float]:
    return grid.points([index, 0, 0]).round(5).tolist()


def _code(entry: str) -> Code:
    scheme, value, meaning = entry.split("^")
    return Code(value, scheme, meaning)


def _describe_segment(
    number: int, structure: Structure, side: Side, method: str | None
) -> highdicom.seg.SegmentDescription:
    bone, is_bone = _code(terminology.BONE_CODES[structure.bone]), structure.kind == "bone"
    description = highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=structure.name,
        segmented_property_category=_code(
            terminology.ANATOMICAL_STRUCTURE if is_bone else terminology.TISSUE
        ),
        segmented_property_type=bone
        if is_bone
        else _code(terminology.TISSUE_CODES[structure.kind]),
        algorithm_type="AUTOMATIC" if method else "SEMIAUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            f"KneeCartilage {method or ''}".strip(),
            codes.cid7162.ArtificialIntelligence,
            __version__,
        ),
        anatomic_regions=[bone],
    )
    modifier = highdicom.sr.CodedConcept.from_code(_code(terminology.SIDE_CODES[side]))
    description.AnatomicRegionSequence[0].AnatomicRegionModifierSequence = [modifier]
    return description
