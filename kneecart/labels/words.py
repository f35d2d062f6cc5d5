"""Reduce a segment's name, as someone typed it, to plain words.

`R_FemCart`, `cartilage, femoral (right)` and `rt-FC` all become right, femur and cartilage.
"""

import re
from difflib import get_close_matches

SPELLED_OUT = {
    "femoral": "femur", "femur": "femur", "tibial": "tibia", "patellar": "patella",
    "cartilages": "cartilage", "medial": "medial", "lateral": "lateral", "meniscus": "meniscus",
}  # fmt: skip
"""Each may be cut short, down to three letters."""
FILLERS = (
    "bone", "bones", "of", "the", "articular", "knee", "distal", "proximal", "condyle", "condyles",
    "plateau", "plate", "seg", "segment", "segmentation", "mask", "label", "roi",
)  # fmt: skip
MEANINGS = {
    **{word[:n]: plain for word, plain in SPELLED_OUT.items() for n in range(3, len(word) + 1)},
    **dict.fromkeys(FILLERS, ""),
    "meniscal": "meniscus", "retropatellar": "patella", "kneecap": "patella", "crt": "cartilage",
    "trochlea": "trochlea", "trochlear": "trochlea",
    "left": "left", "right": "right", "rt": "right", "r": "right",
    "fc": "femur cartilage", "tc": "tibia cartilage", "pc": "patella cartilage",
    "fb": "femur", "tb": "tibia", "pb": "patella", "mt": "medial tibia",
    "mtc": "medial tibia cartilage", "ltc": "lateral tibia cartilage",
    "mfc": "medial femur cartilage", "lfc": "lateral femur cartilage",
    "mm": "medial meniscus", "lm": "lateral meniscus",
}  # fmt: skip
INITIALS = {"f": "femur", "t": "tibia", "p": "patella", "m": "medial", "c": "cartilage"}
LEFT_OR_LATERAL = {"l": "lateral", "lt": "lateral tibia"}
"""These may as well stand for left."""
RUN_TOGETHER = re.compile(
    "|".join(sorted((word for word in MEANINGS if len(word) > 2), key=len, reverse=True))
)


def split_name(name: str) -> list[str]:
    """The name's words and numbers in lower case, also where nothing stands between them."""
    tokens = []
    for token in re.findall(r"[^\W_]+", name):
        if token.lower() in MEANINGS:
            tokens.append(token.lower())
            continue
        # A single letter keeps its number, lest T2 be read as a tibia.
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\D\D)(?=\d)", " ", token)
        for word in spaced.lower().split():
            parts = RUN_TOGETHER.findall(word)
            tokens += parts if "".join(parts) == word else [_respelled(word)]
    return tokens


def _respelled(word: str) -> str:
    """Only the two hard words are corrected: `tibialis` and `bilateral` are no slips."""
    return next(iter(get_close_matches(word, ("cartilage", "meniscus"), 1, 0.85)), word)


def plain_words(name: str, *, lateral: bool = False) -> frozenset[str]:
    """The name's words without fillers and numbers. `L` means left, or else `lateral`."""
    tokens = [t for t in split_name(name) if not t.isdecimal() and MEANINGS.get(t) != ""]
    meanings = MEANINGS | (LEFT_OR_LATERAL if lateral else dict.fromkeys(LEFT_OR_LATERAL, "left"))
    if len(tokens) > 1:
        meanings |= INITIALS
    return frozenset(word for token in tokens for word in meanings.get(token, token).split())
