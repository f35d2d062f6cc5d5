"""Find a knee by its coarse light and dark, given that of other scans."""

import numpy as np
import SimpleITK as sitk
from scipy import fft

from kneecart.filters.separable import smooth
from kneecart.image.intensity import typical_signal
from kneecart.image.resample import block_average, resample
from kneecart.image.volume import Array, Grid, Volume

TEMPLATE = Grid.around([0, 0, 0], (48, 48, 44), 2.0)


def centred_on(grid: Grid, centre: Array) -> Array:
    """From the patient to a frame along the scan's own axes, with this origin."""
    matrix = np.eye(4)
    matrix[:3, :3] = np.linalg.inv(grid.axes)
    matrix[:3, 3] = -matrix[:3, :3] @ centre
    return matrix


def pattern(image: Volume, frame: Array, grid: Grid = TEMPLATE) -> Array:
    """The coarse light and dark of a scan, without its level, coil bias or bright fluid."""
    small = block_average(image, 1.4)
    values = resample(Volume(small.array, frame @ small.affine), grid, extend=True).array
    values = np.minimum(values / typical_signal(small.array), 1.3)
    return values - smooth(values, 6, grid.spacing)


def frame_by_template(image: Volume, template: Array) -> Array:
    """Centre the frame where the training scans' mean pattern correlates best."""
    frame = centred_on(image.grid, image.grid.corners.mean(0))
    grid = Grid.covering(image.grid.moved(frame).corners, TEMPLATE.spacing)
    size = [fft.next_fast_len(a + b) for a, b in zip(grid.shape, template.shape, strict=True)]
    spectrum = fft.rfftn(pattern(image, frame, grid), size) * fft.rfftn(np.flip(template), size)
    best = np.array(np.unravel_index(fft.irfftn(spectrum, size).argmax(), size))
    frame[:3, 3] -= grid.points(best - (np.array(template.shape) - 1) / 2)
    return frame


def affine_frame(image: Volume, template: Array) -> Array:
    """`frame_by_template`, refined by an affine registration."""
    frame = frame_by_template(image, template)
    around = Grid.covering(TEMPLATE.corners, TEMPLATE.spacing, margin=16)
    registration = sitk.ImageRegistrationMethod()
    registration.SetMetricAsCorrelation()
    registration.SetInterpolator(sitk.sitkLinear)
    registration.SetOptimizerAsRegularStepGradientDescent(2.0, 0.05, 40, 0.7, 1e-12)
    registration.SetShrinkFactorsPerLevel([3, 2])
    registration.SetSmoothingSigmasPerLevel([3, 1.5])
    # A matrix element moves the joint's rim by about 40 mm a unit, and knees differ little.
    registration.SetOptimizerScales([4 * 40.0**2] * 9 + [1.0] * 3)
    transform = sitk.AffineTransform(3)
    registration.SetInitialTransform(transform)
    registration.Execute(
        Volume(template.astype(np.float32), TEMPLATE.affine).to_sitk(),
        Volume(pattern(image, frame, around), around.affine).to_sitk(),
    )
    onto_scan = np.eye(4)
    onto_scan[:3] = np.column_stack(
        [np.reshape(transform.GetMatrix(), (3, 3)), transform.GetTranslation()]
    )
    return np.linalg.inv(onto_scan) @ frame
