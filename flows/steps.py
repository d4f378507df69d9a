"""The cycle's steps, each with its name in Prefect and the kind of finding that its failure is.

Users see both, so they are spelt out here and do not follow the functions' names.
"""

import logging
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from fraudjob.errors import FraudjobError, debugging, explain
from fraudjob.findings import Finding, FindingKind
from fraudjob.job.context import Run
from fraudjob.job.ingest import step as ingesting
from fraudjob.job.ingest.holds import recheck_with_first_model
from fraudjob.job.monitor import champion
from fraudjob.job.monitor import step as monitoring
from fraudjob.job.notify import step as notifying
from fraudjob.job.policy import shadow
from fraudjob.job.policy import step as policy
from fraudjob.job.profile import step as profiling
from fraudjob.job.pull import step as pulling
from fraudjob.job.report import step as reporting
from fraudjob.job.score import step as scoring
from fraudjob.job.tables import checks as table_checks
from fraudjob.job.tables import step as pulling_tables
from fraudjob.job.train import step as training
from fraudjob.job.verify import step as verifying

P = ParamSpec("P")
T = TypeVar("T")
# Is given each step's name and work, and must do the work. A flow run sets it, to make tasks.
observer: ContextVar[Callable[[str, Callable[[], Any]], Any] | None] = ContextVar(
    "observer", default=None
)


def task(name: str, function: Callable[P, T]) -> Callable[P, T]:
    """Wrap a function so that a flow run shows it as one task, whatever steps it has within."""

    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        observe, inner = observer.get(), copy_context()
        inner.run(observer.set, None)
        work = partial(inner.run, function, *args, **kwargs)
        result: T = observe(name, work) if observe else work()
        return result

    return call


def _step(
    name: str, failure: FindingKind, function: Callable[Concatenate[Run, P], T]
) -> Callable[Concatenate[Run, P], T | None]:
    def call(run: Run, /, *args: P.args, **kwargs: P.kwargs) -> T | None:
        try:
            return task(name, function)(run, *args, **kwargs)
        except Exception as error:
            if debugging() and not isinstance(error, FraudjobError | OSError):
                raise
            place = "" if isinstance(error, FraudjobError) else f'The step "{name}" failed. '
            run.findings.append(
                Finding(level="failed", kind=failure, message=place + explain(error))
            )
            logging.getLogger("fraudjob").error("%s", run.findings[-1].message)
            return None

    return call


pull = _step("pull", "pull_failed", pulling.pull)
pull_tables = _step("tables", "table_failed", pulling_tables.pull_tables)
check_sql = _step("check SQL", "sql_failed", table_checks.check_sql)
check_rules = _step("check rules", "rule_failed", policy.check_rules)
check_matches = _step("check tables", "table_failed", table_checks.check_matches)
verify = _step("verify", "damaged", verifying.verify)
ingest = _step("ingest", "take_in_failed", ingesting.ingest)
profile = _step("profile", "profile_failed", profiling.profile)
train_first_model = _step("train", "train_first_model_failed", training.train_first_model)
recheck = _step("recheck", "take_in_failed", recheck_with_first_model)
score = _step("score", "score_new_rows_failed", scoring.score)
publish = _step("publish", "publish_failed", scoring.publish)
monitor = _step("monitor", "watch_failed", monitoring.monitor)
retrain = _step("retrain", "retrain_failed", training.retrain)
profile_training_rows = _step("profile training", "profile_failed", profiling.profile_training_rows)
review_champion = _step("review model", "watch_failed", champion.review_champion)
review_waiting_model = _step("review challenger", "watch_failed", shadow.review_waiting_model)
report = _step("report", "report_failed", reporting.report)
notify = task("notify", notifying.notify)  # the report is written by now, so a failure is raised
