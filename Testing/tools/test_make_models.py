"""`make models`, on a copy of the Makefile whose Python only notes what it is asked to run."""

import shutil
import subprocess

import pytest
from support import ROOT

STEPS = [
    "build_mean_knee", "build_population", "build_auto_model", "calibrate_doubt",
    "build_knn_model", "build_hybrid_model", "build_bone_models",
]  # fmt: skip
PYTHON = """#!/bin/sh
[ "$1" = -m ] && exit 0
echo "$@" >>calls
[ "$1" != "tools/$FAILING.py" ]
"""

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


@pytest.fixture
def make(tmp_path):
    """A function that runs it, and gives whether it succeeded and the calls that it made."""
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    python = tmp_path / ".venv/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text(PYTHON)
    python.chmod(0o755)

    def make(*arguments):
        calls = tmp_path / "calls"
        calls.write_text("")
        command = ["make", "--jobs=4", "models", "DATA=my/data", "WORK=kept", *arguments]
        ended = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
        return ended.returncode == 0, calls.read_text().splitlines()

    return make


def calls_of(steps):
    return [f"tools/{step}.py my/data --work kept" for step in steps]


def test_the_models_are_built_in_order_and_once(make):
    assert make() == (True, calls_of(STEPS))
    assert make() == (True, [])


def test_an_interrupted_build_goes_on_at_the_step_that_did_not_end(make):
    assert make("FAILING=build_auto_model") == (False, calls_of(STEPS[:3]))
    assert make() == (True, calls_of(STEPS[2:]))


def test_deleting_a_stamp_repeats_that_step_and_the_later_ones(make, tmp_path):
    make()
    (tmp_path / "kept/done/build_knn_model").unlink()
    assert make() == (True, calls_of(STEPS[4:]))


def test_the_steps_are_the_scripts_that_write_models():
    scripts = {*ROOT.glob("tools/build_*.py"), *ROOT.glob("tools/calibrate_*.py")}
    assert {script.stem for script in scripts} == set(STEPS)
