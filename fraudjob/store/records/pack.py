"""What a model's card adds for a validator: columns, characteristics, fairness and files."""

from typing import Literal

from fraudjob.findings import Masked
from fraudjob.record import Estimate, Record, Span


class ColumnFate(Record):
    """What became of a column that no check left out."""

    column: Masked
    fate: Literal["used", "role", "unused"]
    reason: Masked


class Bin(Record):
    name: Masked
    rows: float  # of the training block, by their weights
    positives: float
    woe: float  # the log of its share of the good rows over its share of the bad
    test_rows: float
    test_positives: float


class Characteristic(Record):
    """One feature, binned on the rows that the tested model was fitted on."""

    name: Masked
    bins: list[Bin]
    information_value: float
    strength: str  # "none" where chance could give as much
    test_information_value: float  # on the test block, in the same bins
    psi: float  # of the test block against the training block
    shifted: bool  # by a large PSI that chance cannot explain


class GroupRate(Record):
    name: Masked
    rows: int
    flag_rate: Estimate
    impact_ratio: float | None  # share not flagged, against the best-treated group's
    impact: Estimate | None = None  # the same with its interval, for all but that group


class Proxy(Record):
    """How well a model's features together tell a protected group from everyone else."""

    group: Masked
    roc_auc: Estimate
    features: dict[str, float]  # the most telling, each with its share of the gain


class Fairness(Record):
    rows: Span  # the latest applicants, as the stored model scores them
    groups: dict[str, list[GroupRate]] = {}  # by column, at the card's threshold
    proxies: dict[str, Proxy] = {}
