from dataclasses import replace

import numpy as np
import pytest
from support import is_as_drawn

import kneecart
from kneecart.io.label_files import read_labels
from kneecart.labels.doubt import PlateDoubt
from kneecart.labels.findings import FindingKind
from kneecart.labels.structures import FC, LTC, MTC, PLATES

MAIN = ("MT", "LT", "P", "TrF", "cMF", "cLF", "pMF", "pLF")


def withheld(measurement, measure="ThCtAB"):
    return {region for region in MAIN if measurement.values[region][measure] is None}


def test_a_scan_drowned_in_noise_is_withheld_from_any_file_until_a_plate_is_edited(knee, tmp_path):
    sigma = 0.4 * np.median(knee[0].array[knee[1].array == FC])
    real, imaginary = np.random.default_rng(0).normal(0, sigma, (2, *knee[0].array.shape))
    result = kneecart.segment(
        knee[0].with_array(np.hypot(knee[0].array + real, imaginary)), side="right"
    )
    for name in ("knee.seg.nrrd", "knee.nii.gz"):
        result.save(tmp_path / name)
        stored = read_labels(tmp_path / name)
        assert [p for p in PLATES if is_as_drawn(stored, p)] == list(PLATES)
    before = kneecart.measure(stored)
    assert "LT" in withheld(before)
    assert before.values["LFTC"]["ThCtAB"] is None
    stored.volume.array[tuple(np.argwhere(stored.volume.array == LTC)[0])] = 0
    measured = kneecart.measure(stored)
    assert withheld(measured) == withheld(before) - {"LT"} != set()
    reasons = [f for f in measured.findings if f.kind == FindingKind.WITHHELD]
    assert {region for finding in reasons for region in finding.regions} >= withheld(measured)


def test_a_sound_scan_is_measured_but_for_the_bare_area_at_a_suspected_hole(knee, segmented):
    points = knee[1].points_of(MTC)
    centre = points[np.linalg.norm(points - points.mean(0), axis=1).argmin()]
    doubt = replace(segmented.doubts[MTC], holes=np.array([[*centre, 3.5, 1.0]]))
    measured = kneecart.measure(replace(segmented, doubts=segmented.doubts | {MTC: doubt}))
    assert (withheld(measured), withheld(measured, "dABp")) == (set(), {"MT"})
    [finding] = [f for f in measured.findings if f.kind == FindingKind.SUSPECTED_HOLE]
    assert (finding.regions, measured.values["cMT"]["dABp"]) == (("cMT",), None)


@pytest.mark.parametrize("text", ["", "[]", '{"cells":[[1]],"holes":[],"voxels":1,"centroid":[0]}'])
def test_a_damaged_record_is_refused(text):
    with pytest.raises(kneecart.KneeCartError, match="doubtful places in a file is damaged"):
        PlateDoubt.from_text(text, "a file")


def test_a_damaged_file_beside_the_labels_is_not_taken_for_no_doubt(segmented, tmp_path):
    segmented.save(tmp_path / "knee.nii.gz")
    (tmp_path / "knee.nii.gz.doubt.json").write_text('{"FC": "{')
    with pytest.raises(kneecart.KneeCartError, match="damaged"):
        read_labels(tmp_path / "knee.nii.gz")
