"""The error that users see."""


class KinmaskError(Exception):
    """A problem that the user can fix. The message is one line: the file, the cause, the remedy."""
