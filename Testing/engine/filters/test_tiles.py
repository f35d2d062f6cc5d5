import numpy as np
import pytest
from scipy import ndimage
from support import oblique_grid

import kneecart
from kneecart import Volume
from kneecart.filters import tiles

SHAPE = (50, 100, 110)
VOLUME = Volume(
    ndimage.gaussian_filter(np.random.default_rng(0).random(SHAPE, "f4"), 1.5),
    oblique_grid(SHAPE, (1.0, 0.6, 0.6)).affine,
)
ROI = oblique_grid((1, 1, 1), (45, 50, 55), 4).affine


def whole_and_tiled(verb, settings, roi, monkeypatch):
    whole, shares = verb(VOLUME, settings=settings, roi=roi), []
    monkeypatch.setattr(tiles, "TILE_VOXELS", 60_000)
    monkeypatch.setattr(tiles, "SHORTEST_SIDE", 1)
    tiled = verb(VOLUME, settings=settings, roi=roi, progress=lambda s, _: shares.append(s))
    assert len(shares) > 4
    assert shares == sorted(shares)
    return whole, tiled


@pytest.mark.parametrize("roi", [None, ROI])
@pytest.mark.parametrize(
    "settings", [{}, {"detector": "harris-intensity"}, {"detector": "log"}, {"slicewise": True}]
)
def test_tiles_give_the_corners_of_the_whole(settings, roi, monkeypatch):
    whole, tiled = whole_and_tiled(
        kneecart.corners, settings | {"scales": "0.6,1"}, roi, monkeypatch
    )
    assert len(whole.peaks) > 100
    assert np.array_equal(whole.peaks["voxel"], tiled.peaks["voxel"])
    for name in ("offset", "strength", "level", "lead"):
        assert np.allclose(whole.peaks[name], tiled.peaks[name], 1e-3, 1e-3)


@pytest.mark.parametrize("roi", [None, ROI])
@pytest.mark.parametrize("form", ["separable", "full", "slicewise"])
def test_tiles_give_the_edges_of_the_whole(form, roi, monkeypatch):
    whole, tiled = whole_and_tiled(kneecart.edges, {"form": form}, roi, monkeypatch)
    assert np.allclose(whole.response.array, tiled.response.array, atol=1e-5)
    assert np.count_nonzero(whole.mask.array != tiled.mask.array) < 1e-4 * whole.count


@pytest.mark.parametrize(
    ("halo", "count"), [((11, 22, 23), 12), ((0, 9, 9), 12), ((90, 200, 200), 1)]
)
def test_tiles_cover_every_voxel_once_and_wide_filters_are_not_cut(halo, count):
    covered, boxes = np.zeros((200, 512, 512), "u1"), tiles.split((200, 512, 512), np.array(halo))
    for box in boxes:
        covered[box] += 1
    assert (covered == 1).all()
    assert len(boxes) == count
