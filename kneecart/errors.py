"""The failures that users are meant to see.

The same message is shown in Python, in Slicer and on the command line, so it names no flag. Where
an argument would help, it stands in backticks, as in "Give `side`", and the command line prints its
flag in that place.
"""


class KneeCartError(Exception):
    """A refusal or failure whose message names the cause."""


class UsageError(KneeCartError):
    """A wrong call: an unknown method, setting or value."""


class Cancelled(KneeCartError):  # noqa: N818
    """Raised by a progress callback to stop the work."""
