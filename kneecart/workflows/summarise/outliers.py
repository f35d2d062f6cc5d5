"""The scans and changes that lie far from their group's, and should be looked at."""

import numpy as np

from kneecart.statistics.outliers import OUTLYING, robust_scores
from kneecart.workflows.summarise.group_tables import Record, rounded
from kneecart.workflows.summarise.study import Rows, Study
from kneecart.workflows.summarise.study_table import THICKNESS

MAIN_REGIONS = ("MFTC", "LFTC", "MT", "cMF", "LT", "cLF", "FC", "P")
OUTLIER_COLUMNS = (
    "name", "group", "visit", "of", "region", "measure", "value", "unit", "score", "report",
)  # fmt: skip


def main_columns(rows: Rows) -> list[int]:
    """The columns with the thickness of the `MAIN_REGIONS`, or their volume if no knee has that."""
    table, columns = rows.table, []
    for region in MAIN_REGIONS:
        found = (table.index(region, measure) for measure in (THICKNESS, "VC"))
        columns += [n for n in found if n is not None and np.isfinite(table.values[:, n]).any()][:1]
    return columns


def outlier_records(study: Study) -> list[Record]:
    """A record for each outlying scan or change with its farthest value, the farthest first."""
    found: list[tuple[float, Record]] = []
    for rows in study.tables:
        columns = main_columns(rows)
        for visit in study.visits_of(rows) if columns else ():
            chosen = rows.where(visit)
            groups = rows.groups[chosen].astype(str)
            scores = [robust_scores(rows.table.values[chosen, n], groups) for n in columns]
            for row, its_scores in zip(chosen, np.nan_to_num(scores).T, strict=True):
                farthest = np.abs(its_scores).argmax()
                if abs(score := float(its_scores[farthest])) > OUTLYING:
                    found.append((abs(score), _record(study, rows, row, columns[farthest], score)))
    return [record for _, record in sorted(found, key=lambda pair: -pair[0])]


def _record(study: Study, rows: Rows, row: int, column: int, score: float) -> Record:
    text = rows.table.text[row]
    region, measure, unit = rows.table.columns[column]
    cells = (
        f"{text['subject']} {text['side']}" if text["subject"] else text["case"],
        rows.groups[row], rows.visits[row], "change" if rows.of_change else "value",
        region, measure, rounded(float(rows.table.values[row, column])), unit, round(score, 1),
        (rows.folders[row] / rows.files.report).relative_to(study.folder).as_posix(),
    )  # fmt: skip
    return dict(zip(OUTLIER_COLUMNS, cells, strict=True))
