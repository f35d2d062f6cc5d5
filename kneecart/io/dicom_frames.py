"""The 2-D frames in a folder of DICOM files."""

import struct
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.pixels.decoders.base import get_decoder

from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side
from kneecart.image.volume import Array
from kneecart.io.atomic import for_library
from kneecart.io.scan import side_in_header

NOT_MAGNITUDE = {"P", "PHASE", "R", "REAL", "I", "IMAGINARY"}
READ_ERRORS = (OSError, EOFError, ValueError, struct.error, BytesLengthException)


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
    order: tuple[int, int]
    echo: tuple[float, int]
    """Echo time in ms, and echo number."""
    shape: tuple[int, int]
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    spacing: tuple[float, ...]
    """Between rows, then between columns."""
    rescale: tuple[float, float]
    side: Side | None


def read_frames(files: list[Path]) -> list[Frame]:
    """Read the headers of the magnitude images that have a place in the patient.

    Other files, such as reports, phase images and segmentations, are passed over.
    """
    frames = {}
    for file in files:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about values that we do not use
                found = list(_frames_of(pydicom.dcmread(file, stop_before_pixels=True), file))
        except InvalidDicomError:
            continue
        except (*READ_ERRORS, TypeError, AttributeError) as error:
            raise KneeCartError(f"The DICOM file {file} is truncated or damaged.") from error
        # A second copy of a file is the same slice, not a repeated one.
        frames.update({(f.uid, f.index, f.position, f.echo): f for f in found})
    return list(frames.values())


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
        kinds = {*np.atleast_1d(get("ImageType", default=[]))[2:], get("ComplexImageComponent")}
        if None in geometry or kinds & NOT_MAGNITUDE:
            continue
        position, orientation, spacing = (tuple(map(float, values)) for values in geometry)
        description = str(get("SeriesDescription", default=""))
        yield Frame(
            file=file,
            index=index,
            uid=str(get("SOPInstanceUID", default=file)),
            series=str(get("SeriesInstanceUID", default="")),
            series_number=str(get("SeriesNumber", default="")),
            description=description,
            reference=str(get("FrameOfReferenceUID", default="")),
            order=(int(get("InstanceNumber", default=0)), index),
            echo=(
                round(float(get("EffectiveEchoTime", "EchoTime", default=0)), 1),
                int(np.atleast_1d(get("EchoNumbers", default=0))[0]),
            ),
            shape=(header.Rows, header.Columns),
            position=position,
            orientation=orientation,
            spacing=spacing,
            rescale=(
                float(get("RescaleSlope", default=1)),
                float(get("RescaleIntercept", default=0)),
            ),
            side=side_in_header(
                get("FrameLaterality", "ImageLaterality", "Laterality"), description
            ),
        )


def read_pixels(file: Path, frames: list[Frame]) -> list[Array]:
    """Read some frames of one file, each as `(rows, columns)` with its rescaling applied."""
    try:
        dataset = pydicom.dcmread(file)
        if not get_decoder(dataset.file_meta.TransferSyntaxUID).is_available:
            # pydicom lacks lossless JPEG. SimpleITK has the codecs, and rescales by itself.
            with for_library(file) as name:
                values = sitk.GetArrayFromImage(sitk.ReadImage(name)).reshape(-1, *frames[0].shape)
            return [values[frame.index] for frame in frames]
        values = dataset.pixel_array.reshape(-1, *frames[0].shape)
    except (*READ_ERRORS, AttributeError, RuntimeError) as error:
        raise KneeCartError(f"The DICOM file {file} is truncated or damaged.") from error
    return [
        values[frame.index] * np.float32(frame.rescale[0]) + np.float32(frame.rescale[1])
        for frame in frames
    ]
