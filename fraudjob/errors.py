"""Errors whose message is written for the user, and the exit status of each."""


class FraudjobError(Exception):
    """The work failed. The message quotes no cell, so it is safe to print, log and mail."""

    exit_status = 1


class UsageError(FraudjobError):
    """The command line or fraudjob.toml is wrong."""

    exit_status = 2


class FileRefused(FraudjobError):
    """A file cannot be read without guessing."""

    exit_status = 3


class SourceUnreachable(FraudjobError):
    """A source could not be listed or read; trying again may help."""


class CannotTrain(FraudjobError):
    """The stored rows cannot support a model."""
