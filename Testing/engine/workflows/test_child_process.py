import os
import subprocess
import sys
import threading
import time

import psutil
import pytest

from kneecart import Cancelled, KneeCartError, UsageError
from kneecart.workflows.child_process import Call, run_in_child

WORK = """
import os, time
from kneecart.errors import UsageError
from kneecart.io.atomic import atomic_write

def add(a, b, progress):
    print("a library's chatter", flush=True)
    progress(0.5, "Hälfte\\nzwei")
    return a + b, os.environ["KNEE"]

def refuse(progress):
    raise UsageError("No such knee.")

def divide(progress):
    return 1 / 0

def crash(progress):
    print("Segmentation fault", flush=True)
    os._exit(3)

def write_for_ever(path, progress):
    with atomic_write(path) as draft:
        draft.write_text("half")
        progress(0, str(os.getpid()))
        while True:
            time.sleep(0.01)
"""
PARENT = """
import sys, child_work
from pathlib import Path
from kneecart.workflows.child_process import Call, run_in_child
call = Call(child_work.write_for_ever, Path(sys.argv[1]))
run_in_child(call, lambda share, pid: print(pid, flush=True))
"""


@pytest.fixture
def work(tmp_path, monkeypatch):
    """Functions that a child can import too."""
    (tmp_path / "child_work.py").write_text(WORK, "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    return __import__("child_work")


def test_the_result_and_the_progress_come_back(work):
    seen = []
    result = run_in_child(
        Call(work.add, 2, b=3), lambda *step: seen.append(step), environment={"KNEE": "left"}
    )
    assert (result, seen) == ((5, "left"), [(0.5, "Hälfte\nzwei")])


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("refuse", UsageError, "^No such knee"),
        ("divide", KneeCartError, "unexpectedly: ZeroDivisionError"),
        ("crash", KneeCartError, "status 3: Segmentation fault"),
    ],
)
def test_every_failure_names_its_cause(work, name, kind, message):
    with pytest.raises(kind, match=message):
        run_in_child(Call(getattr(work, name)))


@pytest.mark.parametrize("by_event", [False, True])
def test_cancelling_ends_the_child_and_leaves_no_half_file(work, tmp_path, by_event):
    stop, children = threading.Event(), []

    def cancel(share, pid):
        children.append(int(pid))
        if not by_event:
            raise Cancelled
        stop.set()

    with pytest.raises(Cancelled):
        run_in_child(Call(work.write_for_ever, tmp_path / "out" / "a.txt"), cancel, stop=stop)
    assert not psutil.pid_exists(children[0])
    assert not list((tmp_path / "out").iterdir())


def test_the_child_of_a_killed_parent_ends_and_clears_up(work, tmp_path):
    out, temporary = tmp_path / "out", tmp_path / "temporary"
    temporary.mkdir()
    with subprocess.Popen(
        [sys.executable, "-c", PARENT, out / "a.txt"],
        stdout=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(temporary)},
    ) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        assert list(temporary.iterdir())
        parent.kill()
    deadline = time.monotonic() + 20
    while child.is_running() and child.status() != psutil.STATUS_ZOMBIE:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert not [*out.iterdir(), *temporary.iterdir()]
