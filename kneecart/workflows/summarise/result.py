"""The result of summarising a study, and its files."""

import base64
import os
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import quote

from kneecart import __version__
from kneecart.image.volume import Array
from kneecart.io.atomic import write_text
from kneecart.io.json_files import read_json, write_json
from kneecart.io.overwriting import check_outputs, remove_outputs
from kneecart.io.tables import write_csv
from kneecart.report.pages import write_page
from kneecart.statistics.outliers import OUTLYING
from kneecart.statistics.settings import SummarySettings
from kneecart.workflows.map_files import write_maps
from kneecart.workflows.result_files import MAP_FILES
from kneecart.workflows.summarise import group_tables
from kneecart.workflows.summarise.figures import Drawing
from kneecart.workflows.summarise.group_maps import GroupMap, plain_name
from kneecart.workflows.summarise.group_tables import Record
from kneecart.workflows.summarise.outliers import OUTLIER_COLUMNS
from kneecart.workflows.summarise.trial_size import SIZE_COLUMNS

PAGE, INDEX, MAPS, FIGURES = "summary.html", "summary.json", "maps", "figures"
TABLES = {
    "groups": group_tables.GROUP_COLUMNS,
    "group_change": group_tables.CHANGE_COLUMNS,
    "differences": group_tables.DIFFERENCE_COLUMNS,
    "outliers": OUTLIER_COLUMNS,
    "sample_size": SIZE_COLUMNS,
}
"""The columns of each table, by the name of its field and of its CSV file."""


def summary_paths(folder: Path, figures: Iterable[str] = ()) -> list[Path]:
    """The files that a summary writes. The names of its `figures` depend on the study."""
    names = [PAGE, INDEX, *(f"{name}.csv" for name in TABLES)]
    names += [*(f"{MAPS}/{name}" for name in MAP_FILES), *(f"{FIGURES}/{name}" for name in figures)]
    return [folder / name for name in names]


@dataclass(frozen=True, repr=False)
class Summary:
    """The results of a study's groups. Each table is a list of rows, as its CSV file has them."""

    batch: Path
    groups: list[Record]
    group_change: list[Record]
    differences: list[Record]
    outliers: list[Record]
    sample_size: list[Record]
    maps: list[GroupMap]
    figures: list[Drawing]
    methods: str
    """The methods paragraph."""
    notes: tuple[str, ...]
    """What was left out or assumed."""
    settings: SummarySettings
    main_measures: list[tuple[str, str]]
    """The regions and measures that the page prints."""
    inputs: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        return f"Summary of {self.batch}: {self.describe()}"

    def describe(self) -> str:
        """The counts, in words."""
        groups, visits = (len({row[key] for row in self.groups}) for key in ("group", "visit"))
        return f"Groups: {groups}. Visits: {visits}. Outliers: {len(self.outliers)}."

    def save(self, folder: Path | str, *, overwrite: bool = False) -> None:
        """Write the tables, the maps, the figures and the page, in place of an earlier run's."""
        folder = Path(folder)
        files = _unique(plain_name(drawing.name) for drawing in self.figures)
        figures = {
            f"{name}.svg": drawing for name, drawing in zip(files, self.figures, strict=True)
        }
        check_outputs(*summary_paths(folder, figures), inputs=self.inputs, overwrite=overwrite)
        _remove_figures(folder, keep=figures)
        for name, columns in TABLES.items():
            write_csv(folder / f"{name}.csv", columns, ([*r.values()] for r in getattr(self, name)))
        maps = dict(
            zip(_unique(plain_name(one.title) for one in self.maps), self.maps, strict=True)
        )
        arrays: dict[str, Array] = {
            f"{name}_{key}": values
            for name, one in maps.items()
            for key, values in one.values.items()
        }
        if arrays:
            write_maps(folder / MAPS, arrays)
        else:
            remove_outputs(*(folder / MAPS / name for name in MAP_FILES), overwrite=overwrite)
        index = {
            "version": __version__, "settings": asdict(self.settings), "methods": self.methods,
            "notes": self.notes, "figures": list(figures),
            "maps": {name: {"title": one.title, "unit": one.unit} for name, one in maps.items()},
        }  # fmt: skip
        write_json(folder / INDEX, index)
        for name, drawing in figures.items():
            write_text(folder / FIGURES / name, drawing.svg)
        pictures = {name: base64.b64encode(d.svg.encode()).decode() for name, d in figures.items()}
        write_page(
            "summary.html", folder / PAGE, summary=self, figures=figures, pictures=pictures,
            batch=_link(self.batch, folder), outlying=OUTLYING,
        )  # fmt: skip

    def main_rows(self, table: list[Record]) -> list[Record]:
        """The rows of a table that the page prints, region by region."""
        rank = {key: n for n, key in enumerate(self.main_measures)}
        rows = [(rank.get((str(r["region"]), str(r["measure"]))), r) for r in table]
        return [row for place in rank.values() for its_place, row in rows if its_place == place]


def _unique(names: Iterable[str]) -> list[str]:
    """Number the names that repeat, also where a file system would ignore their case."""
    taken: dict[str, str] = {}
    for name in names:
        candidates = (name, *(f"{name}_{number}" for number in range(2, len(taken) + 2)))
        free = next(candidate for candidate in candidates if candidate.lower() not in taken)
        taken[free.lower()] = free
    return list(taken.values())


def _remove_figures(folder: Path, keep: Collection[str]) -> None:
    earlier = read_json(folder / INDEX).get("figures")
    names = [Path(str(name)).name for name in earlier] if isinstance(earlier, list) else []
    remove_outputs(*(folder / FIGURES / name for name in names if name and name not in keep))


def _link(target: Path, start: Path) -> str:
    """A URL that still holds if both folders move together."""
    try:
        return quote(os.fsencode(Path(os.path.relpath(target, start.resolve())).as_posix()))
    except ValueError:  # another drive
        return target.as_uri()
