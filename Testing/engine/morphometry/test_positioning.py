"""Surface positioning errors, on spheres whose offsets are known."""

import numpy as np
import pytest
from support import oblique_grid, positions

from kneecart.image.volume import Volume
from kneecart.labels.structures import FC, FEMUR
from kneecart.morphometry.agreement import compare_masks
from kneecart.morphometry.positioning import mean_errors, positioning_errors

GRID = oblique_grid((66, 116, 116), (0.7, 0.4, 0.4), 1)
PLACES = positions(GRID)


def capped_ball(bone=16.0, surface=18.0, inner=None, shift=0.0, cap=0.5):
    """Cartilage from the radius `inner` to `surface`, where the cosine to the z axis tops `cap`."""
    offsets = PLACES - [0, 0, shift]
    radii = np.linalg.norm(offsets, axis=-1)
    shell = (radii >= (inner or bone)) & (radii < surface) & (offsets[..., 2] > cap * radii)
    return Volume(np.select([radii < bone, shell], [FEMUR, FC]).astype(np.uint8), GRID.affine)


def means(found, truth=None, **options):
    errors = positioning_errors(found, truth or capped_ball(), FEMUR, **options)
    return mean_errors([errors[FC]])


@pytest.mark.parametrize(("bone", "surface"), [(0, 0), (0.5, -0.3), (-0.4, 0.6), (-1.5, -1.5)])
def test_an_offset_is_found_with_its_sign_and_outward_is_positive(bone, surface):
    expected = {
        "bone_signed_mm": bone, "bone_unsigned_mm": abs(bone),
        "surface_signed_mm": surface, "surface_unsigned_mm": abs(surface),
    }  # fmt: skip
    found = means(capped_ball(16 + bone, 18 + surface))
    assert found == pytest.approx(expected, abs=0.05 if bone else 1e-9)


def test_opposite_errors_cancel_only_in_the_signed_mean():
    # All over a sphere the error is the shift times a cosine, whose size averages a half.
    found = means(capped_ball(shift=0.8, cap=-2), capped_ball(cap=-2))
    for name in ("bone", "surface"):
        assert found[f"{name}_signed_mm"] == pytest.approx(0, abs=0.03)
        assert found[f"{name}_unsigned_mm"] == pytest.approx(0.4, abs=0.03)


def test_only_the_bone_under_the_plate_counts():
    # On a cap that reaches to 60 degrees, that cosine averages three quarters.
    assert means(capped_ball(shift=0.8))["bone_signed_mm"] == pytest.approx(0.6, abs=0.03)


def test_missed_cartilage_errs_by_its_thickness():
    assert means(capped_ball(surface=0))["surface_signed_mm"] == pytest.approx(-2, abs=0.08)


def test_a_gap_under_the_cartilage_is_no_surface_and_a_borrowed_bone_has_no_error():
    found = means(capped_ball(inner=17, surface=19), capped_ball(surface=17.3), own_bones=False)
    assert found == pytest.approx({"surface_signed_mm": 1.7, "surface_unsigned_mm": 1.7}, abs=0.2)


def test_the_cut_that_ends_a_region_is_no_boundary():
    truth, found, within = np.zeros((3, *GRID.shape), bool)
    truth[10:14], found[10:16], within[:, 40:60, 40:60] = True, True, True
    scores = compare_masks(found, truth, GRID, within)
    assert scores["dice"] == pytest.approx(0.8)
    assert scores["volume_mm3"] == pytest.approx(6 * 400 * GRID.voxel_volume)
    assert (scores["assd_mm"], scores["mssd_mm"]) == pytest.approx((0.7, 1.4))
