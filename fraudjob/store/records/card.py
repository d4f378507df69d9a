"""How well a set of scores ranks, and how a model came to be."""

from datetime import datetime
from typing import Any, Literal

from fraudjob.findings import Finding, Masked
from fraudjob.record import Estimate, Record, Span
from fraudjob.store.records.lending import Migration, RatingTest, Strategy
from fraudjob.store.records.pack import Characteristic, ColumnFate, Fairness
from fraudjob.store.records.scorecard import Scorecard
from fraudjob.store.records.spec import ReasonCode


class Figures(Record):
    rows: int
    positives: int
    roc_auc: float | None = None
    gini: float | None = None
    average_precision: float | None = None
    ks: float | None = None
    ks_threshold: float | None = None
    undefined: str | None = None  # why the figures are missing
    intervals: dict[str, Estimate] = {}  # of roc_auc, average_precision and ks


class Curves(Record):
    """A few hundred points by falling threshold; the KS point is always among them."""

    threshold: list[float]
    recall: list[float]
    false_positive_rate: list[float]
    precision: list[float]


class Cut(Record):
    """What happens when rows with score >= threshold are flagged."""

    rule: str
    target: str = ""  # such as "100 a day"
    chosen: bool = False
    threshold: float
    alert_rate: float
    alerts_per_day: float | None = None
    true_positives: float
    false_positives: float
    false_negatives: float
    true_negatives: float
    accuracy: float
    precision: float | None
    recall: float | None
    f1: float | None
    matthews: float | None
    value_caught: float | None = None  # share of the positives' amount
    lines: str = ""  # under [decision], that would put it in force


class GainsRow(Record):
    """About a tenth of the rows: `metrics.Gain`, for readers that must not load numba."""

    lowest_score: float
    rows: float
    positives: float
    rate: float
    lift: float
    recall: float  # cumulative
    ks: float  # at this row's lower edge, so the table's largest may be below the true KS


class CalibrationRow(Record):
    name: str
    rows: int
    positives: int
    mean_score: float
    rate: Estimate
    p_value: float | None = None  # Jeffreys test; small when the scores understate the rate


class ScoreHistogram(Record):
    edges: list[float]
    negatives: list[float]  # shares, which add up to 1 in each class
    positives: list[float]


class EntityPrecision(Record):
    entity: Masked
    k: int
    precision: float  # mean over days


class RowSet(Record):
    """Some labelled rows, counted by their weights."""

    rows: float
    positives: float
    value: float | None = None  # the positives' amounts


class Side(Record):
    """What one of two systems does with the same rows."""

    flagged: RowSet
    passed: RowSet
    only: RowSet  # its swap set: the rows that it flags and the other passes
    roc_auc: float | None = None


class HeadToHead(Record):
    """Two systems that flag equally many of the same rows."""

    rival: Masked
    order: Masked = ""  # how the rival's values were ranked
    rows: int
    blank: int = 0  # more rows, left out since the rival has no value for them
    share: float  # of the rows that each flags
    ours: Side
    theirs: Side
    gain: Estimate  # in recall, ours less theirs
    value_gain: Estimate | None = None  # likewise, in the share of the positives' amount
    auc_gain: Estimate | None = None
    doubtful_order: bool = False  # another order of its levels would rank far better


class Evaluation(Figures):
    """Everything that the decision section shows about one set of labelled scores."""

    base_rate: float
    mean_score: float
    log_loss: float | None = None  # these three need scores between 0 and 1
    brier: float | None = None
    mae: float | None = None
    ks_band: str | None = None  # for loans: none, some, strong, very strong or abnormal
    curves: Curves | None = None
    cuts: list[Cut] = []
    gains: list[GainsRow] = []
    top_gains: list[Cut] = []  # of flagging the top 0.1% to 5%
    trade_off: list[Cut] = []  # of a range of budgets or approval rates
    strategy: Strategy | None = None  # these two are for loans
    ratings: RatingTest | None = None
    incumbent: HeadToHead | None = None
    calibration: list[CalibrationRow] = []
    histogram: ScoreHistogram | None = None
    entity_precision: list[EntityPrecision] = []


class Fold(Record):
    train: Span
    validation: Span
    figures: Figures


class Trial(Record):
    parameters: dict[str, Any]
    trees: int
    average_precision: float  # mean over the folds
    log_loss: float
    chosen: bool
    folds: int | None = None  # the latest folds that it ran on, if it was dropped before the rest


class FamilyTried(Record):
    """How many features of one kind were candidates, and how many the model kept."""

    name: str  # in features/registry.py
    title: str
    tried: int
    kept: int


class Driver(Record):
    name: Masked  # in plain words
    column: Masked
    share: float  # of the mean absolute contribution to the score
    direction: int = 0  # 1 if the score may only rise with it, -1 if only fall
    is_category: bool = False  # which has a direction only if its levels are grades


class LeftOut(Record):
    column: Masked
    kind: Literal["leak", "empty", "constant", "identifier", "time", "setting", "sensitive", "weak"]
    reason: Masked


class Contest(Record):
    """The champion against the challenger's recipe, on rows that neither was fitted on."""

    champion: int
    rows: Span
    champion_figures: Figures
    challenger_figures: Figures
    difference: Estimate | None  # in average precision, challenger less champion


class ModelCard(Record):
    version: int
    threshold: float
    rule: str
    inputs: list[Masked]  # source columns
    test: Evaluation  # measured once, before the refit
    train: Figures
    created: datetime | None  # the job's clock
    trained_to: datetime | None = None  # the last fitted row's time, in UTC
    mature: Span | None = None  # all the rows that could be learnt from
    fitted: Span  # the rows behind the stored trees
    train_span: Span  # the rows behind the test figures
    test_span: Span
    split: Literal["time", "stratified"]
    gap_days: float
    folds: list[Fold]
    search: list[Trial]
    imbalance: str
    negatives_kept: float
    refitted: bool
    seed: int
    alert_rate: float  # what the threshold promised on validation rows
    bands: dict[str, float]  # the lowest score of each band, highest band first
    drivers: list[Driver]
    left_out: list[LeftOut]
    features_tried: list[FamilyTried] = []
    reason_codes: list[ReasonCode] = []  # in the user's words at the time
    scorecard: Scorecard | None = None
    contest: Contest | None = None
    migration: Migration | None = None  # from the champion's ratings, on the latest loans
    outcome: Literal["first", "promoted", "untested", "waiting", "rejected"] = "first"
    outcome_reason: Masked = ""
    findings: list[Finding] = []
    stored_rows: int = 0  # in the job by then, mature or not
    columns: list[ColumnFate] = []  # all that are not in `left_out`
    characteristics: list[Characteristic] = []  # of a loan model, by falling information value
    fairness: Fairness | None = None
    limits: list[Masked] = []
    pack: dict[str, str] = {}  # the SHA-256 of each file in out/models/v<n>/
    files: list[str] = []  # SHA-256 of each file that was stored by then
    libraries: dict[str, str] = {}
    trained_at: datetime | None = None  # by the wall clock, in the job's zone
    positive_means: Masked = ""  # which rows count as positive, and which as negative
    column_importance: dict[str, float] = {}  # largest first
