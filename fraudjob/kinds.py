"""Everything in which a job on cards differs from a job on loans."""

from datetime import timedelta
from typing import Any, Literal, NamedTuple, get_args

KindName = Literal["cards", "loans"]
Action = Literal["allow", "review", "block"]


class JobKind(NamedTuple):
    """The defaults and limits of one trade. The words of its reports are in terms.py."""

    positive: str  # what a feature's title calls a positive row
    retrain_every: timedelta
    promote: Literal["auto", "manual"]
    on_alert: Action  # what is done about a row whose score reaches the threshold
    decisions: dict[Action, str]  # what the score files call each action
    rated: bool  # rows get points and a rating, and a cut-off can aim at profit
    # The least change in the share of rows flagged that raises a finding.
    least_alert_shift: float
    groups_cases: bool  # flagged rows that share a holder or a scarce key are reviewed together
    # Outcomes take months, and count by the month in which a loan began. Charts, results and
    # backtests then go by month too, in place of days and weeks.
    by_vintage: bool
    step: str  # the polars interval between two points of a chart
    # The rows' hour and weekday are features. No lender could give those as a reason.
    calendar_features: bool
    # A decline must be explained to the applicant. The model is then monotone where the data show a
    # direction, reads no place or age, and gives each reason a code.
    adverse_action: bool
    attacks: bool  # whether they are searched for, unless decision.attacks says
    latest_window: timedelta  # the latest rows, for budgets and for comparing protected groups
    long_gap: timedelta  # a file dated further ahead of the history may be misdated
    longest_silence: timedelta  # of a feed whose rhythm is not known yet
    calibration_factor: float  # the mean score may differ this much from the rate of positives
    leak_ks_alone: float  # above this KS, one column gives the label away
    leak_ks_together: float  # above this, several columns do
    honest_ks: float  # up to this, a quick model looks ordinary
    abnormal_ks: float | None  # above this, a finished model is taken for a leak


_TABLE: dict[str, tuple[Any, Any]] = {  # cards, loans
    "positive": ("fraud", "default"),
    "retrain_every": (timedelta(days=7), timedelta(days=30)),
    "promote": ("auto", "manual"),
    "on_alert": ("review", "block"),
    "decisions": (
        {"allow": "allow", "review": "review", "block": "block"},
        {"allow": "approve", "review": "refer", "block": "decline"},
    ),
    "rated": (False, True),
    "least_alert_shift": (0.0, 0.1),
    "groups_cases": (True, False),
    "by_vintage": (False, True),
    "step": ("1d", "1mo"),
    "calendar_features": (True, False),
    "adverse_action": (False, True),
    "attacks": (True, False),
    "latest_window": (timedelta(days=28), timedelta(days=365)),
    "long_gap": (timedelta(days=14), timedelta(days=93)),
    "longest_silence": (timedelta(days=8), timedelta(days=45)),
    "calibration_factor": (2.0, 1.5),
    "leak_ks_alone": (0.93, 0.75),
    "leak_ks_together": (0.99, 0.85),
    "honest_ks": (0.95, 0.5),
    "abnormal_ks": (None, 0.75),
}
KINDS = {
    name: JobKind(**{trait: values[at] for trait, values in _TABLE.items()})
    for at, name in enumerate(get_args(KindName))
}
