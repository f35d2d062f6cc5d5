"""The result of comparing two visits."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kneecart.image.volume import Array
from kneecart.io.tables import Cell, round_cell
from kneecart.labels.findings import Finding
from kneecart.labels.verdicts import Standings, standings_to_json
from kneecart.morphometry.common_maps import CommonMaps, to_common_mesh
from kneecart.morphometry.measures import COMPARTMENTS, MEASURES, Values
from kneecart.morphometry.regions import PLATE_REGION
from kneecart.morphometry.scores import JOINT, SCORES, change_scores, measure_or_score
from kneecart.report import palettes
from kneecart.report.flat_maps import FlatMap, flatten_plates
from kneecart.report.map_views import MapSection, change_palette
from kneecart.report.pages import write_page
from kneecart.workflows.measure.result import Measurement
from kneecart.workflows.region_table import RegionTable, Surface
from kneecart.workflows.result_files import CHANGE_FILES

CHANGE_BLUR = 1.5  # mm; a single vertex's change is mostly noise


@dataclass(frozen=True, repr=False)
class Comparison(RegionTable):
    """Two visits of one knee, measured on the same bone surface and in the same regions."""

    files = CHANGE_FILES

    baseline: Measurement
    followup: Measurement
    findings: tuple[Finding, ...]
    """Both visits' findings, each saying whose it is, and those about the pair."""
    inputs: tuple[Path, ...] = ()
    """The files that it was made from, which `save` never replaces."""
    years: float | None = None
    """From the baseline to the follow-up, if their dates are known."""
    followed: tuple[str, ...] = ()
    """Those of `FC`, `MT`, `LT` and `P` whose change was read from the scans."""

    @property
    def changes(self) -> dict[str, Values]:
        """`[region][measure]`: follow-up less baseline, or `None` if either lacks the value."""
        return {
            region: {
                measure: _difference(before, self.followup.values[region][measure])
                for measure, before in values.items()
            }
            for region, values in self.baseline.values.items()
        }

    @property
    def scores(self) -> Values:
        """`thinning`, `thickening` and `OV1` to `OV16` in mm; `None` if a subregion is missing."""
        return change_scores(self.changes)

    @property
    def annual_changes(self) -> dict[str, Values]:
        """The `changes`, and under `FTJ` the `scores`, per year. All are `None` without `years`."""
        return {
            region: {
                name: None if value is None or not self.years else value / self.years
                for name, value in values.items()
            }
            for region, values in (self.changes | {JOINT: self.scores}).items()
        }

    def rows(self) -> list[list[Cell]]:
        """The regions' rows, then those of the `scores`, and last the femoral cut."""
        *regions, cut = super().rows()
        scores: list[list[Cell]] = [
            [JOINT, name, None, None, round_cell(value, SCORES[name].decimals), SCORES[name].unit]
            for name, value in self.scores.items()
        ]
        return [*regions, *scores, cut]

    def table(self) -> tuple[tuple[str, ...], list[list[Cell]]]:
        """The whole CSV file, whose last column is the change `per_year`."""
        (columns, rows), annual = super().table(), self.annual_changes
        for row in rows[:-1]:
            region, name = map(str, row[:2])
            row.append(round_cell(annual[region][name], measure_or_score(name).decimals + 1))
        rows[-1].append(None)
        return (*columns, "per_year"), rows

    def describe_change(self) -> list[str]:
        """Where the change was read from, the scores and the annual rate, a sentence each."""
        scores, rates = self.scores, self.annual_changes
        lines = [
            f"The change of {', '.join(self.followed)} was read from both scans together."
            if self.followed
            else "The change is that of the outlines, each as it was drawn."
        ]
        if scores["thinning"] is not None:
            lines.append(
                f"Over the 16 subregions, the thinning score is {scores['thinning']:+.2f} mm and "
                f"the thickening score {scores['thickening']:+.2f} mm."
            )
        if self.years:
            known = {name: rates[name]["ThCtAB"] for name in COMPARTMENTS}
            lines.append(f"The visits are {self.years:.2f} years apart.")
            lines += [f"{n}: {r:+.3f} mm a year." for n, r in known.items() if r is not None]
        return lines

    def change_maps(self) -> dict[int, Array]:
        """The smoothed change of thickness in mm, `(vertices,)`, for each plate of both visits."""
        return {plate: change.copy() for plate, change in self._smoothed_changes.items()}

    @cached_property
    def _smoothed_changes(self) -> dict[int, Array]:
        changes = {}
        for plate in self.baseline.maps.keys() & self.followup.maps.keys():
            before, after = self.baseline.maps[plate], self.followup.maps[plate]
            mesh = before.subchondral.mesh
            change = after.cartilage.thickness - before.cartilage.thickness
            changes[plate] = mesh.smoothed(change, mesh.rounds_for(CHANGE_BLUR)).astype(np.float32)
        return changes

    def flat_maps(self) -> dict[str, FlatMap]:
        """The report's maps of change by their titles. Each pixel leads to the baseline's scan."""
        changes, baseline = self.change_maps(), self.baseline
        flat_maps = flatten_plates({plate: baseline.maps[plate] for plate in changes}, changes)
        return {title: flat.moved(baseline.to_patient) for title, flat in flat_maps.items()}

    def summary(self) -> dict[str, Any]:
        """The table, the findings, and each visit's `review`, as the JSON file has them."""
        visits = {"baseline": self.baseline, "followup": self.followup}
        review = {name: standings_to_json(visit.standings) for name, visit in visits.items()}
        years = round_cell(self.years, 4)
        more = {"interval_years": years, "followed": list(self.followed), "review": review}
        return super().summary() | more

    def surfaces(self) -> dict[str, Surface]:
        """The baseline's `surfaces`, with the `change` in mm at each vertex too.

        A map such as T2 gives `T2_change`, `T2_deep_change` and `T2_superficial_change`.
        """
        baseline, of_maps = self.baseline, self.vertex_changes()
        return {
            PLATE_REGION[plate]: baseline.move_to_patient(
                baseline.maps[plate].surface(
                    change=change,
                    **{f"{n}_change": v[plate] for n, v in of_maps.items() if plate in v},
                )
            )
            for plate, change in self.change_maps().items()
        }

    def common_maps(self) -> CommonMaps:
        """`thickness_change` in mm, the change of each further map of both visits, and `region`."""
        changes = {"thickness": self.change_maps(), **self.vertex_changes()}
        named = {f"{name}_change": by_plate for name, by_plate in changes.items()}
        return to_common_mesh(self.baseline.maps, named, self.changes)

    def vertex_changes(self) -> dict[str, dict[int, Array]]:
        """The change in each of both visits' `vertex_maps`, such as T2, by name and plate."""
        later = self.followup.vertex_maps
        return {
            name: {plate: later[name][plate] - before[plate] for plate in sorted(plates)}
            for name, before in self.baseline.vertex_maps.items()
            if (plates := before.keys() & later.get(name, {}).keys())
        }

    def _title(self) -> str:
        first, second = self.baseline, self.followup
        return f"Comparison of a {first.side} knee: '{second.name}' less '{first.name}'"

    def _value_columns(self) -> dict[str, dict[str, Values]]:
        return {
            "baseline": self.baseline.values,
            "followup": self.followup.values,
            "change": self.changes,
        }

    def _status_columns(self) -> dict[str, Standings]:
        return {
            "baseline_status": self.baseline.standings,
            "followup_status": self.followup.standings,
        }

    def _provenance(self) -> dict[str, Any]:
        return {
            "method": [self.baseline.method, self.followup.method],
            "side": self.baseline.side,
            "settings": asdict(self.baseline.settings),
        }

    def _mesh_files(self) -> dict[str, Surface]:
        return {f"change_{name}.vtp": surface for name, surface in self.surfaces().items()}

    def _write_report(self, path: Path) -> None:
        maps = {title: flat.picture for title, flat in self.flat_maps().items()}
        write_page(
            "comparison.html", path, result=self, measures=MEASURES.values(), maps=maps,
            palette=palettes.CHANGE, scores=SCORES.values(), menisci=self._meniscus_measures(),
            map_sections=MapSection.all(
                {one.name: change_palette(one.palette) for one in self.baseline.overlays},
                self.baseline.maps, self.vertex_changes(),
            ),
        )  # fmt: skip


def _difference(before: float | None, after: float | None) -> float | None:
    # Rounded, so that the shared tAB, which is moved into each visit's space, changes by exactly 0.
    return None if before is None or after is None else round(after - before, 9) + 0.0
