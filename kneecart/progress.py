"""Progress callbacks. A callback cancels the work by raising `Cancelled`."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Called with the share done, 0 to 1, and what is being done."""


def silent(share: float, message: str) -> None:
    """Ignore progress."""


def subprogress(progress: Progress, start: float, end: float) -> Progress:
    """A callback for one step that fills the range `start` to `end` of the whole."""
    return lambda share, message: progress(start + share * (end - start), message)
