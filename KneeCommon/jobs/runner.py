"""Run an action's steps without blocking the application."""

from collections.abc import Callable
from typing import Any

import qt

from kneecart.errors import Cancelled
from kneecart.progress import Progress
from kneecart.workflows.child_process import Job
from KneeCommon.jobs.actions import Steps, childPython

KILL_WAIT_MS = 2000


class BackgroundRunner:
    """Runs one action at a time, each of its calls in a `QProcess`.

    A thread would not do: Python's threads barely run while Slicer's event loop is idle.
    """

    def __init__(self, progress: Progress, onFailure: Callable[[Exception], None]) -> None:
        self._progress, self._onFailure = progress, onFailure
        self._running: tuple[Steps[Any], Callable[[Any], None]] | None = None
        self._job: Job[Any] | None = None
        self._unread = b""
        self._process = qt.QProcess()
        self._process.setProcessChannelMode(qt.QProcess.MergedChannels)
        self._process.connect("readyReadStandardOutput()", self._onOutput)
        self._process.connect("finished(int,QProcess::ExitStatus)", self._onExit)

    @property
    def busy(self) -> bool:
        """Whether an action is under way."""
        return self._running is not None

    def start(self, steps: Steps[Any], onDone: Callable[[Any], None]) -> None:
        """Start an action. It ends in one call of `onDone` or of the failure callback."""
        self._running = steps, onDone
        self._progress(0, "Starting")
        self._advance(lambda: None)

    def cancel(self) -> None:
        """Stop the action, if there is one, and wait for its process to end."""
        job, self._job = self._job, None
        if job:
            job.close()
            self._process.kill()
            self._process.waitForFinished(KILL_WAIT_MS)
            self._running = None
            self._onFailure(Cancelled("Cancelled. Nothing was changed in the scene."))

    def _advance(self, takeResult: Callable[[], Any]) -> None:
        """Send the last call's result to the action, and start its next call or finish it."""
        if self._running is None:
            return
        steps, onDone = self._running
        try:
            self._launch(Job(steps.send(takeResult()), self._progress, childPython()))
        except StopIteration as done:
            self._running = None
            onDone(done.value)
        except Exception as error:  # noqa: BLE001 - in a slot, it would only be logged
            self._running = None
            self._onFailure(error)

    def _launch(self, job: Job[Any]) -> None:
        self._unread = b""
        self._process.start(job.command[0], job.command[1:])
        if not self._process.waitForStarted():
            job.close()
            raise OSError(f"{job.command[0]} did not start: {self._process.errorString()}")
        self._job = job

    def _onOutput(self) -> None:
        output = self._unread + self._process.readAllStandardOutput().data()
        *lines, self._unread = output.split(b"\n")
        for line in lines:
            if self._job:
                self._job.read_line(line)

    def _onExit(self, exitCode: int, status: Any) -> None:
        job, self._job = self._job, None
        if job:
            crashed = status != qt.QProcess.NormalExit
            self._advance(lambda: job.result(exitCode or -int(crashed)))
            job.close()
