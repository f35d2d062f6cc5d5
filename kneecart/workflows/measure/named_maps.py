"""Read the maps that a user names, such as `T2=t2.nrrd`, with NaN for what is not valid."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.volume import Array, Volume
from kneecart.io.scan_files import ScanSource, read_scan
from kneecart.labels.findings import Finding, FindingKind
from kneecart.morphometry.map_measures import NAMED_AS_DECAY, STATISTICS, map_of
from kneecart.morphometry.measures import ALL_MEASURES
from kneecart.workflows.relax.result import RelaxationMap, read_fit_findings

MOST_MAPS = 6
PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,31}")
TAKEN = (
    "thickness", "change", "denuded", "region", "position", "vertices", "faces", "femoral_cut",
    "thinning", "thickening", "thickness_change",
)  # fmt: skip
"""Beside the measures, what tables and meshes already hold under these names."""
SHORTEST_TIME = 1.5  # ms; under this is a map in seconds, or of a fit's quality
TOO_LONG = 2.0  # times the longest valid time, which a map that lies on fluid stays under


@dataclass(frozen=True)
class NamedMap:
    """A map in the patient's space, and what is known about it."""

    volume: Volume
    findings: tuple[Finding, ...] = ()
    may_have_moved: bool = True
    """False for a map of the very scan that was segmented."""
    optional: bool = False
    """Whether the knee is still measured if this map is refused."""


MapSources: TypeAlias = Mapping[str, ScanSource | RelaxationMap | NamedMap]


def check_map_names(names: Iterable[str]) -> None:
    """Refuse names that could not head a column or name an array, or that mean something else."""
    taken = {name.lower() for name in (*ALL_MEASURES, *TAKEN)}
    for count, name in enumerate(names, 1):
        if not PLAIN_NAME.fullmatch(str(name)):
            raise UsageError(
                f"A map cannot be called '{name}'. Begin its name with a letter, and use up to 32 "
                "letters, digits, - and _, as in T2 or T2star."
            )
        if name.lower() in taken or map_of(name) != name:
            raise UsageError(
                f"A map cannot be called '{name}': that is another map or measure, or ends like "
                f"one ({', '.join(filter(None, STATISTICS))})."
            )
        if count > MOST_MAPS:
            raise UsageError(f"At most {MOST_MAPS} maps can be measured at once.")
        taken.add(name.lower())


def read_maps(sources: MapSources | None) -> dict[str, NamedMap]:
    """Read each map by its name. One that `relax` made brings its findings along."""
    check_map_names(sources or ())
    return {name: _read_map(name, source) for name, source in (sources or {}).items()}


def _read_map(name: str, source: ScanSource | RelaxationMap | NamedMap) -> NamedMap:
    if isinstance(source, NamedMap):
        return source
    if isinstance(source, RelaxationMap):
        return NamedMap(source.map, of_map(name, source.findings))
    scan = read_scan(source)
    if any(finding.kind == FindingKind.FIRST_ECHO for finding in scan.findings):
        raise KneeCartError(
            f"The map {name} is a series with several echoes. Make a map of it with `relax` first."
        )
    made = read_fit_findings(Path(source)) if isinstance(source, (str, Path)) else ()
    return NamedMap(scan.volume, of_map(name, (*scan.findings, *made)))


def of_map(name: str, findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The findings, each saying which map it is about."""
    return tuple(replace(finding, message=f"{name}: {finding.message}") for finding in findings)


def no_map(name: str, error: KneeCartError) -> Finding:
    """The finding that stands for a map which was refused."""
    return Finding(FindingKind.NO_MAP, f"{name} is not measured. {error}", withholds=True)


def valid_values(name: str, volume: Volume, longest_time: float) -> Volume:
    """A float copy with NaN for no value, which scanners write as 0.

    In a map that is named as T2 or T1rho, only times up to `longest_time` ms are valid.
    """
    values = volume.array.astype(np.float32)
    valid = np.isfinite(values) & (values != 0)
    if NAMED_AS_DECAY.search(name):
        valid &= (values > 0) & (values <= longest_time)
    values[~valid] = np.nan
    return volume.with_array(values)


def check_unit(name: str, values: Array, longest_time: float) -> None:
    """Refuse a map of T2 or T1rho whose values `(n,)` in the cartilage are not in ms."""
    values = values[values > 0]
    if NAMED_AS_DECAY.search(name) and len(values):
        usual = float(np.median(values))
        if not SHORTEST_TIME < usual <= TOO_LONG * longest_time:
            raise KneeCartError(
                f"The map {name} holds about {usual:.3g} in the cartilage, which is no time in ms "
                f"of up to {longest_time:g}. It is in another unit, or is an image and no map."
            )
