"""One volume from DICOM files: choose the series and the echo, and stack the slices."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Volume
from kneecart.io.dicom_frames import Frame, read_frames, read_pixels
from kneecart.io.images import check_voxel_count
from kneecart.io.scan import Scan
from kneecart.labels.findings import Finding, FindingKind

SAME_PLACE = 0.02  # mm
T = TypeVar("T")


def read_dicom(path: Path, series: str | None = None) -> Scan:
    """Read one volume from a folder with its subfolders, or from one multi-frame file.

    Slices are ordered by their positions, never by their names. Of several echoes the first is
    taken, with a finding that says so. A missing or repeated slice is refused. `series` is a series
    number, UID or part of a description, for a folder that holds several.
    """
    files = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
    frames = read_frames(files)
    if not frames:
        raise KneeCartError(
            f"{path} holds no DICOM image, and is no NRRD, NIfTI or MetaImage file."
        )
    echoes = _split_echoes(_choose_series(_find_acquisitions(frames), series, path))
    first = sorted(echoes[0], key=_depth)
    check_voxel_count(len(first) * first[0].shape[0] * first[0].shape[1], path)
    affine = _stack_affine(first, path)
    if len(first) < max(map(len, echoes)):
        raise KneeCartError(f"A slice is missing in {path}: the first echo has fewer than another.")
    pixels: dict[Frame, Array] = {}
    for group in _group_by(first, lambda frame: frame.file):
        pixels.update(zip(group, read_pixels(group[0].file, group), strict=True))
    findings = []
    if len(echoes) > 1:
        time = f" (TE {first[0].echo[0]:g} ms)" if first[0].echo[0] else ""
        findings.append(
            Finding(FindingKind.FIRST_ECHO, f"Used the first of {len(echoes)} echoes{time}.")
        )
    volume = Volume(np.stack([pixels[frame] for frame in first]), affine)
    return Scan(
        volume, first[0].side, tuple(findings), tuple(dict.fromkeys(frame.file for frame in first))
    )


def _group_by(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _depth(frame: Frame) -> float:
    """The frame's position along its own normal, in mm."""
    return float(np.cross(frame.orientation[:3], frame.orientation[3:]) @ frame.position)


def _are_parallel(first: Frame, second: Frame) -> bool:
    return first.shape == second.shape and np.allclose(
        first.orientation + first.spacing, second.orientation + second.spacing, atol=2e-3
    )


def _find_acquisitions(frames: list[Frame]) -> list[list[Frame]]:
    """Stacks of parallel slices. Some exports give each echo a series of its own: join those."""
    stacks: list[list[Frame]] = []
    for frame in frames:
        stack = next(
            (s for s in stacks if s[0].series == frame.series and _are_parallel(s[0], frame)), []
        )
        if not stack:
            stacks.append(stack)
        stack.append(frame)
    joined: list[list[Frame]] = []
    for stack in stacks:
        earlier = next((other for other in joined if _are_echoes(other, stack)), None)
        if earlier is None:
            joined.append(stack)
        else:
            earlier += stack
    return joined


def _are_echoes(first: list[Frame], second: list[Frame]) -> bool:
    """Whether two stacks are different echoes of one acquisition."""
    a, b = min(first, key=_depth), min(second, key=_depth)
    same_place = np.allclose(a.position, b.position, atol=SAME_PLACE)
    return (
        _are_parallel(a, b)
        and (a.reference, a.description) == (b.reference, b.description)
        and (same_place or a.series_number == b.series_number != "")
        and not {frame.echo for frame in first} & {frame.echo for frame in second}
    )


def _choose_series(acquisitions: list[list[Frame]], series: str | None, path: Path) -> list[Frame]:
    # Localisers and screenshots of a few slices are no competition for a volume.
    volumes = [a for a in acquisitions if len({f.position for f in a}) > 7] or acquisitions
    matching = volumes
    if series is not None:
        matching = [a for a in volumes if any(series in (f.series, f.series_number) for f in a)]
        named = [a for a in volumes if series.lower() in a[0].description.lower()]
        matching = matching or ([] if series.isdecimal() else named)
    if len(matching) == 1:
        return matching[0]
    listing = "".join(
        f"\n  {a[0].series_number or '-'}: {a[0].description or 'no description'}, "
        f"{len(a)} images, UID {a[0].series}"
        for a in volumes
    )
    problem = "several series" if matching else f"no series {series}"
    raise KneeCartError(
        f"{path} holds {problem}. Give one's own folder, or its number, UID or description as "
        f"`series`:{listing}"
    )


def _split_echoes(frames: list[Frame]) -> list[list[Frame]]:
    """The frames of each echo, the shortest first."""
    echoes = _group_by(sorted(frames, key=lambda f: (f.echo, f.order)), lambda frame: frame.echo)
    if len(echoes) > 1:
        return echoes
    # Some exports give all echoes one number and time. Their order then tells them apart.
    places = _group_by(echoes[0], lambda frame: frame.position)
    if len({len(place) for place in places}) > 1 or len({f.order for f in frames}) < len(frames):
        return echoes
    return [list(echo) for echo in zip(*places, strict=True)]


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
