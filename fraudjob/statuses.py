"""The words that label columns usually hold, and what each means."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Literal

Meaning = Literal["positive", "negative", "open", "unknown"]

SPELLINGS: dict[Meaning, set[str]] = {
    "positive": {"1", "true", "yes", "y", "t"},
    "negative": {"0", "false", "no", "n", "f"},
}
# A whole value, or what follows a qualifier and a colon. Anything looser would be a guess.
_WORDS: dict[Meaning, str] = {
    "positive": "fraud|fraudulent|chargeback|bad|default|defaulted|charged off|written off",
    "negative": "genuine|legit|legitimate|not fraud|good|paid|fully paid|paid off|repaid|reversed",
    "open": r"open|current|active|pending|issued|in grace period|in arrears|late( \(.*\))?",
}


def usual_meaning(status: str) -> Meaning:
    phrase = re.sub(r"[_-]", " ", status.rpartition(":")[2]).strip()
    for meaning, words in _WORDS.items():
        if status in SPELLINGS.get(meaning, ()) or re.fullmatch(words, phrase):
            return meaning
    return "unknown"


def tells_outcomes(counts: Mapping[str, int]) -> bool:
    """Whether a list's column with these values says that some listed rows are not positive.

    Yes and no could answer any question, and "active" alone could describe an account.
    """
    rows = Counter[Meaning]()
    for status, count in counts.items():
        answer = any(status in each for each in SPELLINGS.values())
        rows["unknown" if answer else usual_meaning(status)] += count
    understood = rows["unknown"] < rows.total() / 2
    return understood and bool(rows["negative"] or (rows["open"] and rows["positive"]))
