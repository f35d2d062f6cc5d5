"""Each task gets a process of its own: memory stays flat, and a crash costs only that task."""

import _thread
import base64
import os
import pickle
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from kneecart.errors import KneeCartError
from kneecart.workflows.batch.visits import Task

THREAD_VARIABLES = (
    "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS", "VTK_SMP_MAX_THREADS",
)  # fmt: skip
HEARTBEAT = 0.1  # s
CAUSE = b"cause: "
DONE, KEPT = "done", "kept"


def perform(task: Task, threads: int, stop: threading.Event | None = None) -> str:
    """`KEPT` if nothing was left to do, `DONE`, or else the cause of its failure."""
    try:
        if task.is_done():
            return KEPT
    except (KneeCartError, OSError):
        pass  # the process finds the same, and clears up
    engine = str(Path(__file__).parents[3])
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads))
    start = f"import sys; sys.path[0] = {engine!a}; from {__name__} import main; main()"
    command = [sys.executable, "-c", start, base64.b64encode(pickle.dumps(task)).decode()]
    lines = []
    with subprocess.Popen(  # noqa: S603 - our own command
        command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT, creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    ) as child:  # fmt: skip
        for line in child.stdout or ():
            if stop and stop.is_set():
                break
            lines += [line] if line.strip() else []
    if child.returncode == 0:
        return DONE
    causes = [line.removeprefix(CAUSE) for line in lines if line.startswith(CAUSE)]
    last = lines[-1].decode(errors="replace").strip() if lines else "it may have run out of memory"
    return (
        causes[-1].decode(errors="replace").strip()
        if causes
        else f"Its process ended with status {child.returncode}: {last}"
    )


def _end_with_parent() -> None:
    """Writing fails once the parent has stopped or died. Interrupting leaves no half file.

    Waiting on a pipe would be simpler, but on Windows that blocks the loading of SciPy.
    """
    with suppress(OSError):
        while os.write(sys.stdout.fileno(), b"\n"):
            time.sleep(HEARTBEAT)
    _thread.interrupt_main()


def main() -> None:
    """Do the task that the command line holds."""
    task = pickle.loads(base64.b64decode(sys.argv[1]))  # noqa: S301 - our parent's
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        task.run()
    except KeyboardInterrupt:
        sys.exit(1)
    except Exception as error:  # noqa: BLE001 - the table names every failure's cause
        task.forget()
        cause = (
            str(error) if isinstance(error, KneeCartError) else f"It failed unexpectedly: {error!r}"
        )
        sys.stdout.buffer.write(
            b"\n" + CAUSE + " ".join(cause.split()).encode(errors="replace") + b"\n"
        )
        sys.exit(1)
