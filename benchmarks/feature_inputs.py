"""The files on which `features.py` times each feature: one simulated knee, in two sizes."""

import sys
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np

from kneecart.image.resample import resample
from kneecart.image.volume import Grid
from kneecart.io.images import write_volume
from kneecart.io.label_files import read_labels
from kneecart.io.markups import write_points
from kneecart.io.scan_files import read_scan
from kneecart.io.segmentations import write_labels
from kneecart.labels.structures import FC

TESTING = Path(__file__).parents[1] / "Testing"
SIZES = {"small": (93, 238, 238), "large": (200, 512, 512)}
"""Sagittal slices, rows and columns. The large scan has ten times the voxels."""
ECHO_TIMES, T2 = (10, 20, 30, 40, 50), 40  # ms
TRAINING = {"most_samples": 20_000}
"""The settings with which `knn` is trained on the one knee."""
NOISE = 0.02  # of the brightest signal; interpolation alone would leave none from voxel to voxel


@dataclass(frozen=True)
class Inputs:
    """The files of one size, in a folder that is named as that size."""

    folder: Path

    @property
    def scan(self) -> Path:
        """Alone in its folder, which is thus a study for `batch`."""
        return self.folder / "images" / "knee_right.nrrd"

    @property
    def truth(self) -> Path:
        """The scan's exact labels, in a folder to train on."""
        return self.folder / "labels" / "knee_right.seg.nrrd"

    @property
    def dicom(self) -> Path:
        """Five echoes of every slice, at half the resolution: 1,000 files if it is large."""
        return self.folder / "dicom"

    @property
    def points(self) -> Path:
        """One point in the femoral cartilage."""
        return self.folder / "point.mrk.json"

    def write(self, sample: Path) -> None:
        """Make them from the first knee in a folder of `kneecart sample`."""
        sys.path.insert(0, str(TESTING))
        from dicom_files import write_series  # noqa: PLC0415 - found only now

        image = read_scan(min(sample.glob("images/*.nrrd"))).volume
        labels = read_labels(min(sample.glob("labels/*.seg.nrrd"))).volume
        grid = _sagittal_grid(image.grid, SIZES[self.folder.name])
        signal = resample(image, grid).array * np.float32(1000 / image.array.max())
        signal += 1000 * NOISE * np.random.default_rng(0).standard_normal(grid.shape, np.float32)
        truth = resample(labels, grid, nearest=True)
        scan = truth.with_array(np.abs(signal).astype(np.uint16))
        write_volume(scan, self.scan)
        write_labels(truth, self.truth, "right")
        cartilage = truth.points_of(FC)
        write_points(cartilage[[cartilage[:, 2].argmin()]], {}, self.points)

        coarse = scan.crop(np.s_[:, ::2, ::2])
        for number, time in enumerate(ECHO_TIMES):
            echo = (coarse.array * np.exp(-time / T2)).astype(np.uint16)
            write_series(
                self.dicom, echo, 1 + number * len(echo), grid=coarse.grid, Modality="MR",
                EchoTime=time, EchoNumbers=number + 1,
            )  # fmt: skip


def _sagittal_grid(upright: Grid, shape: tuple[int, int, int]) -> Grid:
    """The same field of view, in slices from right to left."""
    extent = np.ptp(upright.corners, axis=0)
    steps = extent / (np.array(shape)[[0, 2, 1]] - 1)
    affine = np.eye(4)
    affine[:3, :3] = [[0, 0, -steps[0]], [steps[1], 0, 0], [0, -steps[2], 0]]
    affine[:3, 3] = upright.corners.mean(0) + extent / 2 * [1, -1, 1]
    return Grid(shape, affine)


@click.command(help=__doc__)
@click.argument("sample", type=Path)
@click.argument("folder", type=Path)
def main(sample: Path, folder: Path) -> None:
    """Write them in a process of their own, whose memory no command inherits."""
    Inputs(folder).write(sample)


if __name__ == "__main__":
    main()
