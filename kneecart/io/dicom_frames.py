"""The 2-D frames in a folder of DICOM files."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pydicom
from pydicom.errors import InvalidDicomError

from kneecart.image.orientation import Side
from kneecart.io.dicom_files import READ_ERRORS, damaged, read_dataset
from kneecart.io.scan import side_in_header

SAME_PLACE = 0.02  # mm
IMAGE_KINDS = {
    "water": {"W", "WATER"},
    "magnitude": set(),
    "in-phase": {"IP", "IN_PHASE", "INPHASE"},
    "opposed-phase": {"OP", "OUT_PHASE", "OPP_PHASE", "OUT_OF_PHASE", "OUTPHASE"},
    "fat": {"F", "FAT"},
    "fat-fraction": {"FF", "FAT_FRAC", "FAT_FRACTION"},
    "phase": {"P", "PHASE"},
    "real": {"R", "REAL"},
    "imaginary": {"I", "IMAGINARY"},
}
"""What an image can show, the best for cartilage first, with the image types that say so."""
NOT_MAGNITUDE = ("phase", "real", "imaginary")
GE_COMPONENTS = {1: "PHASE", 2: "REAL", 3: "IMAGINARY"}
T = TypeVar("T")


@dataclass(frozen=True)
class Frame:
    """One slice: a classic file, or one frame of an enhanced one."""

    file: Path
    index: int
    uid: str
    series: str
    series_number: str
    description: str
    reference: str
    visit: tuple[str, ...]
    """The patient's ID and name, and the study's date."""
    study: str
    sequence: tuple[float, float]
    """Repetition time and flip angle, which the echoes of one acquisition share."""
    order: tuple[int, int]
    echo: tuple[float, int]
    """Echo time in ms, and echo number."""
    kind: str
    """A key of `IMAGE_KINDS`."""
    shape: tuple[int, int]
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    spacing: tuple[float, ...]
    """Between rows, then between columns."""
    thickness: float
    """In mm. Like the next three, it is 0 where the header does not state it."""
    slice_spacing: float
    slice_number: int
    images_in_acquisition: int
    rescale: tuple[float, float]
    inverted: bool
    """Whether the lowest value is the brightest."""
    side: Side | None

    @property
    def depth(self) -> float:
        """The position along the frame's own normal, in mm."""
        return float(np.cross(self.orientation[:3], self.orientation[3:]) @ self.position)


def group_by(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """The items that share a key, in the order in which they come."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def read_frames(files: list[Path], *, magnitude_only: bool = True) -> list[Frame]:
    """Read the headers of the images that have a place in the patient.

    Other files, such as reports and segmentations, are passed over, and by default so are phase
    images.
    """
    frames = {}
    for file in files:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about values that we do not use
                found = list(_frames_of(read_dataset(file), file))
        except InvalidDicomError:
            continue
        except (*READ_ERRORS, TypeError, AttributeError) as error:
            raise damaged(file) from error
        # A second copy of a file is the same slice, not a repeated one.
        frames.update({replace(frame, file=Path()): frame for frame in found})
    return [f for f in frames.values() if not (magnitude_only and f.kind in NOT_MAGNITUDE)]


def _frames_of(header: pydicom.Dataset, file: Path) -> Iterator[Frame]:
    if "Rows" not in header or header.get("SamplesPerPixel", 1) != 1:
        return
    if header.get("Modality") in ("SEG", "RTDOSE"):
        return
    shared = list(header.get("SharedFunctionalGroupsSequence") or [])
    for index, per_frame in enumerate(header.get("PerFrameFunctionalGroupsSequence") or [[]]):
        places = [
            element.value[0]
            for group in (per_frame, *shared)
            for element in group
            if element.VR == "SQ" and element.value and not element.is_private
        ] + [header]

        def get(*keywords: str, default: Any = None, places: list[Any] = places) -> Any:
            values = (place.get(keyword) for place in places for keyword in keywords)
            return next((value for value in values if value not in (None, "")), default)

        geometry = [
            get(k) for k in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
        ]
        if None in geometry:
            continue
        position, orientation, spacing = (tuple(map(float, values)) for values in geometry)
        if (len(position), len(orientation), len(spacing)) != (3, 6, 2):
            raise damaged(file)
        types = np.atleast_1d(get("FrameType", "ImageType", default=[]))[2:]
        description = str(get("SeriesDescription", default=""))
        yield Frame(
            file=file,
            index=index,
            uid=str(get("SOPInstanceUID", default=file)),
            series=str(get("SeriesInstanceUID", default="")),
            series_number=str(get("SeriesNumber", default="")),
            description=description,
            reference=str(get("FrameOfReferenceUID", default="")),
            visit=tuple(
                str(header.get(k) or "") for k in ("PatientID", "PatientName", "StudyDate")
            ),
            study=str(header.get("StudyInstanceUID") or ""),
            sequence=(_number(get("RepetitionTime")), _number(get("FlipAngle"))),
            order=(int(get("InstanceNumber", default=0)), index),
            echo=(
                round(float(get("EffectiveEchoTime", "EchoTime", default=0)), 1),
                int(np.atleast_1d(get("EchoNumbers", default=0))[0]),
            ),
            kind=_kind({*types, get("ComplexImageComponent"), _ge_component(header)}),
            shape=(header.Rows, header.Columns),
            position=position,
            orientation=orientation,
            spacing=spacing,
            thickness=_number(get("SliceThickness")),
            slice_spacing=_number(get("SpacingBetweenSlices")),
            slice_number=int(_number(get("InStackPositionNumber", "InstanceNumber"))),
            images_in_acquisition=int(_number(get("ImagesInAcquisition"))),
            rescale=(
                float(get("RescaleSlope", default=1)),
                float(get("RescaleIntercept", default=0)),
            ),
            inverted=header.get("PhotometricInterpretation") == "MONOCHROME1",
            side=side_in_header(
                get("FrameLaterality", "ImageLaterality", "Laterality"), description
            ),
        )


def _number(value: Any) -> float:
    """The size of a value that only serves for checks, and so may be absent or garbled: then 0."""
    try:
        return abs(float(value)) if np.isfinite(float(value)) else 0.0
    except (TypeError, ValueError):
        return 0.0


def _kind(types: set[Any]) -> str:
    """The worst that applies: the phase of a water image is a phase image."""
    return next((k for k, words in reversed(IMAGE_KINDS.items()) if types & words), "magnitude")


def _ge_component(header: pydicom.Dataset) -> str | None:
    """GE marks phase, real and imaginary images only in its private (0043,102F).

    The values are those that dcm2niix documents, in the README of its folder GE.
    """
    try:
        value = header.private_block(0x0043, "GEMS_PARM_01")[0x2F].value
    except KeyError:
        return None
    number = int.from_bytes(value, "little") if isinstance(value, bytes) else _number(value)
    return GE_COMPONENTS.get(int(number))
