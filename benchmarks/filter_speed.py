"""Our LoG and Harris beside SciPy's, SimpleITK's and scikit-image's, on 280 x 280 x 143 voxels.

The times are CPU seconds. Run it with `OMP_NUM_THREADS=1 ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS=1`.
"""

import time
import timeit
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np
import SimpleITK as sitk
from measuring import print_table
from scipy import ndimage

import kneecart
from kneecart.filters.corners import CornerSettings
from kneecart.filters.laplacian import laplacian_kernels, separable_laplacian
from kneecart.filters.overlap import overlap_of_masks
from kneecart.filters.tensors import determinant
from kneecart.image.volume import Array, Volume

SIGMA = 1.1
VARIANTS = ({"form": "full"}, {"form": "slicewise"}, {"laplacian": "voxel"}, {"kernel_radius": "3"})


def plain_harris(volume: Volume) -> list[Array]:
    """The four cornerness volumes alone, without the search for peaks that ours includes."""
    from skimage.feature import structure_tensor  # noqa: PLC0415 - the extra `bench`

    responses = []
    for sigma in CornerSettings().scales:
        a, d, e, b, f, c = structure_tensor(
            volume.array, tuple(sigma / volume.grid.spacing), "nearest"
        )
        trace = a + b + c
        responses.append(determinant((a, b, c, d, e, f)) - 0.005 * trace * trace * trace)
    return responses


@click.command(help=__doc__)
@click.argument("scan", type=Path)
def main(scan: Path) -> None:
    """Time each on the middle of a scan of the benchmark cohort; the best of three."""
    volume = kneecart.read_scan(scan).volume.crop((slice(8, 151), slice(52, 332), slice(52, 332)))
    volume = volume.with_array(volume.array.astype(np.float32))
    image, spacing = volume.to_sitk(), volume.grid.spacing
    contenders: dict[str, Callable[[], object]] = {
        "LoG, ours": lambda: separable_laplacian(volume.array, laplacian_kernels(SIGMA, spacing)),
        "LoG, scipy.ndimage.gaussian_laplace": lambda: ndimage.gaussian_laplace(
            volume.array, SIGMA / spacing
        ),
        "LoG, SimpleITK's recursive Laplacian": lambda: sitk.LaplacianRecursiveGaussian(
            image, SIGMA
        ),
        "Edges, separable, with zero crossings": lambda: kneecart.edges(volume).mask,
        "Edges, full kernel, with zero crossings": lambda: (
            kneecart.edges(volume, settings={"form": "full"}).mask
        ),
        "Harris at four scales, ours, with peaks": lambda: kneecart.corners(volume).points,
        "Harris at four scales, scikit-image, without peaks": lambda: plain_harris(volume),
    }
    rows = [
        [name, min(timeit.repeat(run, timer=time.process_time, number=1, repeat=3))]
        for name, run in contenders.items()
    ]
    print_table("Speed", ["Filter", "CPU seconds"], rows)
    separable = kneecart.edges(volume).mask.array
    for change in VARIANTS:
        variant = kneecart.edges(volume, settings=change).mask.array
        print(change, overlap_of_masks(variant, separable).describe())


if __name__ == "__main__":
    main()
