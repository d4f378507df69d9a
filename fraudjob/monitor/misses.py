"""Find what the positives that passed have in common, beyond what all passed rows have."""

import math
from collections.abc import Iterator, Sequence

import polars as pl

from fraudjob.columns import FLAG, LABEL, TIME
from fraudjob.levels import LevelNamer
from fraudjob.monitor.results import design_effect
from fraudjob.settings import Settings
from fraudjob.summary.monitor import Misses, Trait
from fraudjob.times import local_time
from fraudjob.wording import number

_COMPARED_ROWS, _MOST_TRAITS = 20_000, 3
_LEAST_SHARE, _LEAST_LIFT, _FALSE_FINDS = 0.2, 2.0, 0.01
_QUANTILES = (0.01, 0.1, 0.25, 0.75, 0.9, 0.99)
_HOURS = 6  # in a part of the day


def passed_rows(rows: pl.DataFrame, entities: Sequence[str]) -> pl.DataFrame:
    """Return the misses among these mature rows, and a sample of the negatives that passed.

    Each entity gains a column that says whether a flagged positive has the same value.
    """
    caught, passed = rows.filter(FLAG, pl.col(LABEL) == 1), rows.filter(~pl.col(FLAG))
    negatives = passed.filter(pl.col(LABEL) == 0)
    sample = negatives.sample(min(negatives.height, _COMPARED_ROWS), seed=0)
    return pl.concat([passed.filter(pl.col(LABEL) == 1), sample]).with_columns(
        pl.col(name).is_in(caught[name].implode()).alias(_caught(name)) for name in entities
    )


def _caught(entity: str) -> str:
    return f"__caught {entity}"


def describe_misses(
    rows: pl.DataFrame, columns: Sequence[str], settings: Settings, namer: LevelNamer
) -> Misses | None:
    """Return the traits that set the misses of `passed_rows` apart, at most one for each column.

    A trait must be common among the misses, far rarer among the other rows, and beyond chance
    given how many were tried and that misses cluster on entities.
    """
    from scipy.special import rel_entr

    missed = rows[LABEL] == 1
    if not missed.any() or missed.all():
        return None
    count, others = int(missed.sum()), int((~missed).sum())
    tried = list(_traits(rows, columns, settings, namer))
    needed = math.log(max(len(tried), 1) / _FALSE_FINDS) * design_effect(rows, settings) / count
    best: dict[str, tuple[float, Trait]] = {}
    for column, text, has in tried:
        share = float(has.filter(missed).sum()) / count
        usual = float(has.filter(~missed).sum()) / others
        base = (usual * others + 1) / (others + 2)
        # By Chernoff's bound, chance gives such a share with at most exp(-count * divergence).
        divergence = float(rel_entr(share, base) + rel_entr(1 - share, 1 - base))
        stronger = divergence > (best[column][0] if column in best else needed)
        if stronger and share >= max(_LEAST_SHARE, _LEAST_LIFT * base):
            best[column] = divergence, Trait(text=text, share=share, usual=usual)
    ranked = sorted(best.values(), key=lambda each: -each[0])[:_MOST_TRAITS]
    spread = {
        name: rows[name].filter(missed).drop_nulls().n_unique()
        for name in settings.columns.entities
    }
    return Misses(rows=count, entities=spread, traits=[trait for _, trait in ranked])


def _traits(
    rows: pl.DataFrame, columns: Sequence[str], settings: Settings, namer: LevelNamer
) -> Iterator[tuple[str, str, pl.Series]]:
    """Yield each candidate's column, its words, and which rows have it."""
    for name in settings.columns.entities:
        text = f"the same {name} as a {settings.traits.positive} that was caught"
        yield name, text, rows[_caught(name)]
    if TIME in rows:
        hour = rows.select(local_time(settings.timezone).dt.hour().cast(pl.Int32)).to_series()
        for start in range(0, 24, 2):
            text = f"made between {start:02}:00 and {(start + _HOURS) % 24:02}:00"
            yield TIME, text, (hour - start) % 24 < _HOURS
    for name in columns:
        cells = rows[name]
        yield name, f"{name} is blank", cells.is_null()
        if cells.dtype.is_numeric() and cells.count():
            usual = cells.cast(pl.Float64).filter(rows[LABEL] == 0)
            edges = pl.Series([usual.quantile(at) for at in _QUANTILES], dtype=pl.Float64)
            for edge in edges.drop_nulls().round_sig_figs(2).unique(maintain_order=True):
                yield name, f"{name} is over {number(edge)}", cells > edge
                yield name, f"{name} is under {number(edge)}", cells < edge
        elif not cells.dtype.is_temporal():
            levels = cells.cast(pl.String)
            for level, shown in namer.names(levels, rows).items():
                yield name, f"{name} is {shown}", levels == level
