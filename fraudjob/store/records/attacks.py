"""What is kept of an attack. It holds no value of any key."""

from datetime import datetime
from typing import Literal

from fraudjob.findings import Masked
from fraudjob.record import Record

AttackKind = Literal["ring", "card_testing", "burst"]  # the most telling first


class Attack(Record):
    """Rows on one value of a key, far beyond its own past and its peers'."""

    number: int  # the ATTACK of its rows
    kind: AttackKind
    title: Masked  # such as "Many cards on one device"
    column: Masked
    level: Masked | None = None  # of a category, where it may be named
    start: datetime  # in the job's zone
    end: datetime
    rows: int = 0  # that are new in this run
    earlier_rows: int = 0  # that came before, and whose decisions stand
    flagged: int = 0  # of `rows`
    allowed: int = 0  # of `rows`, by a rule. With no model, rows are neither flagged nor allowed
    value: float | None = None  # of `rows`
    counted: Masked  # what `peak` and `usual` count, such as "cards in 2 hours"
    peak: int
    usual: int  # at most, on the value's earlier days
