"""SNOMED CT terms for the structures, in the form that Slicer stores with a segment."""

from kneecart.image.orientation import Side
from kneecart.labels.structures import FEMUR, PATELLA, TIBIA, Structure

CONTEXT, REGION_CONTEXT = "KneeCartilage", "KneeCartilage regions"
ANATOMICAL_STRUCTURE = "SCT^123037004^Anatomical Structure"
TISSUE = "SCT^85756007^Tissue"
TISSUE_CODES = {"cartilage": "SCT^309312004^Cartilage", "meniscus": "SCT^74135004^Meniscus"}
BONE_CODES = {
    FEMUR: "SCT^71341001^Femur",
    TIBIA: "SCT^12611008^Tibia",
    PATELLA: "SCT^64234005^Patella",
}
SIDE_CODES = {"left": "SCT^7771000^Left", "right": "SCT^24028007^Right"}
NO_CODE = "^^"
ALGORITHM_TYPE_TAG = "DICOM.SegmentAlgorithmType"


def algorithm_tags() -> list[tuple[str, str]]:
    """The tags without which Slicer's DICOM SEG export would call a segment drawn by hand."""
    return [(ALGORITHM_TYPE_TAG, "AUTOMATIC"), ("DICOM.SegmentAlgorithmName", "KneeCartilage")]


def terminology_entry(structure: Structure, side: Side) -> str:
    """The value of a segment's `TerminologyEntry` tag.

    Its fields are the context, category, type and modifier, then the region's context, the region
    and its modifier. A plate or a meniscus is coded as its tissue, with its bone as the region.
    """
    bone = [BONE_CODES[structure.bone], SIDE_CODES[side]]
    if structure.kind == "bone":
        return "~".join([CONTEXT, ANATOMICAL_STRUCTURE, *bone, REGION_CONTEXT, NO_CODE, NO_CODE])
    return "~".join([CONTEXT, TISSUE, TISSUE_CODES[structure.kind], NO_CODE, REGION_CONTEXT, *bone])
