"""Read a new job's label lists, and settle what its label values mean."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_args

import polars as pl

from fraudjob import intake
from fraudjob.columns import ID, REPORTED, STATUS
from fraudjob.commands import guess
from fraudjob.commands.init.draft import Draft
from fraudjob.commands.init.given_files import named_column
from fraudjob.commands.init.history import LISTED
from fraudjob.commands.init.lateness import propose_bad_days
from fraudjob.commands.init_options import InitOptions
from fraudjob.errors import Question
from fraudjob.intake.lists import status_column
from fraudjob.intake.trade_words import GROUPS, trade_words
from fraudjob.labels.lateness import WORDS
from fraudjob.labels.meanings import Meaning, meanings, meanings_by_lateness
from fraudjob.levels import quote_values
from fraudjob.settings import Labels, status_text
from fraudjob.times import STAMP
from fraudjob.wording import quoted

_MOST_VALUES = 50


def _meanings(
    column: str,
    counts: Mapping[str, int],
    positive: Sequence[str],
    lateness: Labels,
    *,
    whole: bool,
) -> dict[str, Meaning]:
    """Return what each label value means. `whole` says that the counts are of all rows."""
    values = sorted(counts, key=lambda status: (-counts[status], status))
    if not 0 < len(values) <= _MOST_VALUES:
        raise Question(
            f'Column "{column}" has {len(values):,} different values, so it is no label. '
            "Name another with --label.",
            "label",
        )
    given = Labels(positive=list(positive))
    found = meanings(counts, given)
    for status in values:
        # "Policy exception: charged off" goes with "charged off", and so does "default".
        alike = status.rpartition(":")[2].strip() in given.positive
        if alike:
            found[status] = "positive"
        elif len(status) > 2 and status not in given.positive:
            # Beside a named positive, "true" may well be the negative.
            likely = guess.guess_meaning(status)
            if likely != "unknown" and not (positive and status in ("true", "yes")):
                found[status] = likely

    by_days = meanings_by_lateness(values, lateness)
    found |= {status: by_days[status] for status in by_days if status not in given.positive}

    def share(meaning: Meaning) -> float:
        return sum(counts[each] for each in values if found[each] == meaning) / sum(counts.values())

    held = f'Column "{column}" holds {quote_values(values)}'
    if positive and not share("positive"):
        raise Question(f"{held}, and no {quoted(given.positive)}. Correct --positive.", "positive")
    mostly_positive = whole and share("positive") > 2 * (share("negative") + share("open"))
    doubtful = share("unknown") > 0.05 or mostly_positive
    none_bad = not share("positive") and not lateness.days_past_due
    if not positive and (doubtful or none_bad):
        raise Question(
            f"{held}. Name each value that means fraud or default with --positive.", "positive"
        )
    if whole and not share("negative") and not share("open"):
        raise Question(
            f"{held}, so no row is good. Correct --positive, or --label.", "positive", "label"
        )
    return {status: found[status] for status in values}


def read_lists(draft: Draft, paths: Sequence[Path], options: InitOptions) -> pl.DataFrame | None:
    """Return each listed id, hashed as in the outline, with what the lists say of it."""
    if not paths:
        return None
    first = intake.read_whole(paths[0], draft.settings().source)
    if not (key := draft.columns.get("id")) or not intake.find_name(key, first.header):
        raise Question(
            f"{paths[0].name} has other columns than the rest. If it lists labels, name the "
            "column that it shares with them with --id; if not, leave it out.",
            "id",
        )
    if not draft.columns["label"]:
        label = options.label
        found = named_column(label, first.header, "label") if label else _guess_status(first.rows)
        draft.columns["label"] = found
    time = draft.columns["time"]
    dates = [name for name, each in first.schema.items() if each.type == "date"]
    dates = [name for name in dates if time and not intake.find_name(name, [time])]
    dates = [name for name in dates if trade_words(name) & GROUPS["outcome_date"]] or dates
    reported = dates[0] if len(dates) == 1 else None
    if options.reported:
        reported = named_column(options.reported, first.header, "reported")
    draft.labels |= {"reported": reported} if reported else {}
    draft.source["labels"] = "labels"
    dated = f', dated by "{reported}" (--reported)' if reported else ""
    draft.messages.append(
        f"Label lists: {quoted(path.name for path in paths)}, matched by id{dated}."
    )
    parts = [
        batch.rows.with_columns(pl.lit(STATUS not in batch.rows.columns).alias(LISTED))
        for path in paths
        for batch in intake.read_rows(path, path.name, draft.settings(), {}, role="labels")
    ]
    blank = pl.DataFrame(schema={STATUS: pl.String, REPORTED: STAMP})
    listed = pl.concat([*parts, blank], how="diagonal").sort(REPORTED, maintain_order=True)
    return listed.select(pl.col(ID).hash(), STATUS, REPORTED, LISTED).unique(ID, keep="last")


def _guess_status(rows: pl.DataFrame) -> str | None:
    return guess.guess_label(rows) or status_column([rows])


def propose_meanings(
    draft: Draft,
    versions: pl.DataFrame,
    outline: pl.DataFrame,
    listed: pl.DataFrame | None,
    options: InitOptions,
) -> dict[str, Meaning]:
    """Put in the draft what each label value means, and return that.

    `outline` has each id once, and `versions` as often as it came.
    """
    if not (label := draft.columns["label"]):
        return {}
    counts = Counter(dict.fromkeys(versions.select(WORDS.unique()).to_series().drop_nulls(), 0))
    for frame in [outline] if listed is None else [outline, listed]:
        counts.update(dict(frame.select(WORDS).to_series().drop_nulls().value_counts().iter_rows()))
    propose_bad_days(draft, counts, options)
    lateness = draft.settings().labels
    meant = _meanings(label, counts, options.positive, lateness, whole=listed is None)
    # Statuses that name their days are not listed in the settings, so that they follow bad_days.
    by_days = meanings_by_lateness(meant, lateness).keys() - map(status_text, options.positive)
    for meaning in get_args(Meaning) if label != lateness.days_past_due else ():
        if values := [status for status in meant if meant[status] == meaning]:
            rows = sum(counts[status] for status in values)
            draft.messages.append(f'Label "{label}", {meaning}: {quoted(values)} ({rows:,} rows).')
            if meaning != "unknown" and (own := [each for each in values if each not in by_days]):
                draft.labels[meaning] = own
    return meant
