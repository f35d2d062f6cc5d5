"""Write small DICOM series."""

import numpy as np
import pydicom
from pydicom.uid import MRImageStorage, RLELossless
from support import oblique_grid

GRID = oblique_grid((10, 6, 8), (1.5, 0.4, 0.3), centre=(5, -60, 20))
VALUES = np.random.default_rng(0).integers(0, 999, GRID.shape, np.uint16)


def dataset(**fields):
    result = pydicom.Dataset()
    for keyword, value in fields.items():
        setattr(result, keyword, value)
    return result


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
        image.set_pixel_data(pixels, "MONOCHROME2", 16)
        if compress:
            image.compress(RLELossless)
        image.save_as(folder / f"IM{name}", enforce_file_format=True)


def change_files(folder, change):
    """Call `change` with each file's data set, and store the result."""
    for file in folder.iterdir():
        image = pydicom.dcmread(file)
        change(image)
        image.save_as(file)


def files_in_order(folder):
    return sorted(folder.iterdir(), key=lambda file: pydicom.dcmread(file).InstanceNumber)
