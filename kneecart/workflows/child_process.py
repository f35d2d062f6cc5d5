"""Run one function of the engine in a child process.

Slicer uses this to stay responsive and to be able to cancel, and a batch to lose only one case to
a crash.

The call and its outcome cross as pickles in a private temporary folder, and progress as lines on
the child's output. The child ends by itself when that folder is deleted or nobody reads its output
any more. Killing it would not do: Slicer's Python is a launcher, whose own child would go on, and
a parent that is itself killed has no chance to.
"""

import _thread
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

from kneecart.errors import Cancelled, KneeCartError
from kneecart.progress import Progress, silent
from kneecart.workflows.own_process import tune_process

P = ParamSpec("P")
T = TypeVar("T")

REQUEST, OUTCOME = "request", "outcome"
PROGRESS_PREFIX = "progress "
HEARTBEAT_SECONDS = 0.1
CLEANUP_SECONDS = 5.0
"""How long an abandoned child may take to remove its unfinished files."""
# The child must import this copy of the engine, which in Slicer is not an installed package.
START = f"import sys; sys.path[0] = sys.argv[1]; from {__name__} import serve; serve(sys.argv[2])"


class Call(Generic[T]):
    """A function with its arguments, to be called in a child process.

    The function must be defined at the top level of a module, and take the keyword `progress`,
    which the child supplies. Its arguments and its result must be picklable.
    """

    def __init__(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> None:
        self.function: Callable[..., T] = function
        self.args, self.kwargs = args, kwargs


class Job(Generic[T]):
    """The parent's side of one call, for a caller that starts the process in a way of its own.

    Start `command` with its error output merged into its output, pass each line to `read_line`,
    take the `result` when it has ended, and always `close`. `run_in_child` does all that.
    `python` is the interpreter with its options; by default, the one that is running.
    """

    def __init__(self, call: Call[T], progress: Progress, python: Sequence[str] = ()) -> None:
        self._progress = progress
        self._last_output = ""
        self._temporary = tempfile.TemporaryDirectory(
            prefix="kneecart-", ignore_cleanup_errors=True
        )
        self.folder = Path(self._temporary.name)
        leave(self.folder / REQUEST, call)
        engine_home = str(Path(__file__).parents[2])
        self.command = [*(python or [sys.executable]), "-c", START, engine_home, str(self.folder)]

    @contextmanager
    def running(
        self, environment: Mapping[str, str] | None = None, stdin: int = subprocess.DEVNULL
    ) -> Iterator["subprocess.Popen[bytes]"]:
        """Start the child with these further variables. It has ended when the block is left."""
        with subprocess.Popen(  # noqa: S603 - our own command
            self.command,
            env={**os.environ, **environment} if environment else None,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ) as child:
            try:
                yield child
            finally:
                self.close()  # before waiting for the child, because this is what ends it

    def follow(
        self, child: "subprocess.Popen[bytes]", stop: threading.Event | None,
        until: Callable[[], object] = lambda: False,
    ) -> None:  # fmt: skip
        """Read the child's output to its end, or `until` that holds. Setting `stop` cancels."""
        for line in child.stdout or ():
            if stop and stop.is_set():
                raise Cancelled("Cancelled.")
            self.read_line(line)
            if until():
                return

    def read_line(self, line: bytes) -> None:
        """Pass on the progress in a line of output. Other text is kept to explain a crash."""
        text = line.decode("utf-8", "replace").strip()
        if text.startswith(PROGRESS_PREFIX):
            self._progress(*json.loads(text.removeprefix(PROGRESS_PREFIX)))
        elif text:
            self._last_output = text

    def result(self, exit_status: int) -> T:
        """Return what the function returned, or raise a `KneeCartError` that says why not."""
        if exit_status != 0:
            cause = self._last_output or "it may have run out of memory"
            raise KneeCartError(f"The background process ended with status {exit_status}: {cause}")
        outcome = fetch(self.folder / OUTCOME)
        if isinstance(outcome, KneeCartError):
            raise outcome
        return outcome

    def close(self) -> None:
        """Delete the folder, which also ends a child that is still at work."""
        self._temporary.cleanup()


def run_in_child(
    call: Call[T],
    progress: Progress = silent,
    *,
    python: Sequence[str] = (),
    environment: Mapping[str, str] | None = None,
    stop: threading.Event | None = None,
) -> T:
    """Make a call in a child process, wait for it, and return its result.

    Every failure of the child, a crash included, is raised as a `KneeCartError`. To cancel, raise
    `Cancelled` in `progress` or set `stop` from another thread; the child has ended by the time
    that `Cancelled` reaches the caller. `environment` holds variables to add to the child's.
    """
    with closing(Job(call, progress, python)) as job, job.running(environment) as child:
        job.follow(child, stop)
        return job.result(child.wait())


def serve(folder_name: str) -> None:
    """The child's side: make the call in a job's folder, and leave the outcome there."""
    folder = Path(folder_name)
    tune_process(own_threads=True)
    # Not SIGINT, which a child ignores if its parent was started in the background.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        threading.Thread(target=_end_when_abandoned, args=[folder], daemon=True).start()
        leave(folder / OUTCOME, make_call(folder / REQUEST))
    except KeyboardInterrupt:
        sys.exit("it was interrupted")


def make_call(request: Path) -> object:
    """Return the function's result, or its failure as a `KneeCartError`."""
    try:
        call = fetch(request)
        return call.function(*call.args, **call.kwargs, progress=_send_progress)
    except KneeCartError as error:
        return error
    except Exception as error:  # noqa: BLE001 - the user sees every failure's cause
        failure = KneeCartError(f"The step failed unexpectedly: {error!r}")
        failure.add_note(traceback.format_exc())
        return failure


def leave(file: Path, value: object) -> None:
    """Write a value for the other process. With protocol 5, arrays are not copied on the way."""
    with file.open("wb") as stream:
        pickle.dump(value, stream, 5)


def fetch(file: Path) -> Any:
    """Read what the other process has left in the job's private folder."""
    with file.open("rb") as stream:
        return pickle.load(stream)  # noqa: S301


def _send_progress(share: float, message: str) -> None:
    # One unbuffered write, so that no heartbeat lands inside the line.
    with suppress(OSError):
        line = f"\n{PROGRESS_PREFIX}{json.dumps([share, message])}\n"
        os.write(sys.stdout.fileno(), line.encode())


def _end_when_abandoned(folder: Path) -> None:
    """Interrupt the work once the parent has withdrawn the request, stopped reading, or died.

    An empty line is written as a heartbeat, which fails when there is no reader. Waiting on a pipe
    would be simpler, but on Windows that blocks the loading of SciPy. The interruption lets
    `atomic_write` remove its draft. Compiled code does not notice it, so in the end the process
    exits regardless.
    """
    with suppress(OSError):
        while (folder / REQUEST).exists():
            os.write(sys.stdout.fileno(), b"\n")
            time.sleep(HEARTBEAT_SECONDS)
    shutil.rmtree(folder, ignore_errors=True)  # a killed parent leaves it, perhaps with a scan
    _thread.interrupt_main(signal.SIGTERM)
    time.sleep(CLEANUP_SECONDS)
    os._exit(1)
