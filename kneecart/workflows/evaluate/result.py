"""The scores of one or many cases, their statistics, and their table."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kneecart.io.images import check_output
from kneecart.io.overwriting import check_outputs
from kneecart.io.tables import Cell, round_cell, write_csv
from kneecart.morphometry.agreement import MEASURES

Scores = dict[str, float | None]
COLUMNS = ("case", "structure", *(measure.name for measure in MEASURES), "volume_correlation")
ORDER = ("femur", "tibia", "patella", "FC", "MTC", "LTC", "TC", "PC", "MM", "LM")


@dataclass(frozen=True)
class Evaluation:
    """The scores of one or many cases, such as `cases["knee1"]["FC"]["dice"]`."""

    cases: dict[str, dict[str, Scores]]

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

    def rows(self) -> list[list[Cell]]:
        """The table under `COLUMNS`: each case, then for several the mean and SD."""
        entries = [(n, s, case[s]) for n, case in self.cases.items() for s in ORDER if s in case]
        if len(self.cases) > 1:
            entries += [("mean", s, self.mean(s)) for s in self.structures]
            entries += [("SD", s, self.sd(s)) for s in self.structures]
        decimals = {measure.name: measure.decimals for measure in MEASURES}
        return [
            [name, structure, *(round_cell(scores.get(c), decimals.get(c, 4)) for c in COLUMNS[2:])]
            for name, structure, scores in entries
        ]

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        """Write the table as CSV. One that was edited, or is not ours, needs `overwrite`."""
        check_output(Path(path), endings=(".csv",))
        check_outputs(path, overwrite=overwrite)
        write_csv(Path(path), COLUMNS, self.rows())
