"""Put verdicts into a label file, and leave all else in it as it is, byte for byte."""

import json
import re
from pathlib import Path

from kneecart.errors import KneeCartError
from kneecart.io.atomic import atomic_write
from kneecart.io.images import ending_of
from kneecart.io.json_files import read_json
from kneecart.io.segmentations import doubt_file, takes_tags
from kneecart.labels.review import REVIEW_TAGS, Reviews, carrier_of, review_texts

FIELD = re.compile(r"(Segment\d+)_(Name|Tags):=(.*)")
REPLACED_TAGS = ("", *REVIEW_TAGS.values())


def store_reviews(source: Path, reviews: Reviews, path: Path) -> None:
    """Write the label file `source` to `path`, which may be the same, with these records in it.

    A NRRD file with segments gets them as tags. Other formats get them in a file beside them.
    What is written is a reader's work, so it is not sealed, and no later run replaces it unasked.
    """
    if not ending_of(source) or source.is_dir():
        raise KneeCartError(
            f"A verdict cannot be added to {source}. Save the labels as a .seg.nrrd first."
        )
    if ending_of(path) != ending_of(source):
        raise KneeCartError(f"{path} must end in {ending_of(source)}, as the labels do.")
    content = source.read_bytes()
    tagged = _with_tags(content, reviews) if takes_tags(source) else None
    if not tagged:
        texts = read_json(doubt_file(source)) | review_texts(reviews)
        with atomic_write(doubt_file(path), seal=False) as draft:
            draft.write_text(json.dumps(texts, indent=1), "utf-8")
    if tagged or path != source:
        with atomic_write(path, seal=False) as draft:
            draft.write_bytes(tagged or content)


def _with_tags(content: bytes, reviews: Reviews) -> bytes | None:
    """A NRRD file with its segments' tags rewritten, or `None` if it is none or has no segments."""
    end = re.search(rb"\r?\n\r?\n", content) if content.startswith(b"NRRD") else None
    if not end:
        return None
    kept, names, tags = [], {}, {}
    for line in re.split(r"\r?\n", content[: end.start()].decode(errors="surrogateescape")):
        field = FIELD.fullmatch(line)
        if field and field[2] == "Tags":
            tags[field[1]] = [
                tag for tag in field[3].split("|") if tag.partition(":")[0] not in REPLACED_TAGS
            ]
            continue
        if field:
            names[field[1]] = field[3]
        kept.append(line)
    if not names:
        return None
    for plate, review in reviews.items():
        text = f"{REVIEW_TAGS[plate]}:{review.to_text()}"
        tags.setdefault(carrier_of(plate, names), []).append(text)
    kept += [f"{segment}_Tags:={'|'.join([*own, ''])}" for segment, own in tags.items()]
    return "\n".join([*kept, "\n"]).encode(errors="surrogateescape") + content[end.end() :]
