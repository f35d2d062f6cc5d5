"""The scripts in tools/ and benchmarks/ still fit the engine, without doing their long work."""

import runpy
import subprocess
import sys
from dataclasses import dataclass

import pytest
from support import ROOT

SCRIPTS = sorted([*ROOT.glob("tools/*.py"), *ROOT.glob("benchmarks/*.py")])
OPTIONAL_PACKAGES = ("onnx", "torch")


def load(script, monkeypatch, run_name=None):
    """Its names, after running it as `python SCRIPT --help` or importing it."""
    monkeypatch.syspath_prepend(script.parent)
    monkeypatch.setattr(sys, "argv", [str(script), "--help"])
    try:
        return runpy.run_path(str(script), run_name=run_name)
    except ModuleNotFoundError as error:
        if error.name in OPTIONAL_PACKAGES:
            pytest.skip(f"needs {error.name}")
        raise


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_script_answers_help_or_is_imported_by_another(script, monkeypatch, capsys):
    if "__main__" in script.read_text("utf-8"):
        with pytest.raises(SystemExit, match=r"^0$"):
            load(script, monkeypatch, "__main__")
        assert capsys.readouterr().out.startswith("Usage:")
    else:
        load(script, monkeypatch)
        assert any(f"from {script.stem} import" in other.read_text("utf-8") for other in SCRIPTS)


@dataclass
class Schedule:
    steps: int
    voxel: tuple


def test_provenance_tells_the_commit_the_data_and_the_settings(tmp_path, monkeypatch):
    provenance = load(ROOT / "tools/cohort.py", monkeypatch)["provenance"]
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/9000001_00m.nii.gz").write_bytes(b"one knee")
    before = provenance(tmp_path, {"fine": Schedule(10, (0.5, 0.7))})
    (tmp_path / "labels/9000001_00m.nii.gz").write_bytes(b"another")
    after = provenance(tmp_path, {})

    assert before["settings"] == {"fine": {"steps": 10, "voxel": [0.5, 0.7]}}
    assert [name for name in before["data"] if before["data"][name] != after["data"][name]] == [
        "labels/*.nii.gz"
    ]
    assert before["data"]["labels/*.nii.gz"]["files"] == 1
    assert "9000001" not in str(before)
    if (ROOT / ".git").exists():
        command = ["git", "-C", ROOT, "cat-file", "-t", before["commit"]]
        assert subprocess.check_output(command, text=True).strip() == "commit"
