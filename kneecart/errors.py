"""The failures that users are meant to see.

The same message is shown in Python, in Slicer and on the command line, so it names no flag. Where
an argument would help, it stands in backticks, as in "Give `side`", and the command line prints its
flag in that place.
"""


class KneeCartError(Exception):
    """A refusal or failure whose message names the cause."""


class UsageError(KneeCartError):
    """A wrong call: an unknown method, setting or value."""


class OutputKeptError(KneeCartError):
    """A refusal to replace a user's file, which `overwrite` would lift."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.reason} Choose another output, or give `overwrite`."


class Cancelled(KneeCartError):  # noqa: N818
    """Raised by a progress callback to stop the work."""
