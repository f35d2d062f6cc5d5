"""Who is who, and in which fold."""

import numpy as np
import pytest

from kneecart import KneeCartError, UsageError
from kneecart.workflows.crossval.folds import Folds, fold_count
from kneecart.workflows.crossval.people import people_from_list, people_from_names


@pytest.mark.parametrize(
    "study",
    [
        "9002430_00m 9002430_36m | 9017909_00m | 9017910_96m",
        "9001104_right 9001104_left | 9003430_right",
        "OAI_9001_V00_L OAI_9001_V06_R | OAI_9002_V00_L",
        "V00_9001 V01_9001 | V00_9002",
        "sub-01_ses-1_T1w sub-01_ses-post_T1w | sub-02_ses-1_T1w",
        "site1_P01_a site1_p01_b | site1_P02_a | site2_P01_a",
        "P01V00 P01V12 P01L | P02V00",
        "001_1 001_2 | 002_1 002_2",
        "k7a k7b | k8a",
        "smith_baseline Smith-FollowUp smith_2_years smith_month_6 | jones_pre jones_post",
        "smith_20190305 2021-03-05_smith | jones_20190305",
        "smith_scan1 smith_scan2 | jones_scan1",
        "12_month_6 12_month_18 | 13_month_6",
        "M01_baseline M01_12m | M02_baseline",
        "knee_1 | knee_2 | knee_10",
        "knee_scan1 | knee_scan2",
        "sample01_right | sample02_right | sample03_left",
        "oa_1 | oa_2 | healthy_1",
        "3T_dess_001 | 3T_dess_002",
        "V01 | V02",
        "left_1 right_1 | left_2",
        "p1_00m p1_24m",
        "müller_L müller_R | 膝_L",
    ],
)
def test_names_tell_the_people(study):
    expected = [group.split() for group in study.split("|")]
    people = people_from_names([name for group in expected for name in group])
    found = {
        person: [name for name in people if people[name] == person] for person in people.values()
    }
    assert list(found.values()) == expected


def test_a_batchs_list_names_the_people_and_must_name_them_all(tmp_path):
    file = tmp_path / "list.csv"
    file.write_text("Image;Patient ID\nimages\\a.nii.gz;Ann\nB_0000.nrrd;ann\nc;Bob\nd.nrrd;\n")
    people = people_from_list(["a", "b", "c"], file)
    assert people["a"] == people["b"] != people["c"]
    with pytest.raises(KneeCartError, match="no person for d, e"):
        people_from_list(["a", "d", "e"], file)
    file.write_text("scan,subject\nx/a.nrrd,1\ny/a.nrrd,2\n")
    with pytest.raises(KneeCartError, match="gives a to 1 and 2"):
        people_from_list(["a"], file)
    file.write_text("scan,group\na.nrrd,1\n")
    with pytest.raises(KneeCartError, match="no column 'subject'"):
        people_from_list(["a"], file)


@pytest.mark.parametrize("seed", range(10))
def test_every_scan_is_held_out_once_with_all_of_its_person_in_even_folds(seed):
    rng = np.random.default_rng(seed)
    visits = rng.integers(1, 4, rng.integers(2, 20))
    people = {f"{p}_{v}": str(p) for p, count in enumerate(visits) for v in range(count)}
    count = int(rng.integers(2, len(visits) + 1))
    folds = Folds.of(people, count, listed=False)
    assert sorted(name for fold in folds.held_out for name in fold) == sorted(people)
    assert len({(person, folds.number_of(name)) for name, person in people.items()}) == len(visits)
    sizes = [len(fold) for fold in folds.held_out]
    assert (len(sizes), min(sizes) > 0, np.ptp(sizes) <= visits.max()) == (count, True, True)
    assert len(Folds.of(people, fold_count("loo"), listed=False).held_out) == len(visits)
    assert len(Folds.of(people, None, listed=False).held_out) == min(len(visits), 5)


def test_too_few_people_or_folds_are_refused():
    with pytest.raises(KneeCartError, match=r"two people.*2 scans are of 1 person \(a with b\)"):
        Folds.of({"a": "x", "b": "x"}, None, listed=False)
    with pytest.raises(KneeCartError, match="3 folds need 3 people"):
        Folds.of({"a": "x", "b": "x", "c": "y"}, 3, listed=True)
    for wrong in (1, 0, -2, 2.5, "many"):
        with pytest.raises(UsageError, match="2 or more"):
            fold_count(wrong)
