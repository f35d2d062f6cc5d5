"""What the results of `measure` and `compare` share: values by region, and their files."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar

from kneecart import __version__
from kneecart.image.threads import Background
from kneecart.image.volume import Array
from kneecart.io.json_files import write_json
from kneecart.io.meshes import write_mesh
from kneecart.io.overwriting import check_outputs
from kneecart.io.tables import Cell, round_cell, write_csv
from kneecart.labels.findings import Finding, describe_findings
from kneecart.labels.verdicts import Standings
from kneecart.morphometry.common_maps import CommonMaps
from kneecart.morphometry.map_measures import map_measures, map_names, measure_named
from kneecart.morphometry.measures import (
    MENISCUS_MEASURES,
    MENISCUS_REGIONS,
    Measure,
    Values,
)
from kneecart.morphometry.regions import PLATE_REGION, UNDIVIDED_REGIONS
from kneecart.morphometry.statuses import region_status
from kneecart.shape.mesh import Mesh
from kneecart.workflows.map_files import common_surfaces, write_maps
from kneecart.workflows.result_files import ResultFiles

Surface = tuple[Mesh, dict[str, Array]]
"""A mesh in LPS mm, and named values `(vertices,)` on it."""
MAIN_MEASURES = {"VC": 0, "tAB": 2, "dABp": 2, "ThCtAB": 2}
"""The measures that are printed, with their decimals."""
MAIN_OF_MENISCI = {"V": 0, "extrusion": 1, "coverage": 1}


class RegionTable(ABC):
    """A table with a row for each region and measure, and one or more columns of values."""

    files: ClassVar[ResultFiles]
    findings: tuple[Finding, ...]
    inputs: tuple[Path, ...]

    @abstractmethod
    def _title(self) -> str:
        """What was measured, in one line."""

    @abstractmethod
    def _value_columns(self) -> dict[str, dict[str, Values]]:
        """`[column][region][measure]`. The last column is the one to print."""

    @abstractmethod
    def _status_columns(self) -> dict[str, Standings]:
        """The plates' standings behind each column of statuses, by its heading."""

    @abstractmethod
    def _provenance(self) -> dict[str, Any]:
        """The `method`, the `side` and the `settings`, for JSON."""

    @abstractmethod
    def _mesh_files(self) -> dict[str, Surface]:
        """The meshes to save, by their files' names."""

    @abstractmethod
    def _write_report(self, path: Path) -> None:
        """Write the HTML page."""

    @abstractmethod
    def common_maps(self) -> CommonMaps:
        """The result's maps on the common mesh of the whole knee, by name."""

    def common_surfaces(self) -> dict[str, Surface]:
        """The common meshes of `femur`, `tibia` and `patella`, each with its `common_maps`."""
        return common_surfaces(self.common_maps())

    def __repr__(self) -> str:
        table = self.format_table(PLATE_REGION.values())
        return f"{self._title()}\n{table}\n{describe_findings(self.findings)}"

    @property
    def columns(self) -> tuple[str, ...]:
        """The header of `rows`."""
        return ("region", "measure", *self._value_columns(), "unit")

    def rows(self) -> list[list[Cell]]:
        """The rounded table as the CSV file begins each row, with `None` for an empty cell.

        The last row states the femoral cut, on which the central femoral regions depend.
        """
        columns = self._value_columns()
        rows: list[list[Cell]] = []
        for region, names in next(iter(columns.values())).items():
            for measure in map(measure_named, names):
                values = (column[region][measure.name] for column in columns.values())
                cells = (round_cell(value, measure.decimals) for value in values)
                rows.append([region, measure.name, *cells, measure.unit])
        cut = self._provenance()["settings"]["femoral_cut"]
        cuts = (0.0 if column == "change" else cut for column in columns)
        return [*rows, ["FC", "femoral_cut", *cuts, "%"]]

    def table(self) -> tuple[tuple[str, ...], list[list[Cell]]]:
        """The whole CSV file: `columns` and `rows`, each followed by its region's status."""
        statuses = self._status_columns()
        rows = [
            [*row, *(region_status(str(row[0]), standings) for standings in statuses.values())]
            for row in self.rows()
        ]
        return (*self.columns, *statuses), rows

    def summary(self) -> dict[str, Any]:
        """The table, the findings and how they came about, as the JSON file has them."""
        columns, rows = self.table()
        return {
            "version": __version__,
            **self._provenance(),
            "findings": [finding.to_json() for finding in self.findings],
            "measurements": [dict(zip(columns, row, strict=True)) for row in rows[:-1]],
            "region_numbers": {name: number for number, name in enumerate(UNDIVIDED_REGIONS, 1)},
        }

    def format_table(self, regions: Iterable[str], main: Mapping[str, int] = MAIN_MEASURES) -> str:
        """The `main` measures of some regions as aligned text, with `-` for an empty cell."""
        *_, values = self._value_columns().values()
        lines = {"": [f"{name} {measure_named(name).unit}" for name in main]}
        lines |= {region: _main_cells(values[region], main) for region in regions}
        width = max(10, *(len(heading) + 1 for heading in lines[""]))
        return "\n".join(
            f"{region:6}" + "".join(cell.rjust(width) for cell in cells)
            for region, cells in lines.items()
        )

    def format_menisci(self) -> str:
        """Their main measures likewise, or nothing if neither has any."""
        shown = self._meniscus_measures()
        return self.format_table(MENISCUS_REGIONS, MAIN_OF_MENISCI) if shown else ""

    def format_maps(self, regions: Iterable[str]) -> str:
        """Each map's measures likewise, or nothing if no map was measured."""
        *_, values = self._value_columns().values()
        regions = [*regions, *(MENISCUS_REGIONS if self._meniscus_measures() else ())]
        shown = (
            {m.name: m.decimals - 1 for m in map_measures(name) if m.name != f"{name}_median"}
            for name in map_names(values["FC"])
        )
        return "\n".join(self.format_table(regions, main) for main in shown)

    def _meniscus_measures(self) -> list[Measure]:
        """The columns of the menisci's table, which is left out where it would be empty."""
        *_, values = self._value_columns().values()
        any_value = any(values[region]["V"] is not None for region in MENISCUS_REGIONS)
        return list(MENISCUS_MEASURES.values()) if any_value else []

    def save(self, folder: Path | str, *, meshes: bool = True, overwrite: bool = False) -> None:
        """Write the table as CSV and JSON, the HTML report and, with `meshes`, the surfaces.

        The maps on the common mesh are always written.
        Meshes that an earlier run left in the folder are replaced or removed. A file that was
        edited, or is not ours, is replaced only with `overwrite`.
        """
        folder, surfaces = Path(folder), self._mesh_files() if meshes else {}
        paths = *self.files.paths(folder, meshes=False), *(folder / name for name in surfaces)
        check_outputs(*paths, inputs=self.inputs, overwrite=overwrite)
        write_csv(folder / self.files.table, *self.table())
        self.files.remove_meshes(folder, keep=surfaces)
        write_json(folder / self.files.summary, self.summary() | {"meshes": list(surfaces)})
        writing = Background(self._write_surfaces, folder, surfaces)
        try:
            self._write_report(folder / self.files.report)
        finally:
            writing.result()

    def _write_surfaces(self, folder: Path, surfaces: Mapping[str, Surface]) -> None:
        for name, (mesh, values) in surfaces.items():
            write_mesh(mesh, folder / name, values)
        write_maps(folder / self.files.maps, self.common_maps())


def _main_cells(values: Mapping[str, float | None], main: Mapping[str, int]) -> list[str]:
    return [
        "-" if values.get(name) is None else f"{values[name]:.{decimals}f}"
        for name, decimals in main.items()
    ]
