"""Propose a lender's cut-off, and say what it assumes."""

import math
import re
from datetime import timedelta
from typing import cast

import numpy as np
import polars as pl

from fraudjob.columns import LABEL, REPORTED, TIME
from fraudjob.commands.init.draft import Draft
from fraudjob.commands.init.history import History
from fraudjob.intake import Schema
from fraudjob.intake.trade_words import GROUPS, trade_words
from fraudjob.policy.profit import break_even
from fraudjob.settings import Decision
from fraudjob.settings.policy import LARGEST_LIFETIME_FACTOR, LARGEST_MARGIN
from fraudjob.sql import parse_sql
from fraudjob.wording import percent

_LOSS_GIVEN_DEFAULT = 0.45
_COSTS = 3  # of funding and servicing, in percent of the balance a year
_LOSS_SHARE = 1 / 3  # of what the good loans earn, that the bad ones lose in a book priced for risk
_STEP, _LEAST_BAD = timedelta(days=30), 20
_HIGHEST_RATE = 100  # above this, "interest" is an amount
_PER_YEAR = {"day": 365, "week": 52, "month": 12, "year": 1}
_MOST_YEARS, _MOST_MONTHS = 7, 120  # a usual term above these is in months, or in days


def propose_cutoff(
    draft: Draft, history: History, sample: pl.DataFrame, schema: Schema, mature: pl.DataFrame
) -> None:
    """Put the profit rule in a lender's draft, unless no outcomes are known to price a loan by."""
    settings, bad = draft.settings(), int(mature[LABEL].sum())
    if not settings.traits.rated or not 0 < bad < len(mature):
        return
    rate, factor = bad / len(mature), _lifetime_factor(history, settings.labels.horizon)
    decision = Decision(loss_given_default=_LOSS_GIVEN_DEFAULT, lifetime_factor=factor)
    margin, usual, why = _margin(
        sample.drop(draft.columns.get("ignore", ())), schema, decision, rate
    )
    draft.decision = decision.model_dump(exclude_defaults=True)
    draft.decision |= {"rule": "profit", "margin": margin}
    if isinstance(margin, str):
        score = "Training finds that score from the margins of the loans near it"
    else:
        score = f"That is from a score of about {percent(break_even(decision, margin, rate))}"
    draft.messages += [
        f"Cut-off: decline a loan that is expected to lose money. {score}; the bad rate is "
        f"{percent(rate)}. Put your own figures under [decision]:",
        f"  margin: assumed that the median good loan earns {percent(usual)} of its amount, {why}.",
        f"  loss_given_default: assumed that a bad loan loses {percent(_LOSS_GIVEN_DEFAULT)}.",
    ]
    if settings.labels.horizon:
        draft.messages.append(
            f"  lifetime_factor: {factor:g} loans go bad in all for each one within the horizon, "
            "as far as this book's oldest loans show."
        )


def _margin(
    rows: pl.DataFrame, schema: Schema, decision: Decision, bad_rate: float
) -> tuple[float | str, float, str]:
    """Return the margin to propose, its median, and where it comes from."""
    why = "so that losses take a third of what this book's good loans earn"
    if by_loan := _from_prices(rows, schema):
        parsed = parse_sql(by_loan)
        usual = cast(float, parsed.evaluate(rows[name] for name in parsed.columns).median())
        # The lender did make these loans, so prices at which they lose money were misread.
        if usual <= LARGEST_MARGIN and break_even(decision, usual, bad_rate) > bad_rate:
            costs = f"less {_COSTS}% a year for funding and servicing"
            return by_loan, usual, f"from its own rate and term, {costs}: {by_loan}"
        why += f" ({by_loan} gives {percent(usual)}, which does not fit its bad rate)"
    in_all = min(bad_rate * decision.lifetime_factor, 0.5)
    flat = float(f"{decision.loss_given_default * in_all / (1 - in_all) / _LOSS_SHARE:.2g}")
    return flat, flat, why


def _lifetime_factor(history: History, horizon: timedelta | None) -> float:
    """Return how many loans go bad in all, for each one that does so within the horizon.

    This is the chain ladder: each month's growth in defaults is taken from the loans that are old
    enough to show it, so neither young loans nor one bad vintage distort it.
    """
    bad = history.positives
    if not (horizon and history.followed_to and REPORTED in bad and bad[REPORTED].count()):
        return 1.0
    seen_to = pl.max(REPORTED).clip(history.followed_to, history.clock)
    lag, age = (
        bad.drop_nulls(REPORTED)
        .select(
            (end - pl.col(TIME) - horizon).dt.total_days().alias(name) / _STEP.days
            for name, end in (("lag", pl.col(REPORTED)), ("age", seen_to))
        )
        .to_numpy()
        .T
    )
    factor = 1.0
    for month in range(math.floor(np.nanmax(age))):
        lags = lag[age >= month + 1]
        if (so_far := (lags <= month).sum()) < _LEAST_BAD:
            break
        factor *= (lags <= month + 1).sum() / so_far
    return min(round(float(factor), 1), LARGEST_LIFETIME_FACTOR)


def _from_prices(rows: pl.DataFrame, schema: Schema) -> str | None:
    """Return a loan's margin in SQL, if one column is plainly its yearly rate and one its term."""
    rates, terms, price, length = [], [], GROUPS["price"], GROUPS["term"]
    for cells in rows.select(pl.selectors.float()):
        named, usual = trade_words(cells.name), cells.median()
        if cells.null_count() >= len(cells) / 2 or not isinstance(usual, float) or usual <= 0:
            continue
        if named & price and named <= price | GROUPS["of_price"] and usual < _HIGHEST_RATE:
            rates.append((cells.name, usual))
        elif named & length and named <= length | {"loan", "credit", "in", *_PER_YEAR}:
            terms.append((cells.name, usual))
    if len(rates) != 1 or len(terms) != 1:
        return None
    [(rate, usual_rate)], [(term, usual_term)] = rates, terms
    said = trade_words(f"{term} {schema[term].unit or ''}") & _PER_YEAR.keys()
    guess = "year" if usual_term <= _MOST_YEARS else "month" if usual_term <= _MOST_MONTHS else None
    if not (unit := min(said, default=guess)):
        return None
    in_percent = usual_rate > 1 or schema[rate].unit == "%"
    net = f"({_name(rate)} - {_COSTS}) / 100" if in_percent else f"({_name(rate)} - {_COSTS / 100})"
    # A loan that is paid down evenly has half of its amount out, on average.
    return f"{net} * {_name(term)} / {2 * _PER_YEAR[unit]}"


def _name(column: str) -> str:
    return column if re.fullmatch(r"[^\W\d]\w*", column) else '"' + column.replace('"', '""') + '"'
