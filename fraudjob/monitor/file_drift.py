"""Measure drift between two whole tables, with no model to say which columns matter."""

import re
from collections.abc import Collection, Iterator, Mapping

import polars as pl

from fraudjob.columns import ColumnType
from fraudjob.findings import Finding, FindingKind, worst_first
from fraudjob.levels import WITHOUT_ENTITIES, LevelNamer
from fraudjob.metrics import ks_distance, wasserstein
from fraudjob.monitor.drift import LEAST_ROWS, check_drift, finite
from fraudjob.monitor.reference import build_reference, count
from fraudjob.privacy import mask
from fraudjob.store.records.monitoring import MonitoredFeature
from fraudjob.summary.monitor import ColumnDrift, Drift
from fraudjob.wording import listed

_NAMED_AS_ID = re.compile(r"(?i:(^|[\W_])id$)|[a-z](Id|ID)$")


def compare_tables(
    reference: pl.DataFrame,
    current: pl.DataFrame,
    types: Mapping[str, ColumnType],
    namer: LevelNamer = WITHOUT_ENTITIES,
) -> tuple[Drift, list[Finding]]:
    """Return the drift of each column that both tables have, and the findings, worst first."""
    in_both = {*reference.columns} & {*current.columns}  # `name in frame` lists all its columns
    shared = [name for name in reference.columns if name in in_both]
    skipped = dict.fromkeys(
        name
        for name in shared
        if name in namer.entities
        or _always_differs(reference[name], current[name], types.get(name))
    )
    then, now = (_comparable(frame, shared, skipped, types) for frame in (reference, current))
    watched = [MonitoredFeature(name=name, title=name, column=name) for name in shared]
    frozen = build_reference(then, watched, reference, namer)
    # Nothing but "filled" is left of a skipped column, and that names no one.
    bins = [
        each.replace(names=[*each.levels, *each.names[-3:]])
        if each.watched.name in skipped
        else each
        for each in frozen.bins
    ]
    drift, _ = check_drift(frozen.replace(bins=bins), count(frozen, now, current, namer))
    pairs = {mask(name): (then[name], now[name]) for name in shared}
    columns = [_with_exact_distances(each, *pairs[each.name]) for each in drift.columns]
    layout = _layout(reference, current, in_both)
    findings = worst_first([*layout, *_drifted(columns), *_notes(then, now, skipped)])
    rows = {"reference_rows": reference.height, "current_rows": current.height}
    return Drift(**rows, columns=columns), findings


def _always_differs(then: pl.Series, now: pl.Series, kind: ColumnType | None) -> bool:
    """Return whether the column differs between any two files, as ids, dates and counters do."""
    if kind in ("text", "date") or _NAMED_AS_ID.search(then.name):
        return True
    if kind != "number" or then.null_count() or now.null_count():
        return False
    counts_up = then.is_sorted() and now.is_sorted() and 0 <= now[0] - then[-1] < then[-1] - then[0]
    return bool(counts_up and (then % 1 == 0).all() and then.n_unique() > max(len(then) / 2, 20))


def _comparable(
    frame: pl.DataFrame,
    shared: list[str],
    skipped: Collection[str],
    types: Mapping[str, ColumnType],
) -> pl.DataFrame:
    def column(name: str) -> pl.Series:
        if name in skipped:
            return frame[name].is_not_null().replace_strict({True: "filled", False: None})
        return frame[name].cast(pl.Float64 if types.get(name) == "number" else pl.String)

    return pl.DataFrame({name: column(name) for name in shared})


def _with_exact_distances(drift: ColumnDrift, then: pl.Series, now: pl.Series) -> ColumnDrift:
    """Replace the binned KS and Wasserstein distances by exact ones."""
    if not then.dtype.is_numeric():
        return drift
    samples = then.to_numpy(), now.to_numpy()
    return drift.replace(ks=ks_distance(*samples), wasserstein=finite(wasserstein(*samples)))


def _layout(reference: pl.DataFrame, current: pl.DataFrame, in_both: set[str]) -> Iterator[Finding]:
    if gone := [name for name in reference.columns if name not in in_both]:
        message = f"Only the reference has {listed(gone, most=8)}."
        yield Finding(level="attention", kind="missing_column", message=message, column=gone[0])
    if new := [name for name in current.columns if name not in in_both]:
        message = f"Only the current file has {listed(new, most=8)}."
        yield Finding(level="info", kind="new_columns", message=message, column=new[0])
    if (rows := min(reference.height, current.height)) < LEAST_ROWS:
        message = f"Too few rows to judge: one file has {rows}, and {LEAST_ROWS} are needed."
        yield Finding(level="info", kind="too_few_rows", message=message)


def _drifted(columns: list[ColumnDrift]) -> Iterator[Finding]:
    for each in columns:
        if each.drifted:
            message = f'"{each.name}" has drifted (PSI {each.psi:.2f}, {each.size}). {each.note}'
            yield Finding(level="attention", kind="drift", message=message, column=each.name)
        elif each.new_levels:
            message = f'"{each.name}": {each.note}'
            yield Finding(level="info", kind="unseen", message=message, column=each.name)


def _notes(then: pl.DataFrame, now: pl.DataFrame, skipped: Collection[str]) -> Iterator[Finding]:
    """Yield notes on columns that were skipped, or are blank or constant."""
    if skipped:
        message = (
            "Identifiers, free text, dates and running numbers are compared only on how often "
            f"they are blank: {listed(skipped, most=8)}."
        )
        yield Finding(level="info", kind="not_compared", message=message)
    for side, frame in (("the reference", then), ("the current file", now)):
        distinct = {cells.name: cells.drop_nulls().n_unique() for cells in frame}
        found: dict[FindingKind, list[str]] = {
            "blank": [name for name, n in distinct.items() if n == 0],
            "constant": [name for name, n in distinct.items() if n == 1 and name not in skipped],
        }
        for kind, names in found.items():
            if names:
                message = f"{kind.capitalize()} throughout {side}: {listed(names, most=8)}."
                yield Finding(level="info", kind=kind, message=message, column=names[0])
