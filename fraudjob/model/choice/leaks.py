"""Find the columns that must not be features, each with its reason: the leak guard."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import timedelta

import numpy as np
import polars as pl

from fraudjob import metrics
from fraudjob.columns import LABEL, TIME, WEIGHT, ColumnType
from fraudjob.features.encoding import Matrix, fit_encode
from fraudjob.features.family import Available, Rows
from fraudjob.features.own_columns import offered_columns
from fraudjob.features.registry import compute, propose
from fraudjob.kinds import JobKind
from fraudjob.model.choice.joint_leaks import drop_joint_leaks, stands_alone
from fraudjob.model.choice.payment_leaks import drop_payment_records, too_certain
from fraudjob.model.choice.quick_fit import QuickFits
from fraudjob.settings import Settings
from fraudjob.store.records.card import LeftOut
from fraudjob.store.records.schema import Schema
from fraudjob.store.records.spec import Feature

_PURE, _LEAST_PURE_ROWS = 0.97, 15
_PREDICTIVE_KS = 0.4  # between the classes
_SHIFTED_KS = 0.5  # between the history and the waiting rows
LATER_SHARE = 0.02
_LEAST_EXPECTED = 10  # filled cells among the waiting rows, before finding none means anything
_BEFORE_A_PAYMENT = timedelta(days=25)


def find_leaks(
    rows: pl.DataFrame,
    schema: Schema,
    settings: Settings,
    *,
    rewritten: Mapping[str, str] | None = None,
    dated: Collection[str] = (),
) -> list[LeftOut]:
    """Return the columns to leave out: leaks, and those that are empty, constant, ids or time.

    `rows` has LABEL, which is null on the rows that wait to be scored, and perhaps WEIGHT.
    `rewritten` has the columns that change between exports, each with its reason. Those in `dated`
    sum up rows from before the event, so their shape is not held against them.
    """
    present = set(rows.columns)
    types = {name: field.type for name, field in schema.items() if name in present}
    known, waiting = rows.filter(pl.col(LABEL).is_not_null()), rows.filter(pl.col(LABEL).is_null())
    if WEIGHT not in rows.columns:
        known = known.with_columns(pl.lit(1.0).alias(WEIGHT))
    left = {each.column: each for each in _unusable(known, waiting, types, settings)}
    # What a transaction or loan is worth is known from its start, however telling it is.
    trusted = {*settings.columns.trust, settings.columns.amount}

    def remaining() -> list[Feature]:
        own = propose(Available(types, settings), ["value", "age"])
        return sorted((f for f in own if f.columns[0] not in left), key=lambda f: f.columns)

    def mark_leak(column: str, reason: str | None) -> None:
        if reason and column not in trusted:
            left[column] = LeftOut(column=column, kind="leak", reason=reason)

    for feature in remaining():
        column = feature.columns[0]
        reason = _dated_after_event(rows, feature) or _empty_on_new_rows(known, waiting, column)
        if settings.traits.by_vintage and not reason:
            reason = (rewritten or {}).get(column) or _empty_on_new_loans(known, waiting, column)
        mark_leak(column, reason)
    y, features = known[LABEL].to_numpy(), remaining()
    if not features or np.bincount(y, minlength=2).min() < _LEAST_PURE_ROWS:
        return list(left.values())

    x, _ = fit_encode(compute(Rows(known, None, settings.timezone), features), features, y, 0)
    names = [each.columns[0] for each in features]
    amounts = [
        at
        for at, name in enumerate(names)
        if settings.traits.by_vintage and types[name] == "number" and name not in {*trusted, *dated}
    ]
    for at, feature in enumerate(features):
        column = feature.columns[0]
        if not feature.encoding and column not in trusted and _grows_with_time(x[:, at], known):
            reason = "it merely grows with time, so later rows lie outside all that was learnt"
            left[column] = LeftOut(column=column, kind="time", reason=reason)
        else:
            ks = _single_column_ks(x[:, at], y)
            if at in amounts:
                mark_leak(column, too_certain(x[:, at], y))
            if settings.traits.by_vintage and ks > _PREDICTIVE_KS:
                mark_leak(column, _differs_on_new_rows(known[column], waiting[column]))
            mark_leak(column, _set_only_on_positives(known, column))
            if ks > settings.traits.leak_ks_alone:
                mark_leak(column, f"alone it gives the label away (KS {ks:.2f})")
    kept = [at for at, name in enumerate(names) if name not in left]
    removable = [at for at in kept if names[at] not in trusted]
    together = _leaks_together(QuickFits(x, y), kept, removable, amounts, settings.traits)
    for at, reason in together.items():
        mark_leak(names[at], reason)
    return list(left.values())


def _leaks_together(
    fits: QuickFits, kept: list[int], removable: list[int], amounts: list[int], kind: JobKind
) -> dict[int, str]:
    """Return the columns that leak only beside others, by their positions, with the reasons."""
    joint = dict(drop_joint_leaks(fits, kept, removable, kind))
    rest = [at for at in kept if at not in joint]
    found = joint | dict(drop_payment_records(fits, rest, amounts))
    # A bureau score may have gone only because it was in the company of leaks.
    for at in joint:
        rest = [each for each in kept if each not in found]
        strong = stands_alone(fits, rest, at, kind)
        if strong and not any(drop_payment_records(fits, [*rest, at], [at])):
            del found[at]
    return found


def trust_line(column: str, trusted: Sequence[str]) -> str:
    """Return the line of fraudjob.toml that keeps a column, beside those already trusted."""
    return f"trust = {json.dumps([*trusted, column], ensure_ascii=False)}"


def _unusable(
    known: pl.DataFrame, waiting: pl.DataFrame, types: Mapping[str, ColumnType], settings: Settings
) -> Iterator[LeftOut]:
    for name in offered_columns(types, settings):
        later = " in the rows learnt from, though later rows have"
        if known[name].null_count() == known.height:
            reason = "it has no values" + f"{later} some" * bool(waiting[name].count())
            yield LeftOut(column=name, kind="empty", reason=reason)
        elif types[name] == "text":
            yield LeftOut(column=name, kind="identifier", reason="it is an identifier or free text")
        elif known[name].n_unique() == 1:
            varies = (waiting[name] != known[name][0]).any()
            reason = "it has only one value" + f"{later} others" * varies
            yield LeftOut(column=name, kind="constant", reason=reason)
        elif types[name] == "date" and not settings.columns.time:
            reason = "it is a date, and without columns.time there is no event to give it an age"
            yield LeftOut(column=name, kind="time", reason=reason)


def _dated_after_event(rows: pl.DataFrame, feature: Feature) -> str | None:
    """Return a reason if a date column is often later than the event."""
    if feature.family != "age":
        return None
    ahead = pl.col(feature.columns[0]) > pl.col(TIME) + timedelta(days=1)
    share = rows.select(ahead.mean()).item() or 0
    return f"{share:.0%} of its dates are later than the event" if share > LATER_SHARE else None


def _filled(values: pl.Series, default: object) -> pl.Series:
    """Mark the cells that are neither blank, zero nor `default`."""
    filled = values.is_not_null() & values.ne_missing(default)
    return filled & values.ne_missing(0) if values.dtype.is_numeric() else filled


def _majority_value(values: pl.Series) -> object:
    """Return the value that over half of the rows have, or None."""
    counts = values.rename("value").value_counts(sort=True)
    return counts[0, 0] if counts[0, 1] > len(values) / 2 else None


def _often_empty_for_a_day(history: pl.DataFrame, filled: pl.Series) -> bool:
    """Return whether the column is empty on many days of the history, as a weekend flag is."""
    if TIME not in history.columns:
        return False
    days = history.select(pl.col(TIME).dt.date(), filled=filled).group_by(TIME)
    counts = days.agg(pl.sum("filled"), expected=pl.len() * filled.mean())
    telling = counts.filter(pl.col("expected") >= _LEAST_EXPECTED / 2)
    return (telling.select((pl.col("filled") == 0).mean()).item() or 0) > 0.25


def _empty_on_new_loans(history: pl.DataFrame, new: pl.DataFrame, column: str) -> str | None:
    """Return a reason if a column is filled in history, but not on loans with no payment due yet.

    Most of a live book's waiting loans are months old, and have their payments and fees already.
    """
    if TIME not in new.columns:
        return None
    newest = new.filter(pl.col(TIME) > pl.max(TIME) - _BEFORE_A_PAYMENT)
    return _empty_on_new_rows(history, newest, column, "newest loans")


def _empty_on_new_rows(
    history: pl.DataFrame, new: pl.DataFrame, column: str, called: str = "rows waiting to be scored"
) -> str | None:
    """Return a reason if a column is filled in history, but hardly ever on new rows."""
    known, waiting = history[column], new[column]
    if not len(waiting):
        return None
    # Once by blanks alone, for a flag that is nearly always "no" in history and blank when new.
    for default in (None, _majority_value(known)):
        share = int(_filled(known, default).sum()) / len(known)
        found = int(_filled(waiting, default).sum())
        expected = share * len(waiting)
        if expected >= _LEAST_EXPECTED and found <= 0.03 * expected:
            if _often_empty_for_a_day(history, _filled(known, default)):
                continue
            return (
                f"it is filled on {share:.1%} of the history, but on {found:,} of the "
                f"{len(waiting):,} {called}"
            )
    return None


def _grows_with_time(values: Matrix, known: pl.DataFrame) -> bool:
    """Return whether the values follow time, or the row order if there is no time, by rank."""
    column = pl.Series(values).fill_nan(None)
    timed = TIME in known.columns and known[TIME].n_unique() > 1
    if column.n_unique() < (4 if timed else len(column) / 2):
        return False
    clock = known[TIME].to_physical() if timed else pl.int_range(len(column), eager=True)
    pair = pl.DataFrame({"value": column, "clock": clock}).drop_nulls()
    together = pair.select(pl.corr("value", "clock", method="spearman")).item()
    return pair.height > len(column) / 2 and abs(np.nan_to_num(together or 0)) > 0.95


def _differs_on_new_rows(known: pl.Series, waiting: pl.Series) -> str | None:
    """Return a reason if a number is distributed quite differently on new rows.

    A balance is an example: it reveals an old loan's outcome, and says nothing of a new one's.
    """
    if not known.dtype.is_numeric() or waiting.count() < _LEAST_PURE_ROWS:
        return None
    distance = metrics.ks_distance(known.drop_nulls(), waiting.drop_nulls()) or 0
    if distance <= _SHIFTED_KS:
        return None
    return f"it foretells the label in history, and is unlike that on new rows (KS {distance:.2f})"


def _single_column_ks(values: Matrix, y: np.ndarray) -> float:
    """Return one column's KS between the classes, with blanks at whichever end gives more."""
    ends = (-3.4e38, 3.4e38) if np.isnan(values).any() else (0,)
    return max(metrics.ranking(y, np.nan_to_num(values, nan=end)).ks or 0 for end in ends)


def _set_only_on_positives(known: pl.DataFrame, column: str) -> str | None:
    """Return a reason if a column departs from its usual value almost only on positives."""
    known = known[[column, LABEL, WEIGHT]]
    usual = _majority_value(known[column].filter(known[LABEL] == 0))
    filled = known.filter(known[column].ne_missing(usual) & known[column].is_not_null())
    if filled.height < _LEAST_PURE_ROWS:
        return None
    rate = np.average(filled[LABEL].to_numpy(), weights=filled[WEIGHT].to_numpy())
    if rate < _PURE or filled.height > 0.9 * known.height:
        return None
    return f"{rate:.0%} of the rows where it departs from its usual value are positive"
