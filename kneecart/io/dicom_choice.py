"""Choose the frames of one volume among a folder's series, kinds of image and echoes.

Every choice is named in a finding. What the headers do not settle is left to the user.
"""

from collections.abc import Hashable
from itertools import product
from pathlib import Path

import numpy as np
from scipy.spatial import distance

from kneecart.errors import KneeCartError
from kneecart.io.dicom_frames import IMAGE_KINDS, NOT_MAGNITUDE, SAME_PLACE, Frame, group_by
from kneecart.labels.findings import Finding, FindingKind

LARGEST_LOCALISER = 7  # slices


def choose_acquisition(
    frames: list[Frame], series: str | None, path: Path
) -> tuple[list[Frame], list[Finding]]:
    """All frames of the one acquisition that `series` names, or of the only one that is a scan."""
    volumes = volume_acquisitions(frames, path)
    matching = volumes if series is None else named_acquisitions(volumes, str(series).strip())
    if len(matching) != 1:
        problem = "several series" if matching else f"no series {series}"
        raise KneeCartError(
            f"{path} holds {problem}. Give one's own folder, or its number, UID or description as "
            f"`series`:{list_acquisitions(volumes)}"
        )
    chosen, others = matching[0], len(frames) - len(matching[0])
    if not others:
        return chosen, []
    name = f"series {chosen[0].series_number or 'without a number'}"
    name += f" ({chosen[0].description})" if chosen[0].description else ""
    why = "the only 3-D magnitude scan" if series is None else "as asked"
    message = f"Used {name}, {why}, and passed over {others} of the {len(frames)} images."
    return chosen, [Finding(FindingKind.IMAGE_CHOSEN, message)]


def volume_acquisitions(frames: list[Frame], path: Path) -> list[list[Frame]]:
    """The frames of each acquisition that has magnitude images, and is no localiser."""
    acquisitions = _find_acquisitions(frames)
    usable = [a for a in acquisitions if any(f.kind not in NOT_MAGNITUDE for f in a)]
    if not usable:
        raise KneeCartError(f"{path} holds only {frames[0].kind} images. Give the magnitude ones.")
    # Localisers and screenshots of a few slices are no competition for a volume.
    return [a for a in usable if len({f.position for f in a}) > LARGEST_LOCALISER] or usable


def list_acquisitions(acquisitions: list[list[Frame]]) -> str:
    """A line for each, from which the user can choose."""
    return "".join(
        f"\n  {a[0].series_number or '-'}: {a[0].description or 'no description'}, {len(a)} "
        f"images, " + (f"UID {a[0].series}" if a[0].series else f"in {a[0].file.parent}")
        for a in acquisitions
    )


def choose_kind(frames: list[Frame]) -> tuple[list[Frame], list[Finding]]:
    """The frames that show cartilage best: the magnitude, or of a Dixon scan the water image."""
    best, *others = (kind for kind in IMAGE_KINDS if any(f.kind == kind for f in frames))
    if not others:
        return frames, []
    message = f"Used the {best} images, and passed over these: {', '.join(others)}."
    return [f for f in frames if f.kind == best], [Finding(FindingKind.IMAGE_CHOSEN, message)]


def choose_echo(frames: list[Frame], path: Path) -> tuple[list[Frame], list[Finding]]:
    """The frames of the shortest echo."""
    first, *later = split_echoes(frames)
    if not later:
        return first, []
    if len(first) < max(map(len, later)):
        raise KneeCartError(f"A slice is missing in {path}: the first echo has fewer than another.")
    time = f" (TE {first[0].echo[0]:g} ms)" if first[0].echo[0] else ""
    message = f"Used the first of {1 + len(later)} echoes{time}."
    if first[0].echo == later[0][0].echo:
        message += " Only their instance numbers tell them apart."
    return first, [Finding(FindingKind.FIRST_ECHO, message)]


