"""Commands that show or steer a job, without Prefect."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from .file_commands import check_paths
from .options import HERE, Answer, Job, Json


def _version(_: type, tokens: Any) -> int:
    digits: str = tokens[0].value.lower().removeprefix("v")
    if not (digits.isascii() and digits.isdigit() and len(digits) < 10):
        raise ValueError("write a version as `fraudjob models` lists it, such as 3 or v3.")
    return int(digits)


Version = Parameter(converter=_version, metavar="VERSION")
HeldFile = Annotated[str, Parameter(help="The file's name, as `status` lists it.")]


def status(*, job: Job = HERE, json: Json = False) -> Answer:
    """Show the last runs, held files, unsent mail, model, labels and next run."""
    from fraudjob.job.status import status
    from fraudjob.settings import load_settings

    from . import show
    from .schedule import next_run
    from .server import is_served

    due = next_run(load_settings(job)).replace(tzinfo=None)
    found = status(job).model_copy(update={"next_run": due})
    return Answer(found, show.status(found, served=is_served(job)))


def models(*, job: Job = HERE, json: Json = False) -> Answer:
    """List the job's models."""
    from fraudjob.job.status import models

    from . import show

    entries = models(job)
    return Answer(entries, show.models(entries))


def promote(
    version: Annotated[int, Version, Parameter(help="As `models` lists it.")],
    /,
    *,
    job: Job = HERE,
    json: Json = False,
) -> Answer:
    """Make a stored model the champion, or roll back to an earlier one."""
    from fraudjob.job.steer import promote

    return _said(promote(job, version))


def release(file: HeldFile, /, *, job: Job = HERE, json: Json = False) -> Answer:
    """Accept a held file; the next run scores it."""
    from fraudjob.job.steer import release

    return _said(release(job, file))


def discard(file: HeldFile, /, *, job: Job = HERE, json: Json = False) -> Answer:
    """Set a held file aside for good."""
    from fraudjob.job.steer import discard

    return _said(discard(job, file))


def score(
    file: Path,
    /,
    *,
    out: Path,
    model: Annotated[int | None, Version] = None,
    job: Job = HERE,
    json: Json = False,
) -> Answer:
    """Score one file, and change nothing in the job.

    Parameters
    ----------
    file
        The rows to score.
    out
        Where to write the scores: a .csv or .parquet file.
    model
        The model to use, by default the champion.
    """
    check_paths(file, out=out)
    from fraudjob.job.api import score_file

    from . import show

    account = score_file(job, file, out, version=model)
    return Answer(account, show.scored(account, out))


def _said(sentence: str) -> Answer:
    return Answer({"message": sentence}, sentence)
