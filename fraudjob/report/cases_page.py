"""The page of a run's cases. Unlike the other pages, it shows customers' rows."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import polars as pl

from fraudjob.columns import ATTACK, CASE, FLAG, ID, KNOWN_POSITIVE, LABEL, LAST_VERDICT, ROW, TIME
from fraudjob.model.reasons import REASONS
from fraudjob.policy.cases import SHARED
from fraudjob.policy.decision import PRIORITY
from fraudjob.privacy import mask_secrets
from fraudjob.report.rendering import render
from fraudjob.settings import Settings
from fraudjob.store.records.attacks import Attack
from fraudjob.terms import WORDS
from fraudjob.times import local_time

MOST_CASES = 5000
_MOST_ROWS = 25  # of one case
_MOST_MARKS, _MOST_LATER = 60, 5  # on one timeline; of those, after the case
_MOST_TIMELINES, _MOST_LINKS, _MOST_LINKED_CASES, _MOST_LATEST = 3, 4, 5, 3
_WIDTH, _HEIGHT = 600, 40
_VALUE, _AMOUNT, _END, _AT, _OWN = "__value", "__amount", "__end", "__at", "__own"
_ByCase = defaultdict[int, list[dict[str, Any]]]


def render_cases(
    run: str,
    settings: Settings,
    sheet: pl.DataFrame,
    rows: pl.DataFrame,
    recent: pl.DataFrame | None,
    period: timedelta,
    attacks: Sequence[Attack] = (),
) -> str:
    """Render cases.html, with the first `MOST_CASES` cases.

    `sheet` has the flagged rows as the queue does. `rows` has the same rows' stored columns, with
    CASE, SHARED and PRIORITY. Timelines show the `recent` rows of the `period` before each case.
    """
    roles = settings.columns
    amount = (pl.col(roles.amount) if roles.amount else pl.lit(None, pl.Float64)).alias(_AMOUNT)
    rows = rows.with_columns(amount).sort(CASE, maintain_order=True)
    shown = rows.filter(pl.col(CASE) <= MOST_CASES)
    timelines, links = _ByCase(list), _ByCase(list)
    if recent is not None and roles.time:
        confirmed = pl.col(LAST_VERDICT).eq_missing("fraud") & pl.col(LABEL).ne_missing(0)
        recent = recent.with_columns(pl.col(KNOWN_POSITIVE) | confirmed)
        for key in roles.entities[:_MOST_TIMELINES]:
            past = recent.select(ROW, TIME, FLAG, KNOWN_POSITIVE, amount, pl.col(key).alias(_VALUE))
            _add(timelines, _timelines(shown, past, key, period, settings.timezone), key)
    for key in roles.entities:
        _add(links, _links(shown, key), key)
    return render(
        "report/cases.html",
        run=run,
        name=settings.name,
        words=WORDS[settings.kind],
        roles=roles,
        verdicts_to=mask_secrets(settings.source.verdicts or ""),
        total=rows.select(cases=pl.col(CASE).n_unique(), rows=pl.len(), loss=pl.sum(PRIORITY)).row(
            0, named=True
        ),
        cases=_cases(shown, sheet, settings).to_dicts(),
        attacks={each.number: each for each in attacks},
        timelines=timelines,
        links=links,
        days=period.days,
        size=(_WIDTH, _HEIGHT),
    )


def _add(found: _ByCase, rows: pl.DataFrame, key: str) -> None:
    for row in rows.with_columns(key=pl.lit(key)).iter_rows(named=True):
        found[row[CASE]].append(row)


def _cases(rows: pl.DataFrame, sheet: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Return each case's totals and subject, and its rows with the highest scores."""
    entities = settings.columns.entities
    # Rows that 0.1.0 scored, and did not get to report, have no decision or rule.
    decided = [pl.lit(None, pl.String).alias(n) for n in ("decision", "rule") if n not in sheet]
    reasons = pl.concat_list(pl.col(REASONS).cast(pl.String)).list.drop_nulls()
    told = pl.struct("score", "source_file", "source_row", "decision", "rule", reasons=reasons)
    issued = sheet.with_columns(decided).select(ROW, told.alias(_OWN))
    line = pl.struct(
        pl.col(_OWN).struct.unnest(),
        id=ID,
        time=local_time(settings.timezone),
        amount=_AMOUNT,
        keys=pl.concat_list(entities) if entities else pl.lit([], pl.List(pl.String)),
    )
    # An attack's subject is whatever most of its rows share.
    repeats = [pl.col(key).drop_nulls().unique_counts().max().fill_null(0) for key in entities]
    cases = (
        rows.join(issued, ROW, maintain_order="left")
        .with_columns(line.alias(_OWN))
        .group_by(CASE, maintain_order=True)
        .agg(
            size=pl.len(),
            amount=pl.sum(_AMOUNT),
            loss=pl.sum(PRIORITY),
            attack=pl.min(ATTACK),
            shared=pl.first(SHARED),
            rows=pl.col(_OWN).head(_MOST_ROWS),
            rule=pl.col(_OWN).struct["rule"].drop_nulls().first(),
            **{f"value {at}": _commonest(key) for at, key in enumerate(entities)},
            **{f"rows {at}": each for at, each in enumerate(repeats)},
        )
    )
    most_rows = pl.max_horizontal("^rows .+$", pl.col("size") // 2 + 1)
    subjects = [
        pl.when(
            (pl.col("shared") == key)
            | (pl.col("attack").is_not_null() & (pl.col(f"rows {at}") == most_rows))
        ).then(pl.lit(f"{key} ") + pl.col(f"value {at}"))
        for at, key in enumerate(entities)
    ]
    subject = pl.coalesce(*subjects, pl.lit(None, pl.String))
    return cases.with_columns(subject=subject, number=CASE).drop("^(value|rows) .+$")


def _commonest(key: str) -> pl.Expr:
    """Aggregate to a key's most frequent value; of several, the first."""
    values = pl.col(key).drop_nulls()
    return values.unique(maintain_order=True).get(
        values.unique_counts().arg_max(), null_on_oob=True
    )


def _timelines(
    rows: pl.DataFrame, past: pl.DataFrame, key: str, period: timedelta, timezone: str
) -> pl.DataFrame:
    """Return, for each case, the figures and the marks of its commonest value of a key."""
    chosen = rows.group_by(CASE).agg(_commonest(key).alias(_VALUE))
    lanes = rows.select(CASE, TIME, pl.col(key).alias(_VALUE)).join(chosen, [CASE, _VALUE])
    lanes = lanes.group_by(CASE, _VALUE).agg(pl.max(TIME).alias(_END))
    past = past.filter(pl.col(_VALUE).is_in(lanes[_VALUE].implode())).sort(TIME, ROW)
    past = past.with_row_index(_AT).with_columns(pl.int_range(pl.len()).over(_VALUE).alias("nth"))
    # Only the latest rows are joined, since a busy merchant may be in thousands of cases.
    ends = lanes.sort(_END).join_asof(
        past.select(_VALUE, TIME, "nth"),
        left_on=_END,
        right_on=TIME,
        by=_VALUE,
        check_sortedness=False,
    )
    last = pl.col("nth") + _MOST_LATER
    marks = (
        ends.drop_nulls()
        .select(CASE, _VALUE, _END, nth=pl.int_ranges((last - _MOST_MARKS + 1).clip(0), last + 1))
        .explode("nth")
        .join(past, [_VALUE, "nth"])
        .filter(pl.col(TIME).is_between(pl.col(_END) - period, pl.col(_END) + timedelta(days=1)))
        .join(rows.select(ROW, CASE, pl.lit(True).alias(_OWN)), [ROW, CASE], "left")
        .sort(CASE, _AT)
    )
    time, own, positive = pl.col(TIME), pl.col(_OWN).fill_null(False), pl.col(KNOWN_POSITIVE)
    x = (time - time.min().over(CASE)) / (time.max() - time.min()).over(CASE)
    size = pl.col(_AMOUNT).abs()
    y = (size / size.max().over(CASE)).fill_nan(0).fill_null(1)
    mark = pl.format(
        "M{} {}v-{}",
        (x.fill_nan(1).fill_null(1) * (_WIDTH - 8) + 4).cast(pl.Int32),
        pl.lit(_HEIGHT),
        (y * (_HEIGHT - 4) + 4).cast(pl.Int32),
    )
    local, marked = local_time(timezone), pl.col("mark")
    return (
        marks.with_columns(mark=mark, local=local)
        .group_by(CASE)
        .agg(
            value=pl.first(_VALUE),
            start=pl.first("local"),
            end=pl.last("local"),
            cut=(pl.min("nth") > 0) & (pl.len() >= _MOST_MARKS - _MOST_LATER),
            others=(~own).sum(),
            usual=pl.col(_AMOUNT).filter(~own).median(),
            positives=(positive & ~own).sum(),
            flagged=(pl.col(FLAG) & ~own).sum(),
            latest=pl.struct(time="local", amount=_AMOUNT)
            .filter(~own)
            .tail(_MOST_LATEST)
            .reverse(),
            passed_marks=marked.filter(~own & ~positive & ~pl.col(FLAG)).str.join(),
            flagged_marks=marked.filter(~own & ~positive & pl.col(FLAG)).str.join(),
            positive_marks=marked.filter(~own & positive).str.join(),
            own_marks=marked.filter(own).str.join(),
        )
    )


def _links(rows: pl.DataFrame, key: str) -> pl.DataFrame:
    """Return each case's values of a key that other cases have too, the least common first."""
    pairs = rows.select(CASE, pl.col(key).alias(_VALUE)).drop_nulls().unique(maintain_order=True)
    values = pairs.group_by(_VALUE).agg(
        cases=pl.col(CASE).head(_MOST_LINKED_CASES + 1), others=pl.len() - 1
    )
    return (
        pairs.join(values.filter(pl.col("others") > 0), _VALUE, maintain_order="left")
        .sort("others", maintain_order=True)
        .filter(pl.int_range(pl.len()).over(CASE) < _MOST_LINKS)
        .with_columns(
            pl.col("cases").list.set_difference(pl.concat_list(CASE)).list.sort(), value=_VALUE
        )
    )
