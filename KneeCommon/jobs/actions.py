"""Logic methods that block in a script, and that a panel can also run in the background.

An action is written as a generator. It reads nodes, yields a `Call` for the long work, is sent
the result, and only then changes the scene. A failed or cancelled call so changes nothing.
"""

import functools
from collections.abc import Callable, Generator
from typing import Any, Concatenate, ParamSpec, TypeVar

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from kneecart.progress import Progress, silent
from KneeCommon.jobs.job import Call, runAndWait

P = ParamSpec("P")
T = TypeVar("T")
Steps = Generator[Call, Any, T]


class Logic(ScriptedLoadableModuleLogic):
    """Base of the modules' logic. Set `progress` to follow, or cancel, an action in a script."""

    def __init__(self) -> None:
        super().__init__()
        self.progress: Progress = silent


def action(steps: Callable[Concatenate[Any, P], Steps[T]]) -> Callable[Concatenate[Any, P], T]:
    """Make a generator method a blocking one."""

    @functools.wraps(steps)
    def blocking(logic: Logic, /, *args: P.args, **kwargs: P.kwargs) -> T:
        running, result = steps(logic, *args, **kwargs), None
        while True:
            try:
                call = running.send(result)
            except StopIteration as done:
                return done.value
            result = runAndWait(call, logic.progress)

    return blocking


def stepsOf(method: Any, /, *args: Any, **kwargs: Any) -> Steps[Any]:
    """The steps of a logic's bound action, not yet started."""
    return method.__wrapped__(method.__self__, *args, **kwargs)
