"""[decision], [points] and [[rules]]: what is done about a row. None of it is part of a model."""

from datetime import date, datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from fraudjob.columns import CAP
from fraudjob.kinds import KINDS, Action
from fraudjob.settings.base import Section
from fraudjob.settings.values import Location, Share, allowed_sql
from fraudjob.sql import parse_sql

CutoffRule = Literal[
    "ks", "budget", "approval", "cost", "precision", "fpr", "f1", "prevalence", "fixed"
]
_TARGETS = {"cost": "review_cost", "fixed": "threshold"}
_LENDERS_WORDS = {word: action for action, word in KINDS["loans"].decisions.items()}


class Decision(Section):
    rule: CutoffRule = "ks"
    budget: Annotated[int, Field(ge=1)] = 100
    approval: Share = 0.8
    review_cost: Annotated[float, Field(gt=0)] = 10.0
    precision: Share = 0.5
    fpr: Share = 0.01
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.5
    cap: Annotated[int, Field(ge=1)] | None = None
    cap_by: Literal["score", "expected_loss"] = "score"

    def target_of(self, rule: str) -> float | None:
        """Return the setting that a cut-off rule aims at, if it has one."""
        return getattr(self, _TARGETS.get(rule, rule), None)

    def check_against(self, *, time: str | None, amount: str | None) -> None:
        """Raise ValueError if the job lacks a column that these settings need."""
        if self.rule == "cost" and not amount:
            raise ValueError('decision.rule = "cost" needs columns.amount')
        if self.cap_by == "expected_loss" and not amount:
            raise ValueError('decision.cap_by = "expected_loss" needs columns.amount')
        if self.rule == "budget" and not time:
            raise ValueError('decision.rule = "budget" counts by day, so it needs columns.time')
        if self.cap and not time:
            raise ValueError("decision.cap counts by day, so it needs columns.time")


class Points(Section):
    """The scale: `base` points at `odds` good loans to one bad, and `double` more at twice that."""

    base: Annotated[int, Field(ge=0, le=100_000)] = 600
    odds: Annotated[float, Field(gt=0, le=1e6)] = 50.0
    double: Annotated[float, Field(ge=1, le=10_000)] = 20.0


def _action(word: object) -> object:
    return _LENDERS_WORDS.get(word, word) if isinstance(word, str) else word


class Rule(Section):
    """One of [[rules]]. With both `when` and `list`, a row must meet both."""

    name: Annotated[str, Field(pattern=r"^\w[^\x00-\x1f]{0,79}$")]
    when: Annotated[str, AfterValidator(allowed_sql)] | None = None
    list: Location | None = None
    column: str | None = None  # of the list, where several could be meant
    action: Annotated[Action, BeforeValidator(_action)]
    until: date | None = None
    reason: str = ""  # for the log

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.when or self.list):
            raise ValueError(f'the rule "{self.name}" needs when, or list')
        if self.column and not self.list:
            raise ValueError(f'the rule "{self.name}" has a column, but no list')
        if self.name == CAP:
            raise ValueError(
                f'score files use "{CAP}" for decision.cap; give the rule another name'
            )
        return self

    @property
    def names(self) -> tuple[str, ...]:
        """The columns and features that it names, as they are written."""
        return (*(parse_sql(self.when).columns if self.when else ()), *filter(None, [self.column]))

    def has_ended(self, now: datetime | None) -> bool:
        """Return whether its last day lies before this local time, or else before today."""
        return bool(self.until and self.until < (now or datetime.now()).date())
