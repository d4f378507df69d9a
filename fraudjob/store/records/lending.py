"""What a lender's cut-off gives, how the ratings turned out, and how two models' ratings differ."""

from fraudjob.findings import Masked
from fraudjob.record import Estimate, Record


class Approvals(Record):
    """What happens when the loans that score under a threshold are approved."""

    rule: str = ""
    chosen: bool = False
    lines: str = ""  # under [decision], that would put it in force
    threshold: float | None  # None where all are approved
    points: int | None  # of that threshold
    approved: float  # share of the loans
    bad_rate: float | None  # among those
    profit: float | None = None  # by their labels; None without a margin
    expected_profit: float | None = None  # by their scores


class Strategy(Record):
    """Approvals and profit at each cut-off, and the assumptions behind the profit."""

    margin: float | Masked | None
    margin_at_cutoff: str  # in words
    loss_given_default: float
    lifetime_factor: float
    in_money: bool  # without amounts, each loan is of 1
    has_horizon: bool
    rules: list[Approvals]  # the one in force, then profit and KS
    by_approval: list[Approvals]
    best: Approvals | None  # in hindsight
    refer: Approvals | None  # at the score from which loans are declined rather than referred
    curve: list[Approvals]  # from approving none to approving all


class RatingRow(Record):
    name: Masked
    below: float | None = None  # its loans score under this; None for all ratings together
    share: float  # of the loans
    amount: float | None = None
    rows: int
    positives: int
    mean_score: float
    rate: Estimate
    p_value: float | None = None  # Jeffreys test; small when the scores understate the rate


class RatingTest(Record):
    """How the loans of each rating turned out. Ratings with no loans are left out."""

    scale: str  # of the points, in words
    ratings: list[RatingRow]  # safest first
    total: RatingRow
    concentration: float  # 0 if the loans are spread evenly over the scale, 1 if all share a rating
    concentration_before: float | None = None  # on the model's test block
    concentration_p_value: float | None = None  # small when it has risen since


class Migration(Record):
    """The ratings that two models give to the same loans."""

    before: int  # the champion's version
    after: int
    names: list[Masked]  # from the safest to the riskiest rating that either model gave
    counts: list[list[int]]  # a row for each rating by `before`
    same: float  # share of the loans
    within_one: float
    # How far the loans that move do so, from near 0 for one rating to 1 for as far as they could.
    bandwidth_riskier: float | None
    bandwidth_safer: float | None
    # The cells that hold significantly more loans than their neighbour nearer to the diagonal.
    bulges: list[tuple[int, int]]
