"""The numberings and names that label maps come with."""

from kneecart.errors import UsageError
from kneecart.image.orientation import Side
from kneecart.labels.structures import FC, FEMUR, LM, LTC, MM, MTC, PATELLA, PC, STRUCTURES, TIBIA
from kneecart.labels.words import plain_words

TC = len(STRUCTURES) + 1
"""Both tibial plates under one label, until they are told apart."""
OTHER = 0
MOST_DIGITS = 9  # of a label value as typed

SCHEMES: dict[str, dict[int, int]] = {
    "kneecart": {label: label for label in STRUCTURES},
    "oai-zib": {1: FEMUR, 2: FC, 3: TIBIA, 4: TC},
    "oai-uq": {1: FEMUR, 2: FC, 3: TIBIA, 4: TC, 5: PATELLA, 6: PC, 7: FEMUR, 8: TIBIA, 9: PATELLA},
    "skm-tea": {1: PC, 2: FC, 3: MTC, 4: LTC, 5: MM, 6: LM, 7: FEMUR, 8: TIBIA, 9: PATELLA},
}
NAMES = {
    **{plain_words(name): s.label for s in STRUCTURES.values() for name in (s.key, s.name)},
    plain_words("TC"): TC,
    **{
        plain_words(f"{part} cartilage"): FC
        for part in ("medial femoral", "lateral femoral", "trochlear", "femoral trochlear")
    },
}
SCHEME_NAMES = f"{', '.join(s.key for s in STRUCTURES.values())} and TC"
"""For messages: what a user's own list may call a value."""
SIDES: tuple[Side, ...] = ("left", "right")


def _readings(name: str) -> list[int | None]:
    """The name's label if `L` means left, and if it means lateral."""
    return [NAMES.get(plain_words(name, lateral=way) - set(SIDES)) for way in (False, True)]


def structure_named(name: str, *, lateral: bool = False) -> int | None:
    """The label that a name means, or `None` if it is no structure's.

    Case, punctuation, abbreviation, word order and side do not matter: `MTC`, `L_femur`, `FemCart`
    and `tibial_cartilage_medial` are all understood. Where `L` makes sense both as left and as
    lateral, it is left unless the name has another side or `lateral` is set.
    """
    as_left, as_lateral = _readings(name)
    lateral = lateral or bool(plain_words(name, lateral=True) & set(SIDES))
    return (as_lateral or as_left) if lateral else (as_left or as_lateral)


def side_named(name: str) -> Side | None:
    """The side that a structure's name states beyond doubt."""
    words = plain_words(name, lateral=_readings(name)[1] is not None)
    sides = [side for side in SIDES if side in words]
    return sides[0] if len(sides) == 1 else None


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
        is_number = value.strip().isdecimal() and len(value.strip()) <= MOST_DIGITS
        if is_number and name and label is None:
            raise UsageError(
                f"'{scheme}' is no label scheme: '{name.strip()}' is none of {SCHEME_NAMES}. "
                "Leave out the values that are none of these."
            )
        if not is_number or label is None or int(value) in (0, *numbering):
            raise UsageError(
                f"'{entry.strip()}' is no label scheme. Give one of {', '.join(SCHEMES)}, or a "
                "list such as 1=femur,2=FC,3=tibia,4=MTC,5=LTC,6=patella,7=PC (TC is MTC with LTC)."
            )
        numbering[int(value)] = label
    return numbering
