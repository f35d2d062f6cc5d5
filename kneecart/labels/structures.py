"""The structures of a knee and their label values, as one table."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["bone", "cartilage", "meniscus"]

FEMUR, FC, TIBIA, MTC, LTC, PATELLA, PC, MM, LM = range(1, 10)


@dataclass(frozen=True)
class Structure:
    """One row of the table. `bone` is the bone itself, or the one that the structure lies on."""

    label: int
    key: str
    name: str
    kind: Kind
    bone: int
    colour: tuple[int, int, int]


STRUCTURES = {
    structure.label: structure
    for structure in (
        Structure(FEMUR, "femur", "femur", "bone", FEMUR, (241, 214, 145)),
        Structure(FC, "FC", "femoral cartilage", "cartilage", FEMUR, (0, 158, 230)),
        Structure(TIBIA, "tibia", "tibia", "bone", TIBIA, (214, 190, 160)),
        Structure(MTC, "MTC", "medial tibial cartilage", "cartilage", TIBIA, (0, 190, 120)),
        Structure(LTC, "LTC", "lateral tibial cartilage", "cartilage", TIBIA, (240, 110, 30)),
        Structure(PATELLA, "patella", "patella", "bone", PATELLA, (250, 235, 200)),
        Structure(PC, "PC", "patellar cartilage", "cartilage", PATELLA, (215, 95, 190)),
        Structure(MM, "MM", "medial meniscus", "meniscus", TIBIA, (150, 110, 255)),
        Structure(LM, "LM", "lateral meniscus", "meniscus", TIBIA, (235, 60, 90)),
    )
}
LABEL_OF = {structure.key: label for label, structure in STRUCTURES.items()}


def of_kind(*kinds: Kind) -> tuple[int, ...]:
    """The labels of all structures of these kinds, in ascending order."""
    return tuple(label for label, structure in STRUCTURES.items() if structure.kind in kinds)


BONES, PLATES, MENISCI = of_kind("bone"), of_kind("cartilage"), of_kind("meniscus")
BONES_AND_PLATES = of_kind("bone", "cartilage")
PLATES_OF = {bone: tuple(p for p in PLATES if STRUCTURES[p].bone == bone) for bone in BONES}
