"""What a cross-validation's folder remembers, so that a run can go on where another stopped.

Each model and each scan's result is noted with its recipe, a digest of all that it was made from,
and with the digests of its files. It is used again only while all of these still hold. The note is
written after the files, so a kill between the two only costs that step.
"""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from kneecart.image.volume import Volume
from kneecart.io.atomic import DRAFT_PREFIX, atomic_write
from kneecart.io.json_files import read_json, write_json
from kneecart.io.overwriting import check_outputs, remove_outputs
from kneecart.io.scan import Scan
from kneecart.io.seals import is_sealed
from kneecart.labels.numbering import LabelMap
from kneecart.morphometry.common_maps import CommonMaps
from kneecart.workflows.batch.cases import Case
from kneecart.workflows.batch.records import Record, digest_of, file_digest, voxel_digest

RECORD, MODELS, SEGMENTATIONS, ERRORS = "crossval.json", "models", "segmentations", "errors"
FORBIDDEN = r'<>:"/\\|?*' if os.name == "nt" else "/"
FILE_NAME = re.compile(rf"(?!\.)[^{FORBIDDEN}\x00-\x1f]{{1,200}}")


class Store:
    """The files of the folds and the scans in one folder, and the record of their recipes."""

    def __init__(self, folder: Path, *, overwrite: bool) -> None:
        self.folder, self.overwrite = folder, overwrite
        record = read_json(folder / RECORD) if is_sealed(folder / RECORD) else {}
        self._digests: Record = record.get("digests", {})
        self._steps: dict[str, Record] = record.get("steps", {})

    def model_file(self, fold: int) -> Path:
        """The model that was trained without this fold's scans."""
        return self.folder / MODELS / f"fold{fold}.kcmodel"

    def scan_files(self, name: str) -> tuple[Path, Path]:
        """A scan's segmentation, named so that it pairs with its reference, and its error maps."""
        stem = name if FILE_NAME.fullmatch(name) else Case(name).folder  # a node's may be any text
        folder = self.folder
        return folder / SEGMENTATIONS / f"{stem}.seg.nrrd", folder / ERRORS / f"{stem}.npz"

    def digest(self, source: object) -> Any:
        """What stands for an input in a recipe: a digest of its contents, on disk or in memory."""
        if isinstance(source, (str, Path)):
            return digest_of(Path(source), self._digests)
        if isinstance(source, Mapping):
            return {str(key): self.digest(value) for key, value in source.items()}
        if isinstance(source, Scan):
            return [self.digest(source.volume), source.header_side]
        if isinstance(source, LabelMap):
            return [self.digest(source.volume), sorted(source.expressible), source.side]
        if isinstance(source, sitk.Image):
            header = {key: source.GetMetaData(key) for key in source.GetMetaDataKeys()}
            voxels = sitk.GetArrayViewFromImage(source)
            place = source.GetOrigin(), source.GetSpacing(), source.GetDirection()
            return [voxel_digest(Volume(voxels, np.eye(4))), place, header]
        return voxel_digest(source) if isinstance(source, Volume) else np.asarray(source).tolist()

    def recall(self, recipe: str, *files: Path) -> Record | None:
        """What was noted of a step, if these files are still those that this recipe made."""
        step = self._steps.get(self._key(files[0]), {})
        if step.get("recipe") == recipe and all(file.is_file() for file in files):
            return step if step["files"] == self._file_digests(files) else None
        return None

    def note(self, recipe: str, *files: Path, **values: Any) -> None:
        """Record a step whose files are written, with further `values` to `recall`."""
        step = {"recipe": recipe, "files": self._file_digests(files), **values}
        self._steps[self._key(files[0])] = step
        check_outputs(self.folder / RECORD, overwrite=self.overwrite)
        write_json(self.folder / RECORD, {"digests": self._digests, "steps": self._steps})

    def keep_only(self, current: Collection[Path], inputs: Collection[Path]) -> None:
        """Remove the steps whose first file is not `current`, and the drafts that a kill left."""
        for key in [key for key in self._steps if self.folder / key not in current]:
            files = (self.folder / file for file in self._steps.pop(key)["files"])
            remove_outputs(*(file for file in files if file.resolve() not in inputs))
        for part in (MODELS, SEGMENTATIONS, ERRORS):
            remove_outputs(*(self.folder / part).glob(f"{DRAFT_PREFIX}*"), overwrite=True)

    def write_maps(self, name: str, maps: CommonMaps) -> None:
        """Keep a scan's error maps, which may be none."""
        check_outputs(path := self.scan_files(name)[1], overwrite=self.overwrite)
        with atomic_write(path) as draft:
            np.savez_compressed(draft, **maps)  # type: ignore[arg-type]

    def read_maps(self, name: str) -> CommonMaps:
        """What `write_maps` kept."""
        with np.load(self.scan_files(name)[1]) as archive:
            return dict(archive)

    def _key(self, file: Path) -> str:
        return file.relative_to(self.folder).as_posix()

    def _file_digests(self, files: Collection[Path]) -> dict[str, str]:
        return {self._key(file): file_digest(file) for file in files}
