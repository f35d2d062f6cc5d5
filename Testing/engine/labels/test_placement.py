import numpy as np
import pytest

from kneecart import KneeCartError, Volume
from kneecart.io.label_files import read_labels
from kneecart.io.scan import Scan
from kneecart.labels.structures import FC

AS_OAI_ZIB = np.array([0, 1, 2, 3, 4, 4, 0, 0, 0, 0], np.uint8)


@pytest.mark.parametrize(
    ("order", "flips", "axes"),
    [
        ((0, 1, 2), (), [1, 1, 1, 1]),
        ((0, 1, 2), (0,), [1, 1, 1, 1]),
        ((2, 0, 1), (1, 2), [-1, -1, 1, 1]),
    ],
)
def test_a_mask_without_a_position_lands_where_the_scan_shows_it(knee, order, flips, axes):
    scan, labels = (volume.downsample(1.4) for volume in knee)
    mask = Volume(np.flip(AS_OAI_ZIB[labels.array].transpose(order), flips), np.diag(axes) * 1.0)
    read = read_labels(mask, "oai-zib", Scan(scan))
    assert read.volume.grid.matches(scan.grid)
    assert np.array_equal(read.volume.array == FC, labels.array == FC)
    assert [finding.code for finding in read.findings] == ["placed"]


def test_a_mask_that_has_only_the_scans_shape_is_refused(knee):
    scan, labels = (volume.downsample(1.4) for volume in knee)
    mask = Volume(np.roll(AS_OAI_ZIB[labels.array], 9, (0, 1, 2)), np.eye(4))
    with pytest.raises(KneeCartError, match="do not clearly follow the scan's anatomy"):
        read_labels(mask, "oai-zib", Scan(scan))
