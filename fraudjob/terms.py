"""The words that reports use for cards, for loans, and for rules and outcomes."""

from typing import NamedTuple


class Words(NamedTuple):
    """What a report calls the rows, classes and periods of one kind of job."""

    positive: str
    positives: str
    negatives: str
    good: str  # the negatives, short enough for a legend
    rows: str
    rate: str
    period: str  # by which results are judged
    step: str  # of the history charts
    approves: bool = False  # volumes are told as the share approved
    alerts: str = "Alerts"  # the flagged rows, as a heading
    alert_rate: str = "Alert rate"
    precision: str = "the share of alerts that are right"
    alert: str = "alert"  # one flagged row

    def meaning(self, metric: str) -> str:
        """Explain "ks", "average_precision" or "roc_auc" in a sentence."""
        classes = f"{self.positives} and of {self.negatives}"
        return {
            "ks": f"The widest gap between the shares of {classes} flagged.",
            "average_precision": f"Precision averaged over all the {self.positives}.",
            "roc_auc": f"How often a {self.positive} outscores one of the {self.negatives}.",
        }[metric]


WORDS: dict[str | None, Words] = {
    "cards": Words(
        "fraud",
        "frauds",
        "genuine transactions",
        "Genuine",
        "transactions",
        "fraud rate",
        "period",
        "day",
    ),
    "loans": Words(
        "bad loan",
        "bad loans",
        "good loans",
        "Good loans",
        "loans",
        "bad rate",
        "vintage",
        "month",
        approves=True,
        alerts="Not approved",
        alert_rate="Share not approved",
        precision="the bad rate of the loans that are not approved",
        alert="refusal",
    ),
    None: Words(
        "positive", "positives", "negatives", "Negatives", "rows", "positive rate", "period", "day"
    ),
}

RULES = {
    "ks": "KS",
    "budget": "Review budget",
    "approval": "Approval rate",
    "profit": "Most profit",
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
    "waiting": "Held for sign-off when it was trained",
    "rejected": "Turned down by the job when it was trained",
}
