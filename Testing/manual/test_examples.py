"""Each page's examples run in their order, in a folder that holds the sample knees as `study`."""

import json
import os
import re
import shlex
import shutil
import sys
import tomllib
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, run

from manual.pages import PAGES, examples_in
from manual.shortcuts import shortcuts

MODULES = ("KneeCartilageSeg", "KneeFeatureDetect", "KneeAAM")
PLACEHOLDERS = {"SCAN": "study/images/sample01_right.nrrd", "FOLDER_OF_SCANS": "study/images"}
OTHER_PROGRAMS = ("dask", "Slicer")
NOT_CODE = ("text", "json", "csv")


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual") / "study"
    with shortcuts():
        assert run("sample", folder, "--count", 4).exit_code == 0
        yield folder


@pytest.fixture
def beside_the_samples(samples, tmp_path, monkeypatch):
    shutil.copytree(samples, tmp_path / "study")
    monkeypatch.chdir(tmp_path)


def open_console():
    """The names that Slicer's console starts with, on an empty scene."""
    try:
        from host import application
    except ImportError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"Qt or Slicer's libraries do not load here ({error}); see .ci/run")
    import slicer

    for name in MODULES:
        if name not in sys.modules:
            application.loadModule(name)
    slicer.mrmlScene.Clear()
    return {"slicer": slicer}


def place_markups(words):
    """Write the point lists and ROIs that a reader would place in Slicer: here, at the joint."""
    markups = [
        {"type": "ROI", "center": [0, 0, 0], "size": [90] * 3, "orientation": [*np.eye(3).flat]},
        {"type": "Fiducial", "controlPoints": [{"position": [20, 5, 0]}]},
    ]
    for option, word in pairwise(words):
        file = Path(word.rpartition("=")[2])
        if word.endswith(".mrk.json") and option != "-o" and not file.exists():
            file.write_text(json.dumps({"markups": markups}))


def run_command(words):
    """Run one of ours. Of the others, check what they name in this repository."""
    program, *arguments = words
    if program == "kneecart":
        place_markups(arguments)
        result = run(*(PLACEHOLDERS.get(word, word) for word in arguments))
        assert result.exit_code == 0, f"{shlex.join(words)}\n{result.output}"
        if "-o" in arguments:
            assert Path(arguments[arguments.index("-o") + 1]).exists()
    elif program == "cp":
        shutil.copy(*arguments)
    elif program == "make":
        rules = (ROOT / "Makefile").read_text()
        for word in arguments:
            name, is_variable, _ = word.partition("=")
            assert re.search(rf"^{name} \?=" if is_variable else f"^{name}:", rules, re.MULTILINE)
    elif program == "pip":
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        assert {*re.findall(r"\[(\w+)]", " ".join(arguments))} <= {
            *project["optional-dependencies"]
        }
    elif program == "python":
        assert (ROOT / arguments[0]).is_file()
    else:
        assert program in OTHER_PROGRAMS


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, beside_the_samples):
    names = {}
    for example in examples_in(page):
        if example.language == "sh":
            for line in example.text.replace("\\\n", " ").splitlines():
                if words := shlex.split(line, comments=True):
                    run_command(words)
        elif example.language == "python":
            if "slicer" not in names and any(f"from {m} " in example.text for m in MODULES):
                names |= open_console()
            # The blank lines make a traceback point at the page's own line.
            exec(compile("\n" * example.line + example.text, page, "exec"), names)  # noqa: S102
        elif example.file_name:
            Path(example.file_name).write_text(example.text, "utf-8")
        else:
            assert example.language in NOT_CODE, f"line {example.line} does not say its language"


def test_the_manual_lists_the_files_that_sample_writes(samples):
    listed = re.findall(r"study/\w+/\S+\.nrrd", (ROOT / "docs/segmenting.md").read_text("utf-8"))
    written = {file.relative_to(samples.parent).as_posix() for file in samples.glob("*/*")}
    assert set(listed) == written
