"""The errors that users see without a traceback."""


class UsageError(Exception):
    """A wrong call or unusable input. The message names the cause and the remedy; the command exits 2."""


class StudentRefused(UsageError):
    """The rules do not allow what a student asked the site for. Unlike others, its message is safe to show them."""

    # The HTTP status of the reply.
    status = 400


class NoConfinement(UsageError):
    """This machine cannot confine submissions."""


def listing(names: list[str], most: int = 8) -> str:
    """Names for a message, which must stay short however many there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
