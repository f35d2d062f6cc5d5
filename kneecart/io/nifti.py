"""What a NIfTI-1 header says of its geometry, and what ITK does not check in such a file.

The header has room for two matrices from voxels to the patient: the qform, a rotation with the
voxel size, and the sform, a free matrix. Each counts only if its code is positive. The fields and
formulas are those of the standard's `nifti1.h`.
"""

import gzip
import io
import math
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Grid
from kneecart.labels.findings import Finding, FindingKind

HEADER_SIZE, NIFTI_2_HEADER_SIZE = 348, 540
RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])
MM_PER_UNIT = {1: 1000, 3: 0.001}  # metres and microns; anything else is mm
MOST_SKEW = 1  # degrees
GZIP_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile)


@dataclass(frozen=True)
class NiftiHeader:
    """The two transforms, as 4 x 4 matrices from voxel `(i, j, k)` to LPS mm, where stated."""

    qform: Array | None
    sform: Array | None
    file_size: float
    """In bytes, uncompressed."""

    @classmethod
    def read(cls, path: Path) -> "NiftiHeader":
        """Read the header, and refuse one that is damaged, skewed or of NIfTI-2."""
        try:
            with _open(path) as file:
                raw = file.read(HEADER_SIZE)
        except (*GZIP_ERRORS, OSError):
            raw = b""
        sizes = {int.from_bytes(raw[:4], "little"): "<", int.from_bytes(raw[:4], "big"): ">"}
        if NIFTI_2_HEADER_SIZE in sizes:
            raise KneeCartError(f"{path} is NIfTI-2, which is not read. Save it as NIfTI-1.")
        if HEADER_SIZE not in sizes or len(raw) < HEADER_SIZE:
            raise KneeCartError(f"The header of {path} is damaged, or it is not an image.")

        def field(layout: str, offset: int) -> Array:
            return np.array(struct.unpack_from(sizes[HEADER_SIZE] + layout, raw, offset), float)

        units = np.diag([*[MM_PER_UNIT.get(raw[123] & 7, 1)] * 3, 1]) @ RAS_TO_LPS
        qform_code, sform_code = field("2h", 252)
        qform = sform = None
        if qform_code > 0:
            qform = units @ _qform(field("3f", 256), field("3f", 268), field("4f", 76))
        rows = np.nan_to_num(field("12f", 280)).reshape(3, 4)
        if sform_code > 0 and np.linalg.det(rows[:, :3]):
            sform = units @ _squared(np.vstack([rows, [0, 0, 0, 1]]), path)
        dim = field("8h", 40)
        voxels = dim[1 : int(dim[0]) + 1].prod()
        return cls(qform, sform, field("f", 108)[0] + voxels * field("h", 72)[0] / 8)

    def choose_transform(self, by_itk: Grid) -> tuple[Array, list[Finding]]:
        """The matrix to use, given the grid as ITK read it, and a finding if there was a choice.

        ITK, and so Slicer, takes the qform unless the sform's code is 1; most other tools take the
        sform, and update only that. Where both agree on which way the axes run, ITK's choice
        stands, so that results lie on their scan in Slicer. Where they do not, the qform is stale.
        """
        if self.sform is None:
            return by_itk.affine, []
        sform = Grid(by_itk.shape, self.sform)
        if self.qform is None or Grid(by_itk.shape, self.qform).matches(sform):
            if np.allclose(sform.spacing, by_itk.spacing, rtol=1e-3):
                return (by_itk if by_itk.matches(sform) else sform).affine, []
            return self.sform, [_disagreement("sform and voxel size (pixdim) disagree", "sform")]
        qform = Grid(by_itk.shape, self.qform)
        if (qform.axes * sform.axes).sum(0).min() < math.cos(math.radians(45)):
            how = "qform and sform disagree on which way the axes run"
            return self.sform, [_disagreement(how, "sform")]
        how = "qform and sform disagree on where the voxels lie"
        if by_itk.matches(qform):
            return by_itk.affine, [_disagreement(how, "qform")]
        return self.sform, [_disagreement(how, "sform")]

    def check_is_whole(self, path: Path) -> None:
        """Raise one of `GZIP_ERRORS` for a truncated file, which ITK would fill with zeros."""
        with _open(path) as file:
            if file.seek(0, 2) < self.file_size:
                raise EOFError


def _open(path: Path) -> io.BufferedIOBase:
    return gzip.open(path, "rb") if path.suffix.lower() == ".gz" else path.open("rb")


def _disagreement(how: str, used: str) -> Finding:
    message = (
        f"The NIfTI header's {how}. Used the {used}. Check the side and the voxel size; a viewer "
        "may place the scan otherwise."
    )
    return Finding(FindingKind.TRANSFORMS_DISAGREE, message)


def _qform(quaternion: Array, offset: Array, pixdim: Array) -> Array:
    """The header leaves out the quaternion's real part, and `pixdim[0]` = -1 flips the slices."""
    quaternion = np.nan_to_num(quaternion, posinf=0, neginf=0)
    rest = 1 - quaternion @ quaternion
    real = math.sqrt(rest) if rest > 1e-7 else 0  # as niftilib rounds a half turn
    steps = np.where(np.abs(pixdim[1:]) > 0, np.abs(pixdim[1:]), 1)
    steps[2] *= -1 if pixdim[0] < 0 else 1
    matrix = np.eye(4)
    matrix[:3] = np.column_stack(
        [Rotation.from_quat([*quaternion, real]).as_matrix() * steps, offset]
    )
    return matrix


def _squared(matrix: Array, path: Path) -> Array:
    """The nearest matrix with square axes, which must be so near as not to distort the knee."""
    grid = Grid((1, 1, 1), matrix)
    if np.abs(grid.axes.T @ grid.axes - np.eye(3)).max() > math.radians(MOST_SKEW):
        raise KneeCartError(
            f"The axes in the header of {path} are skewed by over {MOST_SKEW} degree."
        )
    return with_square_axes(grid).affine


def with_square_axes(grid: Grid) -> Grid:
    """The nearest grid whose axes are at right angles, by polar decomposition."""
    left, _, right = np.linalg.svd(grid.axes)
    affine = grid.affine.copy()
    affine[:3, :3] = left @ right * grid.spacing[::-1]
    return Grid(grid.shape, affine)
