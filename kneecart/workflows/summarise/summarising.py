"""`kneecart.summarise`: read a batch's tables and maps, compare the groups, and draw them."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kneecart.io.overwriting import check_outputs, input_paths
from kneecart.progress import Progress, silent, subprogress
from kneecart.settings import build_settings
from kneecart.statistics.settings import SummarySettings
from kneecart.workflows.summarise.figures import course_figures, map_figures, region_figures
from kneecart.workflows.summarise.group_maps import MOST_MAPPED_VISITS, map_groups
from kneecart.workflows.summarise.group_tables import GroupEstimates, difference_records
from kneecart.workflows.summarise.knee_maps import KneeMaps
from kneecart.workflows.summarise.methods_text import methods_paragraph
from kneecart.workflows.summarise.outliers import main_columns, outlier_records
from kneecart.workflows.summarise.remeasuring import find_scan_maps
from kneecart.workflows.summarise.result import Summary, summary_paths
from kneecart.workflows.summarise.study import Study
from kneecart.workflows.summarise.trial_size import size_records

REMEASURED = "remeasured"


def summarise(
    batch: Path | str,
    output: Path | str | None = None,
    *,
    group: str | None = None,
    scan_list: Path | str | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Summary:
    """Give the means, changes, maps and differences of a study's groups; see docs/groups.md.

    Args:
        batch: The folder that `batch` wrote, in this or an earlier release. It is only read.
        output: The folder into which to write the tables, the maps, the figures and the page.
        group: The column that gives each scan's group, such as `arm`. By default there is one.
        scan_list: The batch's CSV list, to take that column from if `study.csv` lacks it.
        settings: Values for the fields of `SummarySettings`.
        overwrite: Whether to replace outputs that were edited, or are not ours.
        progress: Called with the share done and what is being done.

    """
    chosen = build_settings(SummarySettings, settings)
    inputs = input_paths(scan_list, Path(batch, "study.csv"), Path(batch, "change.csv"))
    if output:
        check_outputs(*summary_paths(Path(output)), inputs=inputs, overwrite=overwrite)
    progress(0, "Reading the tables")
    notes: list[str] = []
    study = Study.read(
        Path(batch).resolve(), group=group, scan_list=Path(scan_list) if scan_list else None,
        reference=chosen.reference, numbered_visits=chosen.numbered_visits, notes=notes,
    )  # fmt: skip
    progress(0.1, "Comparing the groups")
    estimates = [GroupEstimates.of(study, rows, chosen.seed) for rows in study.tables]
    differences = [r for rows in study.tables for r in difference_records(study, rows, chosen.seed)]
    with tempfile.TemporaryDirectory() as temporary:
        cache, step = Path(output or temporary, REMEASURED), subprogress(progress, 0.15, 0.3)
        stored = KneeMaps(study, find_scan_maps(study.scans, cache, chosen.remeasure, notes, step))
        maps = map_groups(study, stored, chosen, subprogress(progress, 0.3, 0.85))
        regions = stored.usual_regions()
    notes += stored.notes()
    if any(len(study.visits_of(rows)) > MOST_MAPPED_VISITS for rows in study.tables):
        notes.append(f"Only the {MOST_MAPPED_VISITS} visits with the most knees are mapped.")
    progress(0.85, "Drawing the figures")
    figures = [
        *map_figures(maps, regions),
        *course_figures(study, estimates),
        *region_figures(study, estimates[-1]),
    ]
    summary = Summary(
        batch=study.folder,
        groups=estimates[0].records(),
        group_change=estimates[1].records() if study.changes else [],
        differences=differences,
        outliers=outlier_records(study),
        sample_size=size_records(estimates[-1], study.groups[0], chosen),
        maps=maps,
        figures=figures,
        methods=methods_paragraph(study, group, chosen, mapped=bool(maps)),
        notes=tuple(notes),
        settings=chosen,
        main_measures=[study.scans.table.columns[n][:2] for n in main_columns(study.scans)],
        inputs=inputs,
    )
    if output:
        summary.save(output, overwrite=overwrite)
    return summary
