"""Harris corners and LoG interest points in scale space (Öztürk 2016, sections 5.2 and 5.3.2)."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from kneecart.errors import UsageError
from kneecart.filters import harris, laplacian
from kneecart.filters.detector_input import Slices, prepare_input
from kneecart.filters.peaks import ScaleResponse, Window, parabola_offsets, spatial_maxima
from kneecart.filters.scale_space import find_peaks
from kneecart.filters.separable import correlate
from kneecart.image.volume import Array, Box, Grid, Volume
from kneecart.progress import Progress, silent
from kneecart.settings import build_settings, setting

MOST_SCALES = 8
THRESHOLDS = ("range_threshold", "margin", "most_points")
"""The settings that choose among peaks, and so need no new filtering."""


@dataclass(frozen=True)
class CornerSettings:
    """How corners are found. `auto` is the thesis's value for the chosen detector."""

    detector: Literal["harris", "harris-intensity", "log"] = setting(
        "harris",
        "Harris on smoothed derivative products or on smoothed intensities, or LoG extrema.",
    )
    scales: tuple[float, ...] = setting(
        (0.5, 0.7, 1.0, 1.4), "Gaussian standard deviations in mm.", 0.0001, 1000
    )
    range_threshold: float | None = setting(
        None, "The least place in a scale's range of responses, 0 to 1.", 0, 1
    )
    margin: float | None = setting(None, "By how much a point must exceed its neighbours.", 0)
    most_points: int = setting(1000, "Keep only this many, the strongest.", 1, 100_000)
    slicewise: bool = setting(False, "Work in 2-D, slice by slice.")
    slices: Slices = setting("stored", "The plane of the 2-D form.")
    refine: bool = setting(
        True, "Place points between voxels: Harris's at the apex, LoG's at the extremum."
    )
    harris_k: float | None = setting(None, "The weight of the trace.", 0, 0.25)
    window: int = setting(
        3, "The side in voxels of the window in which a point is the largest.", 3, 9
    )
    scale_window: int = setting(
        4, "The same over scales: half of it is compared on either side.", 1, 16
    )

    def __post_init__(self) -> None:
        if not 0 < len(self.scales) <= MOST_SCALES or list(self.scales) != sorted(set(self.scales)):
            raise UsageError(
                f"scales takes 1 to {MOST_SCALES} ascending numbers, such as 0.5,0.7,1,1.4."
            )

    def value(self, name: str) -> float:
        """Return a setting's number; for `auto`, the thesis's value for this detector."""
        standard = self.detector == "harris-intensity"
        thesis = {
            "range_threshold": 1
            if self.slicewise
            else {"harris": 0.5, "log": 0.9}.get(self.detector, 0),
            "margin": 0.005 if standard else 0.01,
            "harris_k": 0.05 if self.slicewise else 0.005,
        }
        return thesis[name] if getattr(self, name) is None else getattr(self, name)


@dataclass(frozen=True)
class Corners:
    """The corners or interest points of a volume, ordered by scale and then strongest first.

    `peaks` holds every local maximum as a `PEAK` record, also those under the thresholds. So
    `with_thresholds` can choose anew without filtering again.
    """

    peaks: Array
    grid: Grid
    settings: CornerSettings

    def with_thresholds(self, **thresholds: Any) -> "Corners":
        """Choose among the same peaks with other values of the settings in `THRESHOLDS`."""
        if others := thresholds.keys() - set(THRESHOLDS):
            raise UsageError(f"Changing {', '.join(others)} needs a new filtering.")
        return replace(
            self, settings=build_settings(CornerSettings, asdict(self.settings) | thresholds)
        )

    @cached_property
    def _passing(self) -> Array:
        high = self.peaks["level"] >= self.settings.value("range_threshold")
        return self.peaks[high & (self.peaks["lead"] >= self.settings.value("margin"))]

    @cached_property
    def _kept(self) -> Array:
        order = np.argsort(-self._passing["strength"], kind="stable")
        strongest = self._passing[order[: self.settings.most_points]]
        return strongest[np.argsort(strongest["scale"], kind="stable")]

    @property
    def points(self) -> Array:
        """The points `(n, 3)` in LPS mm."""
        return self.grid.points(self._kept["voxel"] + self._kept["offset"])

    @property
    def scales(self) -> Array:
        """Each point's scale in mm."""
        return np.array(self.settings.scales)[self._kept["scale"]]

    @property
    def strengths(self) -> Array:
        """Each point's response."""
        return self._kept["strength"].astype(float)

    @property
    def left_out(self) -> int:
        """How many weaker points passed the thresholds but not `most_points`."""
        return len(self._passing) - len(self._kept)

    def describe(self) -> str:
        """Say in a sentence how many points were found."""
        found = f"{len(self._kept):,} point{'' if len(self._kept) == 1 else 's'}"
        return (
            f"Kept the strongest {found} and left out {self.left_out:,}."
            if self.left_out
            else f"Found {found}."
        )


