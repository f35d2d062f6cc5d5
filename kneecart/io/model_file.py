"""Model files: a ZIP archive of one JSON manifest, NumPy arrays and ONNX networks."""

import json
import tokenize
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from kneecart import __version__
from kneecart.errors import KneeCartError, UsageError
from kneecart.image.volume import Array
from kneecart.io.atomic import atomic_write
from kneecart.io.images import ending_of
from kneecart.io.overwriting import check_outputs

FORMAT, FORMAT_VERSION = "kneecart-model", 2
MANIFEST = "model.json"
MAX_UNPACKED_BYTES = 4 * 2**30
MAX_PACKING = 50
FIELD_TYPES = {"method": str, "settings": dict, "trained_on": str, "values": dict}
READ_ERRORS = (
    OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error,
    RuntimeError,  # an encrypted member, an unknown compression, or JSON nested too deep
    AttributeError, OverflowError, SyntaxError, tokenize.TokenError,  # also from an array's header
)  # fmt: skip
BUILTIN = Path(__file__).parent.parent / "builtin"


class Contents(dict[str, Any]):
    """A model file's entries by name. Asking for one that it lacks reports a damaged file."""

    def __missing__(self, name: str) -> None:
        raise KneeCartError(f"The model file is damaged: it lacks '{name}'.")


@dataclass(frozen=True)
class Model:
    """What a method has learned: the result of `train`, and the contents of a model file."""

    method: str
    settings: dict[str, Any] = field(default_factory=dict)
    """The settings it was trained with."""
    trained_on: str = ""
    values: dict[str, Any] = field(default_factory=dict)
    """Small learned values, as JSON."""
    arrays: dict[str, Array] = field(default_factory=dict)
    networks: dict[str, bytes] = field(default_factory=dict)
    parts: "dict[str, Model | None]" = field(default_factory=dict)
    """The models that this one builds on. `None` is the built-in one of that name, which only
    built-in models use: a user's file holds all that it needs."""

    def __repr__(self) -> str:
        trained = f", trained on {self.trained_on}" if self.trained_on else ""
        return f"Model for '{self.method}'{trained}"

    def submodel(self, name: str) -> "Model":
        """One of `parts`, read from the built-in models if it is not held here."""
        return self.parts[name] or read_model(BUILTIN / f"{name}.kcmodel")

    def shared_parts(self) -> list[str]:
        """The names of the built-in models that this one builds on, at any depth."""
        return [
            name
            for part in self.parts
            if not self.parts[part]
            for name in (part, *self.submodel(part).shared_parts())
        ]

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        """Write the model file. The same model gives the same bytes.

        A file that was edited, or is not ours, is replaced only with `overwrite`.
        """
        check_model_output(Path(path), overwrite=overwrite or Path(path).parent == BUILTIN)
        with atomic_write(Path(path)) as draft, zipfile.ZipFile(draft, "w") as archive:
            self._write(archive, "")

    def _write(self, archive: zipfile.ZipFile, folder: str) -> None:
        manifest = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "written_by": __version__,
            "method": self.method,
            "settings": self.settings,
            "trained_on": self.trained_on,
            "values": self.values,
            "parts": {name: "here" if part else "built-in" for name, part in self.parts.items()},
        }
        archive.writestr(_entry(folder + MANIFEST), json.dumps(manifest, indent=1))
        for name, array in self.arrays.items():
            with archive.open(
                _entry(f"{folder}arrays/{name}.npy"), "w", force_zip64=True
            ) as member:
                np.save(member, array, allow_pickle=False)
        for name, network in self.networks.items():
            archive.writestr(_entry(f"{folder}networks/{name}.onnx"), network)
        for name, part in self.parts.items():
            if part:
                part._write(archive, f"{folder}{name}/")  # noqa: SLF001


def check_model_output(path: Path, inputs: Iterable[object] = (), *, overwrite: bool) -> None:
    """Refuse a model file's name as `check_outputs` does, and also one that is an image's."""
    if ending_of(path) or path.suffix.lower() in (".dcm", ".mat"):
        raise UsageError("A model file must not have an image's ending.")
    check_outputs(path, inputs=inputs, overwrite=overwrite)


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    entry.compress_type = zipfile.ZIP_DEFLATED
    return entry


def read_model(path: Path, *, manifest_only: bool = False) -> Model:
    """Open a model file, or say why it is none. `manifest_only` skips arrays and networks."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive, path, manifest_only)
    except FileNotFoundError as error:
        raise KneeCartError(f"The model file {path} does not exist.") from error
    except READ_ERRORS as error:
        raise KneeCartError(f"{path} is damaged or is not a KneeCartilage model file.") from error


def _read(archive: zipfile.ZipFile, path: Path, manifest_only: bool, folder: str = "") -> Model:
    unpacked = sum(entry.file_size for entry in archive.infolist())
    if unpacked > MAX_UNPACKED_BYTES:
        raise KneeCartError(f"{path} unpacks to more than {MAX_UNPACKED_BYTES // 2**30} GB.")
    if unpacked > MAX_PACKING * path.stat().st_size + 2**26:
        raise KneeCartError(
            f"{path} unpacks to over {MAX_PACKING} times its size, which no model does."
        )
    manifest = _read_manifest(archive, path, folder)
    settings, values = Contents(manifest["settings"]), Contents(manifest["values"])
    model = Model(
        manifest["method"],
        settings,
        manifest["trained_on"],
        values,
        Contents(),
        Contents(),
        Contents(),
    )
    for name in [] if manifest_only else archive.namelist():
        if name.startswith(f"{folder}arrays/"):
            with archive.open(name) as member:
                model.arrays[Path(name).stem] = np.load(member, allow_pickle=False)
        elif name.startswith(f"{folder}networks/"):
            model.networks[Path(name).stem] = archive.read(name)
    for name, place in manifest.get("parts", {}).items():
        here = place == "here"
        if not name.isidentifier() or (not here and name == model.method):
            raise ValueError(name)  # it would name a file elsewhere, or build on itself
        model.parts[name] = (
            _read(archive, path, manifest_only, f"{folder}{name}/") if here else None
        )
    if manifest["format_version"] == 1 and model.method == "auto":
        _upgrade_auto(model)
    return model


def _read_manifest(archive: zipfile.ZipFile, path: Path, folder: str) -> dict[str, Any]:
    manifest = json.loads(archive.read(folder + MANIFEST))
    if manifest["format"] != FORMAT:
        raise ValueError(manifest["format"])
    if manifest["format_version"] > FORMAT_VERSION:
        raise KneeCartError(
            f"{path} was written by kneecart {manifest['written_by']} in a newer format. "
            "Update KneeCartilage to open it."
        )
    if not all(isinstance(manifest[name], kind) for name, kind in FIELD_TYPES.items()):
        raise TypeError(MANIFEST)
    return manifest


def _upgrade_auto(model: Model) -> None:
    """Format 1 did not state its networks' layouts, and held a third stage that is gone."""
    classes = [["femur"], ["FC"], ["tibia"], ["MTC", "LTC"], ["patella"], ["PC"]]
    signal, hints = ["signal over tissue"], ["femur", "tibia", "patella", "articular"]
    model.values["layouts"] = {
        "coarse": {"spacing": [2.0, 2.0, 2.0], "inputs": signal, "classes": classes},
        "fine": {"spacing": [0.5, 0.5, 0.7], "inputs": signal + hints, "classes": classes},
    }
    model.arrays.clear()
    model.settings.pop("refinement", None)
