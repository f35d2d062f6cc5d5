"""Scan one simulated knee again and again, with or without a known loss of cartilage.

The tissues come from the independent simulator in the shared folder's `bench`, from which no model
has learned. They get their signal and texture once. Only pose, coil and noise differ between scans.
"""

import importlib
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import KDTree

from kneecart.filters.separable import smooth
from kneecart.image.resample import resample
from kneecart.image.volume import Array, Grid, Volume, bounding_box, mask_of
from kneecart.labels.structures import LTC, MTC, PLATES, STRUCTURES
from kneecart.shape.mesh import normalise
from kneecart.shape.pose import motion_about

VOXEL = (0.365, 0.365, 0.7)  # mm, that of the Osteoarthritis Initiative's DESS
POINT_SPREAD = np.array([0.25, 0.25, 0.35])  # mm; with the interpolation, the simulator's own blur
ABOVE, BELOW, BESIDE = 62.0, 42.0, 10.0  # mm scanned from the joint line, and around the plates
TURN, SHIFT = 3.0, 1.5  # SD of the pose about and along each axis, in degrees and mm
COIL, NOISE = 0.14, (0.04, 0.08)  # SD of the gain's logarithm, and of noise over cartilage's signal


def bench_module(shared: Path, name: str) -> ModuleType:
    """Import one of the scripts in `bench`."""
    if (folder := str(shared / "bench")) not in sys.path:
        sys.path.append(folder)
    return importlib.import_module(name)


@dataclass(frozen=True)
class SimulatedKnee:
    """A right knee's tissues, on the grid of its label map."""

    labels: Volume
    signal: Array
    """Sharp and free of noise, and about 1 in cartilage."""
    fluid: float
    """The signal of fluid."""
    blurred: Array
    """The signal under the scanner's point spread."""

    @classmethod
    def of(cls, shared: Path, file: Path) -> "SimulatedKnee":
        """Invent the soft tissues around one of the label maps in `data`."""
        render, rng = bench_module(shared, "render"), np.random.default_rng(int(file.name[:7]))
        has_menisci = file.parent.name == "labels_menisci"
        read = bench_module(shared, "make_cohort").on_dess_grid if has_menisci else sitk.ReadImage
        source = _scanned_part(Volume.from_sitk(read(file)), PLATES if has_menisci else (2, 4, 6))
        spacing = source.grid.spacing.tolist()
        labels = source.array if has_menisci else render.anatomy(source.array, spacing)
        tissue, to_bone = render.tissues(source.array * (not has_menisci), labels, spacing, rng)

        levels = np.array([rng.uniform(*render.DESS[n]) for n in range(len(render.DESS))], "f4")
        texture = sum(render.noise_field(rng, labels.shape, spacing, mm) for mm in (1.5, 6))
        even = mask_of(tissue, render.CARTILAGE, render.FLUID, render.MUSCLE)
        signal = levels[tissue] * np.exp(
            np.where(even, np.float32(0.08), np.float32(0.22)) * texture
        )
        cartilage = tissue == render.CARTILAGE
        signal[cartilage] *= 1 - 0.4 * np.exp(-to_bone[cartilage].clip(0) / 0.9)  # its deep zone
        blurred = smooth(signal, POINT_SPREAD, source.grid.spacing, 3)
        return cls(source.with_array(labels), signal, float(levels[render.FLUID]), blurred)

    def thinned(self, plate: int, bone: Array, chosen: Array, loss: float) -> "SimulatedKnee":
        """The knee with `loss` mm taken off a plate's surface, over some points of its bone.

        `chosen` marks them among the points `bone` `(n, 3)`. The layer is far thinner than a voxel,
        so it is removed from the blurred picture: it is what the blurred solid of bone and plate
        loses if its surface is moved inwards. Whatever lies over the surface takes its place, or
        fluid where that is the opposite plate.
        """
        box = self.labels.grid.box_around(bone[chosen], 9)
        labels, signal = self.labels.crop(box), self.signal[box]
        spacing, own = labels.grid.spacing, labels.array == plate
        solid = own | (labels.array == STRUCTURES[plate].bone)

        def blur(values: Array) -> Array:
            return smooth(values, POINT_SPREAD, spacing, 3)

        def mean_within(values: Array, mask: Array) -> Array:
            return blur(values * mask) / np.maximum(blur(mask), 1e-6)

        outwards = -normalise(np.stack([*np.gradient(smooth(solid, 1.0, spacing), *spacing)], -1))
        further = np.indices(solid.shape) + np.moveaxis(loss * outwards / spacing, -1, 0)
        layer = blur(solid) - ndimage.map_coordinates(blur(solid), further, order=3, mode="nearest")
        near = (np.abs(layer) > 1e-4) & (blur(own) > 0.3 * blur(solid))
        near[near] = chosen[KDTree(bone).query(labels.grid.points(np.argwhere(near)))[1]]
        filling = np.where(mask_of(labels.array, *PLATES), self.fluid, signal)
        blurred = self.blurred.copy()
        blurred[box] += near * layer * (mean_within(filling, ~solid) - mean_within(signal, own))
        return replace(self, blurred=blurred)

    def scan(self, seed: int) -> tuple[Volume, Array]:
        """Take a sagittal scan. Also gives the 4 x 4 motion of the knee into its pose."""
        rng, grid = np.random.default_rng(seed), self.labels.grid
        pose = random_pose(grid, rng)
        view = Grid.covering(grid.corners, VOXEL, margin=-4)
        image = resample(Volume(self.blurred, pose @ grid.affine), view, extend=True)
        return acquired(image, rng.uniform(*NOISE), rng), pose


def random_pose(grid: Grid, rng: np.random.Generator) -> Array:
    """Draw how a knee lies in the scanner, as a 4 x 4 motion about the grid's centre."""
    parameters = np.r_[np.radians(rng.normal(0, TURN, 3)), rng.normal(0, SHIFT, 3)]
    return motion_about(grid.corners.mean(0), parameters)


def acquired(image: Volume, noise: float, rng: np.random.Generator) -> Volume:
    """The image under a coil whose gain varies over 55 mm, with Rician noise of the SD `noise`."""
    lattice = Grid.covering(image.grid.corners, 55.0, image.grid.axes, margin=20)
    gain = Volume(np.exp(rng.normal(0, 1.5 * COIL, lattice.shape)), lattice.affine)
    real, imaginary = np.float32(noise) * rng.standard_normal((2, *image.grid.shape), np.float32)
    return image.with_array(
        np.hypot(image.array * resample(gain, image.grid).array + real, imaginary)
    )


def _scanned_part(source: Volume, plates: tuple[int, ...]) -> Volume:
    """Crop a label map to the joint, which saves half of the work."""
    spacing = source.grid.spacing
    joint = np.median(np.nonzero(mask_of(source.array, *{MTC, LTC} & set(plates)))[0])
    heights = slice(max(int(joint - BELOW / spacing[0]), 0), int(joint + ABOVE / spacing[0]))
    _, *across = bounding_box(source.array[heights] > 0, BESIDE / spacing)
    return source.crop((heights, *across))
