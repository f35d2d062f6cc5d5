"""Run an action's steps without blocking the application."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt

from kneecart.errors import Cancelled, KneeCartError
from kneecart.progress import Progress
from kneecart.workflows.child_process import Call, Job, fetch
from KneeCommon.jobs.actions import Steps, childPython
from KneeCommon.jobs.childLoop import ANSWER, ANSWERED, PREVIEW, PREVIEWED, post, serveCalls

KILL_WAIT_MS = 2000
IDLE_MS = 10 * 60 * 1000  # after which the child ends, and gives its memory back
LONG_CALL_SECONDS = 120  # such as training, which may hold a GPU's memory; the child ends at once


class BackgroundRunner:
    """Runs one action at a time, its calls in a `QProcess` that stays for the next action.

    A thread would not do: Python's threads barely run while Slicer's event loop is idle.
    `onPreview` gets the preview of a `PreviewedCall`, and `None` when any call ends in any way.
    """

    def __init__(
        self, progress: Progress, onFailure: Callable[[Exception], None],
        onPreview: Callable[[Any], None],
    ) -> None:  # fmt: skip
        self._progress, self._onFailure, self._onPreview = progress, onFailure, onPreview
        self._running: tuple[Steps[Any], Callable[[Any], None]] | None = None
        self._job: Job[None] | None = None
        """The child, while it lives."""
        self._calledAt: float | None = None
        """When the call began that the child is working on."""
        self._unread = b""
        self._process = qt.QProcess()
        self._process.setProcessChannelMode(qt.QProcess.MergedChannels)
        self._process.connect("readyReadStandardOutput()", self._onOutput)
        self._process.connect("finished(int,QProcess::ExitStatus)", self._onExit)
        self._idle = qt.QTimer()
        self._idle.setSingleShot(True)
        self._idle.connect("timeout()", self._endChild)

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
        if self._calledAt is not None:
            self._endChild()
            self._running = None
            self._onPreview(None)
            self._onFailure(Cancelled("Cancelled. Nothing was changed in the scene."))

    def close(self) -> None:
        """Cancel, and end a child that is waiting for the next action."""
        self.cancel()
        self._endChild()

    def _advance(self, takeResult: Callable[[], Any]) -> None:
        """Send the last call's result to the action, and start its next call or finish it."""
        if self._running is None:
            return
        steps, onDone = self._running
        self._onPreview(None)
        try:
            self._send(steps.send(takeResult()))
        except StopIteration as done:
            self._running = None
            onDone(done.value)
        except Exception as error:  # noqa: BLE001 - in a slot, it would only be logged
            self._running = None
            self._onFailure(error)

    def _send(self, call: Call[Any]) -> None:
        post((self._job or self._startChild()).folder, call)
        self._idle.stop()
        self._calledAt = time.monotonic()

    def _startChild(self) -> Job[None]:
        job, self._unread = Job(Call(serveCalls), self._onProgress, childPython()), b""
        self._process.start(job.command[0], job.command[1:])
        if not self._process.waitForStarted():
            job.close()
            raise OSError(f"{job.command[0]} did not start: {self._process.errorString()}")
        self._job = job
        return job

    def _endChild(self) -> None:
        job, self._job, self._calledAt = self._job, None, None
        self._idle.stop()
        if job:
            job.close()
            self._process.kill()
            self._process.waitForFinished(KILL_WAIT_MS)

    def _onOutput(self) -> None:
        output = self._unread + self._process.readAllStandardOutput().data()
        *lines, self._unread = output.split(b"\n")
        for line in lines:
            if self._job:
                self._job.read_line(line)

    def _onProgress(self, share: float, message: str) -> None:
        if share == PREVIEWED and self._job:
            self._onPreview(_take(self._job.folder / PREVIEW))
        elif share != ANSWERED:
            self._progress(share, message)
        else:  # not from within the process's own signal, since the action may end or restart it
            job = self._job
            qt.QTimer.singleShot(0, lambda: self._onAnswered(job))

    def _onAnswered(self, job: Job[None] | None) -> None:
        if job is not None and job is self._job:
            self._advance(lambda: self._takeAnswer(job.folder / ANSWER))

    def _takeAnswer(self, file: Path) -> Any:
        seconds, self._calledAt = time.monotonic() - (self._calledAt or 0), None
        self._idle.start(IDLE_MS)
        answer = _take(file)
        if isinstance(answer, KneeCartError) or seconds > LONG_CALL_SECONDS:
            self._endChild()
        if isinstance(answer, KneeCartError):
            raise answer
        return answer

    def _onExit(self, exitCode: int, status: Any) -> None:
        """The child has died. If it was only waiting, the next action starts another."""
        job, self._job = self._job, None
        working, self._calledAt = self._calledAt is not None, None
        if job:
            if working:
                crashed = status != qt.QProcess.NormalExit
                self._advance(lambda: job.result(exitCode or -int(crashed) or 1))
            job.close()


def _take(file: Path) -> Any:
    """What the child has left in a file, which is then removed."""
    value = fetch(file)
    file.unlink()
    return value
