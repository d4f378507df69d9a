"""Commands that show or change a job, without Prefect."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fraudjob.kinds import Action

from .file_commands import check_paths
from .options import HERE, Answer, Job, Json

Repair = Annotated[bool, Parameter(help="Rebuild what the originals and score files allow.")]
By = Annotated[str | None, Parameter(help="Who decided, for the log; by default your account.")]
Reason = Annotated[str, Parameter(help="Why, for the log.", show_default=False)]
HeldFile = Annotated[str, Parameter(help="The file's name, as `status` lists it.")]


def status(*, job: Job = HERE, json: Json = False) -> Answer:
    """Show the last runs, held files, unsent mail, model, labels and next run."""
    from fraudjob.job.admin.status import status

    from . import show

    return Answer(found := status(job), show.status(found))


def explain(
    row_id: Annotated[str, Parameter(name="ID")],
    /,
    *,
    file: str | None = None,
    job: Job = HERE,
    json: Json = False,
) -> Answer:
    """Show why a stored row got its score and decision, with its entities' recent rows.

    Parameters
    ----------
    row_id
        The row's id or, with --file, its source_row.
    file
        The row's source_file, for a job with no id.
    """
    from fraudjob.job.explain.explanation import explain_row

    from . import show_explanation

    return Answer(found := explain_row(job, row_id, file), show_explanation.explanation(found))


def models(*, job: Job = HERE, json: Json = False) -> Answer:
    """List the job's models."""
    from fraudjob.job.admin.status import models

    from . import show

    entries = models(job)
    return Answer(entries, show.models(entries))


def promote(
    version: Annotated[str, Parameter(help="As `models` lists it, such as 3 or v3.")],
    /,
    *,
    by: By = None,
    reason: Reason = "",
    job: Job = HERE,
    json: Json = False,
) -> Answer:
    """Sign a model off as the champion, or roll back to an earlier one."""
    from fraudjob.job.admin.actions import promote

    return _message(promote(job, version, by, reason))


def release(
    file: HeldFile, /, *, by: By = None, reason: Reason = "", job: Job = HERE, json: Json = False
) -> Answer:
    """Accept a held file; the next run scores it."""
    from fraudjob.job.admin.actions import release

    return _message(release(job, file, by, reason))


def discard(
    file: HeldFile, /, *, by: By = None, reason: Reason = "", job: Job = HERE, json: Json = False
) -> Answer:
    """Set a held or refused file aside, or withdraw an accepted one."""
    from fraudjob.job.admin.actions import discard

    return _message(discard(job, file, by, reason))


def log(*, job: Job = HERE, json: Json = False) -> Answer:
    """Show who changed the model, the policy, a setting or a hold, with when and why."""
    from fraudjob.job.admin.log import read_log

    from . import show_policy

    return Answer(entries := read_log(job), show_policy.log(entries))


def rules(
    *,
    when: Annotated[str | None, Parameter(name="--try", metavar="EXPRESSION")] = None,
    action: Action = "review",
    names: bool = False,
    job: Job = HERE,
    json: Json = False,
) -> Answer:
    """Show what each rule would have done on the mature history.

    Parameters
    ----------
    when
        Try this SQL condition by itself, in place of the job's rules.
    action
        What the rule on trial does.
    names
        List the columns and features that a rule may use.
    """
    from fraudjob.job.policy.trial import rule_names, try_rules

    from . import show, show_policy

    if names:
        return Answer(known := rule_names(job), "\n".join(show.table(known.items())))
    return Answer(trial := try_rules(job, when, action), show_policy.trial(trial))


def check(*, repair: Repair = False, job: Job = HERE, json: Json = False) -> Answer:
    """Verify the stored files, rows, scores and models against their hashes and counts."""
    from fraudjob.job.verify.repair import check
    from fraudjob.wording import plural

    found = check(job, repair=repair)
    sound = f"The state is sound: {plural(found.files, 'file')}, {plural(found.models, 'model')}."
    lines = [*found.repaired, *(found.damaged or [sound])]
    return Answer(found, "\n".join(lines), 1 if found.damaged else 0)


def score(
    file: Path, /, *, out: Path, model: str | None = None, job: Job = HERE, json: Json = False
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
    from fraudjob.job.score.standalone import score_file

    from . import show

    account = score_file(job, file, out, version=model)
    return Answer(account, show.scored(account, out))


def _message(sentence: str) -> Answer:
    return Answer({"message": sentence}, sentence)
