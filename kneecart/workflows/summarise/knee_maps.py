"""Read the single knees' maps of a study, many rows at a time."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from kneecart.anatomy.common_mesh import vertex_count
from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.morphometry.common_maps import in_regions
from kneecart.morphometry.regions import UNDIVIDED_REGIONS
from kneecart.progress import Progress
from kneecart.workflows.map_files import open_maps
from kneecart.workflows.result_files import MAP_ARCHIVE
from kneecart.workflows.summarise.study import Rows, Study

CHANGE = "_change"
NO_QUANTITY = ("region", "position")
REGION_VOTERS = 200  # knees; more would not move a border


@dataclass
class KneeMaps:
    """A study's stored maps. `folders` has those of the scans, by their rows."""

    study: Study
    folders: dict[int, Path]
    names: dict[str, None] = field(default_factory=dict)
    """The quantities that the files read so far hold, such as `thickness` and `T2_change`."""
    problems: dict[Path, str] = field(default_factory=dict)
    """Why a folder's maps could not be read."""
    subtracted: bool = False
    """Whether some change had no map of its own."""

    def __post_init__(self) -> None:
        scans = self.study.scans
        self._at_visit = {(scans.knees[n], scans.visits[n]): f for n, f in self.folders.items()}

    def stack(self, rows: Rows, chosen: Array, name: str, progress: Progress) -> Array:
        """Read one quantity of these rows, as `(rows, vertices)` with NaN for all that is lacking.

        The table has the last word: a region that it leaves empty is NaN, whatever the file says.
        """
        columns = {r: n for r in UNDIVIDED_REGIONS if (n := rows.table.index(r)) is not None}
        stack = np.full((len(chosen), vertex_count()), np.nan, np.float32)
        for number, row in enumerate(chosen):
            if number % 100 == 0:
                progress(number / len(chosen), "Reading the knees' maps")
            empty = [r for r, n in columns.items() if np.isnan(rows.table.values[row, n])]
            if not columns or len(empty) < len(columns):
                stack[number] = (
                    self._change(rows, row, name, empty)
                    if rows.of_change
                    else self._read(self.folders.get(row), name, empty)
                )
        return stack

    def usual_regions(self) -> Array:
        """The number of the region in which each vertex lies most often, or 0 if it is in none."""
        votes = np.zeros((len(UNDIVIDED_REGIONS) + 1, vertex_count()))
        for folder in list(self.folders.values())[:: len(self.folders) // REGION_VOTERS + 1]:
            numbers = self._read(folder, "region", [])
            votes += numbers == np.arange(len(votes))[:, None]
        votes[0] = 0.5
        return votes.argmax(0)

    def notes(self) -> list[str]:
        """What the reader should know about the maps that were read."""
        notes = []
        if self.problems:
            notes.append(
                f"Maps that could not be read, and are left out: {len(self.problems)}. "
                + next(iter(self.problems.values()))
            )
        if self.subtracted:
            notes.append(
                "The batch stored no maps of change, so each visit was mapped alone and the maps "
                "were subtracted. Running the batch again gives more precise changes."
            )
        return notes

    def _change(self, changes: Rows, row: int, name: str, empty: list[str]) -> Array | float:
        """A change's own map. Release 0.1.0 stored none, and its visits' maps are subtracted."""
        own = changes.folders[row] / changes.files.maps
        if (own / MAP_ARCHIVE).exists():
            return self._read(own, name, empty)
        knee, text = changes.knees[row], changes.table.text[row]
        before, after = (
            self._read(self._at_visit.get((knee, text[visit])), name.removesuffix(CHANGE), empty)
            for visit in ("baseline", "followup")
        )
        change = after - before
        self.subtracted |= bool(np.isfinite(change).any())
        return change

    def _read(self, folder: Path | None, name: str, empty: list[str]) -> Array | float:
        if folder is None:
            return np.nan
        try:
            with open_maps(folder) as maps:
                names = maps.names
                self.names |= dict.fromkeys(n for n in names if n not in NO_QUANTITY)
                values = maps[name] if name in names else np.nan
                return (
                    np.where(in_regions(maps["region"], empty), np.nan, values) if empty else values
                )
        except KneeCartError as error:
            self.problems[folder] = str(error)
            return np.nan
