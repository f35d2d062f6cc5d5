import numpy as np
import pytest
from scipy import ndimage

from kneecart import KneeCartError
from kneecart.labels.structures import FC, FEMUR, MTC, PATELLA, PC, PLATES, STRUCTURES, TIBIA
from kneecart.localise.side import decide_side
from kneecart.quality.plausibility import check_result


def check(knee, array, structures=tuple(STRUCTURES)):
    image, labels = knee
    return [finding.code for finding in check_result(labels.with_array(array), structures, image)]


def without(array, *labels):
    return np.where(np.isin(array, labels), 0, array)


def test_disease_is_reported_and_never_refused(knee):
    labels = knee[1].array
    assert check(knee, labels) == []
    assert check(knee, without(labels, *PLATES)) == [
        f"missing-{key}" for key in ("FC", "MTC", "LTC", "PC")
    ]
    assert check(knee, without(labels, PATELLA, PC)) == ["missing-patella", "missing-PC"]


def test_a_cartilage_only_result_needs_some_cartilage(knee):
    assert check(knee, without(knee[1].array, FEMUR, TIBIA, PATELLA, MTC), PLATES) == [
        "missing-MTC"
    ]
    with pytest.raises(KneeCartError, match="Hardly any cartilage"):
        check(knee, np.zeros_like(knee[1].array), PLATES)


def test_cartilage_away_from_its_bone_is_reported(knee):
    labels = knee[1].array.copy()
    labels[5:15, 5:15, 5:15] = MTC
    assert check(knee, labels) == ["contact-MTC"]


def test_a_leak_is_refused(knee):
    labels = knee[1].array
    leaked = ndimage.binary_dilation(labels == FC, iterations=14) & (labels == 0)
    with pytest.raises(KneeCartError, match="no knee has"):
        check(knee, np.where(leaked, FC, labels))


def test_a_bone_of_the_wrong_shape_is_refused(knee):
    labels = without(knee[1].array, FEMUR)
    labels[66:140, 20:150, 30:45] = FEMUR
    with pytest.raises(KneeCartError, match="femur does not have its shape"):
        check(knee, labels)


@pytest.mark.parametrize(
    ("given", "leftness", "header", "expected"),
    [
        ("right", 5, "left", ("right", "given", 2)),
        (None, 5, "right", ("left", "anatomy", 1)),
        (None, -5, "right", ("right", "anatomy", 0)),
        (None, 0.2, "right", ("right", "header", 0)),
    ],
)
def test_the_side_comes_from_the_user_then_the_anatomy_then_the_header(
    given, leftness, header, expected
):
    side, source, findings = decide_side(given, leftness, header)
    assert (side, source, len(findings)) == expected


def test_an_unknown_side_is_asked_for():
    with pytest.raises(KneeCartError, match="`side`"):
        decide_side(None, 0.2, None)
