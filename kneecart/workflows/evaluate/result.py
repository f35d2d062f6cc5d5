"""The scores of one or many cases, their statistics, and their table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from kneecart.io.images import check_output
from kneecart.io.overwriting import check_outputs
from kneecart.io.tables import Cell, round_cell, write_csv
from kneecart.morphometry.agreement import ERROR_MEASURES, MAIN_MEASURES, MEASURES
from kneecart.morphometry.common_maps import CommonMaps

Scores = dict[str, float | None]
COLUMNS = (
    "case", "structure", *(measure.name for measure in MAIN_MEASURES), "volume_correlation",
    *(measure.name for measure in ERROR_MEASURES),
)  # fmt: skip
TOTAL = "total"
"""All plates together."""
LOAD_BEARING = ("cMF", "cLF", "cMT", "cLT")
ORDER = (
    "femur", "tibia", "patella", "FC", "MTC", "LTC", "TC", "PC", "MM", "LM", TOTAL, *LOAD_BEARING,
)  # fmt: skip


@dataclass(frozen=True)
class Evaluation:
    """The scores of one or many cases, such as `cases["knee1"]["FC"]["dice"]`."""

    cases: dict[str, dict[str, Scores]]
    maps: dict[str, CommonMaps] = field(default_factory=dict, compare=False)
    """By case, where it can be mapped: the signed errors in mm on the common mesh, as `bone`,
    `surface` and `thickness`, and each vertex's `region`."""

    def __repr__(self) -> str:
        dice = {key: self.values(key, "dice") for key in self.structures}
        means = ", ".join(f"{key} {np.mean(values):.3f}" for key, values in dice.items() if values)
        count = len(self.cases)
        return f"Evaluation of {count} case{'' if count == 1 else 's'}\nMean Dice: {means}"

    @property
    def structures(self) -> list[str]:
        """The keys of the structures that were scored in any case."""
        return [key for key in ORDER if any(key in case for case in self.cases.values())]

    def values(self, structure: str, measure: str) -> list[float]:
        """One measure of one structure, over the cases in which it is defined."""
        found = (case.get(structure, {}).get(measure) for case in self.cases.values())
        return [value for value in found if value is not None]

    def mean(self, structure: str) -> Scores:
        """Each measure's mean, and for three or more cases Pearson's r of the volumes."""
        values = {measure.name: self.values(structure, measure.name) for measure in MEASURES}
        volumes = values["volume_mm3"], values["reference_volume_mm3"]
        varied = len(volumes[0]) > 2 and all(np.ptp(series) > 0 for series in volumes)
        correlation = float(np.corrcoef(*volumes)[0, 1]) if varied else None
        return {n: float(np.mean(v)) if v else None for n, v in values.items()} | {
            "volume_correlation": correlation
        }

    def sd(self, structure: str) -> Scores:
        """Each measure's sample standard deviation."""
        values = {measure.name: self.values(structure, measure.name) for measure in MEASURES}
        return {n: float(np.std(v, ddof=1)) if len(v) > 1 else None for n, v in values.items()}

    def median(self, structure: str) -> Scores:
        """Each measure's median, which one failed case does not move."""
        values = {measure.name: self.values(structure, measure.name) for measure in MEASURES}
        return {n: float(np.median(v)) if v else None for n, v in values.items()}

    def rows(self) -> list[list[Cell]]:
        """The table under `COLUMNS`: each case, then for several their `summary_rows`."""
        rows = [row for name, case in self.cases.items() for row in score_rows(name, case)]
        return rows + self.summary_rows() if len(self.cases) > 1 else rows

    def summary_rows(self) -> list[list[Cell]]:
        """Each structure's mean, SD and median, under `COLUMNS`."""
        statistics = {"mean": self.mean, "SD": self.sd, "median": self.median}
        return [
            row
            for name, statistic in statistics.items()
            for row in score_rows(name, {key: statistic(key) for key in self.structures})
        ]

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        """Write the table as CSV. One that was edited, or is not ours, needs `overwrite`."""
        check_output(Path(path), endings=(".csv",))
        check_outputs(path, overwrite=overwrite)
        write_csv(Path(path), COLUMNS, self.rows())


def score_rows(name: str, case: Mapping[str, Scores]) -> list[list[Cell]]:
    """One case's rows under `COLUMNS`, rounded."""
    decimals = {measure.name: measure.decimals for measure in MEASURES}
    return [
        [name, key, *(round_cell(case[key].get(c), decimals.get(c, 4)) for c in COLUMNS[2:])]
        for key in ORDER
        if key in case
    ]


def picture_files(plot: Path) -> tuple[Path, Path]:
    """The plot's file, and that of the map beside it."""
    return plot, plot.with_stem(f"{plot.stem}_map")
