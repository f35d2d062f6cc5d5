"""The child's side of a panel's process, which makes one call after another.

So only the first action waits for Python to start, and for the engine and its anatomy to load.
Calls and answers cross as files in the job's folder. The child ends when that is deleted.
"""

import importlib
import os
import sys
import time
from pathlib import Path
from typing import Any, TypeVar

from kneecart.progress import Progress, silent
from kneecart.workflows.child_process import Call, leave, make_call

T = TypeVar("T")

CALL, ANSWER, PREVIEW = "call", "answer", "preview"
ANSWERED, PREVIEWED = -1.0, -2.0
"""The shares of progress that say that the answer, or a preview of it, is written."""
POLL_SECONDS = 0.05


class PreviewedCall(Call[T]):
    """A call whose function takes the callback `preview`. Only a panel supplies one."""


def post(folder: Path, call: Call[Any]) -> None:
    """The parent's side: leave a call in the job's folder, whole or not at all."""
    draft = folder / f"{CALL}.draft"
    leave(draft, Call(_callFrom, Path.cwd(), folder, call))
    draft.replace(folder / CALL)


def serveCalls(progress: Progress = silent) -> None:
    """Answer each call that is posted."""
    folder = Path(sys.argv[-1])  # where `Job.command` names it
    while True:
        while not (folder / CALL).exists():
            time.sleep(POLL_SECONDS)
        importlib.invalidate_caches()  # a package may have been installed meanwhile
        leave(folder / ANSWER, make_call(folder / CALL))
        (folder / CALL).unlink()
        progress(ANSWERED, "")


def _callFrom(directory: Path, folder: Path, call: Call[Any], progress: Progress = silent) -> Any:
    """Relative paths must mean what they mean to the parent now."""

    def preview(value: object) -> None:
        leave(folder / PREVIEW, value)
        progress(PREVIEWED, "")

    os.chdir(directory)
    more = {"preview": preview} if isinstance(call, PreviewedCall) else {}
    return call.function(*call.args, **call.kwargs, **more, progress=progress)