def named_acquisitions(acquisitions: list[list[Frame]], series: str) -> list[list[Frame]]:
    """The frames with this UID or number, or else this description, or else a part of it."""

    def has_id(frame: Frame) -> bool:
        number = frame.series_number
        same_number = (
            series.isdecimal() and number.isdecimal() and series.lstrip("0") == number.lstrip("0")
        )
        return same_number or series in (frame.series, number)

    by_id = [own for a in acquisitions if (own := [frame for frame in a if has_id(frame)])]
    if by_id or series.isdecimal():
        return [own for own in by_id if any(f.kind not in NOT_MAGNITUDE for f in own)]
    exact = [a for a in acquisitions if series.lower() == a[0].description.lower()]
    return exact or [a for a in acquisitions if series.lower() in a[0].description.lower()]


def _series_of(frame: Frame) -> Hashable:
    """What the frames of one series share. Without its UID, that includes their folder."""
    name = frame.series or (frame.description, frame.reference, frame.sequence, frame.file.parent)
    return frame.visit, frame.study, frame.series_number, name


def _are_parallel(first: Frame, second: Frame) -> bool:
    return first.shape == second.shape and np.allclose(
        first.orientation + first.spacing, second.orientation + second.spacing, atol=2e-3
    )


def _find_acquisitions(frames: list[Frame]) -> list[list[Frame]]:
    """Stacks of parallel slices. Some exports give each echo a series of its own: join those."""
    stacks: list[list[Frame]] = []
    for series in group_by(frames, _series_of):
        start = len(stacks)
        for frame in series:
            stack = next((s for s in stacks[start:] if _are_parallel(s[0], frame)), [])
            if not stack:
                stacks.append(stack)
            stack.append(frame)
    joined: list[list[Frame]] = []
    for stack in stacks:
        earlier = next((other for other in joined if are_echoes(other, stack)), None)
        if earlier is None:
            joined.append(stack)
        else:
            earlier += stack
    return joined


def are_echoes(first: list[Frame], second: list[Frame]) -> bool:
    """Whether two stacks are different echoes of one acquisition, by their headers and places."""
    echoes = [{frame.echo: frame for frame in stack}.values() for stack in (first, second)]
    if not all(may_be_echoes(a, b) for a, b in product(*echoes)):
        return False
    positions = ([frame.position for frame in stack] for stack in (first, second))
    return bool(distance.cdist(*positions).min() < SAME_PLACE)


def may_be_echoes(a: Frame, b: Frame) -> bool:
    """Whether the headers of two slices state different echoes of one acquisition.

    Nothing may speak against it, and something must speak for it. Tags that are blank do not:
    anonymised scans of two sequences, knees or people agree in those.
    """
    shared = ("visit", "reference", "description", "sequence")
    if not _are_parallel(a, b) or any(getattr(a, name) != getattr(b, name) for name in shared):
        return False
    # An anonymiser may give each folder a study of its own, and keep the frame of reference.
    if a.study != b.study and not a.reference:
        return False
    other_time, other_number = (0 != x != y != 0 for x, y in zip(a.echo, b.echo, strict=True))
    one_series = a.series == b.series != "" or a.series_number == b.series_number != ""
    named_alike = one_series or a.description or (a.reference and other_number)
    return bool(named_alike and (other_time or other_number))


def split_echoes(frames: list[Frame]) -> list[list[Frame]]:
    """The frames of each echo, the shortest first."""
    echoes = group_by(sorted(frames, key=lambda f: (f.echo, f.order)), lambda frame: frame.echo)
    if len(echoes) > 1 or not frames[0].series:
        return echoes
    # Some exports give all echoes of a series one number and time. Their order tells them apart.
    places = group_by(echoes[0], lambda frame: frame.position)
    if len({len(place) for place in places}) > 1 or len({f.order for f in frames}) < len(frames):
        return echoes
    return [list(echo) for echo in zip(*places, strict=True)]
