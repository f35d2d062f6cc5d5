"""Read from a visit's name when it took place.

A name may tell the time on several scales: `V2 (6 months)` gives a count and an interval. Two
visits can be compared only on a scale that they share.
"""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from dateutil import parser

DAYS, MINUTES = "days", "minutes"  # apart, since `30m` beside `1h` may not be months
UNITS = {
    word: unit
    for words, unit in {
        "min mins minute minutes": (MINUTES, 1.0),
        "h hr hrs hour hours": (MINUTES, 60.0),
        "d day days": (DAYS, 1.0),
        "w wk wks week weeks": (DAYS, 7.0),
        "m mo mos mon mth mths month months": (DAYS, 365.25 / 12),
        "y yr yrs year years": (DAYS, 365.25),
    }.items()
    for word in words.split()
}
NUMERALS = {
    word: str(number)
    for words in (
        "one two three four five six seven eight nine ten eleven twelve",
        "first second third fourth fifth sixth",
        "i ii iii iv",
    )
    for number, word in enumerate(words.split(), 1)
}
FILLERS = {"v", "visit", "t", "tp", "time", "point", "timepoint", "ses", "session", "scan", "mri",
           "no", "st", "nd", "rd", "th"}  # fmt: skip
TOKEN = re.compile(r"(?:(?<![^\s(])-)?(?:\d+(?:[.,]\d+)?|(?<!\w)\.\d+)|[^\W\d_]+")
DATE = re.compile(
    r"(?<![\d.])(?:(\d{1,4})([-/._ ])(\d\d?)\2(\d{1,4})|(\d{8}|\d{6})(?:\d{6})?)(?!\d)"
    r"(?:[t ](\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?))?"
)
MONTH_AND_YEAR = re.compile(r"(\d\d?)[-/.](\d{4})|(\d{4})[-/.](\d\d?)")
CONVENTIONS = ("dmy", "mdy", "ymd")
YEARS = range(1970, 2100)
Span = tuple[datetime, datetime]


class Stage(Enum):
    """What a word says of a visit's place in a study."""

    SCREENING = auto()
    BEFORE = auto()
    BASELINE = auto()
    AFTER = auto()


STAGES = {
    Stage.SCREENING: "screening|screen|scr",
    Stage.BEFORE: "pre|preop|preoperative|pre(treatment|surgery|test)|before|prior|ago",
    Stage.AFTER: "fu|post|postop|postoperative|post(treatment|surgery|test)|after|final|end|last",
    Stage.BASELINE: "bl|bsl|base|baseline|initial|enroll?ment|start",
}  # in this order, since `post-baseline` is no baseline


@dataclass(frozen=True)
class VisitTime:
    """All that is known of when a visit took place."""

    stage: Stage | None
    numbers: dict[str, float]
    """Its place on each scale: days or minutes from the start, or a count such as that of `FU2`."""
    dates: dict[str, Span]
    """The earliest and latest moment that its date can mean, by each convention that reads it."""
    dashed: bool
    """Whether a hyphen before its number may be a minus sign, as in `T-1`."""


def read_visit(name: str, date: str = "") -> VisitTime:
    """Read a visit's name, and the date that a column of its own may give."""
    text = unicodedata.normalize("NFKC", name).casefold().replace("\N{MINUS SIGN}", "-")
    dates = read_date(text)
    if dates or (DATE.search(text) and not text.isdecimal()):
        # A date's numbers are no counts: 31122019 comes before 15012021.
        text = DATE.sub(" ", text) if DATE.search(text) else ""
    text = re.sub(r"follow[\W_]*up|\bf/u\b|\bfup\b", " fu ", text)
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
    text = re.sub(r"^\d\d\.\d\d$", "", text)  # rather a part of a date than a decimal
    tokens = [NUMERALS.get(token, token) for token in TOKEN.findall(text)]
    tokens = [token for token in tokens if token not in ("st", "nd", "rd", "th")]
    stage = next(
        (s for s, words in STAGES.items() if any(re.fullmatch(words, t) for t in tokens)), None
    )
    numbers, rest = _interval(tokens)
    if stage == Stage.BEFORE:
        numbers = {scale: -abs(value) for scale, value in numbers.items()}
    elif stage == Stage.AFTER:
        numbers = {scale: abs(value) for scale, value in numbers.items()}
    elif stage == Stage.BASELINE and any(numbers.values()):
        stage = None  # `12 months from baseline`
    counts = [token for token in rest if _is_number(token)]
    if len(counts) == 1:
        words = [token for token in rest if token not in FILLERS and not _is_number(token)]
        numbers[" ".join(["count", *words])] = _value(counts[0])
    if stage is None and 0 in numbers.values() and not any(numbers.values()):
        stage = Stage.BASELINE
    if re.fullmatch(r"\d{5}(\.\d+)?", date):  # a spreadsheet's date that has lost its format
        numbers["serial day"] = float(date)
    dashed = stage != Stage.AFTER and bool(re.search(r"[a-z]-\d", text))
    return VisitTime(stage, numbers, read_date(date.casefold()) or dates, dashed)


