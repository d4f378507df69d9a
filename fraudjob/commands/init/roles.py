"""Give each column of a new job its role, or set it aside."""

import polars as pl

from fraudjob import intake
from fraudjob.columns import ID, LABEL, ORDER, REPORTED, ROW, STATUS, TIME
from fraudjob.commands import guess
from fraudjob.commands.init.draft import Draft
from fraudjob.commands.init.given_files import CONTENT, Contents, Files, named_column
from fraudjob.commands.init.history import History
from fraudjob.commands.init.lateness import (
    find_days_past_due,
    find_export_date,
    has_open_loans,
    propose_days_past_due,
)
from fraudjob.commands.init_options import InitOptions
from fraudjob.model.choice.leaks import find_leaks
from fraudjob.privacy import mask

_MOST_BLANK_GAP = 0.1  # between the classes, in the share of rows where an honest date is blank


def assign_roles(draft: Draft, given: Files, rows: pl.DataFrame, options: InitOptions) -> None:
    """Give columns their roles: as named by the options, and otherwise by guessing."""
    columns, entities = draft.columns, options.entity
    named = {role: getattr(options, role) for role in ("label", "time", "id", "amount")}
    for role, name in named.items():
        only_in_lists = (
            role == "label" and given.lists and name and not intake.find_name(name, given.header)
        )
        if name is not None:
            columns[role] = None if only_in_lists else named_column(name, given.header, role)
    parties = [found for name in entities if (found := named_column(name, given.header, "entity"))]
    late, exported = find_days_past_due(given, rows, options), find_export_date(rows)

    def free() -> pl.DataFrame:
        reported = intake.find_name(options.reported or "", rows.columns)
        return rows.drop(filter(None, [*columns.values(), *parties, reported, late]), strict=False)

    guesses = {
        "label": guess.guess_label,
        "id": guess.guess_id,
        "time": guess.guess_time,
        "amount": guess.guess_amount,
    }
    for role, guesser in guesses.items():
        if role not in columns:
            candidates = free()
            if exported and role == "id":  # one file may have a row for each month of a loan
                candidates = candidates.filter(rows[exported] == rows[exported].mode().max())
            columns[role] = guesser(candidates)
    if late:
        propose_days_past_due(draft, late, rows, named=bool(options.days_past_due))
    live = "days_past_due" in draft.labels or has_open_loans(rows, columns["label"])
    if live and columns["time"] not in (None, exported) and not (options.reported or given.lists):
        draft.export_date = exported
    if not columns["label"] and not given.lists:
        raise guess.ask_for_label(rows)
    if columns["time"] and not entities:
        parties = guess.guess_entities(free())
    columns |= {
        "types": guess.guess_types(free()),
        "entities": parties,
        "protected": guess.guess_protected(free()),
    }


def ids_clash(outline: pl.DataFrame) -> bool:
    """Return whether different rows share ids, as when each file numbers its rows from 1."""
    if ID not in outline.columns:
        return False
    return outline.select(ID, CONTENT).n_unique() - outline[ID].n_unique() > 0.02 * len(outline)


def one_row_per_id(outline: pl.DataFrame, draft: Draft) -> pl.DataFrame:
    """Keep one row for each id, as a run does: with a status if any has one, and the latest.

    Of several exports of one book the largest is the latest, and that is read first.
    """
    if not draft.columns.get("id") or outline[ID].n_unique() == len(outline):
        return outline
    if REPORTED in outline.columns:  # one file may have a row for each month of a loan
        outline = outline.sort(ORDER, REPORTED, descending=[False, True], maintain_order=True)
    ranked = outline.sort(pl.col(STATUS).is_null(), maintain_order=True)
    return ranked.unique(ID, keep="first").sort(ROW)


def ignore_leaks(
    draft: Draft, contents: Contents, history: History, mature: pl.DataFrame
) -> dict[str, str]:
    """Ignore the columns that the leak guard distrusts, and return the reason for each."""
    sample = contents.sample.filter(pl.col(ROW).is_in(history.outline[ROW].implode()))
    sample = sample.sort(TIME, maintain_order=True) if TIME in sample.columns else sample
    views = [sample.join(mature.select(ROW, LABEL), ROW, "left", maintain_order="left")]
    if "horizon" in draft.labels:
        # A default after the horizon counts as good, which blurs what the ended loans show clearly.
        views.insert(0, history.with_labels(sample))
    reasons: dict[str, str] = {}
    for rows in views:
        reasons |= _distrusted(draft, rows, contents.schema) if rows[LABEL].count() else {}
        draft.columns["ignore"] = sorted(reasons)
    draft.messages += [f'Ignored "{name}": {reasons[name]}.' for name in sorted(reasons)]
    return reasons


def _distrusted(draft: Draft, rows: pl.DataFrame, schema: intake.Schema) -> dict[str, str]:
    """Return the guard's reason for each column. A date that precedes every event is trusted."""
    names = {mask(name): name for name in rows.columns}
    left = {names[each.column]: each for each in find_leaks(rows, schema, draft.settings())}
    honest = [name for name in left if left[name].kind == "leak" and _precedes_events(rows, name)]
    if honest:
        draft.columns["trust"] = [*draft.columns.get("trust", []), *honest]
        draft.messages += [
            f'Trusted "{name}": it foretells the label, but is never later than the event.'
            for name in honest
        ]
        return _distrusted(draft, rows, schema)
    return {name: each.reason for name, each in left.items() if each.kind in ("leak", "time")}


def _precedes_events(rows: pl.DataFrame, name: str) -> bool:
    """Return whether a column is a date that was known at each event, whatever its outcome."""
    if TIME not in rows.columns or not rows[name].dtype.is_temporal():
        return False
    blank = rows.group_by(LABEL).agg(pl.col(name).is_null().mean())[name].to_numpy()
    return not (rows[name] > rows[TIME]).any() and blank.max() - blank.min() <= _MOST_BLANK_GAP
