"""A case's maps in its folder: as they were measured, on the segmentation and cut to the joint."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from kneecart.errors import KneeCartError
from kneecart.io.images import stem_of, write_volume
from kneecart.io.seals import was_sealed
from kneecart.workflows.batch.cases import ListedMap
from kneecart.workflows.batch.records import Record, digest_of

if TYPE_CHECKING:
    from kneecart.workflows.measure.result import Measurement

PREFIX, ENDING = "map_", ".nrrd"


def map_file(folder: Path, name: str) -> Path:
    """Where a case keeps the map of this name."""
    return folder / f"{PREFIX}{name}{ENDING}"


def saved_maps(folder: Path) -> dict[str, Path]:
    """The maps that a run has left in a case's folder, by name. A user's own files are none."""
    files = sorted(folder.glob(f"{PREFIX}*{ENDING}"))
    return {stem_of(file).removeprefix(PREFIX): file for file in files if was_sealed(file)}


def maps_recipe(echoes: Iterable[Path], listed: Iterable[ListedMap], known: Record) -> list[object]:
    """All that a case's maps depend on beside its scan. `known` is as for `digest_of`."""

    def digest(path: Path) -> str | None:
        with suppress(KneeCartError):  # a finding will name the fault
            return digest_of(path, known)
        return None

    of_list = ([m.name, m.series, m.times, *(digest(Path(p)) for p in m.paths)] for m in listed)
    return [*map(digest, echoes), *of_list]


def save_maps(result: "Measurement", folder: Path) -> None:
    """Write each map of a measurement, in the patient's space."""
    for overlay in result.overlays:
        write_volume(overlay.values.moved(result.to_patient), map_file(folder, overlay.name))
