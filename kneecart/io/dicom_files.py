"""One DICOM file: its header, its pixels, and whether it is whole.

Slicer 5.10 has pydicom 2.4, so nothing here may need pydicom 3.
"""

import struct
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import encaps, uid
from pydicom.errors import BytesLengthException, InvalidDicomError

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.io.atomic import for_library

READ_ERRORS = (OSError, EOFError, ValueError, struct.error, BytesLengthException)
PREAMBLE = 132  # bytes, which end in DICM
FIRST_GROUPS = (b"\x02\x00", b"\x08\x00")
"""How a file without a preamble begins: with a tag of the file meta or the identifying group."""
PIXEL_FORMAT = (
    "Rows", "Columns", "SamplesPerPixel", "BitsAllocated", "BitsStored", "HighBit",
    "PixelRepresentation",
)  # fmt: skip
PYDICOM_CODECS = (uid.RLELossless, uid.JPEGBaseline8Bit, uid.JPEG2000, uid.JPEG2000Lossless)
"""The compressions that pydicom decodes with NumPy and Pillow alone."""


def damaged(file: Path) -> KneeCartError:
    """The refusal of a file that cannot be read to its end."""
    return KneeCartError(f"The DICOM file {file} is truncated or damaged.")


def read_dataset(file: Path, *, pixels: bool = False) -> pydicom.FileDataset:
    """As `pydicom.dcmread`, but also for the bare data sets that some archives export.

    A file that is no DICOM raises `InvalidDicomError`.
    """
    with file.open("rb") as stream:
        start = stream.read(PREAMBLE)
    if start[128:] == b"DICM" or start[:2] not in FIRST_GROUPS or start[3:4] != b"\0":
        return pydicom.dcmread(file, stop_before_pixels=not pixels)
    try:
        dataset = pydicom.dcmread(file, stop_before_pixels=not pixels, force=True)
    except (*READ_ERRORS, NotImplementedError) as error:
        raise InvalidDicomError from error
    if "SOPClassUID" not in dataset:
        raise InvalidDicomError
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = getattr(dataset.get_item("SOPClassUID"), "is_implicit_VR", True)
        dataset.file_meta.TransferSyntaxUID = (
            uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        )
    return dataset


def is_broken_off(file: Path, series: set[str]) -> bool:
    """Whether a file may be what an interrupted copy left of an image of one of these series.

    Such a file is empty, or holds the zeros that were reserved for it, or ends within its header.
    """
    with file.open("rb") as stream:
        if not any(stream.read(PREAMBLE)) or file.stat().st_size < PREAMBLE:
            return True
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            dataset = read_dataset(file, pixels=True)
        except InvalidDicomError:
            return False
        except READ_ERRORS:
            return True
        own = str(dataset.get("SeriesInstanceUID") or "")
        name = uid.UID(str(dataset.file_meta.get("MediaStorageSOPClassUID") or "")).name
    # The cut may lie within either UID.
    is_image = not len(dataset) or not name or "Image Storage" in name
    return is_image and "PixelData" not in dataset and any(s.startswith(own) for s in series)


def read_stored_values(file: Path, indices: Sequence[int]) -> list[Array]:
    """Read some frames of one file, each as `(rows, columns)`, neither rescaled nor inverted."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of an early end, which is refused below
            dataset = read_dataset(file, pixels=True)
        syntax = dataset.file_meta.TransferSyntaxUID
        if syntax.is_compressed and syntax not in PYDICOM_CODECS:
            coded = _coded_frames(dataset)
            return [_decode_with_gdcm(dataset, coded[index]) for index in indices]
        values = dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns)
        return [values[index] for index in indices]
    except (*READ_ERRORS, AttributeError, RuntimeError, IndexError) as error:
        raise damaged(file) from error


def _coded_frames(dataset: pydicom.Dataset) -> list[bytes]:
    count = int(dataset.get("NumberOfFrames") or 1)
    if hasattr(encaps, "generate_frames"):  # its name since pydicom 3
        return list(encaps.generate_frames(dataset.PixelData, number_of_frames=count))
    return list(encaps.generate_pixel_data_frame(dataset.PixelData, count))


def _decode_with_gdcm(dataset: pydicom.Dataset, coded: bytes) -> Array:
    """Decode one frame with SimpleITK's codecs, since pydicom lacks lossless and 12-bit JPEG.

    SimpleITK would give all frames of a file one frame's slope. So it is handed each frame as a
    file of its own, which says nothing of what the values mean.
    """
    meta = pydicom.dataset.FileMetaDataset()
    meta.FileMetaInformationGroupLength = 0  # filled in on writing
    meta.MediaStorageSOPClassUID = uid.MRImageStorage
    meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    bare = pydicom.FileDataset("", pydicom.Dataset(), bytes(128), meta, is_implicit_VR=False)
    for keyword in PIXEL_FORMAT:
        setattr(bare, keyword, getattr(dataset, keyword))
    bare.SOPClassUID, bare.SOPInstanceUID = uid.MRImageStorage, uid.generate_uid()
    bare.PhotometricInterpretation = "MONOCHROME2"
    bare.add_new("PixelData", "OB", encaps.encapsulate([coded]))
    with tempfile.TemporaryDirectory() as folder:
        bare.save_as(file := Path(folder, "frame.dcm"))
        with for_library(file) as name:
            image = sitk.ReadImage(name, imageIO="GDCMImageIO")
    return np.reshape(sitk.GetArrayFromImage(image), (dataset.Rows, dataset.Columns))
