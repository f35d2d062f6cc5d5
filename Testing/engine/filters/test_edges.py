import numpy as np
import pytest
from scipy import ndimage, special
from support import dice, oblique_grid, positions

import kneecart
from kneecart import KneeCartError, Volume
from kneecart.filters import laplacian
from kneecart.filters.separable import correlate_along
from kneecart.filters.zero_crossings import crossing_jumps
from kneecart.image.volume import Grid

SPACINGS = [(0.7, 0.36, 0.36), (0.4, 1.2, 0.6)]


def grid_of(spacing, size=44, seed=1):
    return oblique_grid((size / np.array(spacing)).astype(int), spacing, seed, (5, -9, 30))


def noise(shape=(30, 50, 120), spacing=SPACINGS[0]):
    return Volume(
        np.random.default_rng(0).normal(100, 20, shape).astype("f4"),
        oblique_grid(shape, spacing).affine,
    )


@pytest.mark.parametrize("axis", range(3))
def test_the_matrix_form_is_scipys_correlation(axis):
    rng = np.random.default_rng(axis)
    array, kernel = np.moveaxis(rng.random((150, 4, 5), "f4"), 0, axis), rng.random(21)
    expected = ndimage.correlate1d(array, kernel, axis, mode="nearest")
    assert np.allclose(correlate_along(array, kernel, axis), expected, atol=1e-5)


@pytest.mark.parametrize("form", ["separable", "full"])
def test_the_response_agrees_with_scipys(form):
    volume = noise()
    centred, sigmas = volume.array - 100.0, 1.1 / volume.grid.spacing
    options = {"mode": "nearest", "truncate": 6}
    physical = sum(
        ndimage.gaussian_filter(centred, sigmas, 2 * np.eye(3, dtype=int)[a], **options)
        / volume.grid.spacing[a] ** 2
        for a in range(3)
    )
    for kind, expected in (
        ("physical", physical),
        ("voxel", ndimage.gaussian_laplace(centred, sigmas, **options)),
    ):
        response = kneecart.edges(volume, settings={"form": form, "laplacian": kind}).response.array
        assert np.abs(response - expected).max() < 0.005 * np.abs(expected).max()


def test_the_slicewise_response_is_scipys_2d_one():
    volume = noise()
    expected = (
        ndimage.gaussian_laplace(volume.array[7] - 100.0, 1.1 / 0.36, mode="nearest", truncate=6)
        / 0.36**2
    )
    response = kneecart.edges(volume, settings={"form": "slicewise"}).response.array[7]
    assert np.abs(response - expected).max() < 0.005 * np.abs(expected).max()


def test_the_full_kernel_is_equation_5_2():
    sigmas = 1.1 / np.array(SPACINGS[0])
    kernel = laplacian.full_kernel(
        laplacian.laplacian_kernels(1.1, np.array(SPACINGS[0]), per_voxel=True)
    )
    v = np.moveaxis(np.indices(kernel.shape), 0, -1) - np.array(kernel.shape) // 2
    expected = (v**2 / sigmas**4 - 1 / sigmas**2).sum(-1) * np.exp(
        -0.5 * (v**2 / sigmas**2).sum(-1)
    )
    assert np.allclose(kernel / kernel.min(), expected / expected.min(), atol=1e-3)
    thesis = laplacian.laplacian_kernels(1.1, np.array(SPACINGS[0]), radius=3)
    assert laplacian.full_kernel(thesis).shape == (11, 21, 21)


