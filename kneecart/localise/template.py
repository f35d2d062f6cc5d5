"""Find a knee without a network, by matching its coarse light and dark with a template.

A template is the mean pattern of some training scans, on the grid `TEMPLATE`. A frame is a 4 x 4
matrix from the patient's space to the template's, whose origin is the joint's centre; both are in
mm.
"""

import numpy as np
import SimpleITK as sitk

from kneecart.filters.separable import smooth
from kneecart.image.intensity import typical_signal
from kneecart.image.resample import block_average, resample
from kneecart.image.volume import Array, Grid, Volume

TEMPLATE = Grid.around([0, 0, 0], (48, 48, 44), 2.0)


def make_centred_frame(grid: Grid, centre: Array) -> Array:
    """Make the frame that has the grid's own axes, and its origin at the point `centre`."""
    matrix = np.eye(4)
    matrix[:3, :3] = np.linalg.inv(grid.axes)
    matrix[:3, 3] = -matrix[:3, :3] @ centre
    return matrix


def compute_pattern(image: Volume, frame: Array, grid: Grid = TEMPLATE) -> Array:
    """Reduce a scan to its coarse light and dark, as an array on `grid` in the frame.

    The signal is divided by its typical level, clipped so that bright fluid does not dominate, and
    freed of coil bias by subtracting its blur of 6 mm. What is left is alike from scan to scan.
    """
    small = block_average(image, 1.4)
    values = resample(Volume(small.array, frame @ small.affine), grid, extend=True).array
    values = np.minimum(values / typical_signal(small.array), 1.3)
    return values - smooth(values, 6, grid.spacing)


def match_template(image: Volume, template: Array) -> Array:
    """Find the frame by translation alone: where the template correlates best with the scan."""
    from scipy.signal import correlate  # noqa: PLC0415 - slow to import, and not always needed

    frame = make_centred_frame(image.grid, image.grid.corners.mean(0))
    grid = Grid.covering(image.grid.moved(frame).corners, TEMPLATE.spacing)
    correlation = correlate(compute_pattern(image, frame, grid), template, method="fft")
    best = np.array(np.unravel_index(correlation.argmax(), correlation.shape))
    frame[:3, 3] -= grid.points(best - (np.array(template.shape) - 1) / 2)
    return frame


def register_template(image: Volume, template: Array) -> Array:
    """Find the frame with rotation, size and shear: `match_template`, then affine registration."""
    frame = match_template(image, template)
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
        Volume(compute_pattern(image, frame, around), around.affine).to_sitk(),
    )
    onto_scan = np.eye(4)
    onto_scan[:3] = np.column_stack(
        [np.reshape(transform.GetMatrix(), (3, 3)), transform.GetTranslation()]
    )
    return np.linalg.inv(onto_scan) @ frame
