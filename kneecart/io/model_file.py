"""Model files: a ZIP archive of one JSON manifest, NumPy arrays and ONNX networks."""

import json
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.io.atomic import written_whole
from kneecart.version import __version__
from kneecart.volume import Array

FORMAT, FORMAT_VERSION = "kneecart-model", 1
MANIFEST = "model.json"
MAX_UNPACKED_BYTES = 4 * 2**30
BUILTIN = Path(__file__).parent.parent / "builtin"


@dataclass(frozen=True)
class Model:
    """What a method has learned."""

    method: str
    settings: dict[str, Any] = field(default_factory=dict)
    """The settings it was trained with."""
    trained_on: str = ""
    values: dict[str, Any] = field(default_factory=dict)
    """Small learned values, as JSON."""
    arrays: dict[str, Array] = field(default_factory=dict)
    networks: dict[str, bytes] = field(default_factory=dict)

    def save(self, path: Path | str) -> None:
        """Write the model file. The same model gives the same bytes."""
        manifest = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "written_by": __version__,
            "method": self.method,
            "settings": self.settings,
            "trained_on": self.trained_on,
            "values": self.values,
        }
        with written_whole(Path(path)) as draft, zipfile.ZipFile(draft, "w") as archive:
            archive.writestr(_entry(MANIFEST), json.dumps(manifest, indent=1))
            for name, array in self.arrays.items():
                with archive.open(_entry(f"arrays/{name}.npy"), "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
            for name, network in self.networks.items():
                archive.writestr(_entry(f"networks/{name}.onnx"), network)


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
    except (
        OSError,
        EOFError,
        KeyError,
        TypeError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise KneeCartError(f"{path} is damaged or is not a KneeCartilage model file.") from error


def _read(archive: zipfile.ZipFile, path: Path, manifest_only: bool) -> Model:
    if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise KneeCartError(f"{path} unpacks to more than {MAX_UNPACKED_BYTES // 2**30} GB.")
    manifest = json.loads(archive.read(MANIFEST))
    if manifest["format"] != FORMAT:
        raise ValueError(manifest["format"])
    if manifest["format_version"] > FORMAT_VERSION:
        raise KneeCartError(
            f"{path} was written by kneecart {manifest['written_by']} in a newer format. "
            "Update KneeCartilage to open it."
        )
    model = Model(*(manifest[key] for key in ("method", "settings", "trained_on", "values")))
    for name in [] if manifest_only else archive.namelist():
        if name.startswith("arrays/"):
            with archive.open(name) as member:
                model.arrays[Path(name).stem] = np.load(member, allow_pickle=False)
        elif name.startswith("networks/"):
            model.networks[Path(name).stem] = archive.read(name)
    return model
