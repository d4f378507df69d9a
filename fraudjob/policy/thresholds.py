"""Choose a score threshold by each rule, and measure what a threshold does."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property, partial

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
        weight = loss if self.weight is None else loss * self.weight
        return ranking(self.y, self.score, sample_weight=weight)


@dataclass(frozen=True)
class Threshold:
    """The lowest score that is flagged, and its rule's target in words."""

    value: float
    target: str = ""


def thresholds(scored: Scored, decision: Decision) -> dict[str, Threshold]:
    """Return a threshold for each rule but profit that the rows allow. They need both classes."""
    levels, caught, false = scored.ranked.curve
    flagged = caught + false
    lowest = partial(_lowest, levels)

    # One-sided: where scores are no better than chance, the widest gap may point the wrong way.
    found = {"ks": Threshold(float(levels[(caught * false[-1] - false * caught[-1]).argmax()]))}
    found |= volume_thresholds(scored, decision)
    if scored.by_value:
        saved = scored.by_value.curve.true_positives - decision.review_cost * flagged
        best = float(levels[saved.argmax()]) if saved.max() > 0 else _above(levels)
        found["cost"] = Threshold(best, f"{decision.review_cost:g} a review")
    precise = caught >= decision.precision * flagged
    missed = "" if precise.any() else ", not reached"
    found["precision"] = Threshold(lowest(precise), f"{decision.precision:.0%}{missed}")
    found["fpr"] = Threshold(lowest(false <= decision.fpr * false[-1]), f"{decision.fpr * 100:g}%")
    found["f1"] = Threshold(float(levels[(caught / (flagged + caught[-1])).argmax()]))
    found["prevalence"] = Threshold(float(levels[np.abs(flagged - caught[-1]).argmin()]))
    found["fixed"] = Threshold(decision.threshold, f"{decision.threshold:g}")
    return found


def volume_thresholds(scored: Scored, decision: Decision) -> dict[str, Threshold]:
    """Return the thresholds of the rules that ask only for a number of rows, and read no label."""
    levels, caught, false = scored.ranked.curve
    flagged, found = caught + false, {}
    if scored.days:
        within = flagged <= decision.budget * scored.days
        found["budget"] = Threshold(_lowest(levels, within), f"{decision.budget:,} a day")
    if decision.rule == "approval":
        within = flagged <= round((1 - decision.approval) * flagged[-1], 6)
        found["approval"] = Threshold(_lowest(levels, within), f"{decision.approval * 100:g}%")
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
    return {
        "profit": Threshold(
            break_even(decision, margin, bad_rate), f"a margin of {percent(margin)}"
        )
    }


def _lowest(levels: Floats, allowed: NDArray[np.bool_]) -> float:
    return float(levels[allowed][-1]) if allowed.any() else _above(levels)


def _above(levels: Floats) -> float:
    return float(np.nextafter(levels[0], np.inf))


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
    levels, caught, false = scored.ranked.curve
    flagged, found = caught + false, dict[float, str]()
    for share in (each for each in _TOP_SHARES if each * len(scored.y) >= _LEAST_TOP_ROWS):
        at = np.searchsorted(flagged, share * flagged[-1] * (1 - 1e-12))
        found[float(levels[at])] = f"{share * 100:g}%"
    return {f"top {name}": Threshold(level, name) for level, name in found.items()}


def bands(scored: Scored, threshold: float) -> dict[str, float]:
    """Return the lowest score of each risk band.

    Flagged rows are high, and their top quarter very high. Medium rows lie just below the
    threshold.
    """
    levels, caught, false = scored.ranked.curve
    flagged = caught + false
    alerts = flagged[levels >= threshold].max(initial=0)

    def level(rows: float) -> float:
        return float(levels[min(int(np.searchsorted(flagged, rows)), len(levels) - 1)])

    near = alerts + min(max(3 * alerts, 0.01 * flagged[-1]), (flagged[-1] - alerts) / 2)
    return {
        "very high": max(level(alerts / 4), threshold),
        "high": threshold,
        "medium": min(level(near), threshold),
        "low": 0.0,
    }
