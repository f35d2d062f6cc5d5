import numpy as np
from scipy import ndimage

from kneecart.labels.structures import BONES, PLATES
from kneecart.relaxometry.motion import Motion
from kneecart.relaxometry.placing import register_map
from kneecart.shape.pose import motion_about, transform_points


def test_an_answer_that_is_only_shifted_beats_a_nearer_one_that_is_turned(knee, monkeypatch):
    """Registrations often end a mm or more off across the slices, which polishing can undo."""
    labels, points = knee[1], knee[1].points_of(*PLATES)
    times = np.select([np.isin(labels.array, PLATES), np.isin(labels.array, BONES)], [30, 60], 90)
    truth = motion_about(points.mean(0), np.array([0, 0, 0, 3.0, 2, 0]))
    volume = labels.with_array(ndimage.gaussian_filter(times * 1.0, 0.5))
    errors = iter([[0, 0, 0, 0, 1, 1.0], [np.radians(1.5), 0, 0, 0, 0, 0]])

    def register(_first, _later, mask):
        return Motion.of(motion_about(points.mean(0), np.array(next(errors))) @ truth, mask)

    monkeypatch.setattr(Motion, "between", register)
    found, _ = register_map("T2", volume.moved(np.linalg.inv(truth)), labels, None)
    misses = transform_points(found, points) - transform_points(truth, points)
    assert np.linalg.norm(misses, axis=1).mean() < 0.3
