"""Propose settings for special exports: negative purchases, a blank flag, an event log."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from fraudjob import intake
from fraudjob.columns import ID, REPORTED, STATUS, TIME
from fraudjob.commands.init.draft import Draft
from fraudjob.commands.init.given_files import Contents, Files, first_look
from fraudjob.intake.convert import statuses
from fraudjob.intake.dates import ELAPSED
from fraudjob.intake.plausibility import mostly_negative
from fraudjob.intake.schema import words
from fraudjob.labels.meanings import is_set_or_blank, usual_meaning
from fraudjob.settings import status_text
from fraudjob.wording import quoted

_KEY_WORDS = {"id", "ref", "reference", "number", "no"}


def propose_forms(draft: Draft, given: Files, rows: pl.DataFrame, positive: Sequence[str]) -> None:
    """Add the settings that the first `rows` call for, and ask if the roles read implausibly."""
    columns = draft.columns
    label, amount = columns["label"], columns["amount"]
    numeric = amount in rows.columns and rows[amount].dtype.is_float()
    if numeric and amount not in draft.overrides.formats and mostly_negative(rows[amount]):
        draft.overrides = draft.overrides.replace(
            formats=draft.overrides.formats | {amount: "negated"}
        )
        draft.messages.append(f'Purchases are negative in "{amount}", so its sign is reversed.')
    if label in rows.columns and not given.lists:
        if is_set_or_blank(rows[label]):
            columns["blank_is_negative"] = True
            draft.messages.append(f'"{label}" is set or blank, so a blank counts as "0".')
        elif columns["time"]:
            _propose_event_log(draft, rows, statuses(rows[label]), positive)
    first_look(given.events, draft.settings(), batches=1)


def _propose_event_log(
    draft: Draft, rows: pl.DataFrame, events: pl.Series, positive: Sequence[str]
) -> None:
    """Take the rows for a log if a key repeats only with another event, as a chargeback."""
    usual = [
        each for each in events.drop_nulls().unique().sort() if usual_meaning(each) == "positive"
    ]
    bad = [status_text(each) for each in positive] or usual
    keys = [name for name in rows.columns if words(name) & _KEY_WORDS]
    if not events.str.contains(r"\p{L}{4}").any() or events.is_in(["true", "false"]).any():
        return
    for key in [draft.columns["id"]] if draft.columns["id"] else keys:
        pairs = pl.DataFrame({"key": rows[key], "event": events}).drop_nulls()
        repeats = len(pairs) - pairs["key"].n_unique()
        followed = pairs["key"].is_duplicated().filter(pairs["event"].is_in(bad))
        if followed.sum() > len(followed) / 2 and len(pairs) - pairs.n_unique() < repeats / 10:
            entities = [name for name in draft.columns["entities"] if name != key]
            draft.columns |= {"id": key, "event_log": True, "entities": entities}
            draft.labels |= {"positive": bad, "reported": draft.columns["time"]}
            draft.messages.append(
                f'The rows are a log of events. Each "{key}" is one payment, dated by its first '
                f'event: positive if any is {quoted(bad)}, and otherwise "0".'
            )
            return


def one_row_per_payment(draft: Draft, contents: Contents) -> Contents:
    """Reduce a log of events to each id's first row, with the label and its date from the later."""
    if not draft.columns.get("event_log"):
        return contents
    outcomes = contents.outline.sort(pl.col(STATUS) == "0", TIME).unique(ID, keep="first")

    def firsts(rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.sort(TIME, maintain_order=True).unique(ID, keep="first", maintain_order=True)
        return rows.with_columns(
            pl.col(ID).replace_strict(outcomes[ID], outcomes[name]).alias(name)
            for name in (STATUS, REPORTED)
        )

    return replace(contents, outline=firsts(contents.outline), sample=firsts(contents.sample))


def keep_notation(draft: Draft, schema: intake.Schema) -> None:
    """Say how times and numbers were read, and set what a later file alone might not show."""
    time = draft.columns["time"]
    if (clock := schema.get(time or "")) and clock.format in ELAPSED:
        draft.overrides = draft.overrides.replace(
            formats=draft.overrides.formats | {time: clock.format}
        )
        draft.messages.append(
            f"The time is read as {clock.format} from some start (--format); "
            "it can be seconds, minutes, hours or days."
        )
    orders = {each.order for each in schema.values()} - {None, "ymd"}
    if len(orders) == 1:
        draft.source["date_order"] = order = orders.pop()
        draft.messages.append(f"Dates have the {'day' if order == 'dmy' else 'month'} first.")
    if any(each.decimal == "," for each in schema.values()):
        draft.messages.append("Numbers have a decimal comma.")
