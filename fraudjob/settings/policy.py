"""[decision], [points] and [[rules]]: what is done about a row. None of it is part of a model."""

import re
from datetime import date, datetime
from typing import Annotated, Literal, Self, cast

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    field_validator,
    model_validator,
)

from fraudjob.columns import ATTACK_RULE, CAP
from fraudjob.kinds import KINDS, Action
from fraudjob.settings.base import Section
from fraudjob.settings.values import NonEmpty, Share, allowed_sql
from fraudjob.sql import parse_sql

CutoffRule = Literal[
    "ks", "budget", "approval", "profit", "cost", "precision", "fpr", "f1", "prevalence", "fixed"
]
ABSOLUTE_RULES = ("fixed", "profit")  # they name a probability, whatever share of rows it flags
LARGEST_MARGIN, LARGEST_LIFETIME_FACTOR = 2.0, 50.0
# Each bound is about 1.6 times the last, from a year's risk on a mortgage to a subprime loan's.
_BOUNDS = (0.0025, 0.005, 0.01, 0.016, 0.025, 0.04, 0.063, 0.1, 0.16, 0.25, 0.4, 1.0)
_TARGETS = {"cost": "review_cost", "fixed": "threshold"}
_LENDERS_WORDS = {word: action for action, word in KINDS["loans"].decisions.items()}


def _margin(given: object) -> object:
    if isinstance(given, str) and not re.fullmatch(r"[\d\s.,%-]*", given):
        return allowed_sql(given)
    if type(given) in (int, float) and 0 < cast(float, given) <= LARGEST_MARGIN:
        return given
    raise ValueError(
        "write a share of the amount, such as 0.2 for 20%, or SQL over a loan's columns"
    )


class Decision(Section):
    rule: CutoffRule = "ks"
    budget: Annotated[int, Field(ge=1)] = 100
    approval: Share = 0.8
    review_cost: PositiveFloat = 10.0
    precision: Share = 0.5
    fpr: Share = 0.01
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.5
    cap: Annotated[int, Field(ge=1)] | None = None
    cap_by: Literal["score", "expected_loss"] = "score"
    attacks: bool | None = None
    margin: Annotated[float | str, BeforeValidator(_margin)] | None = None
    loss_given_default: Share = 1.0
    lifetime_factor: Annotated[float, Field(ge=1, le=LARGEST_LIFETIME_FACTOR)] = 1.0
    refer_points: NonNegativeFloat = 0.0

    @property
    def margin_columns(self) -> list[str]:
        """The columns that give each loan a margin of its own, as they are written."""
        return parse_sql(self.margin).columns if isinstance(self.margin, str) else []

    def target_of(self, rule: str) -> object:
        """Return the settings that a cut-off rule aims at, if it has any."""
        if rule == "profit":
            return self.margin, self.loss_given_default, self.lifetime_factor
        return getattr(self, _TARGETS.get(rule, rule), None)

    def check_against(self, *, time: str | None, amount: str | None, rated: bool) -> None:
        """Raise ValueError if these settings need a column, or a kind, that the job lacks."""
        if not rated and (self.rule == "profit" or self.margin or self.refer_points):
            raise ValueError(
                '"profit", margin and refer_points under [decision] need kind = "loans"'
            )
        if self.rule == "profit" and self.margin is None:
            raise ValueError(
                'decision.rule = "profit" needs decision.margin: the share of its amount that a '
                "good loan earns over its life, such as 0.2"
            )
        if self.rule == "cost" and not amount:
            raise ValueError('decision.rule = "cost" needs columns.amount')
        if self.cap_by == "expected_loss" and not amount:
            raise ValueError('decision.cap_by = "expected_loss" needs columns.amount')
        if self.rule == "budget" and not time:
            raise ValueError('decision.rule = "budget" counts by day, so it needs columns.time')
        if self.cap and not time:
            raise ValueError("decision.cap counts by day, so it needs columns.time")
        if self.attacks and not time:
            raise ValueError("decision.attacks counts by the hour, so it needs columns.time")


class Points(Section):
    """The scale: `base` points at `odds` good loans to one bad, and `double` more at twice that."""

    base: Annotated[int, Field(ge=0, le=100_000)] = 600
    odds: Annotated[float, Field(gt=0, le=1e6)] = 50.0
    double: Annotated[float, Field(ge=1, le=10_000)] = 20.0
    # The master scale: each rating, with the score that its loans lie under.
    ratings: dict[Annotated[str, Field(pattern=r"^\w[\w .+-]{0,19}$")], Share] = {
        f"R{number}": bound for number, bound in enumerate(_BOUNDS, 1)
    }

    @field_validator("ratings")
    @classmethod
    def _covers_every_score(cls, ratings: dict[str, float]) -> dict[str, float]:
        bounds = list(ratings.values())
        if not 2 <= len(bounds) <= 30 or bounds != sorted({*bounds}) or bounds[-1] != 1:
            raise ValueError(
                "list 2 to 30 ratings from the safest, each with a higher bound than the one "
                "before, and the last with 1, such as { A = 0.02, B = 0.1, C = 1 }"
            )
        return ratings


def _action(word: object) -> object:
    return _LENDERS_WORDS.get(word, word) if isinstance(word, str) else word


class Rule(Section):
    """One of [[rules]]. With both `when` and `list`, a row must meet both."""

    name: Annotated[str, Field(pattern=r"^\w[^\x00-\x1f]{0,79}$")]
    when: Annotated[str, AfterValidator(allowed_sql)] | None = None
    list: NonEmpty | None = None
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
        if self.name.startswith(ATTACK_RULE):
            raise ValueError(
                f'score files use names that start with "{ATTACK_RULE}" for the attacks that a run '
                "finds; give the rule another name"
            )
        return self

    @property
    def names(self) -> tuple[str, ...]:
        """The columns and features that it names, as they are written."""
        return (*(parse_sql(self.when).columns if self.when else ()), *filter(None, [self.column]))

    def has_ended(self, now: datetime | None) -> bool:
        """Return whether its last day lies before this local time, or else before today."""
        return bool(self.until and self.until < (now or datetime.now()).date())
