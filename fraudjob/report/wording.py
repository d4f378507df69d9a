"""What things are called in each trade."""

from typing import NamedTuple


class Words(NamedTuple):
    positive: str
    positives: str
    negatives: str
    rows: str
    rate: str
    period: str


WORDS: dict[str | None, Words] = {
    "cards": Words(
        "fraud", "frauds", "genuine transactions", "transactions", "fraud rate", "period"
    ),
    "loans": Words("bad loan", "bad loans", "good loans", "loans", "bad rate", "vintage"),
    None: Words("positive", "positives", "negatives", "rows", "positive rate", "period"),
}

RULES = {
    "ks": "KS",
    "budget": "Review budget",
    "cost": "Least cost",
    "precision": "Target precision",
    "fpr": "Target false-positive rate",
    "f1": "Best F1",
    "prevalence": "Prevalence",
    "fixed": "Fixed",
}

OUTCOMES = {
    "first": "The job's first model",
    "promoted": "Promoted",
    "untested": "Promoted, untested against the champion",
    "rejected": "Not promoted",
}
