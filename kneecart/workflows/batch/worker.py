"""A child process that does one task after another, so that it starts up and loads models once.

A crash costs only the task at hand: the next one gets a new process. Tasks reach the child as
pickles on its input, and each one's outcome comes back as a message of progress.
"""

import pickle
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, suppress

from kneecart.errors import KneeCartError
from kneecart.progress import Progress, silent
from kneecart.workflows.batch.visits import Task
from kneecart.workflows.child_process import Call, Job
from kneecart.workflows.own_process import keep_freed_memory

THREAD_VARIABLES = (
    "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS", "VTK_SMP_MAX_THREADS",
)  # fmt: skip
DONE, KEPT = "done", "kept"
TASKS_PER_PROCESS = 25  # whatever a library leaks, memory stays flat


class Worker:
    """Does tasks in a child process with `threads` threads. Setting `stop` interrupts the task."""

    def __init__(self, threads: int, stop: threading.Event | None = None) -> None:
        self._environment, self._stop = dict.fromkeys(THREAD_VARIABLES, str(threads)), stop
        self._resources = ExitStack()
        self._running: tuple[Job[None], subprocess.Popen[bytes]] | None = None
        self._outcomes: list[str] = []

    def perform(self, task: Task) -> str:
        """Do a task, and return how it went.

        The outcome is `KEPT` if an earlier run left nothing to do, `DONE`, or else the cause of the
        failure as one line for the study's table.
        """
        with suppress(KneeCartError, OSError):  # the child meets the same fault, and clears up
            if task.is_done():
                return KEPT
        try:
            outcome = self._hand_over(task)
        except KneeCartError as error:
            self.close()
            outcome = str(error)
        if len(self._outcomes) >= TASKS_PER_PROCESS:
            self.close()
        # A file name in the message may hold bytes that are no text.
        return " ".join(outcome.split()).encode(errors="replace").decode()

    def close(self) -> None:
        """End the child, and wait for that. A further task starts another."""
        self._running, self._outcomes = None, []
        with suppress(OSError):  # a task that a dead child has not read
            self._resources.close()

    def _hand_over(self, task: Task) -> str:
        """Raises a `KneeCartError` if the child has ended."""
        if self._running and self._running[1].poll() is not None:
            self.close()  # it died between two tasks, which is no fault of this one
        job, child = self._running = self._running or self._start()
        before = len(self._outcomes)
        if child.stdin:
            with suppress(OSError):  # its output says why it has ended
                pickle.dump(task, child.stdin)
                child.stdin.flush()
        job.follow(child, self._stop, until=lambda: len(self._outcomes) > before)
        if len(self._outcomes) == before:
            job.result(child.wait())
        return self._outcomes[before]

    def _start(self) -> tuple[Job[None], "subprocess.Popen[bytes]"]:
        job = Job(Call(_do_tasks), lambda _, outcome: self._outcomes.append(outcome))
        self._resources.callback(job.close)
        return job, self._resources.enter_context(job.running(self._environment, subprocess.PIPE))


def perform(task: Task, threads: int) -> str:
    """Do one task in a process of its own; see `Worker.perform`."""
    with closing(Worker(threads)) as worker:
        return worker.perform(task)


def _do_tasks(progress: Progress = silent) -> None:
    """The child's side, until its input is closed. After an unforeseen failure it ends too."""
    keep_freed_memory()
    while True:
        try:
            task = pickle.load(sys.stdin.buffer)  # noqa: S301 - our parent's
        except EOFError:
            return
        try:
            _do_task(task)
        except KneeCartError as error:
            progress(1, str(error))
        else:
            progress(1, DONE)


def _do_task(task: Task) -> None:
    """A task that fails loses its earlier results, which would otherwise pass for current."""
    try:
        task.run()
    except Exception:
        task.forget()
        raise
