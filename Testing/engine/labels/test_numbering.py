import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kneecart import KneeCartError, UsageError
from kneecart.io.label_files import read_labels
from kneecart.labels.schemes import SCHEMES, TC
from kneecart.labels.structures import LTC, MTC, STRUCTURES

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=30)
SPELLINGS = [lambda s: s.key, lambda s: s.name, lambda s: s.name.upper().replace(" ", "_")]


@pytest.fixture(scope="module")
def labels(knee):
    return knee[1].downsample(2)


def renumber(labels, values):
    """`values` gives the number to write for each of our labels. The others become 0."""
    table = np.array([values.get(label, 0) for label in range(len(STRUCTURES) + 1)], np.uint16)
    return labels.with_array(table[labels.array])


@seeded
@given(
    numbers=st.lists(st.integers(1, 65535), min_size=9, max_size=9, unique=True),
    listed=st.lists(st.sampled_from(list(STRUCTURES)), min_size=1, unique=True),
    spell=st.sampled_from(SPELLINGS),
    dtype=st.sampled_from(["u2", "i4", "f4"]),
)
def test_any_own_numbering_gives_back_the_structures_that_it_lists(
    labels, numbers, listed, spell, dtype
):
    values = dict(zip(STRUCTURES, numbers, strict=True))
    scheme = ", ".join(f"{values[label]}={spell(STRUCTURES[label])}" for label in listed)
    written = renumber(labels, values)
    read = read_labels(written.with_array(written.array.astype(dtype)), scheme)
    assert np.array_equal(read.volume.array, labels.array * np.isin(labels.array, listed))
    assert read.expressible == set(listed)


@seeded
@given(scheme=st.sampled_from(list(SCHEMES)), lost=st.sets(st.sampled_from(list(STRUCTURES))))
def test_any_scheme_gives_back_what_it_can_hold_whatever_the_knee_lacks(labels, scheme, lost):
    # Of two values for one structure, the first is the structure's own and the second a lesion's.
    values = {label: value for value, label in reversed(SCHEMES[scheme].items())}
    meaning = {label: TC if label in (MTC, LTC) and TC in values else label for label in STRUCTURES}
    kept = {label: read for label, read in meaning.items() if read in values and label not in lost}
    written = renumber(labels, {label: values[read] for label, read in kept.items()})
    assert np.array_equal(read_labels(written, scheme).volume.array, renumber(labels, kept).array)


@pytest.mark.parametrize("scheme", ["0=FC", "1=FC,1=PC", "-1=FC", "1.5=FC", "FC", "1=fibula"])
def test_a_faulty_list_is_a_wrong_call(labels, scheme):
    with pytest.raises(UsageError, match="no label scheme"):
        read_labels(labels, scheme)


def test_a_list_is_told_which_of_its_names_is_unknown(labels):
    with pytest.raises(UsageError, match=r"'fibula' is none of femur, FC, .* Leave out"):
        read_labels(labels, "2=FC, 8=fibula")


def test_a_tenth_value_is_named_and_has_its_place_in_the_list_to_fill_in(labels):
    shifted = renumber(labels, {label: label % 9 + 2 for label in STRUCTURES})
    shifted.array[0, 0, 0] = 1
    with pytest.raises(KneeCartError, match=r"holds the value 10, .*,9=NAME,10=NAME with"):
        read_labels(shifted)
