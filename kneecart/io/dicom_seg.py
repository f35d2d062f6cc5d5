"""Write labels as a DICOM Segmentation that refers to the scan's own images."""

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
from kneecart.image.orientation import Side, Turn
from kneecart.image.volume import Volume
from kneecart.io.atomic import atomic_write
from kneecart.io.label_files import on_grid, read_labels
from kneecart.io.scan import Scan
from kneecart.labels import terminology
from kneecart.labels.compartments import with_split_plates
from kneecart.labels.structures import STRUCTURES, Structure

# The standard wants these present even if empty, but anonymisers often remove them.
MAY_BE_EMPTY = (
    "PatientID", "PatientName", "PatientBirthDate", "PatientSex", "StudyID", "StudyDate",
    "StudyTime", "AccessionNumber", "ReferringPhysicianName",
)  # fmt: skip
SERIES_NUMBER = 900


def export_labels(
    file: Path, scheme: str | None, scan: Scan, side: Side, path: Path, method: str | None
) -> None:
    """Convert the label map `file`, numbered by `scheme`, to a DICOM SEG of its `scan`.

    Merged tibial plates are told apart first. `method` is as for `write_dicom_seg`.
    """
    grid = scan.volume.grid
    labels = on_grid(read_labels(file, scheme, scan).volume, grid, str(file), "its scan")
    turn = Turn.of(grid, side)
    labels = turn.undo(with_split_plates(turn.apply(labels.array)).array)
    present = [label for label in STRUCTURES if (labels.array == label).any()]
    write_dicom_seg(labels, present, side, scan.sources, path, method)


def write_dicom_seg(
    labels: Volume,
    structures: Sequence[int],
    side: Side,
    sources: Sequence[Path],
    path: Path,
    method: str | None,
) -> None:
    """Write a binary DICOM SEG with one coded segment for each of the `structures`.

    `labels` lie on the grid that was read from the DICOM files `sources`, whose patient and study
    the SEG takes over. With a `method` the segments are marked as automatic, and without one as
    semi-automatic, since someone may have corrected them.
    """
    if not sources:
        raise KneeCartError("A DICOM SEG refers to DICOM images, and the scan is none.")
    numbers = np.zeros(len(STRUCTURES) + 1, np.uint8)
    numbers[list(structures)] = np.arange(1, len(structures) + 1)
    grid = labels.grid
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about values of the scan's that are only passed on
        images = [pydicom.dcmread(file, stop_before_pixels=True) for file in sources]
        for image, keyword in ((i, k) for i in images for k in MAY_BE_EMPTY if k not in i):
            setattr(image, keyword, None)
        try:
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
                plane_positions=[
                    highdicom.PlanePositionSequence(
                        "PATIENT", grid.points([k, 0, 0]).round(5).tolist()
                    )
                    for k in range(grid.shape[0])
                ]
                if len(images) < grid.shape[0]
                else None,
            )
        except (AttributeError, ValueError) as error:
            raise KneeCartError(f"The scan's DICOM headers do not allow a SEG: {error}") from error
        with atomic_write(path) as draft:
            segmentation.save_as(draft)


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
