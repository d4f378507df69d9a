"""The result of `fraudjob explain`. It holds customers' data, so no run ever reports it."""

from datetime import datetime
from typing import Literal

from fraudjob.record import Record

# "history" predates the first model, and "lost" had a score that was damaged.
RowStatus = Literal["scored", "history", "waiting", "held", "discarded", "lost"]
Label = Literal["positive", "negative"]
VerdictMeaning = Literal["fraud", "genuine", "unsure"]


class Reason(Record):
    """One factor that moved the score."""

    text: str
    factor: str | None = None
    code: str | None = None  # for loans, of a reason that the score file would give
    effect: float | None = None  # on the score's log odds; None if only the issued text is known


class RecentRow(Record):
    """An earlier row of one of the explained row's entities."""

    id: str | None
    time: datetime | None
    amount: float | None
    score: float | None
    flag: bool
    label: Label | None
    verdict: VerdictMeaning | None = None


class EntityRows(Record):
    """One of the row's entities, with its rows of the `days` before the row."""

    name: str
    value: str | None
    days: int | None  # None in a job with no time
    rows: int = 0
    positives: int = 0
    confirmed: int = 0  # as fraud by analysts, with no label yet
    recent: list[RecentRow] = []  # latest first


class Explanation(Record):
    """One stored row's score and decision, with its reasons, label and entities."""

    id: str | None
    source_file: str
    source_row: int
    time: datetime | None
    amount: float | None
    status: RowStatus
    score: float | None = None  # as issued, like the seven that follow
    points: int | None = None
    rating: str | None = None
    decision: str | None = None
    rule: str | None = None
    alert: bool | None = None  # the score reached the threshold
    model: int | None = None
    run: str | None = None
    recomputed_score: float | None = None
    reproduced: bool | None = None  # the recomputed score equals the issued one
    base_score: float | None = None  # that the reasons' effects start from
    reasons: list[Reason] = []  # from what raised the score most to what lowered it most
    note: str | None = None  # why there is no score, or why it could not be reproduced
    label: Label | None = None  # as known today
    verdict: VerdictMeaning | None = None  # the analysts' latest, which a label overrules
    entities: list[EntityRows] = []
