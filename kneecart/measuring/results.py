"""What `measure` and `compare` give, and their files."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from kneecart.io.json_files import read_json, write_json
from kneecart.io.tables import Cell, write_csv
from kneecart.morphometry import flat, palettes
from kneecart.morphometry.measures import MEASURES, Values
from kneecart.morphometry.plates import PlateMap
from kneecart.morphometry.regions import SMALLEST, WHOLE
from kneecart.morphometry.settings import MeasureSettings
from kneecart.report.pages import write_page
from kneecart.scan import Finding
from kneecart.shape.files import write_mesh
from kneecart.shape.mesh import Mesh
from kneecart.shape.surfaces import surface_of
from kneecart.structures import BONES, STRUCTURES, Side
from kneecart.version import __version__
from kneecart.volume import Array, Volume

COLUMNS = ("region", "measure", "value", "unit")
CHANGE_COLUMNS = ("region", "measure", "baseline", "followup", "change", "unit")
Surface = tuple[Mesh, dict[str, Array]]
CHANGE_BLUR = 1.5  # mm; a single vertex's change is mostly noise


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
            "findings": [asdict(finding) for finding in self.findings],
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
                mesh = surface_of(self.labels.with_array(mask), 1.0 if label in BONES else 0.6)
                files[f"{structure.key}.stl"] = self.placed((mesh, {}))
        _write_files(folder / "measurements.json", self.summary(), files)
        write_page(
            "measurement.html", folder / "report.html", result=self, measures=MEASURES.values(),
            maps=flat.flat_maps(self.maps), palette=palettes.THICKNESS, denuded=palettes.DENUDED,
        )  # fmt: skip


@dataclass(frozen=True)
class Comparison:
    """Two visits on the baseline's bones, with one tAB and one set of regions."""

    baseline: Measurement
    followup: Measurement
    findings: tuple[Finding, ...]

    @property
    def changes(self) -> dict[str, Values]:
        """Follow-up less baseline."""
        return {
            region: {
                measure: None if before is None or after is None else after - before
                for (measure, before), after in zip(
                    own.items(), self.followup.values[region].values(), strict=True
                )
            }
            for region, own in self.baseline.values.items()
        }

    def rows(self) -> list[list[Cell]]:
        """The table under `CHANGE_COLUMNS`; the last row is the femoral cut."""
        tables, cut = (
            (self.baseline.values, self.followup.values, self.changes),
            self.baseline.settings.femoral_cut,
        )
        rows: list[list[Cell]] = [
            [
                region,
                measure,
                *(_rounded(t[region][measure], measure) for t in tables),
                MEASURES[measure].unit,
            ]
            for region, own in self.baseline.values.items()
            for measure in own
        ]
        return [*rows, ["FC", "femoral_cut", cut, cut, 0.0, "%"]]

    def summary(self) -> dict[str, Any]:
        """All but the meshes, for JSON."""
        return self.baseline.summary() | {
            "method": [self.baseline.method, self.followup.method],
            "findings": [asdict(finding) for finding in self.findings],
            "measurements": [
                dict(zip(CHANGE_COLUMNS, row, strict=True)) for row in self.rows()[:-1]
            ],
        }

    def change_maps(self) -> dict[int, Array]:
        """Of thickness in mm, at each vertex of the plates that both visits have."""
        result = {}
        for plate in self.baseline.maps.keys() & self.followup.maps.keys():
            before, after = (visit.maps[plate] for visit in (self.baseline, self.followup))
            mesh, change = (
                before.ground.mesh,
                after.cartilage.thickness - before.cartilage.thickness,
            )
            result[plate] = mesh.smoothed(change, mesh.rounds_for(CHANGE_BLUR)).astype(np.float32)
        return result

    def surfaces(self) -> dict[str, Surface]:
        """As the baseline's `surfaces`, with `change` too."""
        return {
            WHOLE[plate]: self.baseline.placed(self.baseline.maps[plate].surface(change=change))
            for plate, change in self.change_maps().items()
        }

    def save(self, folder: Path | str, *, meshes: bool = True) -> None:
        """Write the tables, the report and, with `meshes`, the change maps."""
        folder, changes = Path(folder), self.change_maps()
        write_csv(folder / "change.csv", CHANGE_COLUMNS, self.rows())
        files = {f"change_{name}.vtp": own for name, own in self.surfaces().items() if meshes}
        _write_files(folder / "change.json", self.summary(), files)
        maps = flat.flat_maps({plate: self.baseline.maps[plate] for plate in changes}, changes)
        write_page(
            "comparison.html", folder / "change.html", result=self, measures=MEASURES.values(),
            maps=maps, palette=palettes.CHANGE,
        )  # fmt: skip
