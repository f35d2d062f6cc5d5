"""Which scans are of one person: by a list, or else by their names.

A method that has learned one of a person's scans does too well on the others. So where a name is
ambiguous, scans are rather joined than parted.
"""

import re
import unicodedata
from collections.abc import Collection, Mapping
from pathlib import Path

from kneecart.errors import KneeCartError
from kneecart.io.pairing import pairing_name
from kneecart.workflows.batch.scan_list import read_list
from kneecart.workflows.crossval.folds import People

_START, _END, _GAP = r"(?<![^\W\d_])", r"(?![^\W_])", r"[\s_.-]?"  # after no letter; a word's end
_UNIT = r"(?:months?|mths?|mos?|years?|yrs?|weeks?|wks?|days?)"
VISIT = re.compile(
    rf"(?<!\d)(?:19|20)\d\d({_GAP})(?:0[1-9]|1[0-2])\1(?:0[1-9]|[12]\d|3[01])(?!\d)"  # a date
    rf"|{_START}(?:[vtmywd]|(?:visit|session|ses|timepoint|tp|fu|follow{_GAP}up){_GAP})"
    rf"\d{{1,3}}{_END}"  # V00, ses-2
    rf"|(?<![^\W_])\d{{1,3}}(?:[mywd]|{_GAP}{_UNIT}(?!{_GAP}\d)){_END}"  # 24m, 2_years
    rf"|{_START}{_UNIT}{_GAP}\d{{1,3}}{_END}"  # month12
    rf"|{_START}(?:(?:ses{_GAP})?(?:baseline|bl|screening|follow{_GAP}up|fu|(?:pre|post)(?:op)?)"
    rf"|rescan|retest|repeat){_END}"
)
SIDE = re.compile(rf"{_START}(?:left|right|lt|rt|l|r){_END}")
REPEAT = re.compile(rf"{_START}(?:scan|mri?|exam){_GAP}\d?{_END}")
"""In `smith_scan2` it counts visits, but in `knee_scan2` people."""
SUBJECT = re.compile(
    r"(?<![^_])(?:subject|subj|sub|patient|pat|pt|p|participant|person|volunteer|id)_?\d[^_]*"
)
PAIR_NUMBER = re.compile(r" \(pair \d+\)$")  # of a pair of nodes in Slicer


def people_from_names(names: Collection[str]) -> People:
    """Take each name without its visit and side, and as far as the number that tells people apart.

    So `9001_00m`, `9001_V06_left` and `9001_2` are one person, but `knee_1` and `knee_2` are two.
    """
    cores = {name: _without(_plain(name), SIDE, VISIT) for name in names}
    shorter = {name: _without(core, REPEAT) for name, core in cores.items()}
    cores = shorter if len(set(shorter.values())) > 1 else cores
    everywhere = set.intersection(*(set(core.split("_")) for core in cores.values()))
    return {name: _up_to_number(core, everywhere) for name, core in cores.items()}


def people_from_list(names: Collection[str], given: Path | str | Mapping[str, str]) -> People:
    """Look each scan up in a mapping, or in a list with the columns of `batch`'s."""
    if isinstance(given, Mapping):
        rows = [(name, str(person)) for name, person in given.items()]
    else:
        cases = read_list(Path(given), [])
        if not any(case.subject for case in cases):
            raise KneeCartError(f"{given} has no column 'subject' that names each scan's person.")
        paths = [(Path(path), case) for case in cases for path in (case.scan, case.labels) if path]
        rows = [(pairing_name(path), case.subject) for path, case in paths]
    spelling = {_plain(person): person for _, person in rows}
    people = {}
    for name in names:
        alike = [row for row in rows if row[1] and _plain(row[0]) == _plain(name)]
        exact = [row for row in alike if row[0] == name]
        persons = sorted({spelling[_plain(person)] for _, person in exact or alike})
        if len(persons) > 1:
            raise KneeCartError(f"`people` gives {name} to {' and '.join(persons)}.")
        people[name] = "".join(persons)
    if missing := [name for name, person in people.items() if not person]:
        raise KneeCartError(f"`people` names no person for {', '.join(missing)}.")
    return people


def with_copies_joined(people: People, contents: Mapping[str, str]) -> People:
    """Make one person of those who share a scan. `contents` has a digest of each scan."""
    first: dict[str, str] = {}
    for name, digest in contents.items():
        kept, merged = people[first.setdefault(digest, name)], people[name]
        people = {scan: kept if person == merged else person for scan, person in people.items()}
    return people


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", PAIR_NUMBER.sub("", name)).casefold().strip()


def _without(text: str, *patterns: re.Pattern[str]) -> str:
    """The other words, joined by `_`. If none is left, the first was the person, as in `M01_bl`."""
    rest = text
    for pattern in patterns:
        rest = pattern.sub(" ", rest)
    return "_".join(re.findall(r"[^\W_]+", rest)) or _up_to_number(re.sub(r"\W+", "_", text), ())


def _up_to_number(core: str, everywhere: Collection[str]) -> str:
    """Cut after a subject's number, or else the first that not all names have. `7a` is `7`."""
    words = core.split("_")
    numbered = (n for n, w in enumerate(words) if re.search(r"\d", w) and w not in everywhere)
    subject = SUBJECT.search(core)
    start = core[: subject.end()] if subject else "_".join(words[: next(numbered, len(words)) + 1])
    return re.sub(r"(?<=\d)[a-z]$", "", start)
