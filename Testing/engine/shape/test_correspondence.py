import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import ball_mesh

from kneecart.labels.structures import FC
from kneecart.methods.aam.atlases import Atlas
from kneecart.shape.alignment import fit_similarity, iterative_closest_points, normalising_transform
from kneecart.shape.context import match_contexts, shape_contexts
from kneecart.shape.correspondence import correspond, most_typical
from kneecart.shape.distribution import ShapeModel, principal_components
from kneecart.shape.fitting import ShapeFit
from kneecart.shape.mesh import dot, mean_surface_distance
from kneecart.shape.pose import transform_points
from kneecart.shape.quality import evaluate_shape_model
from kneecart.shape.surfaces import extract_surface
from kneecart.shape.warp import Lattice, Warp


def pose(rotation, scale, shift):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(rotation, degrees=True).as_matrix() * scale
    matrix[:3, 3] = shift
    return matrix


@pytest.fixture(scope="module")
def plate(knee):
    return Atlas.of(knee[0], knee[1].array == FC)


@pytest.mark.parametrize("seed", range(4))
def test_the_quaternion_solution_is_scipys_rotation(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(0, 10, (30, 3))
    partners = transform_points(pose(rng.normal(0, 90, 3), 1.3, [4, 5, 6]), points) + rng.normal(
        0, 1, (30, 3)
    )
    expected, _ = Rotation.align_vectors(partners - partners.mean(0), points - points.mean(0))
    assert np.allclose(
        fit_similarity(points, partners, scaling=False)[:3, :3], expected.as_matrix()
    )
    assert np.linalg.det(fit_similarity(points, partners)) == pytest.approx(1.3**3, 0.1)
    assert np.linalg.norm(
        transform_points(normalising_transform(points), points), axis=1
    ).mean() == pytest.approx(1)


@pytest.mark.parametrize(("options", "limit"), [({"least_gain": 0}, 0.7), ({}, 1.5)])
def test_icp_finds_a_known_similarity(plate, options, limit):
    """By default it stops early, while the plate still slides slowly along its own arc."""
    points, truth = plate.surface().vertices, pose([8, -10, 12], 1.15, [30, -20, 5])
    target = transform_points(truth, points)
    found, _ = iterative_closest_points(points[::17], target[::19], **options)
    assert np.linalg.norm(transform_points(found, points) - target, axis=1).mean() < limit


def test_shape_contexts_count_each_point_in_its_bin_and_match_within_the_limit():
    (histogram,) = shape_contexts(
        np.zeros((1, 3)), np.array([[0, -1, -0.01], [0, -1, -0.01], [2.9, 0.01, 0.001]]), 1
    )
    assert histogram.shape == (10, 10, 7)
    assert (histogram[6, 0, 3], histogram[9, 5, 6]) == pytest.approx((2 / 3, 1 / 3))
    cloud = np.random.default_rng(0).normal(0, 1, (300, 3))
    contexts, order = shape_contexts(cloud[:40], cloud, 1), np.arange(40)[::-1]
    rows, columns = match_contexts(cloud[:40], contexts, cloud[order] + 0.2, contexts[order], 1)
    assert np.array_equal(rows, order[columns]) and len(rows) == 40  # noqa: PT018
    assert not len(match_contexts(cloud[:40], contexts, cloud[order] + 20, contexts[order], 1)[0])


def test_a_lattice_that_would_fold_is_cut_until_it_does_not():
    rng = np.random.default_rng(0)
    points, probes = rng.uniform(0, 20, (2, 3000, 3))
    wild = Lattice.fitted(points[:100], rng.normal(0, 12, (100, 3)), 4, 0.001)
    assert Warp(np.eye(4), (wild,)).jacobians(probes).min() < 0
    assert Warp(np.eye(4), (wild.without_folding(),) * 3).jacobians(probes).min() > 0


@pytest.mark.parametrize("seed", range(2))
def test_a_known_smooth_warp_is_recovered_point_to_point(plate, seed):
    waves = np.random.default_rng(seed).normal(0, 1 / 18, (3, 3))

    def warp(points):
        return transform_points(
            pose([5, 0, 8], 0.9, [9, 0, 4]), points + 3 * np.sin(points @ waves + 1)
        )

    reference, target = extract_surface(plate.binary, 1.4, 0.35), plate.surface()
    target = target.with_vertices(warp(target.vertices))
    found = correspond(reference, target)
    assert np.linalg.norm(found.mesh.vertices - warp(reference.vertices), axis=1).mean() < 1.5
    assert mean_surface_distance(found.mesh, target) < 0.2
    assert found.warp.jacobians(reference.vertices[::9]).min() > 0
    assert np.allclose(found.warp(reference.vertices[::99]), found.mesh.vertices[::99])


def test_the_middle_one_of_a_series_is_the_reference():
    ball = ball_mesh(10, 1)
    assert most_typical([ball.with_vertices(ball.vertices * [a, 1, 1]) for a in (1, 2.6, 1.6)]) == 2


def test_principal_components_are_scikit_learns():
    from sklearn.decomposition import PCA

    rows = np.random.default_rng(0).normal(0, np.geomspace(5, 0.1, 12), (9, 12))
    mean, modes, weights = principal_components(rows, 1)
    assert np.allclose(np.square(modes).sum(1), PCA(8).fit(rows).explained_variance_)
    assert np.allclose(mean + weights @ modes, rows)


@pytest.fixture(scope="module")
def eggs():
    ball, rng = ball_mesh(10, 1.5), np.random.default_rng(0)
    x, y, z = ball.vertices.T
    modes = np.array(
        [np.column_stack([x * z, y * z, 0 * z]) / 60, np.column_stack([x, -y, 0 * z]) / 12]
    )
    shapes = ball.vertices * [1.5, 1, 2] + np.tensordot(rng.normal(0, 1, (12, 2)), modes, 1)
    return ball, [
        transform_points(pose(rng.normal(0, 15, 3), 1, rng.normal(0, 9, 3)), s) for s in shapes
    ]


def test_two_true_modes_are_found_whatever_the_poses(eggs):
    first, second, *_ = evaluate_shape_model(eggs[1])
    assert first.compactness < 0.9
    assert second.compactness > 0.995
    assert second.generalisation < 0.05 < first.generalisation
    assert second.specificity < 1


def test_a_fit_along_normals_recovers_pose_and_shape(eggs):
    model = ShapeModel.of(eggs[1], eggs[0].faces)
    truth = model.instance([1.5, -1]).moved(pose([4, 3, -5], 1.05, [1, -2, 1]))
    fit, every = ShapeFit.at(model, np.eye(4)), np.arange(len(truth.vertices))
    for _ in range(6):
        away = dot(truth.vertices - fit.mesh.vertices, truth.normals)
        fit = fit.step_towards(every, truth.normals, away, np.full(len(every), 50.0))
    assert np.abs(fit.mesh.vertices - truth.vertices).max() < 0.1
