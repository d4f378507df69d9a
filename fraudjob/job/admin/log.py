"""Write and read the job's log: who changed a model, the policy, a setting or a hold, and why."""

import getpass
from pathlib import Path

from fraudjob.job.context import open_job, wall_clock
from fraudjob.privacy import mask_secrets
from fraudjob.store.ledger import Store
from fraudjob.store.records.policy import LogEntry, LogKind

THE_JOB = "fraudjob"  # who made a change that no person asked for


def record(
    store: Store,
    kind: LogKind,
    change: str,
    by: str | None = None,
    reason: str = "",
    version: int | None = None,
) -> None:
    """Append an entry. Without `by`, the change is that of the account that runs the command."""
    by = mask_secrets(by or _account())
    store.log.add(
        LogEntry(at=wall_clock(), kind=kind, change=change, by=by, reason=reason, version=version)
    )


def _account() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run under a number that has no name
        return "unknown"


def owner_of(path: Path) -> str:
    """Return the account that owns a file, which is all that is known of who edited it."""
    try:
        return f"{path.owner()} (owns {path.name})"
    except (KeyError, NotImplementedError):
        return "unknown"


def read_log(job_dir: Path) -> list[LogEntry]:
    """Return the log, oldest entry first, with times in the job's zone."""
    with open_job(job_dir, write=False) as (store, settings):
        return [entry.replace(at=settings.local(entry.at)) for entry in store.log.all()]
