"""Write small DICOM series."""

import numpy as np
import pydicom
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, RLELossless, generate_uid
from support import oblique_grid

GRID = oblique_grid((10, 6, 8), (1.5, 0.4, 0.3), centre=(5, -60, 20))
VALUES = np.random.default_rng(0).integers(0, 999, GRID.shape, np.uint16)


def dataset(**fields):
    result = pydicom.Dataset()
    for keyword, value in fields.items():
        setattr(result, keyword, value)
    return result


def set_pixels(image, pixels):
    """Give a data set 16-bit frames and all that a file needs, in pydicom 2 as in 3."""
    image.SOPInstanceUID = generate_uid()
    image.Rows, image.Columns = pixels.shape[-2:]
    if pixels.ndim == 3:
        image.NumberOfFrames = len(pixels)
    image.SamplesPerPixel, image.PhotometricInterpretation = 1, "MONOCHROME2"
    image.BitsAllocated, image.BitsStored, image.HighBit = 16, 16, 15
    image.PixelRepresentation = int(pixels.dtype.kind == "i")
    image.add_new("PixelData", "OW", pixels.tobytes())
    image.preamble, image.file_meta = bytes(128), pydicom.dataset.FileMetaDataset()
    image.file_meta.MediaStorageSOPClassUID = image.SOPClassUID
    image.file_meta.MediaStorageSOPInstanceUID = image.SOPInstanceUID
    image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    pydicom.dataset.validate_file_meta(image.file_meta)
    image.file_meta.FileMetaInformationGroupLength = 0  # filled in on writing


def save_encoded(image, file, implicit=False):
    """Write a data set as it is, whatever its file had."""
    if pydicom.__version__.startswith("2."):
        image.is_implicit_VR, image.is_little_endian = implicit, True
        pydicom.dcmwrite(file, image)
    else:
        pydicom.dcmwrite(file, image, implicit_vr=implicit, little_endian=True)


def position(index, grid=GRID):
    return grid.points([index, 0, 0]).round(6).tolist()


ORIENTATION = GRID.axes.T[:2].ravel().round(8).tolist()


def write_series(folder, values=VALUES, first=1, compress=False, grid=GRID, **fields):
    folder.mkdir(parents=True, exist_ok=True)
    names = np.random.default_rng(first).permutation(len(values)) + first
    for index, (name, pixels) in enumerate(zip(names, values, strict=True)):
        common = {"SeriesInstanceUID": "1.2.3", "SeriesNumber": 4, "EchoTime": 5, "EchoNumbers": 1}
        image = dataset(
            SOPClassUID=MRImageStorage,
            InstanceNumber=first + index,
            ImagePositionPatient=position(index, grid),
            ImageOrientationPatient=grid.axes.T[:2].ravel().round(8).tolist(),
            PixelSpacing=grid.spacing[1:].round(6).tolist(),
            **common | fields,
        )
        set_pixels(image, pixels)
        if compress:
            image.compress(RLELossless)
        image.save_as(folder / f"IM{name}")


def change_files(folder, change):
    """Call `change` with each file's data set, and store the result."""
    for file in folder.iterdir():
        image = pydicom.dcmread(file)
        change(image)
        image.save_as(file)


def files_in_order(folder):
    return sorted(folder.iterdir(), key=lambda file: pydicom.dcmread(file).InstanceNumber)
