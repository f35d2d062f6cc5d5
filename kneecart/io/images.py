"""NRRD, NIfTI and MetaImage files."""

import gzip
import math
import os
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.volume import Array, Volume
from kneecart.io.atomic import atomic_write, check_not_an_input, for_library

READ_ENDINGS = (".seg.nrrd", ".nrrd", ".nhdr", ".nii.gz", ".nii", ".mha", ".mhd")
WRITE_ENDINGS = (".seg.nrrd", ".nrrd", ".nii.gz", ".nii", ".mha")
MOST_SKEW = 1  # degrees
MAX_VOXELS = 500_000_000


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

    Unlike SimpleITK alone, this refuses a truncated NIfTI file, and accepts one whose axes are
    skewed only by rounding.
    """
    if not path.is_file():
        raise KneeCartError(f"The file {path} does not exist.")
    with for_library(path) as name:
        try:
            return _read(name, path)
        except RuntimeError as error:
            if "orthonormal" not in str(error):
                raise KneeCartError(
                    f"The header of {path} is damaged, or it is not an image."
                ) from error
        with _skew_allowed():
            try:
                image = _read(name, path)
            except RuntimeError as error:
                raise KneeCartError(f"The axes in the header of {path} are skewed.") from error
    # ITK's own repair can turn the axes, so take the square ones nearest to the header's.
    left, _, right = np.linalg.svd(_nifti_axes(image))
    direction = np.eye(image.GetDimension())
    direction[:3, :3] = left @ right
    image.SetDirection(direction.ravel().tolist())
    return image


@contextmanager
def _skew_allowed() -> Iterator[None]:
    """ITK refuses the slightest skew in a NIfTI file, unless this is set."""
    name, before = "ITK_NIFTI_SFORM_PERMISSIVE", dict(os.environ)
    os.environ[name] = "1"
    try:
        yield
    finally:
        del os.environ[name]
        os.environ.update({name: before[name]} if name in before else {})


def _read(name: str, path: Path) -> sitk.Image:
    reader = sitk.ImageFileReader()
    reader.SetFileName(name)
    reader.ReadImageInformation()
    check_voxel_count(math.prod(reader.GetSize()) * reader.GetNumberOfComponents(), path)
    try:
        if ending_of(path).startswith(".nii"):
            _check_nifti_axes(path, reader)
            _check_nifti_is_whole(path, reader)
        return reader.Execute()
    except (RuntimeError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise KneeCartError(
            f"{path} is truncated or damaged: its voxels cannot be read."
        ) from error


def _nifti_axes(header: sitk.Image | sitk.ImageFileReader) -> Array:
    axes = np.array([header.GetMetaData(f"srow_{axis}").split()[:3] for axis in "xyz"], float)
    return axes * [[-1], [-1], [1]] / np.maximum(np.linalg.norm(axes, axis=0), 1e-12)


def _check_nifti_axes(path: Path, reader: sitk.ImageFileReader) -> None:
    """Skewed axes are made square, which must not distort the knee."""
    if int(reader.GetMetaData("sform_code")) > 0 and (axes := _nifti_axes(reader)).any():
        skew = np.abs(axes.T @ axes - np.eye(3)).max()
        if skew > math.radians(MOST_SKEW):
            raise KneeCartError(
                f"The axes in the header of {path} are skewed by over {MOST_SKEW} degree."
            )


def detached_data(path: Path) -> list[Path]:
    """The files that hold the voxels of a `.mhd` or `.nhdr` header. Other formats have none."""
    if ending_of(path) not in (".mhd", ".nhdr"):
        return []
    names = re.findall(rb"(?im)^(?:ElementDataFile *=|data ?file:) *(.+?)\s*$", path.read_bytes())
    return [file for name in names if (file := path.parent / os.fsdecode(name)).is_file()]


def _check_nifti_is_whole(path: Path, reader: sitk.ImageFileReader) -> None:
    """ITK fills what a truncated NIfTI file lacks with zeros."""
    voxels = math.prod(reader.GetSize()) * reader.GetNumberOfComponents()
    needed = (
        float(reader.GetMetaData("vox_offset")) + voxels * int(reader.GetMetaData("bitpix")) / 8
    )
    with (gzip.open if ending_of(path) == ".nii.gz" else open)(path, "rb") as file:
        if file.seek(0, 2) < needed:
            raise EOFError


def check_output(path: Path, *inputs: object, endings: tuple[str, ...] = WRITE_ENDINGS) -> None:
    """Refuse an output that has none of the `endings` or is an input, before any work is done."""
    if not path.name.endswith(endings):
        raise UsageError(f"The output {path} must end in one of {', '.join(endings)}.")
    check_not_an_input(path, *inputs)


def write_volume(volume: Volume, path: Path, header: Mapping[str, str] | None = None) -> None:
    """Write a volume, compressed, in the format that the path's ending names.

    `header` holds further fields for NRRD and MetaImage; NIfTI has no room for them.
    """
    check_output(path)
    image = volume.to_sitk()
    for key, value in (header or {}).items():
        image.SetMetaData(key, value)
    with atomic_write(path) as draft, for_library(draft) as name:
        try:
            sitk.WriteImage(image, name, useCompression=True, compressionLevel=2)
            # ITK does not notice if the disk fills up during the last bytes.
            if not np.array_equal(
                sitk.GetArrayViewFromImage(back := read_image(draft)),
                sitk.GetArrayViewFromImage(image),
                True,
            ):
                raise RuntimeError(back.GetSize())
        except (RuntimeError, KneeCartError) as error:
            raise OSError("the disk is full or not writable") from error
