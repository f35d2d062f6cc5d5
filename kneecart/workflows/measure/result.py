"""What `measure` and `compare` give, and their files."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image

from kneecart import __version__
from kneecart.image.orientation import Side
from kneecart.image.volume import Array, Volume
from kneecart.io.json_files import read_json, write_json
from kneecart.io.meshes import write_mesh
from kneecart.io.tables import Cell, write_csv
from kneecart.labels.findings import Finding
from kneecart.labels.structures import BONES, STRUCTURES
from kneecart.morphometry.measures import MEASURES, Values
from kneecart.morphometry.plates import PlateMap
from kneecart.morphometry.regions import SMALLEST, WHOLE
from kneecart.morphometry.settings import MeasureSettings
from kneecart.report import flat_maps as flat
from kneecart.report import palettes
from kneecart.report.pages import write_page
from kneecart.shape.mesh import Mesh
from kneecart.shape.surfaces import extract_surface

COLUMNS = ("region", "measure", "value", "unit")
Surface = tuple[Mesh, dict[str, Array]]


def _rounded(value: float | None, measure: str) -> float | None:
    return None if value is None else round(value, MEASURES[measure].decimals) + 0.0


def _write_files(record: Path, summary: dict[str, Any], surfaces: dict[str, Surface]) -> None:
    """The JSON lists the meshes, so that a later run can remove those that it does not replace."""
    for name in set(read_json(record).get("meshes", ())) - surfaces.keys():
        record.with_name(Path(name).name).unlink(missing_ok=True)
    write_json(record, summary | {"meshes": list(surfaces)})
    for name, (mesh, values) in surfaces.items():
        write_mesh(mesh, record.with_name(name), values)


@dataclass(frozen=True)
class Measurement:
    """One knee's measures. `values[region][measure]` is `None` where a finding says why."""

    name: str
    values: dict[str, Values]
    findings: tuple[Finding, ...]
    side: Side
    method: str | None
    settings: MeasureSettings
    maps: dict[int, PlateMap]
    labels: Volume
    """The maps and these labels are of an upright right knee."""
    to_patient: Array
    """4 x 4, from that knee's space to the patient's."""
    slices: Image.Image = field(default_factory=lambda: Image.new("RGB", (1, 1)))

    def rows(self) -> list[list[Cell]]:
        """The table under `COLUMNS`; the last row is the femoral cut."""
        rows: list[list[Cell]] = [
            [region, measure, _rounded(value, measure), MEASURES[measure].unit]
            for region, own in self.values.items()
            for measure, value in own.items()
        ]
        return [*rows, ["FC", "femoral_cut", self.settings.femoral_cut, "%"]]

    def summary(self) -> dict[str, Any]:
        """All but the meshes, for JSON."""
        return {
            "version": __version__,
            "method": self.method,
            "side": self.side,
            "settings": asdict(self.settings),
            "findings": [finding.to_json() for finding in self.findings],
            "measurements": [dict(zip(COLUMNS, row, strict=True)) for row in self.rows()[:-1]],
            "region_numbers": {name: number for number, name in enumerate(SMALLEST, 1)},
        }

    def placed(self, surface: Surface) -> Surface:
        """A surface of the upright right knee, back in the patient."""
        return surface[0].moved(self.to_patient), surface[1]

    def surfaces(self) -> dict[str, Surface]:
        """Each plate's tAB in the patient, with its `thickness`, `denuded` and `region`."""
        return {WHOLE[plate]: self.placed(own.surface()) for plate, own in self.maps.items()}

    def save(self, folder: Path | str, *, meshes: bool = True) -> None:
        """Write the tables, the report and, with `meshes`, the VTP and STL files."""
        folder = Path(folder)
        write_csv(folder / "measurements.csv", COLUMNS, self.rows())
        files = {f"thickness_{name}.vtp": own for name, own in self.surfaces().items() if meshes}
        for label, structure in STRUCTURES.items():
            if meshes and (mask := self.labels.array == label).any():
                mesh = extract_surface(self.labels.with_array(mask), 1.0 if label in BONES else 0.6)
                files[f"{structure.key}.stl"] = self.placed((mesh, {}))
        _write_files(folder / "measurements.json", self.summary(), files)
        write_page(
            "measurement.html", folder / "report.html", result=self, measures=MEASURES.values(),
            maps=flat.flat_maps(self.maps), palette=palettes.THICKNESS, denuded=palettes.DENUDED,
        )  # fmt: skip
