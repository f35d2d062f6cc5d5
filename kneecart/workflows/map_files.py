"""A folder of maps on the common mesh: one archive for NumPy, and a mesh of each bone for VTK."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kneecart.anatomy.common_mesh import MESH_NAME, common_mesh, vertex_count, vertex_ranges
from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.io.atomic import atomic_write
from kneecart.io.meshes import write_mesh
from kneecart.labels.structures import BONES, STRUCTURES
from kneecart.shape.mesh import Mesh
from kneecart.workflows.result_files import MAP_ARCHIVE

FORMAT_VERSION = 1
BONE_KEYS = tuple(STRUCTURES[bone].key for bone in BONES)
GEOMETRY = ("vertices", "faces")


def common_surfaces(maps: Mapping[str, Array]) -> dict[str, tuple[Mesh, dict[str, Array]]]:
    """Divide maps of the whole knee by bone: `femur`, `tibia` and `patella`, each with its mesh."""
    return {
        STRUCTURES[bone].key: (common_mesh(bone), {name: maps[name][vertices] for name in maps})
        for bone, vertices in vertex_ranges().items()
    }


def write_maps(folder: Path, maps: Mapping[str, Array], *, meshes: bool = True) -> None:
    """Write maps of the whole knee as `MAP_FILES`, or without `meshes` only as the archive."""
    arrays = {"mesh": np.array(MESH_NAME), "format_version": np.array(FORMAT_VERSION)}
    for bone, (mesh, values) in common_surfaces(maps).items():
        geometry = mesh.vertices.astype(np.float32), mesh.faces.astype(np.int32)
        named = values | dict(zip(GEOMETRY, geometry, strict=True))
        arrays |= {f"{bone}_{name}": array for name, array in named.items()}
        if meshes:
            write_mesh(mesh, folder / f"{bone}.vtp", values, {"MESH": MESH_NAME})
    with atomic_write(folder / MAP_ARCHIVE) as draft:
        np.savez_compressed(draft, **arrays)  # type: ignore[arg-type]


@dataclass(frozen=True)
class StoredMaps:
    """An open archive, from which maps of the whole knee are read one at a time."""

    archive: Mapping[str, Array]

    @property
    def names(self) -> list[str]:
        """The maps that it holds."""
        prefix = f"{BONE_KEYS[0]}_"
        names = (key.removeprefix(prefix) for key in self.archive if key.startswith(prefix))
        return [name for name in names if name not in GEOMETRY]

    def __getitem__(self, name: str) -> Array:
        values = np.concatenate([self.archive[f"{bone}_{name}"] for bone in BONE_KEYS])
        if len(values) != vertex_count():
            raise ValueError(name)
        return values


@contextmanager
def open_maps(folder: Path) -> Iterator[StoredMaps]:
    """Open a folder's archive. One that is damaged, or of another mesh or format, is refused."""
    path = folder / MAP_ARCHIVE
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            if archive["mesh"] != MESH_NAME or archive["format_version"] > FORMAT_VERSION:
                raise KneeCartError(f"A newer KneeCartilage wrote {path}. Update to read it.")
            yield StoredMaps(archive)
    except OSError as error:
        raise KneeCartError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise KneeCartError(f"{path} is damaged.") from error
