"""Run an action's steps without blocking the application."""

from collections.abc import Callable
from typing import Any

import qt

from kneecart.errors import Cancelled
from kneecart.progress import Progress
from KneeCommon.jobs.actions import Steps
from KneeCommon.jobs.job import Job

KILL_WAIT_MS = 2000


class BackgroundRunner:
    """Runs one action at a time through a `QProcess`."""

    def __init__(self, progress: Progress, onFailure: Callable[[Exception], None]) -> None:
        self._progress, self._onFailure = progress, onFailure
        self._running: tuple[Steps[Any], Callable[[Any], None]] | None = None
        self._job: Job | None = None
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

    def _advance(self, result: Callable[[], Any]) -> None:
        if self._running is None:
            return
        steps, onDone = self._running
        try:
            self._launch(Job(steps.send(result()), self._progress))
        except StopIteration as done:
            self._running = None
            onDone(done.value)
        except Exception as error:  # noqa: BLE001 - in a slot, it would only be logged
            self._running = None
            self._onFailure(error)

    def _launch(self, job: Job) -> None:
        self._unread = b""
        self._process.start(job.command[0], job.command[1:])
        if not self._process.waitForStarted():
            job.close()
            raise OSError(f"{job.command[0]} did not start: {self._process.errorString()}")
        self._job = job

    def _onOutput(self) -> None:
        *lines, self._unread = (self._unread + self._process.readAllStandardOutput().data()).split(
            b"\n"
        )
        for line in lines:
            if self._job:
                self._job.onOutput(line)

    def _onExit(self, exitCode: int, status: Any) -> None:
        job, self._job = self._job, None
        if job:
            crashed = status != qt.QProcess.NormalExit
            self._advance(lambda: job.result(exitCode or -int(crashed)))
            job.close()
