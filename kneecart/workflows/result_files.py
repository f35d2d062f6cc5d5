"""The names of the files that `measure` and `compare` write, and how earlier ones are removed."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from kneecart.io.json_files import read_json

MAP_ARCHIVE = "maps.npz"
MAP_FILES = (MAP_ARCHIVE, "femur.vtp", "tibia.vtp", "patella.vtp")
"""What a folder of maps on the common mesh holds."""


@dataclass(frozen=True)
class ResultFiles:
    """A result's files in its folder. The JSON `summary` lists the meshes written with it."""

    table: str
    summary: str
    report: str
    maps: str
    """The folder of its `MAP_FILES`."""

    def remove_meshes(self, folder: Path, keep: Collection[str] = ()) -> None:
        """Remove the meshes of an earlier run. A user's own files are not listed, and stay."""
        for name in read_json(folder / self.summary).get("meshes", ()):
            if name not in keep:
                (folder / Path(name).name).unlink(missing_ok=True)

    def remove(self, folder: Path) -> None:
        """Remove all of an earlier run's files, the report first and the list of meshes last."""
        (folder / self.report).unlink(missing_ok=True)
        self.remove_meshes(folder)
        for name in (*(f"{self.maps}/{file}" for file in MAP_FILES), self.table, self.summary):
            (folder / name).unlink(missing_ok=True)


MEASUREMENT_FILES = ResultFiles(
    "measurements.csv", "measurements.json", "report.html", "common_mesh"
)
CHANGE_FILES = ResultFiles("change.csv", "change.json", "change.html", "common_change")