def read_date(text: str) -> dict[str, Span]:
    """What a date means by each convention. `01/02/2020` has two meanings, and `13/02/2020` one."""
    if match := DATE.search(text):
        return {
            convention: span
            for convention in CONVENTIONS
            if (span := _numeric_date(match, convention))
        } | ({} if len(match[1] or "") != 4 else _iso_date(match))
    if match := MONTH_AND_YEAR.fullmatch(text):
        text = f"{match[2] or match[3]}-{int(match[1] or match[4]):02}"
    elif not any(parser.parserinfo().month(word) for word in re.findall(r"[a-z]+", text)):
        return {}
    span = _parse(text)
    return dict.fromkeys(CONVENTIONS, span) if span else {}


def _iso_date(match: re.Match[str]) -> dict[str, Span]:
    """A year in front leaves no doubt, so such a date fits a list of any convention."""
    span = _numeric_date(match, "ymd")
    return dict.fromkeys(CONVENTIONS, span) if span else {}


def _numeric_date(match: re.Match[str], convention: str) -> Span | None:
    parts = [match[1], match[3], match[4]]
    if digits := match[5]:
        cut = len(digits) - 4 if convention == "ymd" else 2
        parts = [digits[:cut], digits[cut : cut + 2], digits[cut + 2 :]]
    year, month, day = (parts[convention.index(letter)] for letter in "ymd")
    if len(year) not in (2, 4) or len(day) > 2 or not 1 <= int(month) <= 12:
        return None
    # Spelled out, since dateutil would swap a day and a month that do not fit.
    full_year = parser.parserinfo().convertyear(int(year), century_specified=len(year) == 4)
    if len(year) == 2 and full_year > datetime.now().year:
        return None  # 31/12/19 is not in 2031
    return _parse(f"{full_year:04}-{int(month):02}-{int(day):02} {match[6] or ''}")


def _parse(text: str) -> Span | None:
    """Dateutil fills in what a date leaves open. Two such defaults show how much that is."""
    with suppress(ValueError, OverflowError):
        early, late = (
            parser.parse(text, default=default, ignoretz=True)
            for default in (datetime(1904, 1, 1), datetime(1908, 12, 31, 23, 59, 59))
        )
        if early.year == late.year and early.year in YEARS:
            return early, late
    return None


def _interval(tokens: list[str]) -> tuple[dict[str, float], list[str]]:
    """The time that numbers with units add up to, and the tokens that are left.

    The numbers stand all before their units, as in `1 y 6 m`, or all after, as in `V2 month 6`. The
    right reading leaves no number that lacks a word of its own.
    """
    units = [n for n, token in enumerate(tokens) if token in UNITS]
    scales = {UNITS[tokens[n]][0] for n in units}
    for step in (-1, 1) if len(scales) == 1 else ():
        numbers = [n for n, token in enumerate(tokens) if _is_number(token)]
        taken = [n + step for n in units]
        loose = [
            n for n in numbers if n not in taken and (n == 0 or n - 1 in units or n - 1 in numbers)
        ]
        # In `1/2 year` and `6-12 m` the number at the unit is not the whole of it.
        if set(taken) <= set(numbers) and not loose and not {n - 1 for n in taken} & set(numbers):
            total = sum(_value(tokens[n + step]) * UNITS[tokens[n]][1] for n in units)
            rest = [token for n, token in enumerate(tokens) if n not in units + taken]
            return {scales.pop(): round(total, 6)}, rest
    return {}, tokens


def _is_number(token: str) -> bool:
    return token[-1].isdecimal()


def _value(token: str) -> float:
    return float(token.replace(",", "."))