def find_corners(
    volume: Volume, settings: CornerSettings = CornerSettings(), mask: Volume | None = None,
    roi: Array | None = None, progress: Progress = silent,
) -> Corners:  # fmt: skip
    """Find the points at which a detector's response is a maximum over space and scale.

    The response is Harris's cornerness (section 5.2.2), or the Laplacian of Gaussian, whose minima
    count too (section 5.3.2). It is computed at each of `settings.scales`, and maxima that a
    neighbour exceeds are suppressed (section 5.2.3). See `prepare_input` for `mask` and `roi`.
    """
    progress(0, "Filtering")
    reach_in_sigmas = {"harris": 3, "harris-intensity": 6, "log": 4}[settings.detector]
    reach = (
        reach_in_sigmas * max(settings.scales)
        + (settings.window // 2 + 4) * volume.grid.spacing.max()
    )
    prepared = prepare_input(volume, mask, roi, list(settings.scales), reach)
    slice_axis = prepared.slice_axis(settings.slices) if settings.slicewise else None
    axes = tuple(axis for axis in range(3) if axis != slice_axis)
    window = Window(axes, settings.window // 2, settings.scale_window // 2)
    spacing, largest = volume.grid.spacing, max(settings.scales)
    if settings.detector == "log":
        responses = _log_responses
        halo = laplacian.halo_of(laplacian.laplacian_kernels(largest, spacing, axes))
    else:
        responses = _harris_responses
        halo = harris.halo_of(largest, spacing, axes, smoothed_first=settings.detector != "harris")
    detector = partial(responses, spacing, window, settings)
    return Corners(
        find_peaks(prepared, detector, halo, window, progress), prepared.crop.grid, settings
    )


def _harris_responses(
    spacing: Array, window: Window, settings: CornerSettings, values: Array, box: Box
) -> Iterator[list[ScaleResponse]]:
    """The `Detector` of cornerness.

    The thesis takes the gradient once and smooths only its products, which keeps corners in their
    place. The standard form smooths the image at each scale first (section 5.2.1).
    """

    def products_of(image: Array) -> harris.Tensor:
        return harris.derivative_products(harris.gradient(image, spacing, window.axes))

    shared = products_of(values) if settings.detector == "harris" else None

    def at_scale(sigma: float) -> ScaleResponse:
        kernels = harris.gaussian_window(sigma, spacing, window.axes)
        products = shared or products_of(correlate(values, kernels))
        tensor = harris.autocorrelation(products, kernels, box)
        response = harris.cornerness(tensor, settings.value("harris_k"))
        voxels = spatial_maxima(response, window)
        offsets = harris.apex_offsets(tensor, voxels, sigma, spacing) if settings.refine else 0
        return ScaleResponse(response, voxels, offsets)

    yield [at_scale(sigma) for sigma in settings.scales]


def _log_responses(
    spacing: Array, window: Window, settings: CornerSettings, values: Array, box: Box
) -> Iterator[list[ScaleResponse]]:
    """The `Detector` of the LoG's maxima and minima."""

    def at_scale(sigma: float) -> Array:
        kernels = laplacian.laplacian_kernels(sigma, spacing, window.axes)
        response = laplacian.separable_laplacian(values, kernels, box)
        # Scale-normalised, with the gain of the thesis's kernel at a sigma of one voxel.
        response *= sigma**2 * (2 * np.pi) ** (len(window.axes) / 2)
        return response

    def with_maxima(response: Array) -> ScaleResponse:
        voxels = spatial_maxima(response, window)
        offsets = parabola_offsets(response, voxels, window.axes) if settings.refine else 0
        return ScaleResponse(response, voxels, offsets)

    responses = [at_scale(sigma) for sigma in settings.scales]
    yield [with_maxima(response) for response in responses]
    yield [with_maxima(np.negative(response, response)) for response in responses]
