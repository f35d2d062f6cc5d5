"""The seven structures and their label values."""

from dataclasses import dataclass
from typing import Literal

Side = Literal["left", "right"]

FEMUR, FC, TIBIA, MTC, LTC, PATELLA, PC = range(1, 8)
BONES = (FEMUR, TIBIA, PATELLA)
PLATES = (FC, MTC, LTC, PC)
PLATES_OF = {FEMUR: (FC,), TIBIA: (MTC, LTC), PATELLA: (PC,)}
MERGED_LABELS = (0, FEMUR, FC, TIBIA, MTC, PATELLA, PC)
"""The labels of the seven classes where both tibial plates are one."""


@dataclass(frozen=True)
class Structure:
    """One bone or cartilage plate. `bone` is the bone itself, or the one under the plate."""

    label: int
    key: str
    name: str
    bone: int
    colour: tuple[int, int, int]


STRUCTURES = {
    structure.label: structure
    for structure in (
        Structure(FEMUR, "femur", "femur", FEMUR, (241, 214, 145)),
        Structure(FC, "FC", "femoral cartilage", FEMUR, (0, 158, 230)),
        Structure(TIBIA, "tibia", "tibia", TIBIA, (214, 190, 160)),
        Structure(MTC, "MTC", "medial tibial cartilage", TIBIA, (0, 190, 120)),
        Structure(LTC, "LTC", "lateral tibial cartilage", TIBIA, (240, 110, 30)),
        Structure(PATELLA, "patella", "patella", PATELLA, (250, 235, 200)),
        Structure(PC, "PC", "patellar cartilage", PATELLA, (215, 95, 190)),
    )
}
