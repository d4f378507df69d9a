"""Propose how long a row waits for its outcome: the status date, label delay and horizon.

Each proposal is checked by the rows that it leaves to train on. Too few make it a question.
"""

from datetime import timedelta

import polars as pl

from fraudjob.columns import LABEL, OWN_PREFIX, REPORTED, TIME
from fraudjob.commands.guess import only_best
from fraudjob.commands.init.draft import Draft
from fraudjob.commands.init.history import History
from fraudjob.commands.init.label_delay import Delay, delay_from_rate, delay_from_reports
from fraudjob.errors import Question
from fraudjob.intake.trade_words import GROUPS, trade_words
from fraudjob.labels.loan_history import CLOSED_SHARE
from fraudjob.model.split import LEAST_ROWS
from fraudjob.settings import format_duration
from fraudjob.wording import percent, plural

_LEAST_SHARE = 1 / 3  # of the rows, that a proposal must leave to train on
_AMPLE_SHARE = 2 / 3  # of the loans: with so many finished, a book needs no horizon
_HORIZONS = [timedelta(days) for days in (30, 60, 90, 180, 270, 365, 540, 730, 1095)]
_USUAL_HORIZON = timedelta(365)  # a probability of default is quoted for one year
_ASSUMED_DELAY, _LEAST_HISTORY = timedelta(days=7), timedelta(weeks=8)
_HOW_LONG = "Say how long a label takes with --label-delay, such as 30d; 0d if all are final."


def find_status_date(history: History, sample: pl.DataFrame) -> str | None:
    """Return the column that dates each row's outcome, going by a sample of the rows.

    It follows the event on nearly every positive row, and is either named for the outcome or blank
    where there is none. Raise if several could be it.
    """
    rows = history.with_labels(sample)
    positives, others = (rows.filter(pl.col(LABEL).eq_missing(1) == is_) for is_ in (True, False))
    # A loan that was repaid has an outcome too, so open loans say more if there are any.
    waiting = others.filter(pl.col(LABEL).is_null())
    waiting = waiting if len(waiting) > (1 - CLOSED_SHARE) * len(rows) else others
    merits = {}
    for dates in positives.select(pl.selectors.datetime()):
        if dates.name.startswith(OWN_PREFIX) or dates.is_empty():
            continue
        words = trade_words(dates.name)
        follows = (dates >= positives[TIME].dt.truncate("1d")).sum() >= 0.9 * len(dates)
        later = (dates > positives[TIME]).sum() > len(dates) / 2
        # The day of the export is the same on every row, and dates nothing.
        varies = dates.drop_nulls().n_unique() > 2
        named = bool(words & GROUPS["outcome_date"])
        blank = waiting[dates.name].null_count() > 0.9 * len(waiting)
        if follows and later and varies and (named or blank):
            merits[dates.name] = bool(words & GROUPS["outcome"]), named, blank
    way_out = "Name it with --reported, or pass --reported none."
    return only_best(merits, "reported", "The date of a row's outcome", way_out)


def propose_wait(
    draft: Draft, history: History, delay: timedelta | None, *, may_add_horizon: bool, confirm: bool
) -> None:
    """Put the label delay in the draft, and a horizon if a book of loans needs one.

    With `confirm`, ask for the delay even if the rows' labels are complete without one.
    """
    rows, by_vintage = history.rows, history.kind.by_vintage
    still_open = by_vintage and rows[LABEL].null_count() > (1 - CLOSED_SHARE) * len(rows)
    if delay is not None:
        found = Delay(delay, "as given")
    elif still_open:
        found = Delay(timedelta(0), "since a loan with no final status waits for one")
    else:
        found = _measure_delay(history)
    measured = delay is None and not still_open
    draft.labels["delay"] = found.length or timedelta(0)
    if by_vintage and may_add_horizon and (still_open or (measured and found.length)):
        _consider_horizon(draft, history, still_open=still_open)
    if delay is None and "horizon" in draft.labels:
        draft.labels["delay"] = timedelta(0)
        found = Delay(timedelta(0), "since each loan waits for the horizon")
    elif measured:
        _check_delay(found, draft, history)
        if not found.length:
            found = _without_evidence(found, draft, history, confirm=confirm)
            draft.labels["delay"] = found.length
    draft.messages.append(f"Label delay: {format_duration(draft.labels['delay'])}, {found.why}.")


