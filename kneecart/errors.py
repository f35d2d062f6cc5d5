"""The failures that users are meant to see."""


class KneeCartError(Exception):
    """A refusal or failure whose message names the cause."""


class UsageError(KneeCartError):
    """A wrong call: an unknown method, setting or value."""


class Cancelled(KneeCartError):  # noqa: N818
    """Raised by a progress callback to stop the work."""
