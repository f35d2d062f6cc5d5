"""The manual's links, and its tables of what the code offers."""

import json
import re

import pytest
from support import ROOT

from kneecart.labels.findings import Finding, FindingKind
from kneecart.labels.structures import STRUCTURES
from manual.pages import PAGES, anchors_of, examples_in, links_in, prose_of

DOCS = ROOT / "docs"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for link in links_in(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert not broken


def test_every_kind_of_finding_is_explained():
    codes = re.findall(r"`([\w-]+)`", prose_of(DOCS / "findings.md"))
    structures = "|".join(["X", *(structure.key for structure in STRUCTURES.values())])
    assert set(FindingKind) <= {re.sub(f"-({structures})$", "", code) for code in codes}


def test_the_finding_that_is_shown_has_the_stored_form():
    (shown,) = (json.loads(example.text) for example in examples_in(DOCS / "findings.md"))
    assert Finding.from_json(shown).to_json() == shown


def test_the_table_of_labels_is_complete():
    rows = re.findall(r"^\| (\d) \| `(\w+)` \|", prose_of(DOCS / "segmenting.md"), re.MULTILINE)
    assert rows == [(str(label), structure.key) for label, structure in STRUCTURES.items()]


def test_every_floor_of_the_engine_is_described():
    floors = {path.name for path in ROOT.glob("kneecart/[a-z]*") if path.suffix in ("", ".py")}
    assert floors - {"builtin"} <= set(
        re.findall(r"`([\w.]+)`", prose_of(DOCS / "architecture.md"))
    )
