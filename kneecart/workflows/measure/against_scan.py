"""Hold a user's labels against their scan: check them, crop them, and add the bones they lack."""

import numpy as np

from kneecart.anatomy.limits import structure_volumes
from kneecart.errors import Cancelled, KneeCartError
from kneecart.image.orientation import Side, Turn
from kneecart.image.resample import resample
from kneecart.image.volume import Volume, bounding_box, mask_of
from kneecart.io.label_files import on_grid
from kneecart.io.scan import Scan
from kneecart.labels.findings import Finding, FindingKind
from kneecart.labels.schemes import TC
from kneecart.labels.structures import BONES, MENISCI, PLATES, PLATES_OF, STRUCTURES, TIBIA
from kneecart.progress import Progress
from kneecart.quality.padding import unpadded_box
from kneecart.quality.plausibility import check_result
from kneecart.quality.preprocessing import preprocess_signal
from kneecart.workflows.segment.result import Labelled, Segmentation


def check_overlap(labels: Volume, scan: Scan) -> None:
    """Refuse labels that do not lie in the scan."""
    indices = scan.volume.grid.indices(labels.downsample(2).points_of(*STRUCTURES, TC))
    if len(indices) and ((indices < -1) | (indices > scan.volume.grid.shape)).any(1).mean() > 0.05:
        raise KneeCartError("The labels lie outside the scan: they belong to another one.")


def without_padding(labels: Volume, source: Labelled, scan: Scan | None) -> Volume:
    """Crop the labels to what the scan shows, so that its true edges are those of their grid."""
    if scan and scan.volume.grid.matches(labels.grid):
        shown = labels.crop(unpadded_box(scan.volume.array))
    else:
        shown = labels.crop(source.field_of_view) if isinstance(source, Segmentation) else labels
    return shown if np.count_nonzero(shown.array) == np.count_nonzero(labels.array) else labels


def add_missing_bones(
    labels: Volume, scan: Scan, side: Side, progress: Progress
) -> tuple[Volume, tuple[Finding, ...]]:
    """Let `auto` find each bone whose cartilage or menisci are labelled without it."""
    plates = PLATES_OF | {TIBIA: (*PLATES_OF[TIBIA], TC, *MENISCI)}
    missing = [
        b
        for b in BONES
        if mask_of(labels.array, *plates[b]).any() and not (labels.array == b).any()
    ]
    if not missing:
        return labels, ()
    labels = on_grid(labels, scan.volume.grid, "The label map", "the scan")
    from kneecart.workflows.segment.road import segment  # noqa: PLC0415 - seldom needed

    try:
        found = segment(scan, side=side, progress=progress).labels.array
    except Cancelled:
        raise
    except KneeCartError as error:
        return labels, (
            Finding(FindingKind.NO_BONES_FOUND, f"'auto' could not add the bones. {error}"),
        )
    bones = np.where(mask_of(found, *missing) & (labels.array == 0), found, labels.array)
    names = ", ".join(STRUCTURES[bone].name for bone in missing)
    return labels.with_array(bones), (
        Finding(FindingKind.BONES_FROM_AUTO, f"These bones were found by 'auto': {names}."),
    )


def check_labels(labels: Volume, scan: Scan | None, side: Side) -> list[Finding]:
    """Run the plausibility checks of `segment` on labels from anywhere, without refusing any."""
    present = np.flatnonzero(structure_volumes(labels)).tolist()
    outlined = {STRUCTURES[label].bone for label in present if label in PLATES}
    structures = tuple(
        label
        for label, structure in STRUCTURES.items()
        if label in present or (label in PLATES and structure.bone in outlined)
    )
    image = labels.with_array(np.broadcast_to(np.uint8(1), labels.grid.shape))
    if scan:
        signal = Turn.of(scan.volume.grid, side).view(preprocess_signal(scan.volume)[0])
        image = resample(signal, labels.grid, nearest=True)
    try:
        findings = check_result(labels, structures, image)
    except KneeCartError:
        return [
            Finding(
                FindingKind.IMPLAUSIBLE, "The labels do not have the shapes and sizes of a knee."
            )
        ]
    # Slicer may crop a segmentation to its voxels, and then the edge of the labels says nothing.
    whole = labels.array[bounding_box(labels.array > 0)].size < labels.array.size
    whole |= scan is not None and scan.volume.array.size == labels.array.size
    return [finding for finding in findings if whole or finding.kind != FindingKind.CUT_OFF]
