"""Errors whose message is written for the user, and the exit status of each."""

import sqlite3
import traceback
from pathlib import Path

from fraudjob.privacy import mask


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


def explain(error: BaseException) -> str:
    """What may be said of any exception. A library's own text can quote a customer's row."""
    if isinstance(error, FraudjobError):
        return mask(str(error))
    if isinstance(error, OSError | sqlite3.OperationalError):
        path = getattr(error, "filename", None) or "the job's files"
        cause = getattr(error, "strerror", None) or str(error).partition(": ")[0]
        return mask(
            f"Could not read or write {path}: {cause}. Check free space and permissions; "
            "the next run finishes the work."
        )
    frames = traceback.extract_tb(error.__traceback__)
    place = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    return f"Unexpected {type(error).__name__}{place}."
