"""No input or option gives a traceback, with any command."""

import functools
import re
import shutil
import signal
import tempfile
from contextlib import chdir
from pathlib import Path

import click
import pytest
from calls import (
    COMMANDS,
    arguments,
    contents,
    good_path,
    good_values,
    is_output,
    quick_work,
    seeded,
    write_inputs,
)
from hypothesis import given
from hypothesis import strategies as st
from support import run

NUMBERS = ["0", "-1", "1", "1e-30", "0.0001", "1000", "1e30", "1e999", "9" * 30, "9" * 5000, "nan"]
TEXTS = ["", " ", ",", "=", "1,1", "2,1", "²", "٣", "膝", "\udce4", "{0}%s", "1=FC", "[", "a" * 300]
BAD_PLACES = ["", ".", "scan.nrrd/{}", "{}/..", "a" * 300 + "{}", "loop/{}", "\udce4{}", "[*{}"]
"""Each has room for the name of a good file."""
NEVER_VARIED = ("scheduler", "count")  # the one would open a connection, and the other is slow


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Good files of every kind, and each again empty, truncated, as noise and as a folder."""
    folder = tmp_path_factory.mktemp("inputs")
    write_inputs(folder)
    shutil.copyfile(folder / "dicom/IM1", folder / "slice.dcm")
    (folder / "contours.mat").write_bytes(b"MATLAB 5.0 MAT-file".ljust(124) + b"\0\1IM" + bytes(9))
    for file in [file for file in folder.iterdir() if file.is_file()]:
        data = file.read_bytes()
        versions = {"empty": b"", "cut": data[: len(data) // 2], "noise": bytes(range(256))}
        for name, version in versions.items():
            (folder / f"{name} {file.name}").write_bytes(version)
        (folder / f"folder {file.name}").mkdir()
    (folder / "loop").symlink_to("loop")
    with quick_work():
        yield folder


@functools.cache
def setting_names(name, method):
    """Those that the command lists when it is given one that it lacks."""
    values = good_values(COMMANDS[name]) | {"settings": "?=1"}
    listed = run(*arguments(COMMANDS[name], values | ({"method": method} if method else {})))
    return re.findall(r"\w+", listed.output.partition("There are:")[2])


def values_of(command, parameter, files, method):
    if isinstance(parameter.type, click.Path):
        good = good_path(command, parameter)
        places = [good, f"missing {good}", *(place.format(good) for place in BAD_PLACES)]
        return st.sampled_from(places) | st.sampled_from(files)
    words = st.sampled_from(NUMBERS + TEXTS)
    if parameter.name == "settings":
        names = st.sampled_from(setting_names(command.name, method))
        return st.lists(
            st.builds("{}={}".format, names, words | st.sampled_from(files)), max_size=2
        )
    if parameter.multiple:
        return words | st.just("FC") | st.builds("T2={}".format, st.sampled_from(files))
    return st.sampled_from(getattr(parameter.type, "choices", NUMBERS + TEXTS))


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
@seeded(30)
@given(data=st.data())
def test_a_command_ends_with_a_result_or_one_message_and_keeps_its_inputs(inputs, command, data):
    files, values = sorted(path.name for path in inputs.iterdir()), good_values(command)
    varied = {p.name: p for p in command.params if p.name not in NEVER_VARIED}
    if "method" in varied:
        values["method"] = data.draw(st.sampled_from(varied.pop("method").type.choices))
    with tempfile.TemporaryDirectory() as temporary:
        folder = shutil.copytree(inputs, Path(temporary, "work"), symlinks=True)
        with chdir(folder):
            for name in data.draw(st.lists(st.sampled_from([*varied]), min_size=1, max_size=2)):
                choices = values_of(command, varied[name], files, values.get("method"))
                values[name] = data.draw(choices, label=name)
            before = contents(folder)
            outcome = run(*arguments(command, values))
        changed = {file.name for file in before if not file.exists()}
        changed |= {
            file.name for file, now in contents(folder).items() if before.get(file, now) != now
        }
    assert outcome.exit_code in (0, 1, 2)
    assert not outcome.exit_code or re.search(r"(?m)^Error: \S|[1-9] failed", outcome.output)
    read = {str(values.get(p.name)) for p in command.params if not is_output(p)}
    assert not changed & read


def test_a_command_gives_the_handler_of_sigterm_back():
    before = signal.getsignal(signal.SIGTERM)
    assert run("edges", "missing.nrrd", "-o", "out.png").exit_code == 2
    assert signal.getsignal(signal.SIGTERM) is before is not signal.default_int_handler
