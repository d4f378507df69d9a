"""Drift, and results on matured rows."""

from datetime import date
from typing import Literal

from fraudjob.findings import Finding, Masked
from fraudjob.record import Estimate, Record, Span
from fraudjob.store.records.attacks import Attack
from fraudjob.store.records.card import CalibrationRow, Curves, Figures, HeadToHead
from fraudjob.store.records.lending import RatingTest
from fraudjob.store.records.pack import GroupRate
from fraudjob.summary.book import Applications, Vintages
from fraudjob.summary.policy import Money, RuleResults


class ColumnDrift(Record):
    """How far one feature, or the score, has moved from its reference."""

    name: Masked
    column: Masked  # the source column that it is folded under
    psi: float
    drifted: bool
    size: Literal["none", "moderate", "large", "too few rows"]
    alerts: bool = True  # false for calendar features
    p_value: float
    ks: float | None = None
    jensen_shannon: float
    wasserstein: float | None = None
    importance: float = 0.0
    bins: list[Masked]  # names, with "blank" and "unseen" where they occur
    reference: list[float]  # shares
    current: list[float]
    note: Masked = ""
    new_levels: bool = False  # whether the note reports levels that the reference lacks


class Drift(Record):
    """The drift of the score and of every feature."""

    reference_rows: int
    current_rows: int
    score: ColumnDrift | None = None
    columns: list[ColumnDrift]  # worst first


class FileDrift(Drift):
    """The result of `fraudjob drift`."""

    reference_file: Masked
    current_file: Masked
    findings: list[Finding] = []


class Results(Record):
    """How the scores as issued did on one period's or one segment's matured rows."""

    name: Masked
    span: Span
    figures: Figures
    alerts: int
    precision: Estimate | None
    recall: Estimate | None
    value_caught: Estimate | None
    money: Money | None = None
    weighted: bool = False  # the counts are of rows, and all else goes by their weights
    sampled: bool = False  # the negatives that passed are counted from a sample


class Expectation(Record):
    """An estimate from calibrated scores, for rows whose labels are not in yet."""

    rows: int
    positives: float
    precision: float | None
    recall: float | None


class Trait(Record):
    """A condition that the missed positives meet unusually often."""

    text: Masked  # such as "channel is web"
    share: float  # of the misses
    usual: float  # of the negatives that passed


class Misses(Record):
    """The positives that were not flagged."""

    rows: int
    entities: dict[Masked, int]  # how many values of each entity they are spread over
    traits: list[Trait]  # that set them apart, the most telling first


class Performance(Record):
    """Results on matured rows, and an estimate for the others."""

    latest: Results | None = None  # the mail's "Results" line
    curves: Curves | None = None  # of the same rows, as are the misses
    misses: Misses | None = None
    periods: list[Results] = []  # oldest first: weeks for cards, vintages for loans
    segments: dict[str, list[Results]] = {}
    calibration: list[CalibrationRow] = []  # by band
    ratings: RatingTest | None = None  # of the last year of matured loans
    model: int | None = None  # that scored all of `latest`, if one did
    auc_at_training: float | None = None
    auc_p_value: float | None = None
    protected: dict[str, list[GroupRate]] = {}
    incumbent: HeadToHead | None = None  # on all of `periods`
    expectation: Expectation | None = None
    expectation_withheld: Masked | None = None


class Reviews(Record):
    """Analysts' verdicts on the flagged rows of the days that their latest verdicts are about."""

    start: date | None  # of the rows; there are no dates without a time column
    end: date | None
    flagged: int
    reviewed: int  # found to be fraud or genuine
    confirmed: int  # as fraud
    unsure: int  # besides the reviewed
    precision: Estimate | None  # of the reviewed rows, which need not be typical of the flagged


class Usual(Record):
    """The usual range of a count or a rate."""

    name: str  # such as "Wednesday" or "file"
    low: float
    high: float


class Day(Record):
    """One point of the history charts."""

    day: date
    rows: int
    alert_rate: float | None = None
    psi: float | None = None  # of the score


class Health(Record):
    """Everything that the monitor step measured."""

    usual_rows: Usual | None = None  # for this run's new rows
    usual_alert_rate: Usual | None = None
    drift: Drift | None = None
    performance: Performance | None = None
    applications: Applications | None = None
    vintages: Vintages | None = None
    reviews: Reviews | None = None
    rules: list[RuleResults] = []  # their hits are this run's
    attacks: list[Attack] = []  # among this run's rows, the largest first
    history: list[Day] = []
    retrain_reason: str | None = None  # lasting drift or decay
    findings: list[Finding] = []
