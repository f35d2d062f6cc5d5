"""The common mesh: the joint's end of each bone, on which vertex n is the same place in everyone.

Users keep maps on this mesh for years, so it is frozen. It has a shape model of its own, which a
rebuild of the other models leaves alone, and a digest in this file stands guard over it. A better
mesh would be a second one, under another `MESH_NAME`.
"""

import hashlib
from collections.abc import Mapping
from functools import cache
from itertools import accumulate, pairwise

from kneecart.anatomy.labelled_bones import BoneSurface
from kneecart.anatomy.population import BoneModel, bone_models, fit_to_surface
from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.io.model_file import BUILTIN, read_model
from kneecart.shape.fitting import ShapeFit
from kneecart.shape.mesh import Mesh

MESH_NAME = "kneecart-common-mesh-1"
COMMON_MESH_FILE = BUILTIN / "common_mesh_1.kcmodel"
DIGEST = "234e8f78b370b579"
ROUNDS = 9  # of the fit; further ones would move the vertices by about 0.005 mm in all


def digest_of_arrays(arrays: Mapping[str, Array]) -> str:
    """A short SHA-256 digest of arrays' contents, whatever file they were packed in."""
    contents = b"".join(arrays[name].tobytes() for name in sorted(arrays))
    return hashlib.sha256(contents).hexdigest()[:16]


@cache
def common_bones() -> dict[int, BoneModel]:
    """Load the common mesh's models, by the bone's label. They are of an upright right knee."""
    model = read_model(COMMON_MESH_FILE)
    if digest_of_arrays(model.arrays) != DIGEST:
        raise KneeCartError(f"{COMMON_MESH_FILE} has been changed. Install KneeCartilage again.")
    return bone_models(model)


def common_mesh(bone: int) -> Mesh:
    """One bone's common mesh in its mean shape, in mm."""
    return common_bones()[bone].shape.mean


def fit_common_mesh(bone: int, surface: BoneSurface, pose: Array) -> Mesh:
    """Lay a bone's common mesh onto a labelled surface, from about this 4 x 4 `pose`.

    Only the bone's shape decides where a vertex goes. Cartilage has no say, so a loss at a plate's
    margin cannot pull the mesh along and hide itself.
    """
    start = ShapeFit.at(common_bones()[bone].for_fitting, pose)
    return fit_to_surface(start, surface, ROUNDS).mesh


@cache
def vertex_ranges() -> dict[int, slice]:
    """Where each bone's vertices lie in a map of the whole knee: femur, tibia, then patella."""
    ends = [0, *accumulate(len(common_mesh(bone).vertices) for bone in common_bones())]
    return {bone: slice(*pair) for bone, pair in zip(common_bones(), pairwise(ends), strict=True)}


def vertex_count() -> int:
    """The length of a map of the whole knee."""
    return max(vertices.stop for vertices in vertex_ranges().values())
