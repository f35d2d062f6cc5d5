import numpy as np
import pytest
from scipy.special import ndtr
from support import positions

from kneecart.image.volume import Grid, Volume
from kneecart.morphometry.scores import SCORED, change_scores
from kneecart.morphometry.thickness import Cartilage
from kneecart.morphometry.visits.faces import follow_faces
from kneecart.morphometry.visits.shared_area import shared_extent
from kneecart.shape.surfaces import isosurface

RADIUS, THICKNESS = 30.0, 2.4
GRID = Grid.around([0, 0, 31], (40, 72, 38), (0.365, 0.365, 0.7))


def height(grid):
    return np.linalg.norm(positions(grid), axis=-1) - RADIUS


@pytest.fixture(scope="module")
def condyle():
    mesh = isosurface(Volume(-height(GRID), GRID.affine), 0)
    return mesh.submesh(np.abs(mesh.vertices[:, :2]).max(1) < 10)[0]


def scan(thickness, over, seed, blur=0.35, film=None):
    """A plate on a ball, under a tissue or, beyond a `film` of it, another plate."""
    rng = np.random.default_rng(seed)
    grid = Grid.around(rng.normal([0, 0, 31], 0.3), GRID.shape, GRID.spacing)
    up = height(grid)
    thickness = thickness(positions(grid)) if callable(thickness) else thickness
    signal = 0.1 + 0.9 * ndtr(up / blur) + (over - 1) * ndtr((up - thickness) / blur)
    if film is not None:
        signal += (1 - over) * ndtr((up - thickness - film) / blur) * (positions(grid)[..., 0] < 8)
    signal *= np.exp(positions(grid) @ rng.normal(0, 0.01, 3))
    return Volume(signal + rng.normal(0, 0.05, grid.shape), grid.affine)


def follow(condyle, scans, outlined=(THICKNESS, THICKNESS), opposite=(9, 9)):
    """Both visits' layers, if the plate's surface and the opposite one are outlined so high."""
    up = height(GRID)
    masks = [Volume((up > 0) & (up < mm), GRID.affine) for mm in outlined]
    opposites = [Volume((up >= mm) & (up < 5), GRID.affine) for mm in opposite]
    layers = [Cartilage.on(condyle, mask) for mask in masks]
    return follow_faces(condyle, layers, masks, opposites, scans)


def change(condyle, scans, outlined=(THICKNESS, THICKNESS), opposite=(9, 9)):
    before, after = follow(condyle, scans, outlined, opposite)
    inner = np.abs(condyle.vertices[:, :2]).max(1) < 6
    mean = np.mean([layer.thickness[inner].mean() for layer in (before, after)])
    assert mean == pytest.approx(np.mean(outlined), abs=0.04)
    found = np.average((after.thickness - before.thickness)[inner], weights=condyle.areas[inner])
    volume = (after.volumes - before.volumes)[inner].sum()
    assert volume == pytest.approx(found * condyle.areas[inner].sum(), rel=0.15, abs=0.5)
    return found


@pytest.mark.parametrize("over", [0.4, 1.6], ids=["meniscus", "fluid"])
@pytest.mark.parametrize("loss", [0.1, 0.3])
def test_a_loss_that_the_outlines_miss_is_read_from_the_scans(condyle, over, loss):
    scans = scan(THICKNESS, over, 0), scan(THICKNESS - loss, over, 1)
    assert change(condyle, scans) == pytest.approx(-loss, rel=0.15)


def test_a_loss_beside_a_thin_film_of_fluid_is_found(condyle):
    scans = scan(THICKNESS, 1.6, 0, film=0.4), scan(THICKNESS - 0.2, 1.6, 1, film=0.6)
    assert change(condyle, scans) == pytest.approx(-0.2, rel=0.25)


@pytest.mark.parametrize("over", [0.4, 1.6], ids=["a dark line", "a bright line"])
def test_a_loss_is_found_if_the_joint_closes_and_the_line_stays_as_it_was(condyle, over):
    scans = scan(THICKNESS, over, 0, film=0.4), scan(THICKNESS - 0.2, over, 1, film=0.4)
    assert change(condyle, scans, opposite=(2.8, 2.8)) == pytest.approx(-0.2, rel=0.25)


def test_plates_that_stay_in_touch_with_no_line_keep_the_change_of_their_outlines(condyle):
    scans = scan(THICKNESS, 1.6, 0, film=0), scan(THICKNESS - 0.3, 1.6, 1, film=0)
    outlined = THICKNESS, THICKNESS - 0.3
    assert change(condyle, scans, outlined, outlined) == pytest.approx(-0.3, abs=0.04)


