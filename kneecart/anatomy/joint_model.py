"""New knees, drawn from the built-in shape model of the whole joint."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import SimpleITK as sitk
from scipy.interpolate import RBFInterpolator

from kneecart.anatomy.fields import Anatomy, BoneShape, Field
from kneecart.anatomy.mean_knee import FIELD_NAMES, mean_knee
from kneecart.anatomy.population import POPULATION_FILE
from kneecart.image.volume import Array, Grid, Volume
from kneecart.io.model_file import read_model
from kneecart.labels.structures import BONES
from kneecart.shape.distribution import principal_components, procrustes_align

MOST_MODES = 16
FARTHEST = 2.0  # SD
WARP_SPACING = 6.0  # mm


def joint_model(knees: Sequence[Array], anchors: Array, bones: Array) -> dict[str, Array]:
    """Learn how whole knees differ, and return the model's arrays for a model file.

    `anchors` `(n, 3)` are points in mm on the mean knee, and `bones` `(n,)` the label of each one's
    bone. Each of `knees` holds the corresponding points `(n, 3)` of one person. The whole joint is
    aligned at once, so that the modes also hold flexion and the patella's place.
    """
    _, modes, _ = principal_components(procrustes_align(knees), most=MOST_MODES)
    return {"joint_anchors": anchors, "joint_bones": bones, "joint_modes": modes.astype(np.float16)}


@cache
def _arrays() -> Mapping[str, Array]:
    return read_model(POPULATION_FILE).arrays


def draw_random_knee(rng: np.random.Generator) -> Anatomy:
    """Make a new knee by deforming the mean one with random weights, within `FARTHEST` SD."""
    anchors, bones, modes = (_arrays()[f"joint_{name}"] for name in ("anchors", "bones", "modes"))
    moves = np.tensordot(np.clip(rng.standard_normal(len(modes)), -FARTHEST, FARTHEST), modes, 1)
    return Anatomy(
        {
            b: _deform_bone(mean_knee().shapes[b], anchors[bones == b], moves[bones == b])
            for b in BONES
        }
    )


def _deform_bone(shape: BoneShape, anchors: Array, moves: Array) -> BoneShape:
    """Warp a bone's distance fields so that its `anchors` `(n, 3)` shift by `moves` mm.

    Resampling asks where each new voxel came from, so it is the inverse that is interpolated.
    """
    shift = np.eye(4)
    shift[:3, 3] = moves.mean(0)
    grid = Grid.covering(
        shape.bone.stored.grid.moved(shift).corners, WARP_SPACING, margin=WARP_SPACING
    )
    points = grid.centres
    inverse_moves = RBFInterpolator(
        anchors + moves, -moves, kernel="linear", degree=1, smoothing=2
    )(points)
    warp = sitk.DisplacementFieldTransform(
        Volume(inverse_moves.reshape(*grid.shape, 3), grid.affine).to_sitk()
    )

    def warp_field(field: Field) -> Field:
        place = Volume(field.stored.array, shift @ field.stored.affine).to_sitk()
        image = sitk.Resample(
            field.stored.to_sitk(), place, warp, sitk.sitkLinear, 0, place.GetPixelID(), True
        )
        return Field(Volume.from_sitk(image))

    return BoneShape(*(warp_field(getattr(shape, name)) for name in FIELD_NAMES))