@pytest.mark.parametrize("spacing", [*SPACINGS, (4.5, 0.5, 0.5)])
def test_the_laplacian_of_a_paraboloid_is_exact_on_any_voxels(spacing):
    grid = grid_of(spacing, 32)
    values = ((positions(grid) - [5, -9, 30]) ** 2).sum(-1)
    response = kneecart.edges(Volume(values, grid.affine)).response.array
    assert response[tuple(np.array(grid.shape) // 2)] == pytest.approx(6, rel=2e-3)


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("shape", ["sphere", "slab"])
@pytest.mark.parametrize("binary", [False, True])
def test_crossings_lie_within_half_a_voxel_and_edge_voxels_within_one(spacing, shape, binary):
    def distance(points):
        offsets = points - [5.1, -9.2, 30.3]
        return (
            np.linalg.norm(offsets, axis=-1) - 15
            if shape == "sphere"
            else np.abs(offsets @ [0.6, 0, 0.8]) - 7
        )

    grid = grid_of(spacing)
    signed = distance(positions(grid))
    values = (signed < 0).astype("u1") if binary else special.ndtr(-signed / 0.3)
    edges = kneecart.edges(Volume(values, grid.affine))
    for points, voxels in ((edges.crossings(), 0.5), (edges.mask.points_of(1), 1)):
        inner = points[np.linalg.norm(points - [5, -9, 30], axis=1) < 17]
        assert len(inner) > 2000
        # A binary shape is itself up to half a voxel from the truth.
        assert np.percentile(np.abs(distance(inner)), 99 if binary else 100) < voxels * max(spacing)
        assert np.abs(distance(inner)).max() < max(spacing)
    assert np.abs(distance(edges.crossings())).mean() < 0.5 * min(spacing)


def test_the_separable_and_the_full_form_find_the_same_edges(knee):
    volume = knee[0].crop((slice(30, 110), slice(40, 120), slice(10, 50)))
    separable, full = (
        kneecart.edges(volume, settings={"form": f}).mask.array for f in ("separable", "full")
    )
    assert dice(separable, full) > 0.99


@pytest.mark.parametrize("seed", range(5))
def test_both_cases_of_a_crossing_agree_with_brute_force(seed):
    values = np.random.default_rng(seed).integers(-3, 4, (5, 6, 7)).astype("f4")
    padded, expected = np.pad(values, 1, constant_values=np.nan), np.zeros_like(values)
    for index in np.ndindex(values.shape):
        for step in np.eye(3, dtype=int):
            a, here, b = (padded[tuple(np.add(index, 1) + n * step)] for n in (-1, 0, 1))
            jumps = [other - here for other in (a, b) if here < 0 < other]
            jumps += [abs(a - b) / 2] if here == 0 and a * b < 0 else []
            expected[index] = max([expected[index], *jumps])
    assert np.array_equal(crossing_jumps(values), expected)


def test_the_threshold_is_relative_and_needs_no_new_filtering():
    volume = noise()
    edges = kneecart.edges(volume)
    rescaled = kneecart.edges(
        volume.with_array(volume.array * 1e-4 + 3), settings={"threshold": 1.2}
    )
    assert dice(edges.with_threshold(1.2).mask.array, rescaled.mask.array) > 0.99
    response = edges.response.array
    assert dice(edges.mask.array, crossing_jumps(response) > 0.7 * np.abs(response).mean()) > 0.999


def test_an_oblique_roi_and_a_mask_restrict_the_result():
    volume = noise((40, 70, 70))
    roi = oblique_grid((1, 1, 1), (6, 9, 12), 4).affine
    inside = (np.abs(positions(volume.grid) @ np.linalg.inv(roi[:3, :3]).T) <= 0.5).all(-1)
    edges = kneecart.edges(volume, roi=roi)
    assert edges.mask.array[inside].any()
    assert not edges.mask.array[~inside].any()
    assert np.allclose(
        edges.response.array[inside], kneecart.edges(volume).response.array[inside], atol=1e-3
    )
    masked = kneecart.edges(volume, mask=volume.with_array(inside.astype("u1") * 3), segment=3)
    assert np.allclose(
        masked.response.array,
        kneecart.edges(volume.with_array(volume.array * inside)).response.array,
        atol=1e-3,
    )


@pytest.mark.parametrize("form", ["separable", "full", "slicewise"])
def test_a_constant_volume_has_no_edges_and_no_corners(form):
    volume = noise().with_array(np.full((30, 50, 120), 1234.567, "f4"))
    assert kneecart.edges(volume, settings={"form": form, "threshold": 0}).count == 0
    assert len(kneecart.corners(volume, settings={"slicewise": form == "slicewise"}).points) == 0


@pytest.mark.parametrize("verb", ["edges", "corners"])
@pytest.mark.parametrize(
    ("array", "options", "sigma", "cause"),
    [
        (np.full((20, 20, 20), np.nan), {}, 1, "NaN"),
        (np.zeros((20, 20, 20), "u1"), {"segment": 2}, 1, "segment is empty"),
        (np.zeros((20, 20, 20, 3)), {}, 1, "vector volume"),
        (np.zeros((20, 20, 20)), {}, 0.2, "too small for voxels of 1 mm"),
        (np.zeros((20, 20, 20)), {}, 9, "too large"),
        (
            np.zeros((20, 20, 20)),
            {"roi": Grid.around([90, 0, 0], (1, 1, 1), 5).affine},
            1,
            "ROI holds no voxel",
        ),
    ],
)
def test_bad_input_is_named(verb, array, options, sigma, cause):
    settings = {"sigma" if verb == "edges" else "scales": sigma}
    with pytest.raises(KneeCartError, match=cause):
        getattr(kneecart, verb)(Volume(array, np.eye(4)), settings=settings, **options)
