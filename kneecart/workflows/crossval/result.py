"""The result of a cross-validation, and its tables and report."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from kneecart.io.overwriting import check_outputs
from kneecart.io.tables import Cell, write_csv
from kneecart.morphometry.agreement import MEASURES
from kneecart.report.pages import write_page
from kneecart.workflows.crossval.folds import Folds
from kneecart.workflows.evaluate.result import COLUMNS, Evaluation, picture_files, score_rows

SCORES, SUMMARY, FOLDS = "scores.csv", "summary.csv", "folds.csv"
PLOT, REPORT = "scores.png", "report.html"
SCORE_COLUMNS = (*COLUMNS, "subject", "fold", "failure")
REPORTED = {
    "Overlap and volume": ("dice", "sensitivity", "assd_mm", "vd_percent", "abs_vd_percent"),
    "Surfaces and thickness": (
        "bone_signed_mm", "bone_unsigned_mm", "surface_signed_mm", "surface_unsigned_mm",
        "thickness_error_mm", "abs_thickness_error_mm",
    ),
}  # fmt: skip


def report_files(folder: Path) -> list[Path]:
    """The files that speak of all scans."""
    tables = (folder / name for name in (SCORES, SUMMARY, FOLDS, REPORT))
    return [*tables, *picture_files(folder / PLOT)]


@dataclass(frozen=True, repr=False)
class CrossValidation:
    """Each scan's scores by a model that has seen no scan of its person."""

    folder: Path
    method: str
    settings: dict[str, Any]
    evaluation: Evaluation
    folds: Folds
    failures: dict[str, str]
    """By scan, why it has no scores. The means leave it out."""
    notes: tuple[str, ...]
    kept: int
    """How many scans an earlier run had scored."""

    def __repr__(self) -> str:
        return f"Cross-validation of '{self.method}': {self.describe()}\n{self.evaluation!r}"

    @property
    def report(self) -> Path:
        """The page."""
        return self.folder / REPORT

    def describe(self) -> str:
        """The counts, in words."""
        done = len(self.evaluation.cases) - self.kept
        return f"{done} scored, {self.kept} kept from an earlier run, {len(self.failures)} failed."

    def remarks(self) -> list[str]:
        """The notes, and each failure after its scan's name."""
        return [*self.notes, *(f"{name}: {cause}" for name, cause in self.failures.items())]

    def rows(self) -> list[list[Cell]]:
        """The table under `SCORE_COLUMNS`. A scan that failed has its rows, without scores."""
        empty: dict[str, Any] = {key: {} for key in self.evaluation.structures}
        return [
            [*row, person, self.folds.number_of(name), self.failures.get(name)]
            for name, person in self.folds.people.items()
            for row in score_rows(name, self.evaluation.cases.get(name, empty))
        ]


def write_report(result: CrossValidation, *, overwrite: bool) -> None:
    """Write the `report_files`."""
    from kneecart.workflows.evaluate.plot import write_pictures  # noqa: PLC0415 - slow to import

    folder, folds, evaluation = result.folder, result.folds, result.evaluation
    check_outputs(*report_files(folder), overwrite=overwrite)
    write_csv(folder / SCORES, SCORE_COLUMNS, result.rows())
    write_csv(folder / SUMMARY, ("statistic", *COLUMNS[1:]), evaluation.summary_rows())
    scans = [(name, person, folds.number_of(name)) for name, person in folds.people.items()]
    write_csv(folder / FOLDS, ("scan", "subject", "fold"), scans)
    write_pictures(evaluation, folder / PLOT, overwrite=overwrite)
    pictures = [Image.open(file) for file in picture_files(folder / PLOT) if file.exists()]
    measures = {measure.name: measure for measure in MEASURES}
    tables = {title: [measures[name] for name in names] for title, names in REPORTED.items()}
    write_page(
        "crossval.html", result.report, result=result, tables=tables, scans=scans, pictures=pictures
    )
