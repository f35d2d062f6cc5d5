"""Marr-Hildreth edges in 3-D (Öztürk 2016, section 5.1)."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from kneecart.filters.detector_input import DetectorInput, Slices, prepare_input
from kneecart.filters.laplacian import (
    Kernels,
    full_laplacian,
    halo_of,
    laplacian_kernels,
    separable_laplacian,
)
from kneecart.filters.separable import EVERYWHERE
from kneecart.filters.tiles import for_each_tile, slices_of, with_halo
from kneecart.filters.zero_crossings import crossing_indices, crossing_jumps
from kneecart.image.volume import Array, Box, Grid, Volume, voxels_in
from kneecart.progress import Progress, silent, subprogress
from kneecart.settings import describe_settings, setting

ROUNDING = 2e-6  # of the second derivative kernels' gain; float32 leaves this much on a flat region


@dataclass(frozen=True)
class EdgeSettings:
    """How edges are found."""

    sigma: float = setting(1.1, "The Gaussian's standard deviation in mm.", 0.0001, 1000)
    threshold: float = setting(
        0.7, "The least jump at a crossing, in mean absolute responses.", 0, 1000
    )
    form: Literal["separable", "full", "slicewise"] = setting(
        "separable", "3-D by 1-D filters, 3-D by the full kernel, or 2-D in each slice."
    )
    laplacian: Literal["physical", "voxel"] = setting(
        "physical", "Derivatives per mm, or per voxel as in the thesis."
    )
    slices: Slices = setting("stored", "The plane of the 2-D form.")
    kernel_radius: float = setting(4.0, "In sigmas. The thesis has 3.", 2, 8)


@dataclass(frozen=True)
class EdgeVoxels:
    """The zero crossings of a volume's LoG, of which those over the threshold are edges.

    All are kept, so `with_threshold` can choose anew without filtering again.
    """

    grid: Grid
    voxels: Array
    """Each crossing's index in the flattened input."""
    strengths: Array
    """Each crossing's jump, in mean absolute responses."""
    settings: EdgeSettings

    def with_threshold(self, threshold: float) -> Self:
        """Choose among the same zero crossings with another threshold."""
        checked = describe_settings(EdgeSettings)["threshold"].parse(threshold)
        return replace(self, settings=replace(self.settings, threshold=checked))

    @property
    def mask(self) -> Volume:
        """1 at edge voxels, on the input's grid."""
        mask = np.zeros(self.grid.shape, np.uint8)
        mask.put(self.voxels[self.strengths > self.settings.threshold], 1)
        return Volume(mask, self.grid.affine)

    @property
    def count(self) -> int:
        """The number of edge voxels."""
        return int(np.count_nonzero(self.strengths > self.settings.threshold))


@dataclass(frozen=True)
class Edges(EdgeVoxels):
    """The edges of a volume, with the response in which they were found."""

    prepared: DetectorInput
    laplacian: Array
    axes: tuple[int, ...]

    @property
    def response(self) -> Volume:
        """The Laplacian of Gaussian on the input's grid, in its intensities per mm2 or voxel."""
        return self.prepared.uncropped(self.laplacian * np.float32(self.prepared.unit))

    def crossings(self) -> Array:
        """Locate the edges between voxels: the points `(n, 3)` in LPS mm where the LoG is 0."""
        edges = self.mask.array[self.prepared.box] > 0
        return self.prepared.crop.grid.points(crossing_indices(self.laplacian, edges, self.axes))


def find_edges(
    volume: Volume, settings: EdgeSettings = EdgeSettings(), mask: Volume | None = None,
    roi: Array | None = None, progress: Progress = silent,
) -> Edges:  # fmt: skip
    """Find edges as the zero crossings of the Laplacian of Gaussian (LoG).

    Where intensity changes fastest, its second derivative changes sign. The volume is filtered with
    the LoG (section 5.1.1), and a sign change is an edge if the jump across it exceeds
    `settings.threshold` times the mean absolute response (section 5.1.2). See `prepare_input` for
    `mask` and `roi`.
    """
    progress(0, "Filtering")
    prepared = prepare_input(
        volume, mask, roi, [settings.sigma], settings.kernel_radius * settings.sigma
    )
    slice_axis = prepared.slice_axis(settings.slices) if settings.form == "slicewise" else None
    axes = tuple(axis for axis in range(3) if axis != slice_axis)
    kernels = laplacian_kernels(
        settings.sigma, volume.grid.spacing, axes, radius=settings.kernel_radius,
        per_voxel=settings.laplacian == "voxel",
    )  # fmt: skip
    laplacian, mean = _filter(prepared, kernels, settings, subprogress(progress, 0, 0.7))

    def crossings_in(tile: Box) -> tuple[Array, Array]:
        around, inner = with_halo(tile, 1, laplacian.shape)
        jumps = crossing_jumps(np.ascontiguousarray(laplacian[around]), axes)[inner]
        crossing = (jumps > 0) & prepared.wanted_in(tile)
        voxels = tuple(voxels_in(crossing).T)
        strengths = jumps[voxels] / np.broadcast_to(mean, laplacian.shape)[tile][voxels]
        in_input = [
            v + a.start + b.start for v, a, b in zip(voxels, tile, prepared.box, strict=True)
        ]
        return np.ravel_multi_index(in_input, volume.grid.shape), strengths

    tiles = for_each_tile(
        crossings_in, laplacian.shape, np.ones(3, int), subprogress(progress, 0.7, 1)
    )
    voxels, strengths = map(np.concatenate, zip(*(found for _, found in tiles), strict=True))
    return Edges(volume.grid, voxels, strengths, settings, prepared, laplacian, axes)


def _filter(
    prepared: DetectorInput, kernels: Kernels, settings: EdgeSettings, progress: Progress
) -> tuple[Array, Array]:
    """The LoG, and its mean absolute value: one in all, or in the 2-D form one for each slice."""
    convolve = full_laplacian if settings.form == "full" else separable_laplacian
    rounding = ROUNDING * sum(np.abs(second).sum() for _, second in kernels.values())
    shape, halo, axes = prepared.crop.grid.shape, halo_of(kernels), tuple(kernels)
    laplacian = np.empty(shape, np.float32)

    def fill(tile: Box) -> Array:
        around, inner = with_halo(tile, halo, shape)
        response = convolve(prepared.values(around), kernels, inner)
        magnitude = np.abs(response)
        np.multiply(response, magnitude > rounding, laplacian[tile])
        return magnitude.sum(axes, np.float64, keepdims=True, where=prepared.wanted_in(tile))

    count = np.broadcast_to(prepared.wanted_in(EVERYWHERE), shape).sum(axes, keepdims=True)
    total = np.zeros(count.shape)
    for tile, its_total in for_each_tile(fill, shape, halo, progress):
        total[slices_of(tile, axes)] += its_total
    return laplacian, np.maximum(total / np.maximum(count, 1), rounding).astype(np.float32)
