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
    """The filtered subject, from which edges at any threshold follow at once."""

    subject: DetectorInput
    laplacian: Array
    strength: Array
    """Each crossing's jump, in mean absolute responses."""
    axes: tuple[int, ...]
    settings: EdgeSettings

    def with_threshold(self, threshold: float) -> "Edges":
        """The same filtering under another threshold."""
        checked = describe_settings(EdgeSettings)["threshold"].parse(threshold)
        return replace(self, settings=replace(self.settings, threshold=checked))

    @property
    def mask(self) -> Volume:
        """1 at edge voxels, on the input's grid."""
        return self.subject.uncropped((self.strength > self.settings.threshold).view(np.uint8))

    @property
    def count(self) -> int:
        """Of edge voxels."""
        return int(np.count_nonzero(self.mask.array))

    @property
    def response(self) -> Volume:
        """The LoG in the input's intensities per mm2 (or per voxel), on its grid."""
        return self.subject.uncropped(self.laplacian * np.float32(self.subject.unit))

    def crossings(self) -> Array:
        """The edges' interpolated zero crossings `(n, 3)` in LPS mm."""
        edges = self.mask.array[self.subject.box] > 0
        return self.subject.values.grid.points(crossing_indices(self.laplacian, edges, self.axes))


def find_edges(
    volume: Volume, settings: EdgeSettings = EdgeSettings(), mask: Volume | None = None,
    roi: Array | None = None, progress: Progress = silent,
) -> Edges:  # fmt: skip
    """Filter a volume and find the zero crossings. See `prepare_input` for `mask` and `roi`."""
    progress(0, "Filtering")
    subject = prepare_input(
        volume, mask, roi, [settings.sigma], settings.kernel_radius * settings.sigma
    )
    flat = subject.slice_axis(settings.slices) if settings.form == "slicewise" else None
    axes = tuple(axis for axis in range(3) if axis != flat)
    kernels = laplacian_kernels(
        settings.sigma, volume.grid.spacing, axes, radius=settings.kernel_radius,
        per_voxel=settings.laplacian == "voxel",
    )  # fmt: skip
    convolve = full_laplacian if settings.form == "full" else separable_laplacian
    laplacian = convolve(subject.values.array, kernels)
    progress(0.5, "Finding zero crossings")
    magnitude = np.abs(laplacian)
    rounding = ROUNDING * sum(np.abs(second).sum() for _, second in kernels.values())
    laplacian *= magnitude > rounding
    counted = True if subject.wanted is None else subject.wanted
    within_slices = None if flat is None else axes  # the 2-D form knows one slice at a time
    total = magnitude.sum(within_slices, np.float64, keepdims=True, where=counted)
    count = np.broadcast_to(counted, magnitude.shape).sum(within_slices, keepdims=True)
    strength = crossing_jumps(laplacian, axes)
    strength /= np.maximum(total / np.maximum(count, 1), rounding).astype(np.float32)
    return Edges(subject, laplacian, strength, axes, settings)
