"""NRRD, NIfTI and MetaImage files."""

import math
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.volume import Grid, Volume
from kneecart.io.atomic import atomic_write, for_library
from kneecart.io.nifti import GZIP_ERRORS, NiftiHeader, with_square_axes
from kneecart.labels.findings import Finding, FindingKind

READ_ENDINGS = (".seg.nrrd", ".nrrd", ".nhdr", ".nii.gz", ".nii", ".mha", ".mhd")
WRITE_ENDINGS = (".seg.nrrd", ".nrrd", ".nii.gz", ".nii", ".mha")
MAX_VOXELS = 500_000_000
MOST_DISPLACED = 0.25  # voxels, by which making a grid's axes square may move its corners
ORIENTATION_FIELDS = rb"(?im)^(space directions:|(TransformMatrix|Orientation|Rotation) *=)"
NO_ORIENTATION = Finding(
    FindingKind.NO_ORIENTATION,
    "The file states no orientation. Its axes were taken to run to the left, the back and the "
    "head. It may be mirrored, so its anatomy cannot tell the side.",
)


def ending_of(path: Path) -> str:
    """The image format's ending in lower case, or an empty string."""
    return next((ending for ending in READ_ENDINGS if path.name.lower().endswith(ending)), "")


def stem_of(path: Path) -> str:
    """The name without the image format's ending."""
    return path.name[: len(path.name) - len(ending_of(path))]


def check_voxel_count(count: int, path: Path) -> None:
    """Refuse, from the header alone, what would not fit in memory."""
    if count > MAX_VOXELS:
        raise KneeCartError(f"{path} has {count:,} voxels; the limit is {MAX_VOXELS:,}.")


def read_image(path: Path) -> sitk.Image:
    """Read a file of any dimension and pixel type, or say what is wrong with it.

    Unlike SimpleITK alone, this refuses a truncated NIfTI file, accepts one whose axes are skewed
    only by rounding, and does not follow a stale qform.
    """
    return read_image_and_findings(path)[0]


def read_image_and_findings(path: Path) -> tuple[sitk.Image, list[Finding]]:
    """As `read_image`, with a finding if the header states no geometry, or two."""
    if not path.is_file():
        raise KneeCartError(f"The file {path} does not exist.")
    if ending_of(path).startswith(".nii"):
        return _read_nifti(path)
    with for_library(path) as name:
        image = _read(name, path)
    with path.open("rb") as file:
        oriented = re.search(ORIENTATION_FIELDS, file.read(100_000))
    return image, [] if oriented else [NO_ORIENTATION]


def _read_nifti(path: Path) -> tuple[sitk.Image, list[Finding]]:
    header = NiftiHeader.read(path)
    with _without_twin(path) as alone, for_library(alone) as name:
        try:
            image = _read(name, path, header)
        except KneeCartError as error:
            if "orthonormal" not in str(error.__cause__):
                raise
            with _skew_allowed():
                image = _read(name, path, header)
    if header.qform is None and header.sform is None:
        return image, [NO_ORIENTATION]
    if (dimension := image.GetDimension()) < 3:
        return image, []
    direction = np.reshape(image.GetDirection(), (dimension, dimension))
    as_read = np.eye(4)
    as_read[:3, :3] = direction[:3, :3] * image.GetSpacing()[:3]
    as_read[:3, 3] = image.GetOrigin()[:3]
    shape = image.GetSize()[2::-1]
    affine, findings = header.choose_transform(Grid(shape, as_read))
    if affine is not as_read:
        grid = Grid(shape, affine)
        direction[:3, :3] = grid.axes
        image.SetDirection(direction.ravel().tolist())
        image.SetSpacing([*grid.spacing[::-1], *image.GetSpacing()[3:]])
        image.SetOrigin([*affine[:3, 3], *image.GetOrigin()[3:]])
    return image, findings


@contextmanager
def _without_twin(path: Path) -> Iterator[Path]:
    """Asked for `knee.nii.gz`, ITK takes the voxels of a `knee.nii` beside it. So copy it away."""
    if ending_of(path) != ".nii.gz" or not path.with_suffix("").exists():
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        yield shutil.copyfile(path, Path(folder, "alone.nii.gz"))


@contextmanager
def _skew_allowed() -> Iterator[None]:
    """ITK refuses the slightest skew in a NIfTI file, unless this is set."""
    name = "ITK_NIFTI_SFORM_PERMISSIVE"
    before = os.environ.get(name)
    os.environ[name] = "1"
    try:
        yield
    finally:
        os.environ.pop(name, None)
        os.environ.update({} if before is None else {name: before})


def _read(name: str, path: Path, nifti: NiftiHeader | None = None) -> sitk.Image:
    reader = sitk.ImageFileReader()
    reader.SetFileName(name)
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        raise KneeCartError(f"The header of {path} is damaged, or it is not an image.") from error
    check_voxel_count(math.prod(reader.GetSize()) * reader.GetNumberOfComponents(), path)
    try:
        if nifti:
            nifti.check_is_whole(path)
        return reader.Execute()
    except (RuntimeError, *GZIP_ERRORS) as error:
        raise KneeCartError(
            f"{path} is truncated or damaged: its voxels cannot be read."
        ) from error


def detached_data(path: Path) -> list[Path]:
    """The files that hold the voxels of a `.mhd` or `.nhdr` header. Other formats have none."""
    if ending_of(path) not in (".mhd", ".nhdr"):
        return []
    names = re.findall(rb"(?im)^(?:ElementDataFile *=|data ?file:) *(.+?)\s*$", path.read_bytes())
    return [file for name in names if (file := path.parent / os.fsdecode(name)).is_file()]


def check_output(path: Path, *, endings: tuple[str, ...] = WRITE_ENDINGS) -> None:
    """Refuse an output that has none of the `endings`, before any work is done."""
    if not path.name.endswith(endings):
        raise UsageError(f"The output {path} must end in one of {', '.join(endings)}.")


def check_format_holds(grid: Grid, path: Path) -> None:
    """Refuse to write a sheared grid as NIfTI, where ITK would make its axes square."""
    if ending_of(path).startswith(".nii"):
        moved = np.abs(grid.indices(with_square_axes(grid).corners) - grid.indices(grid.corners))
        if moved.max() > MOST_DISPLACED:
            raise KneeCartError(
                f"The scan's slices are stacked at a slant, so {path} would not lie on its voxels. "
                "Write a .seg.nrrd, .nrrd or .mha file."
            )


def write_volume(volume: Volume, path: Path, header: Mapping[str, str] | None = None) -> None:
    """Write a volume, compressed, in the format that the path's ending names.

    `header` holds further fields for NRRD and MetaImage; NIfTI has no room for them.
    """
    check_output(path)
    check_format_holds(volume.grid, path)
    image = volume.to_sitk()
    for key, value in (header or {}).items():
        image.SetMetaData(key, value)
    with atomic_write(path) as draft, for_library(draft) as name:
        try:
            sitk.WriteImage(image, name, useCompression=True, compressionLevel=2)
            # ITK does not notice if the disk fills up during the last bytes.
            written = sitk.GetArrayViewFromImage(image)
            if ending_of(path).startswith(".nii"):  # it writes NaN there, but reads it as 0
                written = np.nan_to_num(written, posinf=0, neginf=0)
            read = sitk.GetArrayViewFromImage(back := read_image(draft))
            if not np.array_equal(read, written, equal_nan=written.dtype.kind == "f"):
                raise RuntimeError(back.GetSize())
        except (RuntimeError, KneeCartError) as error:
            raise OSError("the disk is full or not writable") from error
