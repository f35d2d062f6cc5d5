"""Our LoG and Harris beside SciPy's, SimpleITK's and scikit-image's, on 280 x 280 x 143 voxels."""

import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np
import SimpleITK as sitk
from measuring import print_table, timed_process
from scipy import ndimage

import kneecart
from kneecart.filters.corners import CornerSettings
from kneecart.filters.laplacian import laplacian_kernels, separable_laplacian
from kneecart.filters.overlap import overlap_of_masks
from kneecart.image.volume import Array, Volume
from kneecart.io.images import write_volume

SIGMA = 1.1


def plain_harris(volume: Volume) -> list[Array]:
    """The four cornerness volumes alone, without the search for peaks that ours includes."""
    from skimage.feature import structure_tensor  # noqa: PLC0415 - the extra `bench`

    responses = []
    for sigma in CornerSettings().scales:
        a, d, e, b, f, c = structure_tensor(
            volume.array, tuple(sigma / volume.grid.spacing), "nearest"
        )
        trace = a + b + c
        responses.append(
            a * b * c
            + 2 * d * e * f
            - b * e * e
            - a * f * f
            - c * d * d
            - 0.005 * trace * trace * trace
        )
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
    print_table(
        "Seconds",
        ["", "s"],
        [[n, min(timeit.repeat(f, number=1, repeat=3))] for n, f in contenders.items()],
    )
    with tempfile.TemporaryDirectory() as folder:
        write_volume(volume, Path(folder, "scan.nrrd"))
        cost = timed_process(
            "-m", "kneecart", "corners", Path(folder, "scan.nrrd"), "-o", Path(folder, "c.mrk.json")
        )
    print("\nkneecart corners as a whole process: {:.1f} s, {:.2f} GB".format(*cost))
    separable = kneecart.edges(volume).mask.array
    for change in (
        {"form": "full"},
        {"form": "slicewise"},
        {"laplacian": "voxel"},
        {"kernel_radius": "3"},
    ):
        print(
            change,
            overlap_of_masks(
                kneecart.edges(volume, settings=change).mask.array, separable
            ).describe(),
        )


if __name__ == "__main__":
    main()
