"""The one rule on overwriting holds for every command, verb and `save`."""

import inspect
import os
import shutil
from pathlib import Path

import click
import pytest
from calls import COMMANDS, arguments, contents, good_values, is_output, quick_work, write_inputs
from support import ROOT, outputs_watched, run

import kneecart
from kneecart import KneeCartError, UsageError
from kneecart.io.overwriting import check_outputs
from kneecart.io.seals import is_sealed
from kneecart.workflows.batch.cases import Case

WRITING = {name: c for name, c in COMMANDS.items() if any(map(is_output, c.params))}
SAVING = [name for name in kneecart.__all__ if hasattr(getattr(kneecart, name), "save")]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    write_inputs(folder := tmp_path_factory.mktemp("inputs"))
    return folder


@pytest.fixture(autouse=True)
def folder(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))
    with quick_work():
        yield Path.cwd()


def edit(path):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((path.read_bytes() if path.exists() else b"{}") + b"\n")
    return path.read_bytes()


@pytest.mark.parametrize("name", [*WRITING, *SAVING])
def test_whatever_writes_takes_overwrite_and_by_default_does_not(name):
    public = getattr(kneecart, name)
    assert (
        inspect.signature(getattr(public, "save", public)).parameters["overwrite"].default is False
    )
    assert name in SAVING or "--overwrite" in run(name, "--help").output


@pytest.mark.parametrize("command", WRITING.values(), ids=WRITING)
def test_a_users_file_at_any_output_is_kept_and_refused_before_the_work(command, folder):
    """`run` fails any command that writes a file which it has not checked."""
    call = arguments(command, good_values(command))
    with outputs_watched() as (checked, _):
        first = run(*call)
    assert checked
    for path in sorted(checked - {folder / "out/batch.json"})[:: max(len(checked) // 6, 1)]:
        original = path.exists() and path.read_bytes()
        edit(path)
        before = contents(folder)
        refused = run(*call)
        assert (refused.exit_code, contents(folder)) == (1, before), path
        assert path.name in refused.output
        assert "--overwrite" in refused.output
        path.write_bytes(original) if original else path.unlink()
    assert run(*call).output == first.output
    edit(path)
    assert run(*arguments(command, good_values(command) | {"overwrite": 1})).output == first.output


@pytest.mark.parametrize("command", WRITING.values(), ids=WRITING)
def test_no_input_is_replaced_even_with_overwrite(command, folder):
    values = good_values(command) | {"overwrite": 1}
    with outputs_watched() as (checked, _):
        run(*arguments(command, values))
    output = min(checked)
    edited = edit(output)
    for parameter in command.params:
        if isinstance(parameter.type, click.Path) and not is_output(parameter):
            refused = run(*arguments(command, values | {parameter.name: str(output)}))
            assert (bool(refused.exit_code), output.read_bytes()) == (True, edited)
            assert "also an input" in refused.output or parameter.name in ("batch", "model")


def test_a_result_is_saved_over_its_own_file_but_not_over_an_edit_or_its_input():
    result = kneecart.edges("scan.nrrd", "edges.mha")
    result.save("edges.mha")
    edited = edit("edges.mha")
    with pytest.raises(KneeCartError, match=r"edges\.mha was edited"):
        result.save("edges.mha")
    assert Path("edges.mha").read_bytes() == edited
    result.save("edges.mha", overwrite=True)
    assert is_sealed(Path("edges.mha"))
    with pytest.raises(UsageError, match="also an input"):
        result.with_threshold(2).save("scan.nrrd", overwrite=True)


def test_a_file_that_is_edited_during_the_work_is_kept():
    with pytest.raises(KneeCartError, match="was edited"):
        kneecart.edges("scan.nrrd", "edges.nrrd", progress=lambda *_: edit("edges.nrrd"))
    assert Path("edges.nrrd").read_bytes().strip() == b"{}"


def test_an_input_is_known_under_any_name(folder):
    Path("link.nrrd").symlink_to("scan.nrrd")
    os.link("scan.nrrd", "twin.nrrd")
    Path("header.nhdr").write_text("NRRD0004\ndata file: scan.nrrd\n")
    for name in ("link.nrrd", "twin.nrrd", "images/../scan.nrrd", "header.nhdr"):
        with pytest.raises(UsageError, match="also an input"):
            check_outputs(folder / "scan.nrrd", inputs=[{"setting": [name]}], overwrite=True)
    with pytest.raises(UsageError, match="also an input"):
        check_outputs("dicom/IM1", inputs=["dicom"], overwrite=True)
    edit("dicom/knee.seg.nrrd")
    check_outputs("dicom/knee.seg.nrrd", inputs=["dicom"], overwrite=True)


def test_the_extras_and_the_doubts_beside_the_labels_are_outputs_too():
    for name in ("k [1]_probability_FC.nii.gz", "k [1].nii.gz.doubt.json"):
        edit(name)
        refused = run("segment", "scan.nrrd", "-o", "k [1].nii.gz", "--set", "probabilities=yes")
        assert f"{name} was edited" in refused.output
        Path(name).unlink()


def test_a_batch_keeps_an_edited_table_of_a_case_that_it_would_measure_again(folder):
    case = folder / "batch/cases" / Case("scan.nrrd").folder
    edited = edit(case / "measurements.csv")
    with pytest.raises(KneeCartError, match=r"measurements\.csv was edited"):
        kneecart.batch("list.csv", "batch")
    assert (case / "measurements.csv").read_bytes() == edited


def test_the_files_of_release_0_1_0_are_set_aside_and_then_the_rule_holds():
    old = shutil.copytree(ROOT / "Testing/releases/0.1.0/batch", Path("old"))
    edited = edit(old / "study.csv")
    assert any("set_aside" in note for note in kneecart.batch("list.csv", old).notes)
    assert (old / "set_aside/study.csv").read_bytes() == edited
    assert not any("set_aside" in note for note in kneecart.batch("list.csv", old).notes)
    edit(old / "index.html")
    with pytest.raises(KneeCartError, match=r"index\.html was edited"):
        kneecart.batch("list.csv", old)
