"""One volume from DICOM files: choose its frames, and stack them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Volume
from kneecart.io.dicom_choice import choose_acquisition, choose_echo, choose_kind
from kneecart.io.dicom_files import read_stored_values
from kneecart.io.dicom_frames import SAME_PLACE, Frame, group_by, read_frames
from kneecart.io.dicom_gaps import check_copy_is_whole, spacing_findings
from kneecart.io.images import check_voxel_count
from kneecart.io.scan import Scan


def read_dicom(path: Path, series: str | None = None) -> Scan:
    """Read one volume from a folder with its subfolders, or from one multi-frame file.

    Slices are ordered by their positions, never by their names. Of several kinds of image or
    echoes one is taken, with a finding that says which. A missing or repeated slice is refused.
    `series` is a series number, UID or part of a description, for a folder that holds several.
    """
    files = files_under(path)
    frames = read_frames(files, magnitude_only=False)
    if not frames:
        raise KneeCartError(
            f"{path} holds no DICOM image, and is no NRRD, NIfTI or MetaImage file."
        )
    acquisition, series_findings = choose_acquisition(frames, series, path)
    check_copy_is_whole(acquisition, set(files) - {frame.file for frame in frames})
    echoes, kind_findings = choose_kind(acquisition)
    echo, echo_findings = choose_echo(echoes, path)
    scan = stack_frames(echo, len(acquisition), path)
    findings = (*series_findings, *kind_findings, *echo_findings, *scan.findings)
    return replace(scan, findings=findings)


def files_under(path: Path) -> list[Path]:
    """The files in a folder and its subfolders, or the one file that `path` is."""
    return sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]


def stack_frames(echo: list[Frame], images: int, path: Path) -> Scan:
    """Read one echo's frames into a volume. `images` counts its acquisition's, of all echoes."""
    stack = sorted(echo, key=lambda frame: frame.depth)
    check_voxel_count(len(stack) * stack[0].shape[0] * stack[0].shape[1], path)
    affine = _stack_affine(stack, path)
    step = (stack[-1].depth - stack[0].depth) / (len(stack) - 1)
    findings = tuple(spacing_findings(stack, images, step))
    sources = tuple(dict.fromkeys(frame.file for frame in stack))
    timing = (stack[0].echo[0], *stack[0].sequence)
    return Scan(Volume(_stack_values(stack), affine), stack[0].side, findings, sources, timing)


def _stack_values(stack: list[Frame]) -> Array:
    """The frames' pixels, each rescaled by its own slope, with more signal as higher values."""
    values = np.empty((len(stack), *stack[0].shape), np.float32)
    for group in group_by(enumerate(stack), lambda numbered: numbered[1].file):
        stored = read_stored_values(group[0][1].file, [frame.index for _, frame in group])
        for (k, frame), pixels in zip(group, stored, strict=True):
            values[k] = pixels * np.float32(frame.rescale[0]) + np.float32(frame.rescale[1])
    if inverted := [k for k, frame in enumerate(stack) if frame.inverted]:
        values[inverted] = values[inverted].max() - values[inverted]
    return values


def _stack_affine(frames: list[Frame], path: Path) -> Array:
    """The 4 x 4 matrix from voxels to LPS mm of frames in order, which must be evenly spaced."""
    if len(frames) == 1:
        raise KneeCartError(f"{path} holds only one slice. Give the folder of a whole 3-D series.")
    positions = np.array([frame.position for frame in frames])
    gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    if gaps.min() < SAME_PLACE:
        twin = int(gaps.argmin())
        raise KneeCartError(
            f"A slice is repeated in {path}: {frames[twin].file.name} and "
            f"{frames[twin + 1].file.name} lie at the same position."
        )
    step = (positions[-1] - positions[0]) / (len(frames) - 1)
    even = positions[0] + np.arange(len(frames))[:, None] * step
    if np.abs(positions - even).max() > 0.1 * np.median(gaps):
        worst = int(np.abs(gaps - np.median(gaps)).argmax())
        raise KneeCartError(
            f"A slice is missing in {path}, or slices are uneven: {frames[worst].file.name} and "
            f"{frames[worst + 1].file.name} are {gaps[worst]:.3g} mm apart, "
            f"most {np.median(gaps):.3g} mm."
        )
    along_row, along_column = np.reshape(frames[0].orientation, (2, 3))
    normal = np.cross(along_row, along_column)
    if np.linalg.norm(np.cross(step, normal)) * len(frames) < SAME_PLACE:
        step = normal * (step @ normal)  # a skew this small is only the header's rounding
    affine = np.eye(4)
    rows, columns = frames[0].spacing
    affine[:3] = np.column_stack([along_row * columns, along_column * rows, step, positions[0]])
    return affine
