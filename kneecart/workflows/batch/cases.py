"""One case of a study."""

import hashlib
import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from kneecart.io.images import stem_of


@dataclass(frozen=True)
class ListedMap:
    """A case's further series or ready map. `series` and `times` are as for `relax`."""

    name: str
    paths: tuple[str, ...]
    series: str = ""
    times: str = ""


def listed_path(folder: Path, text: str) -> Path:
    """A listed path. macOS writes an accent as a character of its own, and other systems do not."""
    text = text.replace("\\", "/")
    paths = [folder / text, *(folder / unicodedata.normalize(f, text) for f in ("NFC", "NFD"))]
    return next(filter(os.path.exists, paths), paths[0])


@dataclass(frozen=True)
class Case:
    """One scan or label map of a study. A field is empty if it is not given."""

    name: str
    scan: str = ""
    labels: str = ""
    subject: str = ""
    visit: str = ""
    side: str = ""
    series: str = ""
    date: str = ""
    order: str = ""
    """A number that places the visit among its subject's others, whatever their names."""
    extras: tuple[tuple[str, str], ...] = ()
    """The heading and the cell of each other column of its list."""
    maps: tuple[ListedMap, ...] = ()
    second_echo: str = ""
    """The folder of the scan's second echo, where that is not within `scan`."""

    @property
    def title(self) -> str:
        """Its report's title. That leaves out the folders above it, as reports get passed on."""
        return f"{self.subject} {self.visit}".strip() or stem_of(Path(self.name))

    @property
    def folder(self) -> str:
        """Its folder's name, which any file system takes and no other case has."""
        plain = unicodedata.normalize("NFKD", stem_of(Path(self.name))).encode("ascii", "ignore")
        digest = hashlib.sha256(self.name.encode(errors="surrogateescape")).hexdigest()
        return f"{re.sub('[^A-Za-z0-9]+', '_', plain.decode()).strip('_')[:40]}_{digest[:10]}"
