"""Lost tissue: the fitted shape minus the segmentation (thesis chapter 7, future work).

An appearance model has learned from plates without holes, so its fit spans a defect and stands for
the plate as it was. No fit is exact, though, and the plain difference also holds a thin skin all
over the plate. Only the places where much of the plate's depth is missing are therefore kept.
"""

from collections.abc import Mapping

import numpy as np

from kneecart.filters.separable import smooth
from kneecart.image.masks import main_components
from kneecart.image.volume import Array, Volume
from kneecart.methods.aam.appearance import AppearanceModel
from kneecart.methods.aam.atlases import Atlas
from kneecart.methods.aam.joint import JointModel
from kneecart.methods.aam.search import fit_whole_plate
from kneecart.shape.mesh import Mesh
from kneecart.shape.surfaces import voxelise

NEIGHBOURHOOD = 1.2  # mm; the SD of a Gaussian that takes in a plate's whole depth
LEAST_SHARE = 0.5  # of the fitted plate in that neighbourhood, which must be missing
SMALLEST_LOSS = 20.0  # mm3
LEAST_AREA = 0.7  # of what the other plates suggest; healthy plates differ by less


def restore_worn_plates(
    meshes: Mapping[int, Mesh], image: Volume, segmented: Array,
    models: Mapping[int, AppearanceModel], joint: JointModel,
) -> dict[int, Mesh]:  # fmt: skip
    """Give a whole shape to each plate whose fit among `meshes` is far too small, or missing.

    A fit spans holes, but follows a plate that is worn from its edge. Only the other plates can
    tell how large that plate was. `segmented` are the labels on the image's grid.
    """
    restored = {}
    for plate, model in models.items():
        if not (expected := joint.expect(plate, meshes)):
            continue
        usual = model.shape.mean.moved(expected.pose_of(model.shape.mean))
        if plate not in meshes or not (remains := segmented == plate).any():
            restored[plate] = usual
        elif meshes[plate].areas.sum() < LEAST_AREA * usual.areas.sum():
            restored[plate] = fit_whole_plate(model, Atlas.of(image, remains), expected).mesh
    return restored


def find_lost_tissue(meshes: Mapping[int, Mesh], segmented: Volume) -> Volume:
    """Label the voxels that lie in a plate's closed mesh and in no segmented structure.

    `meshes` are by the plate's label, and the result lies on the grid of the labels `segmented`.
    """
    lost, spacing = np.zeros(segmented.grid.shape, np.uint8), segmented.grid.spacing
    for plate, mesh in meshes.items():
        box = segmented.grid.box_around(mesh.vertices)
        if not lost[box].size:
            continue
        fitted = voxelise(mesh, segmented.grid.crop(box))
        missing = fitted & (segmented.array[box] == 0)
        nearby, whole = (smooth(mask, NEIGHBOURHOOD, spacing, 3) for mask in (missing, fitted))
        deep = missing & (nearby > LEAST_SHARE * whole)
        smallest = SMALLEST_LOSS / segmented.grid.voxel_volume
        lost[box][main_components(deep, smallest_voxels=smallest)] = plate
    return segmented.with_array(lost)
