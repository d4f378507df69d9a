"""The cycle, the backtest and the comparison as Prefect flows. Each of their steps is a task.

The UI shows their docstrings as help.
"""

from datetime import date
from pathlib import Path

from prefect import State, flow

from .runtime.flow_run import as_flow_run
from .runtime.routine import try_again


@flow(name="run", persist_result=False, retries=0, on_crashed=[try_again])
def run(job: Path, as_of: date | None = None) -> State[None]:
    """Take in new files, score them, monitor, retrain if that is due, report and mail.

    Args:
        job: The job's folder. Leave it as it is.
        as_of: Take this day as today, not the data's last. Leave it empty for an ordinary run.
    """
    return as_flow_run("run", job, as_of=as_of)


@flow(name="train", persist_result=False, retries=0)
def train(job: Path) -> State[None]:
    """Retrain now.

    Args:
        job: The job's folder. Leave it as it is.
    """
    return as_flow_run("train", job)


@flow(name="backtest", persist_result=False, retries=0)
def backtest(
    job: Path, start: date, end: date | None = None, verdicts: int | None = None
) -> State[None]:
    """Replay stored history through the cycle, in a scratch job.

    Args:
        job: The job's folder. Leave it as it is.
        start: The first day to replay. The rows before it train the first model.
        end: The last day to replay. Leave it empty to go to the end of the history.
        verdicts: Play the analysts, with this many verdicts a day. Empty replays the stored ones.
    """
    return as_flow_run("backtest", job, start=start, end=end, verdicts=verdicts)


@flow(name="compare", persist_result=False, retries=0)
def compare(job: Path, everything: bool = False) -> State[None]:
    """Set learners, imbalance treatments and split schemes side by side.

    Args:
        job: The job's folder. Leave it as it is.
        everything: Include the slow treatments too.
    """
    return as_flow_run("compare", job, everything=everything)
