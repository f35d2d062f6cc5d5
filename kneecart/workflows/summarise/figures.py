"""Choose the summary's figures, and say in a caption what each shows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array
from kneecart.report.common_maps import Panel, draw_maps
from kneecart.report.figures import label
from kneecart.report.group_plots import Course, draw_courses, draw_region_means
from kneecart.statistics.estimates import Estimates
from kneecart.workflows.summarise.group_maps import MOST_MAPPED_VISITS, SIGNIFICANT, GroupMap
from kneecart.workflows.summarise.group_tables import GroupEstimates
from kneecart.workflows.summarise.outliers import main_columns
from kneecart.workflows.summarise.study import Study
from kneecart.workflows.summarise.study_table import THICKNESS
from kneecart.workflows.summarise.visit_names import places_in_time

MOST_COURSE_VISITS = 12
COMPARTMENT_ORDER = {
    "Medial": ("MFTC", "MT", "cMT", "eMT", "iMT", "aMT", "pMT", "cMF", "ccMF", "ecMF", "icMF"),
    "Lateral": ("LFTC", "LT", "cLT", "eLT", "iLT", "aLT", "pLT", "cLF", "ccLF", "ecLF", "icLF"),
}
VIEW = (
    "Each panel has the unrolled femur on the left, and on the right the patella above the tibia. "
    "The front is up, and left knees are mirrored. Grey is bone without a value."
)


@dataclass(frozen=True)
class Drawing:
    """A figure of the page, under the heading `section`. `name` is what its file is named after."""

    section: str
    name: str
    caption: str
    svg: str


def map_figures(maps: Sequence[GroupMap], regions: Array) -> Iterator[Drawing]:
    """For each quantity and visit, one figure of the groups' means and one of their differences."""
    together = defaultdict(list)
    for one in maps:
        together[one.quantity, one.reference is not None, one.visit].append(one)
    for (quantity, compared, visit), members in together.items():
        what, unit = quantity.replace("_", " "), members[0].unit
        if compared:
            title, name = f"Difference in {what}", f"{quantity} difference {visit}"
            outlines = [one.values["p"] <= SIGNIFICANT for one in members]
            panels = [
                Panel(f"{label(one.group)} \u2212 {label(one.reference or '')}", one.shown, outline)
                for one, outline in zip(members, outlines, strict=True)
            ]
            more = (
                f"Thick lines enclose p ≤ {SIGNIFICANT}, corrected over the vertices. "
                + " ".join(map(_test_in_words, members))
            )
        else:
            title, name, more = f"Mean {what}", f"{quantity} {visit}", VIEW
            panels = [Panel(f"{label(one.group)} (n = {one.knees})", one.shown) for one in members]
        title += _at(visit)
        svg = draw_maps(panels, regions, members[0].palette, title + f" ({unit})" * bool(unit))
        yield Drawing(what[0].upper() + what[1:], name, f"{title}. {more}", svg)


def course_figures(study: Study, estimates: Sequence[GroupEstimates]) -> Iterator[Drawing]:
    """For the first two main regions, each knee's value and its change from visit to visit."""
    visits = study.visits_of(study.scans, MOST_COURSE_VISITS)
    for column in (study.scans.table.columns[n] for n in main_columns(study.scans)[:2]):
        rows = {}
        for table in estimates:
            if (n := table.rows.table.index(column.region, column.measure)) is not None:
                what = "change" if table.rows.of_change else column.measure
                courses = {group: _course(table, group, visits, n) for group in study.groups}
                rows[f"{column.region} {what} ({column.unit})"] = courses
        caption = (
            f"{column.measure} of {column.region} in each knee"
            + (", and below its change from the first visit" if len(rows) > 1 else "")
            + ". Black: the group's mean with its 95 % interval."
        )
        svg = draw_courses(rows, visits, places_in_time(visits))
        yield Drawing("Each knee's course", f"course {column.region}", caption, svg)


def region_figures(study: Study, estimates: GroupEstimates) -> Iterator[Drawing]:
    """For each visit, the regions' mean thickness or its mean change."""
    rows = estimates.rows
    columns = {c.region: n for n, c in enumerate(rows.table.columns) if c.measure == THICKNESS}
    blocks = {name: [r for r in part if r in columns] for name, part in COMPARTMENT_ORDER.items()}
    blocks["Other"] = [r for r in columns if not any(r in part for part in blocks.values())]
    what = "thickness change" if rows.of_change else "thickness"
    for visit in study.visits_of(rows, MOST_MAPPED_VISITS):
        found = {
            g: estimates.cells[g, visit] for g in study.groups if (g, visit) in estimates.cells
        }
        counts = {group: found[group].n[list(columns.values())].max(initial=0) for group in found}
        if any(counts.values()):
            groups = {}
            for group in study.groups:
                summary = _summary(found.get(group), len(rows.table.columns))
                name = f"{group} (n = {counts.get(group, 0)})"
                groups[name] = {region: summary[:, n] for region, n in columns.items()}
            title = f"Mean {what}{_at(visit)}"
            panels = {name: regions for name, regions in blocks.items() if regions}
            svg = draw_region_means(panels, groups, f"{title} (mm)", signed=rows.of_change)
            caption = f"{title} ({THICKNESS}) by region, with 95 % intervals."
            yield Drawing("The subregions", f"subregions {visit}", caption, svg)


def _at(visit: str) -> str:
    return f" at {label(visit)}" if visit else ""


def _test_in_words(one: GroupMap) -> str:
    tested = one.values["p"][np.isfinite(one.values["p"])]
    if not len(tested):
        return f"{one.who}: too few people for a test."
    return (
        f"{one.who}: {(tested <= SIGNIFICANT).sum()} of {len(tested)} vertices differ, and the "
        f"smallest p is {tested.min():.2g}."
    )


def _summary(found: Estimates | None, columns: int) -> Array:
    """The mean, the lower and the upper limit, `(3, columns)`."""
    return np.vstack([found.mean, found.interval]) if found else np.full((3, columns), np.nan)


def _course(table: GroupEstimates, group: str, visits: list[str], column: int) -> Course:
    """A group's values by knee and visit. A change starts from 0 at its knee's first visit."""
    rows, places = table.rows, {visit: n for n, visit in enumerate(visits)}
    knees: dict[object, Array] = defaultdict(lambda: np.full(len(visits), np.nan))
    for row in np.flatnonzero((rows.groups == group) & np.isfinite(rows.table.values[:, column])):
        text = rows.table.text[row]
        if (visit := text["followup" if rows.of_change else "visit"]) in places:
            knees[rows.knees[row]][places[visit]] = rows.table.values[row, column]
            if rows.of_change and text["baseline"] in places:
                knees[rows.knees[row]][places[text["baseline"]]] = 0
    cells = (table.cells.get((group, visit)) for visit in visits)
    summary = np.column_stack([_summary(c, len(rows.table.columns))[:, column] for c in cells])
    if rows.of_change and knees and np.isnan(summary[0, 0]):
        summary[:, 0] = 0
    return Course(np.reshape(list(knees.values()), (-1, len(visits))), summary)
