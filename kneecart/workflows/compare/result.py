"""What `compare` gives, and its files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kneecart.image.volume import Array
from kneecart.io.tables import Cell, write_csv
from kneecart.labels.findings import Finding
from kneecart.morphometry.measures import MEASURES, Values
from kneecart.morphometry.regions import WHOLE
from kneecart.report import flat_maps as flat
from kneecart.report import palettes
from kneecart.report.pages import write_page
from kneecart.workflows.measure.result import Measurement, Surface, _rounded, _write_files

CHANGE_COLUMNS = ("region", "measure", "baseline", "followup", "change", "unit")
CHANGE_BLUR = 1.5  # mm; a single vertex's change is mostly noise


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
            "findings": [finding.to_json() for finding in self.findings],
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