def _consider_horizon(draft: Draft, history: History, *, still_open: bool) -> None:
    """Propose a horizon if too few loans have ended, or ask for the dates that one needs."""
    left = _share_left(draft, history)
    if left < _AMPLE_SHARE and len(lags := history.default_lags(draft.settings())):
        _propose_horizon(draft, history, lags)
    elif still_open and left < _LEAST_SHARE:
        raise Question(
            f"Many loans are still open, and only {percent(left)} are of months that have closed. "
            "To learn from the rest, name the column that dates each default with --reported. "
            "Without one, pass --horizon 1y, which counts later defaults too, or --horizon none.",
            "reported",
            "horizon",
        )


def _measure_delay(history: History) -> Delay:
    rows, positives = history.rows, history.positives
    if REPORTED in rows.columns and (
        found := delay_from_reports(positives[TIME], positives[REPORTED])
    ):
        return found
    if history.followed_to is None:
        return Delay(None, "no row has a label yet")
    return delay_from_rate(rows[TIME], rows[LABEL].eq_missing(1), history.followed_to)


def _share_left(draft: Draft, history: History) -> float:
    return len(history.mature(draft.settings())) / max(len(history.rows), 1)


def _check_delay(found: Delay, draft: Draft, history: History) -> None:
    """Ask for the delay if none could be measured, or if it leaves too few rows."""
    if found.length is None:
        raise Question(f"The label delay is unclear: {found.why}. {_HOW_LONG}", "label_delay")
    length = format_duration(found.length)
    if found.length and (left := _share_left(draft, history)) < _LEAST_SHARE:
        raise Question(
            f"The label delay seems to be {length}, {found.why}, but that leaves only "
            f"{percent(left)} of the rows to train on. {_HOW_LONG}",
            "label_delay",
        )


def _without_evidence(found: Delay, draft: Draft, history: History, *, confirm: bool) -> Delay:
    """Return the delay for files whose labels are complete, which say nothing of new rows' labels.

    A delay of 0d leaves out the features from each entity's known frauds, which are often the
    strongest. So a week is assumed where there are entities, and history enough to spare it.
    """
    times = history.rows[TIME]
    long = (times >= times.min() + _LEAST_HISTORY).any()  # type: ignore[operator]
    if long and draft.columns["entities"] and not history.kind.by_vintage:
        found = Delay(
            _ASSUMED_DELAY,
            "assumed, since complete labels do not show it. Give the real one with --label-delay: "
            "if it is longer, the test figures are too high, and 0d leaves known frauds unused",
        )
    else:
        advice = "If new rows get theirs later, say how much later with --label-delay"
        why = f"{found.why}. {advice}, which also lets known labels be features"
        found = Delay(timedelta(0), why)
    if confirm:
        raise Question(
            "The labels in these files look complete. How long will those of new rows take to "
            "arrive? Give a time such as 30d, or 0d if rows come with their final label.",
            "label_delay",
            default=format_duration(found.length or timedelta(0)),
        )
    return found


def _propose_horizon(draft: Draft, history: History, lags: pl.Series) -> None:
    """Put in the draft the horizon nearest to the usual one that leaves enough loans and defaults.

    That is a year, or less if nearly all defaults come sooner. Shorter ones are tried first.
    """
    covering = (each for each in _HORIZONS if (lags <= each).sum() >= 0.95 * len(lags))
    usual = min(next(covering, _USUAL_HORIZON), _USUAL_HORIZON)
    nearest = sorted(_HORIZONS, key=lambda each: (each > usual, abs(each - usual)))
    settings, total = draft.settings(), len(history.rows)

    def outcome(horizon: timedelta) -> tuple[int, int]:
        rows = history.mature(settings.replace(labels={"horizon": horizon, "delay": timedelta(0)}))
        return len(rows), int(rows[LABEL].sum())

    for horizon in nearest:
        loans, defaults = outcome(horizon)
        if loans >= _LEAST_SHARE * total and defaults >= LEAST_ROWS:
            draft.labels["horizon"] = horizon
            draft.messages.append(
                f"Horizon: {format_duration(horizon)} (--horizon), since many loans have yet to "
                "end. The score is the chance of default within that time, which holds "
                f"{percent(int((lags <= horizon).sum()) / len(lags))} of the defaults so far."
            )
            return
    loans, defaults = outcome(usual)
    raise Question(
        "Many loans have yet to end, and no horizon leaves a third of them with "
        f"{LEAST_ROWS} defaults: {format_duration(usual)} leaves {loans:,} of {total:,}, with "
        f"{plural(defaults, 'default')}. Export a longer history, or choose with --horizon.",
        "horizon",
    )
