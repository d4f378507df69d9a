"""Errors whose message is written for the user, and the exit status of each."""

import difflib
import os
import sqlite3
import traceback
from collections.abc import Iterable
from pathlib import Path

from fraudjob.privacy import mask


class FraudjobError(Exception):
    """The work failed. The message quotes no cell, so it is safe to print, log and mail."""

    exit_status = 1

    def __init__(self, message: str, *, settings: Iterable[str] = ()) -> None:
        """Keep the message, and the keys under [source] that would settle it, if any."""
        super().__init__(message)
        self.settings = tuple(settings)


class UsageError(FraudjobError):
    """The command line or fraudjob.toml is wrong."""

    exit_status = 2


class Question(UsageError):
    """The files do not settle something. Any one of `options` of the command answers it."""

    def __init__(self, message: str, *options: str, default: str | None = None) -> None:
        super().__init__(message)
        self.options, self.default = options, default


class FileRefused(FraudjobError):
    """A file cannot be read without guessing."""

    exit_status = 3


class SourceUnreachable(FraudjobError):
    """A source could not be listed or read; trying again may help."""


class StateDamaged(FraudjobError):
    """Something that the job stored is missing, or is not as it was written."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} Nothing was changed. Run `fraudjob check --repair`.")

    def __reduce__(self) -> tuple[object, ...]:
        return FraudjobError, self.args  # as a cluster's worker sends it back


class CannotTrain(FraudjobError):
    """The stored rows cannot support a model."""


def debugging() -> bool:
    """Return whether tracebacks and libraries' own messages are wanted."""
    return bool(os.environ.get("FRAUDJOB_DEBUG"))


def did_you_mean(name: str, names: Iterable[str], *, cutoff: float = 0.6) -> str:
    """Return a sentence that suggests the nearest of `names`, or nothing if none is near.

    >>> did_you_mean("amuont", ["amount", "time"])
    ' Did you mean "amount"?'
    """
    nearest = difflib.get_close_matches(name, list(names), n=1, cutoff=cutoff)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""


def is_file_fault(error: BaseException) -> bool:
    """Return whether an error may be one file's fault, not the disk's, ledger's or cluster's."""
    if isinstance(error, FraudjobError):
        return isinstance(error, FileRefused)
    system = isinstance(error, OSError) and (error.errno is not None or "os error" in str(error))
    return not (system or debugging() or isinstance(error, MemoryError | sqlite3.Error))


def explain(error: BaseException) -> str:
    """Return a safe message for any exception. A library's own text can quote a customer's row."""
    if isinstance(error, FraudjobError):
        return mask(str(error))
    if isinstance(error, OSError | sqlite3.OperationalError):
        path = getattr(error, "filename", None) or "the job's files"
        cause = getattr(error, "strerror", None) or str(error).partition(": ")[0]
        return mask(
            f"Could not read or write {path}: {cause}. Check free space and permissions; "
            "the next run finishes the work."
        )
    if type(error) is sqlite3.DatabaseError:
        return str(StateDamaged(f"state/ledger.sqlite is damaged ({error})."))
    frames = traceback.extract_tb(error.__traceback__)
    place = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    return f"Unexpected {type(error).__name__}{place}."
