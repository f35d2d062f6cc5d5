"""Progress callbacks. A callback cancels the work by raising `Cancelled`."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Called with the share done, 0 to 1, and what is being done."""


def silent(share: float, message: str) -> None:
    """Ignore progress."""


def subprogress(progress: Progress, start: float, end: float) -> Progress:
    """Make the callback for one step, whose 0 to 1 fills `start` to `end` of the whole work."""
    return lambda share, message: progress(start + share * (end - start), message)
