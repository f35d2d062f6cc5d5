"""The result of `relax`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kneecart import __version__
from kneecart.image.volume import Volume
from kneecart.io.images import check_output, ending_of, stem_of, write_volume
from kneecart.io.json_files import read_json, write_json
from kneecart.io.overwriting import check_outputs
from kneecart.io.seals import is_sealed
from kneecart.labels.findings import Finding, describe_findings
from kneecart.relaxometry.dess import Dess
from kneecart.relaxometry.settings import RelaxSettings

MAP_ENDINGS = (".nrrd", ".nii.gz", ".nii", ".mha")


def map_files(path: Path) -> tuple[Path, Path, Path]:
    """The files of a map that is saved as `path`: itself, its quality, and how it was made."""
    check_output(path, endings=MAP_ENDINGS)
    return path, path.with_name(f"{stem_of(path)}_quality{ending_of(path)}"), _summary_beside(path)


def read_fit_findings(path: Path) -> list[Finding]:
    """What `relax` found when it wrote the map at `path`. A map from elsewhere has no findings."""
    if not ending_of(path) or not all(map(_is_ours, (path, _summary_beside(path)))):
        return []
    return [Finding.from_json(stored) for stored in read_json(_summary_beside(path))["findings"]]


def _is_ours(path: Path) -> bool:
    return path.is_file() and is_sealed(path)


def _summary_beside(path: Path) -> Path:
    return path.with_name(f"{stem_of(path)}_fit.json")


@dataclass(frozen=True, repr=False)
class RelaxationMap:
    """A map of T2 or T1rho, on the grid of its series' first time."""

    name: str
    """`T2` or `T1rho`."""
    map: Volume
    """In ms, and NaN where the fit is poor."""
    quality: Volume
    """From 0 to 1: R², or for two images 1 less the relative error that the noise causes."""
    times: tuple[float, ...]
    """Those that were used, in ms."""
    noise: float
    """Its SD, in the scan's units."""
    dess: Dess | None
    """The sequence as it went into the formula, if the series is a DESS."""
    settings: RelaxSettings
    findings: tuple[Finding, ...]
    inputs: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        return f"{self.describe()}\n{describe_findings(self.findings)}"

    def describe(self) -> str:
        """What was mapped from what, in one line."""
        times = ", ".join(f"{time:g}" for time in self.times)
        source = f"a DESS with echoes at {times} ms" if self.dess else f"a fit at {times} ms"
        count = np.count_nonzero(~np.isnan(self.map.array))
        return f"{self.name} of {count:,} voxels, from {source}."

    def summary(self) -> dict[str, Any]:
        """How the map was made, as its JSON file has it."""
        return {
            "version": __version__,
            "name": self.name,
            "unit": "ms",
            "times_ms": list(self.times),
            "noise": self.noise,
            "quality": "R2" if len(self.times) > 2 else "1 - relative error",
            "dess": asdict(self.dess) if self.dess else None,
            "settings": asdict(self.settings),
            "findings": [finding.to_json() for finding in self.findings],
        }

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        """Write the map, and beside it `NAME_quality` in the same format and `NAME_fit.json`."""
        files = map_files(Path(path))
        check_outputs(*files, inputs=self.inputs, overwrite=overwrite)
        write_volume(self.map, files[0])
        write_volume(self.quality, files[1])
        write_json(files[2], self.summary())
