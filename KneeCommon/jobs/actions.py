"""Logic methods that block in a script, and that a panel can also run in the background.

An action is written as a generator. It reads nodes, yields a `Call` for the long work, is sent
the result, and only then changes the scene. So a failed or cancelled call changes nothing.

Building a `Call` imports its function into Slicer's own process. To keep Slicer's start light,
write `kneecart.segment` and the other verbs in place, since they are imported on first use, and
call `ensurePackages` before.
"""

import functools
import shutil
import sys
from collections.abc import Callable, Generator
from typing import Any, Concatenate, ParamSpec, TypeVar

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from kneecart.progress import Progress, silent
from kneecart.workflows.child_process import Call, run_in_child

P = ParamSpec("P")
T = TypeVar("T")
Steps = Generator[Call[Any], Any, T]
"""A running action: it yields calls, is sent their results, and returns a `T`."""


class Logic(ScriptedLoadableModuleLogic):
    """Base of the modules' logic. Set `progress` to follow, or cancel, an action in a script."""

    def __init__(self) -> None:
        super().__init__()
        self.progress: Progress = silent


def childPython() -> list[str]:
    """The interpreter for child processes, with its options: Slicer's own, in UTF-8 mode."""
    return [shutil.which("PythonSlicer") or sys.executable, "-X", "utf8"]


def action(steps: Callable[Concatenate[Any, P], Steps[T]]) -> Callable[Concatenate[Any, P], T]:
    """Turn a generator method of a `Logic` into one that blocks and returns its result."""

    @functools.wraps(steps)
    def blocking(logic: Logic, /, *args: P.args, **kwargs: P.kwargs) -> T:
        running, result = steps(logic, *args, **kwargs), None
        while True:
            try:
                call = running.send(result)
            except StopIteration as done:
                return done.value
            result = run_in_child(call, logic.progress, python=childPython())

    return blocking


def stepsOf(method: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Steps[T]:
    """The generator behind an action such as `logic.segment`, not yet started.

    A panel runs it in the background, and another action with `yield from`.
    """
    bound: Any = method
    return bound.__wrapped__(bound.__self__, *args, **kwargs)
