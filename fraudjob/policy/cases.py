"""Group flagged rows into cases.

A case is one holder (a customer or card), or one scarce value or attack with the holders that used
it. Cases are never merged any further, so a chain of shared values cannot join up the queue.
"""

from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from fraudjob.columns import ATTACK, CASE, FLAG, ROW, TIME
from fraudjob.personal import stands_for_people
from fraudjob.policy.decision import PRIORITY

SHARED = "__shared"  # String: the entity whose value the case's rows share, if they share one
_JUDGED_ON = timedelta(days=7)  # before the first flagged row
_BUSY_HOLDER = 20  # unflagged rows a day: more is a placeholder such as "guest", or a business
_PERSONAL = 3  # holders of a typical value, in a column such as a device or a mail address
_BUSY_PERSONAL = 20  # unflagged holders of one value in such a column
_SAMPLED_ROWS = 500
_HOLDER, _GROUP = "__holder", "__group"


def one_case_a_row(flagged: pl.DataFrame) -> pl.DataFrame:
    """Add CASE and a blank SHARED to rows with ROW, PRIORITY and ATTACK. Only attacks join rows."""
    own = pl.col(ROW).cast(pl.String).alias(_GROUP)
    return _ranked(flagged.with_columns(own, pl.lit(None, pl.String).alias(SHARED)))


def group_into_cases(
    flagged: pl.DataFrame, recent: pl.DataFrame, entities: Sequence[str]
) -> pl.DataFrame:
    """Add CASE, by attacks first and then by the sum of PRIORITY, and SHARED to flagged rows.

    Both frames have ROW, TIME and the entities. `flagged` also has PRIORITY and ATTACK. `recent`
    has FLAG, and holds the flagged rows and those around them, which tell which values are busy.
    """
    days = _JUDGED_ON.days
    if (first := flagged.select(pl.min(TIME)).item()) is not None:
        last = flagged.select(pl.max(TIME)).item()
        recent = recent.filter(pl.col(TIME).is_between(first - _JUDGED_ON, last + timedelta(1)))
        days += (last - first).days
    holder = _holder_column(recent, entities)
    busy = _busy_holders(flagged, recent, holder, days)
    # A row with no usable holder stands for a holder of its own.
    known = pl.when(~pl.col(holder).is_in(busy.implode())).then(pl.col(holder).hash())
    who = known.fill_null(pl.col(ROW).hash(1)).alias(_HOLDER)
    rows = flagged.with_columns(who)
    # The holder's other flagged rows follow it into its first attack.
    rows = rows.with_columns(pl.coalesce(ATTACK, pl.min(ATTACK).over(_HOLDER)).alias(ATTACK))
    free, others = rows.filter(pl.col(ATTACK).is_null()), [e for e in entities if e != holder]
    shared = _join_holders([_scarce_values(free, recent, key, who) for key in others], others)
    rows = rows.join(shared, _HOLDER, "left", maintain_order="left")
    own = pl.when(known.is_not_null()).then(pl.lit(holder))
    rows = rows.with_columns(
        pl.coalesce(pl.format("value {}", _GROUP), pl.format("holder {}", _HOLDER)).alias(_GROUP),
        pl.coalesce(SHARED, own).alias(SHARED),
    )
    return _ranked(rows.drop(_HOLDER))


def _holder_column(recent: pl.DataFrame, entities: Sequence[str]) -> str:
    """Return the entity that stands for people, or else the one with the most values.

    Of a customer and a card it takes the one with fewer values, which contains the other.
    """
    people = [name for name in entities if stands_for_people(name)]
    if len(choice := people or entities) == 1:
        return choice[0]
    sample = recent.select(choice).tail(100_000)
    spread = {each.name: each.n_unique() / max(each.count(), 1) for each in sample}
    return (min if people else max)(spread, key=spread.__getitem__)


def _busy_holders(flagged: pl.DataFrame, recent: pl.DataFrame, holder: str, days: int) -> pl.Series:
    own = recent.lazy().filter(pl.col(holder).is_in(flagged[holder].implode()))
    busy = (~pl.col(FLAG)).sum() > pl.sum(FLAG).clip(_BUSY_HOLDER * days)
    return own.group_by(holder).having(busy).agg().collect()[holder]


def _scarce_values(
    flagged: pl.DataFrame, recent: pl.DataFrame, key: str, who: pl.Expr
) -> pl.DataFrame:
    """Return the flagged holders and the PRIORITY of each scarce value that several of them share.

    A value is scarce if at least half of its recent holders were flagged on it. In a column whose
    values are personal, it is enough that few were not.
    """
    shared = (
        flagged.drop_nulls(key)
        .group_by(key, maintain_order=True)
        .agg(pl.col(_HOLDER).unique(maintain_order=True), pl.sum(PRIORITY))
        .filter(pl.col(_HOLDER).list.len() > 1)
    )
    if shared.is_empty():
        return shared.drop(key)
    sampled = recent[key].gather_every(max(1, recent.height // _SAMPLED_ROWS)).drop_nulls()
    use = (
        recent.lazy()
        .filter(pl.col(key).is_in(pl.concat([shared[key], sampled]).implode()))
        .group_by(key, who)
        .agg(pl.any(FLAG))
        .group_by(key)
        .agg(pl.len().alias("__all"), (~pl.col(FLAG)).sum().alias("__passed"))
        .collect()
    )
    typical = sampled.to_frame().join(use, key).select(pl.median("__all")).item() or 0
    allowed = pl.max_horizontal(pl.col("__all") // 2, _BUSY_PERSONAL * (typical <= _PERSONAL))
    scarce = use.filter(pl.col("__passed") <= allowed)
    return shared.join(scarce, key, "semi", maintain_order="left").drop(key)


def _join_holders(values: Sequence[pl.DataFrame], keys: Sequence[str]) -> pl.DataFrame:
    """Give each holder to one of its scarce values. The most widely shared value chooses first."""
    found = [
        (holders, priority, key)
        for key, each in zip(keys, values, strict=True)
        for holders, priority in each.rows()
    ]
    found.sort(key=lambda value: (len(value[0]), value[1]), reverse=True)
    taken: dict[int, tuple[int, int, str]] = {}
    for number, (holders, _, key) in enumerate(found):
        if len(free := [each for each in holders if each not in taken]) > 1:
            taken |= {each: (each, number, key) for each in free}
    schema = {_HOLDER: pl.UInt64, _GROUP: pl.Int64, SHARED: pl.String}
    return pl.DataFrame([*taken.values()], schema, orient="row")


def _ranked(rows: pl.DataFrame) -> pl.DataFrame:
    """Replace _GROUP with CASE, once each attack has taken its rows. Ties keep the rows' order."""
    rows = rows.with_columns(
        pl.coalesce(pl.format("attack {}", ATTACK), _GROUP).alias(_GROUP),
        pl.when(pl.col(ATTACK).is_null()).then(SHARED).alias(SHARED),
    )
    # Attacks come first: the model has not seen their like, so their scores say little.
    urgency = pl.col(ATTACK).is_not_null().any(), pl.sum(PRIORITY)
    groups = rows.group_by(_GROUP, maintain_order=True).agg(*urgency)
    ranks = groups.sort(ATTACK, PRIORITY, descending=True, maintain_order=True)
    ranks = ranks.select(_GROUP).with_row_index(CASE, 1)
    return rows.join(ranks, _GROUP, "left", maintain_order="left").drop(_GROUP)
