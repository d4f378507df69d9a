"""What analysts' verdicts mean, and for how long each one stands.

A verdict is about one reviewed row. It is no evidence that any row is good, and any label that
states the row's outcome overrules it.
"""

import re
from collections.abc import Mapping

import polars as pl

from fraudjob.columns import ARRIVED, LAST_VERDICT, ROW, SINCE, UNTIL, VERDICT
from fraudjob.settings import status_text
from fraudjob.settings.source import VerdictMeaning
from fraudjob.times import TICK

CODES: dict[VerdictMeaning, int | None] = {"fraud": 1, "genuine": 0, "unsure": None}
_FRAUD = "fraud|fraudulent|fraude|frode|betrug"
# A spreadsheet saves TRUE and FALSE in its own language.
_YES = "1|y|yes|ja|oui|s[iíì]|sim|true|wahr|vrai|verdadero|verdadeiro|vero|waar"
_NO = "0|n|no|nein|nee|non|não|false|falsch|faux|falso|onwaar"
# Words that analysts use both ways are left out: "confirmed" (the fraud, or the payment?), "f".
_WORDS: dict[VerdictMeaning, str] = {
    "fraud": f"(confirmed )?({_FRAUD})|fraud confirmed|bad|true positive|tp|{_YES}",
    "genuine": f"(confirmed )?(genuine|legit|legitimate)|(not( a)?|no|non) ?({_FRAUD})|good|ok|okay"
    f"|clean|clear|cleared|false (positive|alarm|alert)|fp|{_NO}",
    "unsure": r"unsure|not sure|unclear|uncertain|unknown|undecided|inconclusive|maybe|suspicious"
    r"|suspect|(suspected|possible|likely) fraud|pending|open|escalated?|no answer|tbd|\?+",
}


def verdict_meaning(word: str, own: Mapping[str, VerdictMeaning]) -> VerdictMeaning | None:
    """Return what a normalised verdict means, or None if it is unknown. `own` words come first.

    >>> [verdict_meaning(word, {"Stolen": "fraud"}) for word in ("stolen", "non-fraud", "f")]
    ['fraud', 'genuine', None]
    """
    given = {status_text(each): meaning for each, meaning in own.items()}
    phrase = re.sub(r"[_-]", " ", word).rstrip(".! ")
    usual = (meaning for meaning, words in _WORDS.items() if re.fullmatch(words, phrase))
    return given.get(word) or next(usual, None)


def last_verdict(timeline: pl.DataFrame | None) -> pl.Expr:
    """Give each ROW its LAST_VERDICT in a `verdict_timeline`, even if a label has overruled it."""
    if timeline is None:
        return pl.lit(None, pl.String).alias(LAST_VERDICT)
    last, words = timeline.unique(ROW, keep="last"), {code: word for word, code in CODES.items()}
    said = pl.Series([words[code] for code in last[VERDICT]], dtype=pl.String)
    return pl.col(ROW).replace_strict(last[ROW], said, default=None).alias(LAST_VERDICT)


def verdict_timeline(verdicts: pl.DataFrame, stated: pl.DataFrame) -> pl.DataFrame:
    """Return ROW, VERDICT, SINCE and UNTIL for each change of a row's verdict.

    `verdicts` has ROW, VERDICT and ARRIVED, oldest first. `stated` has ROW and UNTIL: when a label
    first gave the row's outcome. A verdict that was overruled before it came has UNTIL <= SINCE.
    """
    changed = pl.col(VERDICT).fill_null(-1).diff().ne_missing(0).over(ROW)
    # ARRIVED is the time of the last row that was scored without it.
    since = pl.col(ARRIVED).cum_min(reverse=True).over(ROW) + TICK
    changes = verdicts.filter(changed).select(ROW, VERDICT, since.alias(SINCE))
    return changes.join(stated, ROW, "left", maintain_order="left").with_columns(
        pl.min_horizontal(UNTIL, pl.col(SINCE).shift(-1).over(ROW))
    )
