"""Choose a score threshold by each rule, and measure what a threshold does."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fraudjob.metrics import Ranking, ranking
from fraudjob.metrics.arrays import Floats
from fraudjob.policy.profit import Loans, break_even, margin_at_cutoff
from fraudjob.settings import Decision
from fraudjob.store.records.card import Cut
from fraudjob.wording import percent

_TOP_SHARES, _LEAST_TOP_ROWS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05), 10


@dataclass(frozen=True)
class Scored:
    """Labelled rows with scores."""

    y: NDArray[np.int8]
    score: Floats
    weight: Floats | None = None
    amount: Floats | None = None
    days: float | None = None  # the time that the rows cover

    @property
    def weight_or_ones(self) -> Floats:
        """The weight of each row, which is 1 if the rows are not weighted."""
        return np.ones(len(self.y)) if self.weight is None else self.weight

    @property
    def total(self) -> float:
        """The weight of all the rows."""
        return len(self.y) if self.weight is None else float(self.weight.sum())

    @property
    def base_rate(self) -> float:
        """The share of that weight which is positive."""
        return float(np.average(self.y, weights=self.weight))

    @cached_property
    def ranked(self) -> Ranking:
        """The rows ranked by score."""
        return ranking(self.y, self.score, sample_weight=self.weight)

    @cached_property
    def by_value(self) -> Ranking | None:
        """The same ranking with each positive weighted by its amount, if there are amounts."""
        if self.amount is None:
            return None
        # Never quite zero, so that the curve keeps a point for every score.
        loss = np.where(self.y == 1, np.abs(np.nan_to_num(self.amount)).clip(1e-9), 1.0)
        return ranking(self.y, self.score, sample_weight=loss * self.weight_or_ones)


@dataclass(frozen=True)
class Threshold:
    """The lowest score that is flagged, and its rule's target in words."""

    value: float
    target: str = ""


def thresholds(scored: Scored, decision: Decision) -> dict[str, Threshold]:
    """Return a threshold for each rule but profit that the rows allow. They need both classes."""
    scores, caught, false = scored.ranked.curve
    flagged = caught + false

    # One-sided: where scores are no better than chance, the widest gap may point the wrong way.
    found = {"ks": Threshold(float(scores[(caught * false[-1] - false * caught[-1]).argmax()]))}
    found |= volume_thresholds(scored, decision)
    if scored.by_value:
        saved = scored.by_value.curve.true_positives - decision.review_cost * flagged
        best = float(scores[saved.argmax()]) if saved.max() > 0 else _above(scores)
        found["cost"] = Threshold(best, f"{decision.review_cost:g} a review")
    precise = caught >= decision.precision * flagged
    missed = "" if precise.any() else ", not reached"
    found["precision"] = Threshold(_lowest(scores, precise), f"{decision.precision:.0%}{missed}")
    within = false <= decision.fpr * false[-1]
    found["fpr"] = Threshold(_lowest(scores, within), f"{decision.fpr * 100:g}%")
    found["f1"] = Threshold(float(scores[(caught / (flagged + caught[-1])).argmax()]))
    found["prevalence"] = Threshold(float(scores[np.abs(flagged - caught[-1]).argmin()]))
    found["fixed"] = Threshold(decision.threshold, f"{decision.threshold:g}")
    return found


def volume_thresholds(scored: Scored, decision: Decision) -> dict[str, Threshold]:
    """Return the thresholds of the rules that ask only for a number of rows, and read no label."""
    scores, caught, false = scored.ranked.curve
    flagged, found = caught + false, {}
    if scored.days:
        within = flagged <= decision.budget * scored.days
        found["budget"] = Threshold(_lowest(scores, within), f"{decision.budget:,} a day")
    if decision.rule == "approval":
        within = flagged <= round((1 - decision.approval) * flagged[-1], 6)
        found["approval"] = Threshold(_lowest(scores, within), f"{decision.approval * 100:g}%")
    return found


def profit_threshold(
    decision: Decision, bad_rate: float, loans: Loans | None
) -> dict[str, Threshold]:
    """Return the profit rule's threshold, if there is a margin. One in SQL needs priced `loans`."""
    margin = decision.margin
    if isinstance(margin, str):
        margin = margin_at_cutoff(loans, decision) if loans else None
    if margin is None:
        return {}
    threshold = break_even(decision, margin, bad_rate)
    return {"profit": Threshold(threshold, f"a margin of {percent(margin)}")}


def _lowest(scores: Floats, allowed: NDArray[np.bool_]) -> float:
    return float(scores[allowed][-1]) if allowed.any() else _above(scores)


def _above(scores: Floats) -> float:
    return float(np.nextafter(scores[0], np.inf))


def cuts(scored: Scored, found: Mapping[str, Threshold], chosen: str) -> list[Cut]:
    """Return the confusion counts and metrics of flagging scores at or above each threshold."""
    result = []
    for rule, threshold in found.items():
        at = scored.ranked.confusion(threshold.value)
        flagged = at.true_positives + at.false_positives
        by_value = scored.by_value and scored.by_value.confusion(threshold.value)
        result.append(
            Cut(
                rule=rule,
                target=threshold.target,
                chosen=rule == chosen,
                threshold=threshold.value,
                alert_rate=flagged / (flagged + at.true_negatives + at.false_negatives),
                alerts_per_day=flagged / scored.days if scored.days else None,
                accuracy=at.accuracy or 0.0,
                precision=at.precision,
                recall=at.recall,
                f1=at.f1,
                matthews=at.matthews,
                value_caught=by_value.recall if by_value else None,
                **asdict(at),
            )
        )
    return result


def top_shares(scored: Scored) -> dict[str, Threshold]:
    """Return the thresholds that flag the top 0.1% to 5% of rows, where those are enough rows."""
    scores, caught, false = scored.ranked.curve
    flagged, found = caught + false, dict[float, str]()
    for share in (each for each in _TOP_SHARES if each * len(scored.y) >= _LEAST_TOP_ROWS):
        at = np.searchsorted(flagged, share * flagged[-1] * (1 - 1e-12))
        found[float(scores[at])] = f"{share * 100:g}%"
    return {f"top {name}": Threshold(level, name) for level, name in found.items()}


def bands(scored: Scored, threshold: float) -> dict[str, float]:
    """Return the lowest score of each risk band.

    Flagged rows are high, and their top quarter very high. Medium rows lie just below the
    threshold.
    """
    scores, caught, false = scored.ranked.curve
    flagged = caught + false
    alerts = flagged[scores >= threshold].max(initial=0)

    def score_at(rows: float) -> float:
        return float(scores[min(int(np.searchsorted(flagged, rows)), len(scores) - 1)])

    near = alerts + min(max(3 * alerts, 0.01 * flagged[-1]), (flagged[-1] - alerts) / 2)
    return {
        "very high": max(score_at(alerts / 4), threshold),
        "high": threshold,
        "medium": min(score_at(near), threshold),
        "low": 0.0,
    }
