"""Check that a volume can be a scan of a knee, and clean its values."""

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.orientation import Turn
from kneecart.image.volume import Array, Grid, Volume, contiguous
from kneecart.labels.findings import Finding, FindingKind
from kneecart.quality.padding import pad_back, unpadded_box

MEASURABLE_SLICE = 2.0
"""The thickest slices, in mm, that cartilage thickness can be measured from."""

FEWEST_SLICES = 8
THINNEST_VIEW = 30.0  # mm
THICKEST_SLICE = 6.5  # mm, centre to centre: 5 mm slices with a gap
MOST_MISSING = 0.6
MOST_LABELS = 64


def preprocess_signal(volume: Volume) -> tuple[Array, list[Finding]]:
    """Finite float32 values from 0 to about 1, whatever the scanner's units and outliers.

    A constant border takes no part in the scaling, and becomes 0.
    """
    check_geometry(volume)
    box = unpadded_box(volume.array)
    values, findings = _scale_signal(volume.crop(box))
    check_geometry(volume.crop(box))
    return pad_back(volume.with_array(values), box, volume.grid).array, findings


def _scale_signal(scan: Volume) -> tuple[Array, list[Finding]]:
    # Laid out in memory as the upright knee will be, which then needs no second copy.
    turn, stored = Turn.of(scan.grid), scan.array
    values = turn.view_back(contiguous(turn.view(stored).array, np.float32))
    values = values.copy("K") if np.may_share_memory(values, stored) else values
    findings = []
    missing = ~np.isfinite(values) if stored.dtype.kind == "f" else np.zeros(1, bool)
    if np.count_nonzero(missing) > MOST_MISSING * values.size:
        raise KneeCartError("Most voxels of the scan are not numbers (NaN or infinite).")
    sampled = stored.flat[:: stored.size // 1_000_000 * 2 + 1].astype(np.float32)
    low, high = np.percentile(sampled[np.isfinite(sampled)], [0.1, 99.9]).astype(np.float32)
    _check_not_labels(values, sampled)
    if high <= low:
        raise KneeCartError("The volume is constant: it shows nothing to segment.")
    if missing.any():
        values[missing] = low
        message = f"{np.count_nonzero(missing):,} voxels were not numbers and count as no signal."
        findings.append(Finding(FindingKind.NOT_NUMBERS, message))
    values -= low
    values /= high - low
    np.clip(values, 0, 4, out=values)
    _check_not_noise(values)
    return values, findings


def check_geometry(volume: Volume) -> None:
    """Refuse a grid that cannot hold a knee."""
    shape, spacing = np.array(volume.grid.shape), volume.grid.spacing
    if shape.min() < FEWEST_SLICES:
        slices = "one slice" if shape.min() == 1 else f"{shape.min()} slices"
        raise KneeCartError(f"The scan has only {slices}; a 3-D scan of the whole knee is needed.")
    size = " x ".join(f"{mm:.3g}" for mm in spacing[::-1])
    if (shape * spacing).min() < THINNEST_VIEW:
        raise KneeCartError(
            f"With voxels of {size} mm the scan is only {(shape * spacing).min():.3g} mm across, "
            "too little for a knee. Check that the header's voxel size is in millimetres."
        )
    if spacing.max() > THICKEST_SLICE:
        raise KneeCartError(
            f"Voxels of {size} mm are too coarse; the limit is {THICKEST_SLICE} mm."
        )


def _check_not_labels(values: Array, sampled: Array) -> None:
    """A label map has few values, and within a structure a voxel mostly equals the next one."""
    count = len(np.unique(sampled[np.isfinite(sampled)]))
    if not 1 < count <= MOST_LABELS:
        return
    lines = np.moveaxis(values, int(np.argmax(values.shape)), -1)[::3, ::3]
    labelled = lines[..., 1:] > np.nanmin(sampled)
    if np.count_nonzero(labelled & (lines[..., 1:] == lines[..., :-1])) > 0.5 * labelled.sum():
        raise KneeCartError(
            f"This is a label map, not a scan: it holds only {count} different values. Give the "
            "MRI scan itself; label maps are for `measure`, or for a batch with `label_maps`."
        )


def _check_not_noise(values: Array) -> None:
    """In any picture, a voxel says something about those two further along."""
    lines = np.moveaxis(values, int(np.argmax(values.shape)), -1)[::7, ::7]
    if np.mean((lines[..., 2:] - lines[..., :-2]) ** 2) > 1.8 * lines.var():
        raise KneeCartError("No knee was found: the volume holds only noise.")


def thick_slices(grid: Grid) -> Finding | None:
    """The finding for a grid that does not support thickness."""
    thickest = grid.spacing.max()
    message = f"Slices of {thickest:.2g} mm are too thick to measure cartilage thickness from."
    return (
        Finding(FindingKind.THICK_SLICES, message) if thickest > MEASURABLE_SLICE + 0.01 else None
    )
