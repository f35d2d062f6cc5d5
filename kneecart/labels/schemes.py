"""The numberings and names that label maps come with."""

import re

from kneecart.errors import UsageError
from kneecart.labels.structures import FC, FEMUR, LM, LTC, MM, MTC, PATELLA, PC, STRUCTURES, TIBIA

TC = len(STRUCTURES) + 1
"""Both tibial plates under one label, until they are told apart."""
OTHER = 0

SCHEMES: dict[str, dict[int, int]] = {
    "kneecart": {label: label for label in STRUCTURES},
    "oai-zib": {1: FEMUR, 2: FC, 3: TIBIA, 4: TC},
    "oai-uq": {1: FEMUR, 2: FC, 3: TIBIA, 4: TC, 5: PATELLA, 6: PC, 7: FEMUR, 8: TIBIA, 9: PATELLA},
    "skm-tea": {1: PC, 2: FC, 3: MTC, 4: LTC, 5: MM, 6: LM, 7: FEMUR, 8: TIBIA, 9: PATELLA},
}
SYNONYMS = {
    "femoral": "femur", "tibial": "tibia", "patellar": "patella", "cart": "cartilage",
    "med": "medial", "lat": "lateral", "men": "meniscus",
}  # fmt: skip
FILLERS = {"left", "right", "bone", "of", "the", "articular", "knee"}


def _words(name: str) -> frozenset[str]:
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return frozenset(SYNONYMS.get(word, word) for word in re.findall(r"[^\W_]+", spaced)) - FILLERS


NAMES = {
    **{_words(name): s.label for s in STRUCTURES.values() for name in (s.key, s.name)},
    **{_words(name): TC for name in ("TC", "tibial cartilage")},
    **{_words(f"{side} femoral cartilage"): FC for side in ("medial", "lateral")},
}


def structure_named(name: str) -> int | None:
    """The label that a name means, or `None` if it is no structure's.

    Case, punctuation, word order and side do not matter: `MTC`, `Left femur` and
    `tibial_cartilage_medial` are all understood.
    """
    return NAMES.get(_words(name))


def name_of(label: int) -> str:
    """A structure's name, also for `TC`."""
    return "tibial cartilage" if label == TC else STRUCTURES[label].name


def numbering_of(scheme: str) -> dict[int, int]:
    """A scheme as a table from a file's values to our labels.

    `scheme` is one of `SCHEMES`, or a user's own list such as `1=FC,2=MTC,3=LTC,4=PC`.
    """
    if scheme in SCHEMES:
        return SCHEMES[scheme]
    numbering: dict[int, int] = {}
    for entry in scheme.split(","):
        value, _, name = entry.partition("=")
        label = structure_named(name)
        if not value.strip().isdecimal() or label is None or int(value) in (0, *numbering):
            raise UsageError(
                f"'{entry}' is no label scheme. Give one of {', '.join(SCHEMES)}, or a list "
                "such as 1=femur,2=FC,3=tibia,4=MTC,5=LTC,6=patella,7=PC (TC is MTC with LTC)."
            )
        numbering[int(value)] = label
    return numbering
