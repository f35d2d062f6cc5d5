"""Read the manual's pages: their examples, links and headings."""

import re
import textwrap
from dataclasses import dataclass

from support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)```(\w*) ?([^\n]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Example:
    """A fenced block. One that opens as ```csv visits.csv is a file of that name."""

    language: str
    file_name: str
    text: str
    line: int


def examples_in(page):
    text = page.read_text("utf-8")
    return [
        Example(fence[2], fence[3], textwrap.dedent(fence[4]), text.count("\n", 0, fence.start(4)))
        for fence in FENCE.finditer(text)
    ]


def prose_of(page):
    return FENCE.sub("", page.read_text("utf-8"))


def links_in(page):
    """The targets of its links and pictures that lie in the repository."""
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page)))
    return [target for target in targets if "://" not in target]


def anchors_of(page):
    """Its headings, as GitHub names them in links."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}
