import importlib
import os
from contextlib import closing

import psutil

from kneecart.workflows.batch.worker import DONE, Worker

TASKS = """
import os
from dataclasses import dataclass
from pathlib import Path

from kneecart import KneeCartError

@dataclass
class Task:
    log: Path
    fault: str = ""

    def is_done(self):
        return False

    def forget(self):
        pass

    def run(self):
        with self.log.open("a") as log:
            print(os.getpid(), file=log)
        if self.fault == "refusal":
            raise KneeCartError("No knee\\nwas found.")
        if self.fault == "crash":
            os._exit(3)
"""


def test_a_worker_keeps_its_process_over_a_refusal_and_replaces_it_after_a_crash(
    tmp_path, monkeypatch
):
    (tmp_path / "made_up_tasks.py").write_text(TASKS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    task, log = importlib.import_module("made_up_tasks").Task, tmp_path / "log"
    with closing(Worker(1)) as worker:
        outcomes = [worker.perform(task(log, fault)) for fault in ("", "refusal", "crash", "")]
    assert outcomes[:2] + outcomes[3:] == [DONE, "No knee was found.", DONE]
    assert "ended with status 3" in outcomes[2]
    *before, after = map(int, log.read_text().split())
    assert (len(set(before)), after in before, psutil.pid_exists(after)) == (1, False, False)
