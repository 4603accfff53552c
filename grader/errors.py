"""The error that users see without a traceback."""


class UsageError(Exception):
    """A wrong call or unusable input. The message names the cause and the remedy; the command exits 2."""


class NoConfinement(UsageError):
    """This machine cannot confine submissions."""
