"""What is kept for deciding: a model's validation curve, rules' counts, and the log of changes."""

from datetime import datetime
from typing import Any, Literal

from fraudjob.findings import Masked
from fraudjob.record import Record

LogKind = Literal["model", "policy", "settings", "hold"]


class ScoreCurve(Record):
    """The weight of the rows at or above each of some thresholds, highest threshold first."""

    threshold: list[float]
    positives: list[float]
    negatives: list[float]
    value: list[float] | None = None  # the positives' amounts
    days: float | None = None  # that the rows cover


class ScoreSample(Record):
    """Some stored rows, by their ROW, with their scores."""

    row: list[int]
    weight: list[float]
    score: list[float]


class TrainedPolicy(Record):
    """All that is needed to cut a model's scores under any [decision]."""

    decision: dict[str, Any] = {}  # under which the threshold on its card was chosen
    validation: ScoreCurve | None = None  # format 1 did not keep it
    loans: ScoreSample | None = None  # of the validation rows, to be priced under any margin
    # The stored model's scores of the rows that were too young to learn from, if there were enough.
    latest: ScoreCurve | None = None
    # Where the refit shifted the scores far: for each point of the curve, the threshold at which
    # the refitted model flags the same share of rows.
    moved: list[float] = []


class RuleCount(Record):
    """How many rows a rule matched, and how many of them no earlier rule had decided."""

    matches: int = 0
    hits: int = 0


class LogEntry(Record):
    at: datetime  # by the wall clock, in UTC
    kind: LogKind
    change: Masked
    by: str
    reason: Masked = ""
    version: int | None = None  # of the model that became the champion
