"""`kneecart.correct`: read labels, scan and points, correct, and write the labels back."""

from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.volume import Array, Box, Grid, Volume, bounding_box
from kneecart.io.label_files import read_labels
from kneecart.io.label_forms import FOREIGN, LabelForm
from kneecart.io.markups import given_points
from kneecart.io.overwriting import check_outputs, input_paths
from kneecart.io.scan_files import ScanSource, read_scan
from kneecart.labels.correction.correcting import CONTEXT, correct_labels
from kneecart.labels.correction.points import KINDS, Point, numbered_points, report_missed_points
from kneecart.labels.findings import FindingKind, merge_findings
from kneecart.labels.schemes import TC
from kneecart.labels.structures import STRUCTURES
from kneecart.labels.verdicts import started_reviews
from kneecart.progress import Progress, silent, subprogress
from kneecart.workflows.correct.result import Correction
from kneecart.workflows.segment.outputs import check_output_suits_scan, label_files
from kneecart.workflows.segment.result import Labelled, Segmentation

Points: TypeAlias = Path | str | ArrayLike | None
MOST_POINTS = 500


def correct(
    labels: Labelled,
    output: Path | str | None = None,
    *,
    image: ScanSource,
    surface: Points = None,
    bone: Points = None,
    bare: Points = None,
    series: str | None = None,
    scheme: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Correction:
    """Move a knee's outlines through points. No voxel further than 12 mm from a point changes.

    Points are a `.mrk.json` file, or rows of x, y and z in LPS mm. Those of `bone` are applied
    first, then those of `surface`, then those of `bare`.

    Args:
        labels: A label map as a path, a `SimpleITK.Image` or a `Volume`, or a verb's result.
        output: Where to write the labels, as `Correction.save` does.
        image: The labels' scan, whose edges the outlines follow. It may have another grid.
        surface: Points through which the cartilage's surface passes.
        bone: Points through which the bone's surface passes.
        bare: Points at which the bone has no cartilage.
        series: Which series of `image` to read, where a DICOM folder holds several.
        scheme: The labels' numbering, such as `oai-zib` or `1=FC,2=TC`. Named segments need none.
        overwrite: Whether to replace an output that was edited, or is not ours.
        progress: Called with the share done and what is being done.

    """
    inputs = input_paths(labels, image, surface, bone, bare)
    inputs += labels.inputs if isinstance(labels, Correction) else ()
    if output:
        check_outputs(*label_files(Path(output)), inputs=inputs, overwrite=overwrite)
    points = _read_points(bone, surface, bare)

    progress(0, "Reading the scan and the labels")
    scan = read_scan(image, series)
    if isinstance(labels, Segmentation):
        labels = replace(labels.label_map, side=labels.side)
    before = read_labels(labels, scheme, scan)
    if isinstance(labels, Correction):
        form = labels.form
    else:
        form = LabelForm.read(labels, before, scheme, scan)
    if output and Path(output).suffix == ".dcm":
        check_output_suits_scan(Path(output), scan)

    # A mask may be cropped to its voxels, and must then be able to grow.
    padding = _room_around(points, before.volume.grid, scan.volume.grid)
    old, form = _padded(before.volume, padding), replace(form, values=_padded(form.values, padding))
    old.array[form.foreign() & (old.array == 0)] = FOREIGN
    new, changes = correct_labels(old, scan.volume, points, subprogress(progress, 0.3, 0.9))
    for change in changes:
        form.relabel(change.box, change.old, change.new)
    missed = report_missed_points(new, points)
    amounts = _amounts(old, new)
    new.array[new.array == FOREIGN] = 0
    box = _used_box(new.array, padding)

    of_labels = (f for f in before.findings if f.kind != FindingKind.POINTS_MISSED)
    result = Correction(
        new.crop(box), before.expressible, before.method, before.doubts, before.side,
        findings=merge_findings(scan.findings, of_labels, missed), reviews=started_reviews(before),
        changes=amounts, form=replace(form, values=form.values.crop(box)), scan=scan, inputs=inputs,
    )  # fmt: skip
    if output:
        progress(0.9, "Writing the labels")
        result.save(output, overwrite=overwrite)
    return result


def _read_points(bone: Points, surface: Points, bare: Points) -> list[Point]:
    points = []
    for kind, source in zip(KINDS, (bone, surface, bare), strict=True):
        points += numbered_points(kind, None if source is None else given_points(kind, source))
    if not points:
        raise UsageError(
            "There is no point to correct by. Give some as `surface`, `bone` or `bare`."
        )
    if len(points) > MOST_POINTS:
        raise KneeCartError(f"There are {len(points)} points; the limit is {MOST_POINTS}.")
    return points


def _room_around(points: list[Point], grid: Grid, scan: Grid) -> Array:
    """The voxels `(3, 2)` that a grid lacks at each end, of the scan around the points."""
    corners = grid.indices(scan.corners)
    places, reach = grid.indices([point.position for point in points]), CONTEXT / grid.spacing
    low, high = (
        np.clip(end, corners.min(0), corners.max(0))
        for end in (places.min(0) - reach, places.max(0) + reach)
    )
    lacking = np.column_stack([-low, high - grid.shape + 1])
    return np.clip(lacking.round(), 0, 2 * reach[:, None]).astype(int)


def _padded(volume: Volume, padding: Array) -> Volume:
    """A copy with empty voxels around it. A fourth axis stays as it is."""
    affine = volume.affine.copy()
    affine[:3, 3] = volume.grid.points(-padding[:, 0])
    return Volume(np.pad(volume.array, [*padding, (0, 0)][: volume.array.ndim]), affine)


def _used_box(labels: Array, padding: Array) -> Box:
    """The array as it was before the padding, and what the labels have since grown into."""
    used = labels > 0
    used[tuple(slice(a, n - b) for (a, b), n in zip(padding, used.shape, strict=True))] = True
    return bounding_box(used)


def _amounts(old: Volume, new: Volume) -> dict[str, tuple[float, float]]:
    changed = old.array != new.array
    gained, lost = (
        np.bincount(labels.array[changed], minlength=TC + 1) * old.grid.voxel_volume
        for labels in (new, old)
    )
    keys = {label: structure.key for label, structure in STRUCTURES.items()} | {TC: "TC"}
    return {
        key: (float(gained[label]), float(lost[label]))
        for label, key in keys.items()
        if gained[label] or lost[label]
    }
