"""Find the scans in a folder tree, and account for everything else in it."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kneecart.errors import KneeCartError
from kneecart.io.converted import is_named_as_later_echo, later_echo_files, sidecar_of
from kneecart.io.images import detached_data, ending_of, stem_of
from kneecart.io.pairing import EXTRA_OUTPUT
from kneecart.workflows.batch import echoes
from kneecart.workflows.batch.records import is_batch_folder

SYSTEM_FILES = {"thumbs.db", "desktop.ini", "dicomdir", "lost+found", "__macosx"}
ARCHIVES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".7z", ".rar")
OTHER_IMAGES = (".hdr", ".img", ".h5", ".hdf5", ".im", ".mat", ".npy", ".npz", ".par", ".rec",
                ".mgz", ".mgh", ".mnc", ".mrb", ".vtk")  # fmt: skip
NAMED_SINGLY = 5  # more files of one ending in one folder are counted


def find_inputs(root: Path, label_maps: bool, notes: list[str]) -> dict[Path, Path | None]:
    """The image files and DICOM folders in a tree, each with any folder of its second echo.

    `notes` gains what is passed over, and why.
    """
    search = _Search(root, label_maps)
    found = list(search.walk())
    notes += search.notes + search.minor_notes
    return {path: search.second_echoes.get(path) for path in found}


class _Search:
    def __init__(self, root: Path, label_maps: bool) -> None:
        self.root, self.label_maps = root, label_maps
        self.notes: list[str] = []
        self.minor_notes: list[str] = []  # about what is hardly a scan, so they come last
        self.accounted: set[Path] = set()  # DICOM folders that are an echo of another case
        self.second_echoes: dict[Path, Path] = {}  # by the folder of the first

    def walk(self) -> Iterator[Path]:
        seen: dict[Path, Path] = {}
        unreadable: list[OSError] = []
        for parent, names, files in os.walk(self.root, onerror=unreadable.append, followlinks=True):
            here = Path(parent)
            if (first := seen.setdefault(here.resolve(), here)) != here:
                self._pass_over(here, f"it is the same folder as {self._name(first)}", minor=True)
                names.clear()
            elif is_batch_folder(here):
                self._pass_over(here, "it holds a batch's results", minor=True)
                names.clear()
            else:
                names[:] = self._visible(here, names)
                paths = [here / name for name in self._visible(here, files)]
                yield from self._image_files([path for path in paths if ending_of(path)])
                is_dicom = not self.label_maps and echoes.holds_dicom(here)
                self._name_other_files(paths, is_dicom)
                joined = not self.label_maps and self._join_echoes([here / n for n in names])
                if joined or (is_dicom and here not in self.accounted):
                    yield here
        yield from (Path(error.filename) for error in unreadable)  # the table will name them

    def _visible(self, folder: Path, names: list[str]) -> list[str]:
        names = sorted(n for n in names if n.lower() not in SYSTEM_FILES and n[:2] != "._")
        for path in (folder / name for name in names if name[0] == "."):
            if ending_of(path) or os.path.isdir(path):  # noqa: PTH112 - this one never raises
                self._pass_over(path, "it is hidden", minor=True)
        return [name for name in names if name[0] != "."]

    def _image_files(self, paths: list[Path]) -> Iterator[Path]:
        later = {} if self.label_maps else later_echo_files(paths)
        for path in paths:
            if EXTRA_OUTPUT.search(stem_of(path)):
                self._pass_over(path, "it is named like a segmentation's extra output")
            elif ending_of(path) == ".seg.nrrd" and not self.label_maps:
                self._pass_over(path, "it is a segmentation, which `label_maps` would measure")
            elif path in later:
                self._pass_over(path, f"it is a later echo or the phase of {later[path].name}")
            else:
                if not self.label_maps and is_named_as_later_echo(path):
                    self.notes.append(
                        f"{self._name(path)} is named like a later echo or a phase image. No JSON "
                        "sidecar shows of which scan, so it counts as a knee of its own."
                    )
                yield path

    def _join_echoes(self, folders: list[Path]) -> bool:
        """Whether the folders are all the echoes of one scan, for which their parent stands."""
        later = echoes.later_echo_folders(folders)
        if 0 < len(later) == len(folders) - 1:
            self.accounted.update(folders)
            return True
        self.accounted.update(later)
        for folder, first in later.items():
            self.second_echoes.setdefault(first, folder)
            self._pass_over(folder, f"it is a later echo of {self._name(first)}")
        return False

    def _name_other_files(self, paths: list[Path], is_dicom: bool) -> None:
        """Name the files that are no image and no part of one.

        Among DICOM slices, which may have any name, only archives and other formats stand out.
        """
        parts = set()
        for image in filter(ending_of, paths):
            parts |= {image, sidecar_of(image)}
            with suppress(KneeCartError, OSError):  # its own row will name the fault
                parts.update(detached_data(image))
        by_ending = defaultdict(list)
        for path in (path for path in paths if path not in parts):
            by_ending["" if path.suffix[1:].isdecimal() else path.suffix.lower()].append(path)
        formats = "NRRD, NIfTI or MetaImage file" + ("" if self.label_maps else " or DICOM image")
        for ending, files in by_ending.items():
            if ending in ARCHIVES + OTHER_IMAGES:
                advice = "unpack it" if ending in ARCHIVES else "convert it to NRRD or NIfTI"
                for file in files:
                    self._pass_over(file, f"its format is not read here, so {advice}")
            elif not is_dicom and len(files) > NAMED_SINGLY:
                self.notes.append(
                    f"Passed over {self._name(files[0])} and {len(files) - 1} files like it: "
                    f"none is a {formats}."
                )
            elif not is_dicom:
                for file in files:
                    self._pass_over(file, f"it is no {formats}", minor=True)

    def _pass_over(self, path: Path, reason: str, minor: bool = False) -> None:
        notes = self.minor_notes if minor else self.notes
        notes.append(f"Passed over {self._name(path)}: {reason}.")

    def _name(self, path: Path) -> str:
        return self.root.name if path == self.root else path.relative_to(self.root).as_posix()
