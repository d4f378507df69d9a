"""A model as model.json holds it: everything but its trees."""

from datetime import timedelta
from typing import Literal

from fraudjob.columns import ID, ColumnType
from fraudjob.record import Record

Unit = Literal["number", "value", "duration", "weekday", "yes_no", "rate"]
Side = Literal["high", "low", "middle", "level", "blank"]
BLANK_LEVEL = ""  # intake never leaves an empty level, so it can stand for a blank


class Feature(Record):
    """One column of the model's matrix: how to compute it, and how to put it in words."""

    name: str
    family: str  # its entry in features/registry.py
    columns: list[str]  # its source columns; it is reported under the first
    entities: list[str] = []  # whose earlier rows it reads
    joins: dict[str, str] = {}  # for each of `columns` that is a related table's, the events' key
    statistic: str = ""  # which of the family's outputs it is, such as "count_7"
    parameter: float | None = None
    encoding: Literal["label_rate", "frequency"] | None = None
    title: str
    phrase: str  # as a reason, with "{value}" where the value goes
    factor: str  # the features of one factor share a reason
    unit: Unit = "number"  # a "value" is a cell of the user's own; a "duration" is in days
    rising: bool = False  # whether a higher value may only raise the score
    if_blank: str = ""  # the reason when it has no value
    ordinary: tuple[float, float] | None = None  # values in this range are not given as a reason
    typical: dict[str, float] = {}  # for each level of a category: what an amount is compared with
    scores: str = ""  # the column of the first model's scores that it reads
    # For loans: 1 if the score may only rise with it, -1 if only fall, as the training rows showed.
    direction: Literal[-1, 0, 1] = 0
    order: Literal[-1, 0, 1] = 0  # which way a category's rates run, if its levels are grades
    group: str = ""  # for loans: features that move together share one, and so share a reason
    binned: bool = False  # in a scorecard, whose trees read the weight of evidence of its bin

    @property
    def is_a_column(self) -> bool:
        """Whether it is one of the row's own cells, or a date's age, rather than made from them."""
        return self.family in ("value", "age")

    @property
    def event_columns(self) -> list[str]:
        """The events' columns that it reads: for a related table's column, the key to it."""
        return [self.joins.get(name, name) for name in self.columns]


class FeatureSettings(Record):
    """The settings that give features their meaning. A model keeps those it was trained with."""

    timezone: str = "UTC"
    time: str | None = None
    amount: str | None = None
    entities: list[str] = []
    lookback: timedelta = timedelta(days=90)
    label_delay: timedelta | None = None  # None in a job without labels or times


class Encoding(Record):
    """The number that stands for each level of a category, or each bin of a scorecard's number."""

    levels: dict[str, float]  # of a number, only BLANK_LEVEL
    unseen: float
    edges: list[float] = []  # each is the least value of a bin, from the second bin on
    bins: list[float] = []


class Calibration(Record):
    """The map from a margin to log odds."""

    slope: float = 1.0
    intercept: float = 0.0


class FirstModel(Record):
    """A small model that scores a row on its own columns, for the features of recent risk.

    Time is cut into blocks, which take the sets of trees in turn. No set was fitted on its own
    blocks, so a training row is scored as honestly as a new one, and by the same code.
    """

    column: str  # of its scores in the history; no two models share one
    features: list[Feature]
    encodings: dict[str, Encoding]
    block: timedelta
    trees: list[str]  # XGBoost's JSON


class BookedValues(Record):
    """What one feature was on the booked loans."""

    blank: bool  # whether a blank is ordinary
    range: tuple[float, float] | None = None  # of a number, with some room
    levels: list[str] | None = None  # of a category that seldom has a new one


class Booked(Record):
    """What the booked loans look like, feature by feature and together."""

    values: dict[str, BookedValues]
    quantiles: dict[str, list[float]] = {}  # by which numbers become normal scores
    inverse: list[list[float]] = []  # of those scores' covariance
    limit: float = 0.0  # of the squared Mahalanobis distance


class ReasonCode(Record):
    """One way in which a feature can count against an applicant."""

    code: str
    feature: str  # its name
    group: str
    side: Side  # a "level" is one whose bad rate is above the average
    above: float | None = None  # the limits of a number, which are not themselves included
    below: float | None = None
    safest: float | None = None  # of the training values, if the feature has a direction
    words: str  # with "{value}" where the value goes


class ModelSpec(Record):
    format: int = 2
    features: list[Feature]
    settings: FeatureSettings
    types: dict[str, ColumnType]  # of its source columns
    booked: Booked | None = None  # for loans
    table_types: dict[str, ColumnType] = {}  # of those that are related tables'
    encodings: dict[str, Encoding]
    calibration: Calibration
    threshold: float
    bands: dict[str, float]  # the lowest score of each band, highest band first
    importance: list[float] = []  # of each feature; adds up to 1
    first_model: FirstModel | None = None
    reason_codes: list[ReasonCode] | None = None  # for loans, except in format 1
    spellings: dict[str, dict[str, str]] = {}  # for those reasons: the levels as files write them
    scale: dict[str, float] = {}  # of a scorecard: the [points] that its trees are rounded to

    @property
    def column_importance(self) -> dict[str, float]:
        """Each source column's share of the importance."""
        shares: dict[str, float] = {}
        for feature, share in zip(self.features, self.importance, strict=True):
            for column in (name for name in feature.event_columns if name != ID):
                shares[column] = shares.get(column, 0.0) + share / len(feature.columns)
        return shares
