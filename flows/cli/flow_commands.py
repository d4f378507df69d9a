"""Commands that run flows. Each imports what it needs, so that `--help` stays quick."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from fraudjob.errors import UsageError
from fraudjob.kinds import KindName

from .options import HERE, Answer, Job, Json

if TYPE_CHECKING:
    from ..runtime.run_flow import FlowName, Result


def _day(_: type, tokens: Any) -> date:
    try:
        return date.fromisoformat(tokens[0].value)
    except ValueError:
        raise ValueError("write a date as year-month-day, such as 2026-03-04.") from None


Day = Parameter(converter=_day, metavar="DATE")
AsOf = Annotated[date | None, Day, Parameter(help="Take this day as today, not the data's last.")]
From = Parameter(name="--from", help="The first day to replay.")
To = Annotated[date | None, Day, Parameter(name="--to", help="The last day to replay.")]
Verdicts = Annotated[
    int | None, Parameter(metavar="N", help="Play the analysts, with N verdicts a day.")
]
Everything = Annotated[bool, Parameter(name="--all", help="Include the slow treatments too.")]


def _answer(result: "Result", job: Path) -> Answer:
    from fraudjob.findings import EXIT_STATUS, SETTINGS_MISTAKES

    from .show import describe

    status = EXIT_STATUS[getattr(result, "verdict", "ok")]
    if any(each.kind in SETTINGS_MISTAKES for each in getattr(result, "findings", ())):
        status = UsageError.exit_status
    return Answer(result, describe(result, job), status)


def _run(name: "FlowName", job: Path, **options: Any) -> Answer:
    from ..runtime.run_flow import run_flow

    return _answer(run_flow(name, job, **options), job)


def demo(
    directory: Path = Path("demo"),
    /,
    *,
    kind: KindName = "cards",
    json: Json = False,
) -> Answer:
    """Make a simulated feed and a job, and run it.

    Parameters
    ----------
    directory
        Where to make the job.
    kind
        Card transactions or loans.
    """
    from ..demo import demo

    return _answer(demo(directory, kind), directory)


def run(*, as_of: AsOf = None, job: Job = HERE, json: Json = False) -> Answer:
    """Take in new files, score, monitor, retrain if due, report and mail."""
    return _run("run", job, as_of=as_of)


def train(*, job: Job = HERE, json: Json = False) -> Answer:
    """Retrain now."""
    return _run("train", job)


def backtest(
    *,
    start: Annotated[date, Day, From],
    end: To = None,
    verdicts: Verdicts = None,
    job: Job = HERE,
    json: Json = False,
) -> Answer:
    """Replay stored history through the cycle, in a scratch job."""
    if end and end < start:
        raise UsageError(f"--to {end} is before --from {start}.")
    return _run("backtest", job, start=start, end=end, verdicts=verdicts)


def compare(*, everything: Everything = False, job: Job = HERE, json: Json = False) -> Answer:
    """Set learners, imbalance treatments and split schemes side by side."""
    return _run("compare", job, everything=everything)


def serve(
    *,
    job: Annotated[tuple[Path, ...], Parameter(metavar="DIR", show_default=False)] = (HERE,),
    port: int | None = None,
) -> None:
    """Start a Prefect server with its UI, and run the job on its schedule.

    Parameters
    ----------
    job
        The job's folder, by default the current one. Repeat it to serve several.
    port
        The port on 127.0.0.1, by default 4200 or, if that is taken, any free one.
    """
    if port is not None and not 0 <= port <= 65535:
        raise UsageError("--port must be between 0 and 65535.")
    from ..runtime.serve import serve

    serve(list(job), port)


def trigger(
    flow: Literal["run", "train", "backtest", "compare"],
    /,
    *,
    as_of: AsOf = None,
    start: Annotated[date | None, Day, From] = None,
    end: To = None,
    verdicts: Verdicts = None,
    everything: Everything = False,
    job: Job = HERE,
    json: Json = False,
) -> Answer:
    """Start a flow on the job's server, and follow it to its end.

    Parameters
    ----------
    flow
        Takes the options of the command of the same name.
    """
    options = [
        ("run", "--as-of", "as_of", as_of),
        ("backtest", "--from", "start", start),
        ("backtest", "--to", "end", end),
        ("backtest", "--verdicts", "verdicts", verdicts),
        ("compare", "--all", "everything", everything or None),
    ]
    for owner, option, _, value in options:
        if value is not None and owner != flow:
            raise UsageError(f"{option} belongs to `trigger {owner}`, not `trigger {flow}`.")
    if flow == "backtest" and not start:
        raise UsageError("`trigger backtest` needs --from DATE.")

    from ..runtime.trigger import trigger

    given = {name: value for _, _, name, value in options if value is not None}
    return _answer(trigger(flow, job, given), job)
