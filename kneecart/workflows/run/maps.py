"""The maps of a case: T2 from its own two-echo DESS, and the further series that a list names.

A map that cannot be had never costs a case its other measures: a finding says why it is missing.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kneecart.errors import Cancelled, KneeCartError
from kneecart.io.scan import Scan
from kneecart.io.scan_files import read_scan
from kneecart.io.time_series import read_time_series
from kneecart.labels.findings import Finding, FindingKind
from kneecart.relaxometry.dess_protocol import is_dess
from kneecart.relaxometry.protocol import GRADIENT_ECHO
from kneecart.relaxometry.settings import Kind, RelaxSettings
from kneecart.settings import build_settings
from kneecart.workflows.batch.cases import ListedMap
from kneecart.workflows.measure.named_maps import NamedMap, no_map, of_map
from kneecart.workflows.relax.relaxing import map_images, parse_times
from kneecart.workflows.run.map_files import saved_maps


def make_maps(
    scan: Scan | None,
    echoes: Sequence[Path],
    series: str | None,
    listed: Iterable[ListedMap],
    settings: Mapping[str, Any],
) -> tuple[dict[str, NamedMap], list[Finding]]:
    """Make a case's maps by name, and a finding for each that fails. A listed T2 outranks a DESS's.

    `scan` was read from the first of `echoes`, with `series`; any other holds its second echo.
    """
    relaxing, findings = build_settings(RelaxSettings, settings), []
    maps: dict[str, NamedMap] = {}
    wanted: dict[str, ListedMap | None] = {one.name: one for one in listed}
    if echoes[1:] or (
        echoes and scan and FindingKind.FIRST_ECHO in {f.kind for f in scan.findings}
    ):
        wanted = {"T2": None} | wanted
    for name, one in wanted.items():
        try:
            made = _listed_map(one, relaxing) if one else _dess_t2(echoes, series, relaxing)
        except Cancelled:
            raise
        except KneeCartError as error:
            findings.append(no_map(name, error))
        else:
            maps |= {name: replace(made, optional=True)} if made else {}
    return maps, findings


def read_saved_maps(folder: Path) -> dict[str, NamedMap]:
    """The maps that were saved with a case, by name. They lie on its labels."""
    return {
        name: NamedMap(read_scan(file).volume, may_have_moved=False)
        for name, file in saved_maps(folder).items()
    }


def _dess_t2(
    echoes: Sequence[Path], series: str | None, settings: RelaxSettings
) -> NamedMap | None:
    images, _ = read_time_series(echoes, series)
    if len(images) != 2 or not is_dess([image.acquisition for image in images], settings):
        return None
    t2 = map_images(images, settings, "t2")
    return NamedMap(t2.map, of_map("T2", t2.findings), may_have_moved=False)


def _listed_map(listed: ListedMap, settings: RelaxSettings) -> NamedMap:
    """One image is a ready map. Several are a series, which is fitted."""
    images, findings = read_time_series(listed.paths, listed.series or None)
    if len(images) == 1:
        return NamedMap(images[0].volume, of_map(listed.name, findings))
    kind: Kind = "t1rho" if listed.name == "T1rho" else "t2"
    made = map_images(images, settings, kind, parse_times(listed.times or None))
    expected = [GRADIENT_ECHO] if listed.name == "T2star" else []
    findings += [finding for finding in made.findings if finding not in expected]
    return NamedMap(made.map, of_map(listed.name, findings))
