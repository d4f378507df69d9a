"""What the rules did, what results were worth, and how a waiting model compares."""

from datetime import date

from fraudjob.findings import Masked
from fraudjob.record import Estimate, Record, Span
from fraudjob.store.records.card import HeadToHead, RowSet
from fraudjob.store.records.lending import Migration


class Money(Record):
    """Results in the amount's unit."""

    caught: float
    missed: float
    reviews: float  # how many
    review_cost: float  # of them all
    net: float  # caught, less the cost of reviews


class RuleOutcome(Record):
    """How the mature rows that a rule decided turned out."""

    decided: RowSet
    precision: Estimate | None  # their share of positives
    # Those that the model alone would have treated otherwise. None if no row has a score.
    changed: RowSet | None


class RuleResults(Record):
    """One rule's figures. It matches rows, and hits those that no earlier rule has decided."""

    name: Masked
    action: str  # in the words of the score files
    flags: bool
    until: date | None = None
    ended: bool = False
    reads_score: bool = False
    matches: int = 0
    hits: int = 0
    mature: RuleOutcome | None = None


class RuleTrial(Record):
    """The result of `fraudjob rules`: rules replayed on the mature history."""

    history: Span
    scored: Span | None  # the part of it that has scores from a model that had not seen it
    rules: list[RuleResults]


class Shadow(Record):
    """A model that waits for sign-off, beside the champion."""

    version: int
    champion: int
    command: str
    rows: int  # that both have decided
    newly_flagged: int
    no_longer_flagged: int
    migration: Migration | None = None  # of the same rows, for loans
    # On the mature rows that it, or a model that waited before it, scored in the shadow.
    matured: HeadToHead | None = None
    matured_versions: list[int] = []
