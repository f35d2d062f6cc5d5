"""SNOMED CT terms for the structures, in the form that Slicer stores with a segment."""

from kneecart.structures import FEMUR, PATELLA, TIBIA, Side, Structure

CONTEXT, REGION_CONTEXT = "KneeCartilage", "KneeCartilage regions"
ANATOMICAL_STRUCTURE = "SCT^123037004^Anatomical Structure"
TISSUE = "SCT^85756007^Tissue"
CARTILAGE = "SCT^309312004^Cartilage"
BONE_CODES = {
    FEMUR: "SCT^71341001^Femur",
    TIBIA: "SCT^12611008^Tibia",
    PATELLA: "SCT^64234005^Patella",
}
SIDE_CODES = {"left": "SCT^7771000^Left", "right": "SCT^24028007^Right"}
NO_CODE = "^^"


def terminology_entry(structure: Structure, side: Side) -> str:
    """Context, category, type, modifier, region context, region and its modifier.

    No single plate has a code, so each is cartilage with its bone as the region.
    """
    bone = [BONE_CODES[structure.bone], SIDE_CODES[side]]
    if structure.label == structure.bone:
        return "~".join([CONTEXT, ANATOMICAL_STRUCTURE, *bone, REGION_CONTEXT, NO_CODE, NO_CODE])
    return "~".join([CONTEXT, TISSUE, CARTILAGE, NO_CODE, REGION_CONTEXT, *bone])
