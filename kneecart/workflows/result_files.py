"""The names of the files that `measure` and `compare` write, and how earlier ones are removed."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from kneecart.io.overwriting import remove_outputs
from kneecart.labels.structures import STRUCTURES
from kneecart.morphometry.regions import PLATE_REGION

MAP_ARCHIVE = "maps.npz"
MAP_FILES = (MAP_ARCHIVE, "femur.vtp", "tibia.vtp", "patella.vtp")
"""What a folder of maps on the common mesh holds."""


@dataclass(frozen=True)
class ResultFiles:
    """Every file that a result may write into its folder."""

    table: str
    summary: str
    report: str
    maps: str
    """The folder of its `MAP_FILES`."""
    meshes: tuple[str, ...]

    def paths(self, folder: Path, meshes: bool = True) -> list[Path]:
        """All the files, the report first."""
        names = self.report, self.table, self.summary, *(f"{self.maps}/{n}" for n in MAP_FILES)
        return [folder / name for name in names + (self.meshes if meshes else ())]

    def remove_meshes(self, folder: Path, keep: Collection[str] = ()) -> None:
        """Remove the meshes of an earlier run. Those that are the user's stay."""
        remove_outputs(*(folder / name for name in self.meshes if name not in keep))

    def remove(self, folder: Path) -> None:
        """Remove all of an earlier run's files that are still as it left them."""
        remove_outputs(*self.paths(folder))


MEASUREMENT_FILES = ResultFiles(
    "measurements.csv", "measurements.json", "report.html", "common_mesh",
    (
        *(f"thickness_{region}.vtp" for region in PLATE_REGION.values()),
        *(f"{structure.key}.stl" for structure in STRUCTURES.values()),
    ),
)  # fmt: skip
CHANGE_FILES = ResultFiles(
    "change.csv", "change.json", "change.html", "common_change",
    tuple(f"change_{region}.vtp" for region in PLATE_REGION.values()),
)  # fmt: skip
