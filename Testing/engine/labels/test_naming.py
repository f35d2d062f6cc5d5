import numpy as np
import pytest

from kneecart import KneeCartError
from kneecart.io.label_files import read_labels
from kneecart.labels.naming import from_names
from kneecart.labels.schemes import TC, side_named, structure_named
from kneecart.labels.structures import FC, FEMUR, LM, LTC, MM, MTC, PATELLA, PC, TIBIA
from kneecart.workflows.label_checks import check_against_bones, side_of_label_map

TYPED = {
    FEMUR: ["FEM", "R_femur", "l femur", "03 - Distal femur", "FemBone", "femur_mask"],
    FC: ["fem_cart", "FemCart", "FEMCART", "cart-fem", "Rt. FC", "LFC", "fem cartillage", "FC1"],
    TC: ["tib_cart", "left tibial cartilage", "L_TC", "T_cart"],
    MTC: ["med_tib_cart", "mTC", "MT cart", "TC_med", "L_MTC", "cartilage, tibia (medial)"],
    LTC: ["lTC", "LT_cart", "lattibcart", "R_L_tibial_cartilage", "RightLatTibCart"],
    PC: ["pat_cart", "retropatellar cartilage", "RPatellaCartilage"],
    LM: ["Lat. men.", "L meniscus", "meniscus-lateral"],
    None: ["fibula", "T2 cartilage", "cartilage", "meniscus", "tibialis", "patellar tendon", "T"],
}  # fmt: skip


@pytest.fixture(scope="module")
def labels(knee):
    return knee[1].downsample(2)


def read(labels, names, *scheme):
    segments = [(name, np.isin(labels.array, held)) for name, held in names.items()]
    return from_names(segments, labels.affine, "it", *scheme)


@pytest.mark.parametrize("label", TYPED)
def test_names_are_understood_as_people_type_them(label):
    assert {name: structure_named(name) for name in TYPED[label]} == dict.fromkeys(
        TYPED[label], label
    )


def test_a_side_is_taken_only_where_l_cannot_mean_lateral():
    names = ("L_femur", "rt FC", "L_MTC", "L meniscus", "L tib cart", "LT_cart")
    assert [side_named(name) for name in names] == ["left", "right", "left", None, None, None]


def test_l_is_lateral_beside_m_and_what_is_passed_over_is_named(labels):
    found = read(labels, {"M tib cart": MTC, "L tib cart": LTC, "FC": FC, "FC_1": PC, "ACL": MM})
    assert np.array_equal(found.volume.array, labels.array * np.isin(labels.array, (FC, MTC, LTC)))
    (finding,) = found.findings
    assert finding.code == "passed-over"
    assert "'FC_1', 'ACL'" in finding.message


def test_a_scheme_supplies_what_the_names_lack_unless_they_deny_it(labels):
    names = {"femur": FEMUR, "Knorpel": FC}
    assert read(labels, names, "oai-zib", [1, 2]).expressible == {FEMUR, FC}
    assert read(labels, names, "skm-tea", [1, 2]).expressible == {FEMUR}


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ({"MTC": MTC, "LTC": LTC, "MM": LM, "LM": MM}, "swapped"),
        ({"R_MTC": LTC, "R_LTC": MTC}, "swapped"),
        ({"femur": FEMUR, "tibia": TIBIA, "MTC": LTC, "LTC": MTC}, "swapped"),
        ({"femur": FEMUR, "tibia": TIBIA, "MTC": LTC}, "swapped"),
        ({"left femur": FEMUR, "left tibia": TIBIA}, "they say left"),
        ({"R_FC": FC, "L_FC": PC}, "two knees"),
        ({"FC": FC, "fem_cart": (FC, PC)}, "two outlines"),
        ({"PC": FC}, "misnamed"),
    ],
)
def test_names_that_contradict_the_anatomy_are_refused(labels, names, cause):
    with pytest.raises(KneeCartError, match=cause):
        check_against_bones(read(labels, names), "it")


def test_the_names_tell_the_side_where_nothing_else_does(labels):
    found = read(labels, {"Left FC": FC})
    assert side_of_label_map(found, None) == "left"
    with pytest.raises(KneeCartError, match="left by its segments' names"):
        side_of_label_map(found, "right")


@pytest.mark.parametrize("held", [[FC], [MTC], [PATELLA], [MTC, LTC], [MTC, FC], [FC, PC]])
def test_no_scheme_is_advised_that_would_misread_the_file(labels, held):
    table = np.zeros(10, np.uint8)
    table[held] = np.arange(len(held)) + 1
    with pytest.raises(KneeCartError, match=r"No known numbering fits.* 1=NAME"):
        read_labels(labels.with_array(table[labels.array]))
