"""Marr-Hildreth edges in 3-D (Öztürk 2016, section 5.1)."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from kneecart.filters.detector_input import DetectorInput, Slices, prepare_input
from kneecart.filters.laplacian import full_laplacian, laplacian_kernels, separable_laplacian
from kneecart.filters.zero_crossings import crossing_indices, crossing_jumps
from kneecart.image.volume import Array, Volume
from kneecart.progress import Progress, silent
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
class Edges:
    """The edges of a volume.

    It keeps the strength of every zero crossing, also of those under the threshold. So
    `with_threshold` can choose anew without filtering again.
    """

    prepared: DetectorInput
    laplacian: Array
    strength: Array
    """Each crossing's jump, in mean absolute responses."""
    axes: tuple[int, ...]
    settings: EdgeSettings

    def with_threshold(self, threshold: float) -> "Edges":
        """Choose among the same zero crossings with another threshold."""
        checked = describe_settings(EdgeSettings)["threshold"].parse(threshold)
        return replace(self, settings=replace(self.settings, threshold=checked))

    @property
    def mask(self) -> Volume:
        """1 at edge voxels, on the input's grid."""
        return self.prepared.uncropped((self.strength > self.settings.threshold).view(np.uint8))

    @property
    def count(self) -> int:
        """The number of edge voxels."""
        return int(np.count_nonzero(self.mask.array))

    @property
    def response(self) -> Volume:
        """The Laplacian of Gaussian on the input's grid, in its intensities per mm2 or voxel."""
        return self.prepared.uncropped(self.laplacian * np.float32(self.prepared.unit))

    def crossings(self) -> Array:
        """Locate the edges between voxels: the points `(n, 3)` in LPS mm where the LoG is 0."""
        edges = self.mask.array[self.prepared.box] > 0
        return self.prepared.values.grid.points(crossing_indices(self.laplacian, edges, self.axes))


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
    convolve = full_laplacian if settings.form == "full" else separable_laplacian
    laplacian = convolve(prepared.values.array, kernels)
    progress(0.5, "Finding zero crossings")
    magnitude = np.abs(laplacian)
    rounding = ROUNDING * sum(np.abs(second).sum() for _, second in kernels.values())
    laplacian *= magnitude > rounding
    counted = True if prepared.wanted is None else prepared.wanted
    within_slices = None if slice_axis is None else axes  # the 2-D form knows one slice at a time
    total = magnitude.sum(within_slices, np.float64, keepdims=True, where=counted)
    count = np.broadcast_to(counted, magnitude.shape).sum(within_slices, keepdims=True)
    strength = crossing_jumps(laplacian, axes)
    strength /= np.maximum(total / np.maximum(count, 1), rounding).astype(np.float32)
    return Edges(prepared, laplacian, strength, axes, settings)
