"""Errors that a command reports in one line."""


class UsageError(ValueError):
    """The request cannot be right: no such run, a file that is no log. Exit status 2."""


class Failure(RuntimeError):
    """The request was right, but a check failed or it could not be carried out. Exit status 1."""