@pytest.mark.parametrize("outlined", [0, 0.1], ids=["missed by the outlines", "outlined"])
def test_a_film_that_opens_between_touching_plates_counts_half_for_each(condyle, outlined):
    scans = scan(THICKNESS, 1.6, 0, film=0), scan(THICKNESS - 0.1, 1.6, 1, film=0.2)
    border = THICKNESS - 0.25  # with no line to go by, an outline is about that far off
    own, opposite = (border, border - outlined), (border, border + outlined)
    assert change(condyle, scans, own, opposite) == pytest.approx(-0.1, abs=0.025)


def test_a_loss_in_a_narrow_strip_stays_in_it(condyle):
    def thinned(points):
        return THICKNESS - 0.2 * (np.abs(points[..., 0] / np.linalg.norm(points, axis=-1)) < 0.1)

    before, after = follow(condyle, [scan(THICKNESS, 0.4, 0), scan(thinned, 0.4, 1)])
    found, across = after.thickness - before.thickness, np.abs(condyle.vertices[:, 0])
    assert found[across < 3].mean() == pytest.approx(-0.2, rel=0.15)
    assert found[(across > 3) & (across < 9)].mean() == pytest.approx(0, abs=0.015)


def test_another_outline_or_more_blur_is_no_change(condyle):
    scans = scan(THICKNESS, 0.4, 0), scan(THICKNESS, 0.4, 1, blur=0.5)
    assert change(condyle, scans, (2.3, 2.55)) == pytest.approx(0, abs=0.04)


@pytest.mark.parametrize("later", [1.0, 1.6], ids=["no edge", "another tissue"])
def test_where_the_scans_share_no_edge_the_outlines_decide(condyle, later):
    scans = scan(THICKNESS, 2 - later, 0), scan(THICKNESS - 0.5, later, 1)
    found = change(condyle, scans, (THICKNESS, THICKNESS - 0.5))
    assert found == pytest.approx(-0.5, abs=0.08)


@pytest.fixture(scope="module")
def flat():
    grid = Grid.around([0, 0, 0], (2, 90, 90), 0.6)
    return isosurface(Volume(-positions(grid)[..., 2], grid.affine), 0)


def shared_area(mesh, radii, usual, hole=None):
    """In mm2, of two discs. The second may have a hole, which its own tAB holds."""
    away = np.linalg.norm(mesh.vertices, axis=1)
    extents = [(away < radius).astype(float) for radius in radii]
    bare = np.linalg.norm(mesh.vertices - hole, axis=1) < 5 if hole else np.zeros(len(away), bool)
    covered = [extents[0] > 0, (extents[1] > 0) & ~bare]
    return shared_extent(mesh, extents, covered, np.interp(away, [usual - 1, usual + 1], [1, 0]))


@pytest.mark.parametrize(
    ("radii", "usual", "radius"),
    [((20, 19), 22, 19), ((20, 24), 22, 20), ((20, 16), 22, 20), ((20, 16), 14, 16)],
    ids=["a strip", "growth", "a deep retreat", "a retreat to the usual margin"],
)
def test_only_a_deep_retreat_into_the_usual_plate_counts_as_bare(flat, radii, usual, radius):
    area = flat.areas @ shared_area(flat, radii, usual)
    assert area == pytest.approx(np.pi * radius**2, rel=0.015)


def test_a_strip_beside_denuded_bone_is_a_loss(flat):
    extent = shared_area(flat, (20, 19), 22, hole=[13, 0, 0])
    near, far = flat.tree.query([[19.5, 0, 0], [-19.5, 0, 0]])[1]
    assert (extent[near], extent[far]) == (1, 0)


def test_the_scores_sum_and_sort_the_sixteen_subregions():
    changes = {name: {"ThCtAB": 0.0} for name in (*SCORED, "MT", "P")}
    for name, mm in {"cMT": -0.3, "ecLF": -0.1, "pLT": 0.05, "MT": -9, "P": -9}.items():
        changes[name] = {"ThCtAB": mm}
    scores = change_scores(changes)
    assert (scores["thinning"], scores["thickening"]) == pytest.approx((-0.4, 0.05))
    assert [scores[f"OV{n}"] for n in range(1, 17)] == [-0.3, -0.1, *[0] * 13, 0.05]
    assert set(change_scores(changes | {"aLT": {"ThCtAB": None}}).values()) == {None}
