"""Notice the slices whose loss leaves an even stack: those at its ends, or every second one."""

import re
from pathlib import Path

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.io.dicom_files import is_broken_off
from kneecart.io.dicom_frames import Frame
from kneecart.labels.findings import Finding, FindingKind

DICOM_ENDINGS = (".dcm", ".ima")
WIDE_GAP = 1.6  # slice thicknesses from centre to centre; scanners' usual gaps give up to 1.3
SAME_SPACING = 0.03  # relative; the tag is often rounded to two digits


def check_copy_is_whole(stack: list[Frame], unread: set[Path]) -> None:
    """Refuse a stack if, of the files that gave no frame, one is a stump named like its slices."""
    folders, series = {f.file.parent for f in stack}, {f.series for f in stack}
    patterns = {_name_pattern(frame.file) for frame in stack}
    stumps = [
        file
        for file in sorted(unread)
        if file.parent in folders
        and not file.name.startswith(".")
        and (_name_pattern(file) in patterns or file.suffix.lower() in DICOM_ENDINGS)
        and is_broken_off(file, series)
    ]
    if stumps:
        more = f", like {len(stumps) - 1} more beside it" if len(stumps) > 1 else ""
        raise KneeCartError(
            f"The DICOM file {stumps[0]} is truncated or empty{more}. Copy the series again."
        )


def _name_pattern(file: Path) -> str:
    """The name with any counter, UID or hexadecimal hash in it made alike."""
    return re.sub(r"(?i)[0-9a-f.-]*[0-9][0-9a-f.-]*", "#", file.name)


def spacing_findings(stack: list[Frame], images: int, step: float) -> list[Finding]:
    """Compare slices that lie `step` mm apart with what their headers say of the series.

    `images` counts the acquisition's frames of all echoes and kinds. Three things hint at slices
    that were left out: numbers that skip, slices far thinner than their distance, and a distance
    that is a multiple of the stated one. Each has innocent causes too, so it takes two.
    """
    first = stack[0]
    skip = np.abs(np.diff([frame.slice_number for frame in stack])).min()
    multiple = step / first.slice_spacing if first.slice_spacing else 1
    hints = {
        f"their numbers rise by {skip}": skip > images / len(stack),
        f"they are {first.thickness:.3g} mm thick": 0 < WIDE_GAP * first.thickness < step,
        f"their header states a spacing of {first.slice_spacing:.3g} mm": (
            multiple > 1.5 and abs(multiple / round(multiple) - 1) < SAME_SPACING
        ),
    }
    seen = [hint for hint, holds in hints.items() if holds]
    if len(seen) > 1:
        message = (
            f"Slices seem to be missing throughout the series: they lie {step:.3g} mm apart, but "
            f"{' and '.join(seen)}. Export the whole series again."
        )
        return [Finding(FindingKind.SLICES_MISSING, message)]
    findings = []
    # The count may include echoes that were exported elsewhere, which makes it a multiple.
    if images < first.images_in_acquisition and first.images_in_acquisition % len(stack):
        message = (
            f"The header counts {first.images_in_acquisition} images, and there are {images}: "
            "slices may be missing at an end of the series."
        )
        findings.append(Finding(FindingKind.SLICES_MISSING, message))
    if abs(multiple - 1) > SAME_SPACING:
        message = (
            f"Used the slices' positions, which are {step:.3g} mm apart, and not the header's "
            f"spacing between slices of {first.slice_spacing:.3g} mm."
        )
        findings.append(Finding(FindingKind.SPACING_CHOSEN, message))
    return findings
