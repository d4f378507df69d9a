"""The tables of fraudjob.toml: every setting and its default."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, Self, overload
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from fraudjob.columns import ColumnType
from fraudjob.kinds import KINDS, JobKind, KindName
from fraudjob.settings.base import Section
from fraudjob.settings.labels import Labels
from fraudjob.settings.notify import Email, Notify
from fraudjob.settings.policy import Decision, Points, Rule
from fraudjob.settings.source import Location, Scores, Source, SqlText, check_query
from fraudjob.settings.values import (
    Duration,
    Imbalance,
    Names,
    NonEmpty,
    Share,
    Statuses,
    allowed_sql,
    known_zone,
)
from fraudjob.sql import parse_sql


class Columns(Section):
    id: str | None = None
    time: str | None = None
    label: str | None = None
    amount: str | None = None
    weight: str | None = None
    declined: str | None = None
    incumbent: str | None = None
    incumbent_order: Statuses = []
    entities: Names = []
    features: Names | None = None
    ignore: Names = []
    trust: Names = []
    keep: Names = []
    segments: Names = []
    protected: Names = []
    types: dict[str, ColumnType] = {}
    formats: dict[str, str] = {}
    missing: dict[str, Statuses] = {}
    currency: str | None = None
    rates: dict[str, PositiveFloat] = {}
    blank_is_negative: bool = False
    event_log: bool = False

    @model_validator(mode="after")
    def _one_role_each(self) -> Self:
        single = [self.id, self.time, self.label, self.amount, self.weight, self.declined]
        names = [name for name in single if name] + self.entities
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f'"{twice[0]}" has two roles; give it one')
        barred = {self.label, *self.ignore, *self.protected}
        if clash := [name for name in self.features or () if name in barred]:
            raise ValueError(f'"{clash[0]}" is in features, but is the label, ignored or protected')
        if self.incumbent and self.incumbent in (self.id, self.time, self.label, self.declined):
            raise ValueError(f'"{self.incumbent}" has two roles; give it one')
        if self.rates and not self.currency:
            raise ValueError("rates needs currency, the column that says which rate applies")
        return self

    @property
    def barred(self) -> set[str]:
        """The columns that no feature may read."""
        untrusted = {self.incumbent} - {*self.trust, self.amount} if self.incumbent else set()
        return {*self.ignore, *self.protected, *filter(None, untrusted)}


class FileOptions(Source):
    """How to read a file outside a job: the keys of [source], and some of [columns]."""

    columns: Columns = Columns()


class Derived(Section):
    kind: Literal["difference", "ratio", "remainder", "equal_count"]
    columns: Annotated[Names, Field(min_length=1)]
    divisor: PositiveFloat = 1.0

    @model_validator(mode="after")
    def _enough_columns(self) -> Self:
        needed = 2 if self.kind in ("difference", "ratio") else 1
        if len(self.columns) != needed:
            raise ValueError(f"a {self.kind} takes {needed} column{'s' * (needed - 1)}")
        return self


class Features(Section):
    lookback: Duration = timedelta(days=90)
    derived: list[Derived] = []
    sql: dict[str, Annotated[str, AfterValidator(allowed_sql)]] = {}


class Table(Section):
    """A related table. Without a name of its own, it is called after its source."""

    name: Annotated[str, Field(pattern=r"^\w+$")] = ""
    source: Location
    query: SqlText | None = None
    cursor: SqlText | None = None
    on: NonEmpty
    key: str | None = None
    time: str | None = None
    id: str | None = None
    rows: Literal["one", "many"] | None = None
    ignore: Names = []
    types: dict[str, ColumnType] = {}
    formats: dict[str, str] = {}

    @model_validator(mode="before")
    @classmethod
    def _named(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if given.get("query") and not given.get("name"):
            raise ValueError("a table that has a query needs a name")
        path = re.split(r"[*?\[]", str(given.get("source", "")))[0].rstrip("/")
        stem = path.rpartition("/")[2].partition(".")[0]
        return {"name": re.sub(r"\W+", "_", stem).strip("_") or "table"} | given

    @model_validator(mode="after")
    def _query_fits(self) -> Self:
        check_query(self.source, self.query, self.cursor, "query")
        return self


class Boosting(Section):
    """XGBoost's parameters by its own names. One that is set is no longer searched."""

    n_estimators: Annotated[int, Field(ge=1, le=10_000)] | None = None
    learning_rate: Share | None = None
    max_depth: Annotated[int, Field(ge=1, le=20)] | None = None
    max_leaves: Annotated[int, Field(ge=0)] | None = None
    grow_policy: Literal["depthwise", "lossguide"] | None = None
    max_bin: Annotated[int, Field(ge=2, le=4096)] | None = None
    min_child_weight: NonNegativeFloat | None = None
    max_delta_step: NonNegativeFloat | None = None
    gamma: NonNegativeFloat | None = None
    reg_lambda: NonNegativeFloat | None = None
    reg_alpha: NonNegativeFloat | None = None
    subsample: Share | None = None
    colsample_bytree: Share | None = None
    colsample_bylevel: Share | None = None
    colsample_bynode: Share | None = None
    num_parallel_tree: Annotated[int, Field(ge=1, le=100)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _without_aliases(cls, given: Any) -> Any:
        aliases = {"eta": "learning_rate", "lambda": "reg_lambda", "alpha": "reg_alpha"}
        if isinstance(given, dict):
            given = {aliases.get(key, key): value for key, value in given.items()}
        return given


class Training(Section):
    model: Literal["boosted", "scorecard"] = "boosted"
    retrain: Duration | Literal["manual"] | None = None
    promote: Literal["auto", "manual"] | None = None
    window: Duration | None = None
    search: Annotated[int, Field(ge=0, le=1000)] = 8
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    refit: bool = True
    max_rows: Annotated[int, Field(ge=1000)] = 250_000
    imbalance: Imbalance = "none"
    imbalance_ratio: Share = 0.5
    outliers: PositiveFloat | None = None
    monotone: dict[str, Literal[-1, 0, 1]] = {}
    xgboost: Boosting = Boosting()


class Profiling(Section):
    deep: bool = True
    iqr_k: PositiveFloat = 1.5
    projection: Literal["pca", "tsne"] = "pca"


class Schedule(Section):
    cron: str = "0 6 * * *"


class Retention(Section):
    reports: Duration | None = None
    originals: Duration | None = None


class Cluster(Section):
    scheduler: str | None = None


class Settings(Section):
    name: Annotated[str, Field(pattern=r"^[^\r\n]+$")] = "fraudjob"
    purpose: str = ""
    kind: KindName = "cards"
    timezone: Annotated[str, AfterValidator(known_zone)] = "UTC"
    source: Source = Source()
    columns: Columns = Columns()
    labels: Labels = Labels()
    features: Features = Features()
    tables: list[Table] = []
    training: Training = Training()
    decision: Decision = Decision()
    points: Points = Points()
    rules: list[Rule] = []
    scores: Scores = Scores()
    profile: Profiling = Profiling()
    schedule: Schedule = Schedule()
    email: Email = Email()
    notify: Notify = Notify()
    retention: Retention = Retention()
    cluster: Cluster = Cluster()

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.labelled and self.columns.time and self.labels.delay is None:
            raise ValueError(
                "set delay under [labels] to how long a label takes to arrive, such as "
                '"7d"; use "0d" for a finished extract'
            )
        if self.source.query and self.retention.originals is not None and not self.columns.id:
            raise ValueError(
                "with source.query, retention.originals needs columns.id: without it, only the "
                "originals tell which rows have been taken"
            )
        if self.source.labels and not self.columns.id:
            raise ValueError("source.labels needs columns.id, to match each label to its row")
        dated = self.columns.time and self.labels.reported == self.columns.time
        if self.columns.event_log and not (self.columns.id and self.labels.positive and dated):
            raise ValueError(
                "columns.event_log needs columns.id, labels.positive, and the time column as "
                "labels.reported"
            )
        if self.training.model == "scorecard" and not self.traits.adverse_action:
            raise ValueError('training.model = "scorecard" needs kind = "loans"')
        if self.training.model == "scorecard" and (self.training.xgboost.max_depth or 1) > 1:
            raise ValueError("a scorecard's trees have depth 1: remove training.xgboost.max_depth")
        self.decision.check_against(
            time=self.columns.time, amount=self.columns.amount, rated=self.traits.rated
        )
        of_loans = self.traits.by_vintage and self.columns.time and self.columns.label
        if (self.labels.bad_from and not of_loans) or (self.labels.ever and self.kind != "loans"):
            raise ValueError(
                'ever, bad_days and days_past_due under [labels] need kind = "loans"; the last two '
                "also need columns.time and columns.label, which may be the days past due again"
            )
        if len({rule.name for rule in self.rules}) < len(self.rules):
            raise ValueError("two of [[rules]] have the same name; give each its own")
        if len({table.name for table in self.tables}) < len(self.tables):
            raise ValueError("two of [[tables]] have the same name; give each its own")
        if any(table.time for table in self.tables) and not self.columns.time:
            raise ValueError("a table's time needs columns.time, to compare it with")
        return self

    @model_validator(mode="after")
    def _sql_reads_no_barred_column(self) -> Self:
        for title, source in self.features.sql.items():
            if barred := sorted(self.barred_from_sql.intersection(parse_sql(source).columns)):
                raise ValueError(
                    f'features.sql.{title} reads "{barred[0]}", but a feature may not read the '
                    "label, id, time or weight, or a column that is ignored, protected or incumbent"
                )
        return self

    @property
    def barred_from_sql(self) -> set[str]:
        """The events' columns that a feature in SQL may not read."""
        roles = self.columns
        single = roles.id, roles.time, roles.label, roles.weight, self.labels.reported
        return {*filter(None, [*single, self.labels.days_past_due]), *roles.barred}

    @property
    def labelled(self) -> bool:
        return bool(self.columns.label or self.source.labels)

    @property
    def delay(self) -> timedelta:
        return self.labels.delay or timedelta(0)

    @property
    def maturity(self) -> timedelta:
        """The age from which a row's label can be trusted."""
        return max(self.delay, self.labels.horizon or timedelta(0))

    @property
    def finds_attacks(self) -> bool:
        wanted = self.traits.attacks if self.decision.attacks is None else self.decision.attacks
        return wanted and bool(self.columns.time)

    @property
    def traits(self) -> JobKind:
        """What follows from the job being on cards or on loans."""
        return KINDS[self.kind]

    @overload
    def local(self, moment: datetime) -> datetime: ...
    @overload
    def local(self, moment: None) -> None: ...
    def local(self, moment: datetime | None) -> datetime | None:
        """Convert naive UTC to a naive time in the job's zone."""
        if moment is None:
            return None
        return moment.replace(tzinfo=UTC).astimezone(ZoneInfo(self.timezone)).replace(tzinfo=None)

    def utc(self, moment: datetime) -> datetime:
        """Convert a naive time in the job's zone to naive UTC."""
        return moment.replace(tzinfo=ZoneInfo(self.timezone)).astimezone(UTC).replace(tzinfo=None)

    @property
    def needs_sign_off(self) -> bool:
        """Whether a model after the first goes live only when a person promotes it."""
        return (self.training.promote or self.traits.promote) == "manual"

    @property
    def retrain_every(self) -> timedelta | None:
        if self.training.retrain is None:
            return self.traits.retrain_every
        return None if self.training.retrain == "manual" else self.training.retrain
