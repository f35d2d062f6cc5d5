"""Each task gets a process of its own: memory stays flat, and a crash costs only that task."""

import threading
from contextlib import suppress

from kneecart.errors import KneeCartError
from kneecart.progress import Progress, silent
from kneecart.workflows.batch.visits import Task
from kneecart.workflows.child_process import Call, run_in_child

THREAD_VARIABLES = (
    "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS", "VTK_SMP_MAX_THREADS",
)  # fmt: skip
DONE, KEPT = "done", "kept"


def perform(task: Task, threads: int, stop: threading.Event | None = None) -> str:
    """Run a task in a child process that uses `threads` threads, and return how it went.

    The outcome is `KEPT` if an earlier run left nothing to do, `DONE`, or else the cause of the
    failure as one line for the study's table. Setting `stop` interrupts the task.
    """
    with suppress(KneeCartError, OSError):  # the child meets the same fault, and clears up
        if task.is_done():
            return KEPT
    environment = dict.fromkeys(THREAD_VARIABLES, str(threads))
    try:
        run_in_child(Call(_run_task, task), environment=environment, stop=stop)
    except KneeCartError as error:
        # A file name in the message may hold bytes that are no text.
        return " ".join(str(error).split()).encode(errors="replace").decode()
    return DONE


def _run_task(task: Task, progress: Progress = silent) -> None:
    """A task that fails loses its earlier results, which would otherwise pass for current."""
    progress(0, task.name)
    try:
        task.run()
    except Exception:
        task.forget()
        raise
