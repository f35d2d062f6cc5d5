"""Padding changes nothing, and what the edge of a scan cuts gets no value."""

import numpy as np
import pytest

import kneecart
from kneecart import KneeCartError
from kneecart.image.volume import Volume, bounding_box
from kneecart.labels.structures import FC, LTC, MTC, TIBIA
from kneecart.morphometry.cuts import find_cuts, with_standard_margin
from kneecart.quality.padding import unpadded_box
from kneecart.quality.preprocessing import preprocess_signal
from kneecart.workflows.train.cases import read_training_case

WIDTHS = np.array([[7, 0], [3, 20], [11, 5]])


def padded(volume, value=0):
    affine = volume.affine.copy()
    affine[:3, 3] = volume.grid.points(-WIDTHS[:, 0])
    return Volume(np.pad(volume.array, WIDTHS, constant_values=value), affine)


@pytest.mark.parametrize("value", [0, -1000, np.nan, [[1, 2], [3, 4], [5, 6]]])
def test_a_constant_border_has_no_part_in_the_signal(value):
    scan = Volume(np.indices((40, 40, 40), np.float32).sum(0), np.eye(4))
    wide = padded(scan, value)
    assert np.array_equal(wide.array[unpadded_box(wide.array)], scan.array)
    signal, findings = preprocess_signal(wide)
    assert np.array_equal(signal, padded(scan.with_array(preprocess_signal(scan)[0])).array)
    assert not findings


def test_a_padded_scan_gets_the_same_labels_on_its_own_grid(knee, segmented):
    scan = padded(knee[0], knee[0].array.max())
    labels = kneecart.segment(scan).labels
    assert labels.grid.matches(scan.grid)
    assert np.mean(labels.array != padded(segmented.labels).array) < 1e-5


@pytest.mark.parametrize("kept", [range(1, 10), [FC]])
def test_a_label_map_is_no_scan(knee, kept):
    with pytest.raises(KneeCartError, match="a label map, not a scan"):
        preprocess_signal(knee[1].with_array(knee[1].array * np.isin(knee[1].array, kept)))


@pytest.mark.parametrize("lost", [None, 2])
def test_padded_labels_are_measured_on_the_same_grid(knee, lost):
    start = lost and bounding_box(knee[1].array == LTC)[2].start + lost
    labels = knee[1].crop(np.s_[:, :, start:])
    plain, wide = with_standard_margin(labels), with_standard_margin(padded(labels))
    assert wide.grid.matches(plain.grid)
    assert np.array_equal(wide.array, plain.array)
    assert ((2, -1) in [(cut.axis, cut.outwards) for cut in find_cuts(wide)]) == bool(lost)


def test_padding_has_no_part_in_a_training_case(knee):
    pairs = knee, (padded(knee[0], 300), padded(knee[1]))
    plain, wide = (read_training_case("", pair, None, "right").load() for pair in pairs)
    for first, second in zip(plain, wide, strict=True):
        assert first.grid.matches(second.grid)
        assert np.array_equal(first.array, second.array)


def test_padding_has_no_part_in_the_thickness_error(knee):
    tibia = knee[1].with_array(knee[1].array * np.isin(knee[1].array, (TIBIA, MTC, LTC)))
    scores = kneecart.evaluate(tibia, padded(tibia)).cases["result"]
    errors = {plate: scores[plate]["thickness_error_mm"] for plate in ("MTC", "LTC")}
    assert errors == pytest.approx({"MTC": 0, "LTC": 0}, abs=1e-9)


def test_the_regions_that_the_edge_cuts_get_no_values_and_the_others_do(knee):
    start = bounding_box(knee[1].array == LTC)[2].start + 1
    top = bounding_box(knee[1].array == FC)[0].stop - 2
    result = kneecart.measure(knee[1].crop(np.s_[:top, :, start:]), side="right")
    assert "cut-off-LTC" in [finding.code for finding in result.findings if finding.withholds]
    for region in ("LT", "eLT", "LFTC", "FC", "pLF"):
        assert set(result.values[region].values()) == {None}
    assert min(result.values[region]["ThCtAB"] for region in ("MT", "cMF")) > 1
