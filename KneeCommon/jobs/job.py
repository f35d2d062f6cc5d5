"""Run one engine function in a child process, with its arguments and result in files."""

import json
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import kneecart
from kneecart.errors import KneeCartError
from kneecart.progress import Progress


class Call:
    """An engine function that takes a `progress` callback, by its full name, and its arguments."""

    def __init__(self, function: str, /, **arguments: Any) -> None:
        self.function, self.arguments = function, arguments


class Job:
    """A call's private folder, the command that works on it, and what came of it."""

    def __init__(self, call: Call, progress: Progress) -> None:
        self._progress = progress
        self._temporary = tempfile.TemporaryDirectory(
            prefix="kneecart-", ignore_cleanup_errors=True
        )
        self._folder = Path(self._temporary.name)
        self._lastOutput = ""
        (self._folder / "request").write_bytes(pickle.dumps((call.function, call.arguments)))
        self.command = [
            shutil.which("PythonSlicer") or sys.executable,
            "-X",
            "utf8",
            str(Path(__file__).with_name("child.py")),
            str(self._folder),
            str(Path(kneecart.__file__).parent.parent),
        ]

    def onOutput(self, line: bytes) -> None:
        """Take one line of the child's output."""
        text = line.decode("utf-8", "replace").strip()
        if text.startswith("progress "):
            self._progress(*json.loads(text.removeprefix("progress ")))
        elif text:
            self._lastOutput = text

    def result(self, exitCode: int) -> Any:
        """What the function returned; raises what it raised."""
        if exitCode != 0:
            cause = self._lastOutput or "it may have run out of memory"
            raise KneeCartError(f"The background process ended with status {exitCode}: {cause}")
        outcome = pickle.loads((self._folder / "outcome").read_bytes())  # noqa: S301 - our child's
        if isinstance(outcome, KneeCartError):
            raise outcome
        return outcome

    def close(self) -> None:
        """Delete the folder, which also ends a child that is still at work."""
        self._temporary.cleanup()


def runAndWait(call: Call, progress: Progress) -> Any:
    """Run a call in a child process, and block until it is done."""
    job = Job(call, progress)
    with subprocess.Popen(  # noqa: S603 - our own command
        job.command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    ) as child:
        try:
            for line in child.stdout or ():
                job.onOutput(line)
            return job.result(child.wait())
        finally:
            job.close()
