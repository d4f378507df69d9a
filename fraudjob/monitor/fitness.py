"""Whether the model in use is fit for use. While it is not, the verdict is not "ok"."""

import math
from collections.abc import Iterator

from fraudjob.findings import Finding, FindingKind
from fraudjob.monitor.results import LEAST_POSITIVES
from fraudjob.record import Estimate
from fraudjob.settings import Settings
from fraudjob.store.records.card import Figures, ModelCard
from fraudjob.summary.monitor import Performance
from fraudjob.terms import WORDS
from fraudjob.wording import figure, percent

_NEAR_CHANCE = 0.6  # ROC AUC
_KEPT_GINI = 0.5  # of the Gini on its own rows, that a model must keep on later ones
_LEAST_MATURE = 0.2  # of the labelled rows
_STANDARD_ERRORS = 4.0
_EARLIER_PERIODS = 3


def check_fitness(
    card: ModelCard, labelled_rows: int, live: Performance | None, settings: Settings
) -> Iterator[Finding]:
    """Judge the champion on its test block and, in `live`, on the matured rows that it scored.

    `labelled_rows` counts the rows that had a label or status when it was trained.
    """
    name, test, rate = f"Model v{card.version}", card.test, WORDS[settings.kind].rate

    def finding(kind: FindingKind, message: str) -> Finding:
        return Finding(level="attention", kind=kind, message=message)

    if card.mature and card.mature.rows < _LEAST_MATURE * labelled_rows:
        yield finding(
            "few_training_rows",
            f"{name} learnt from only {card.mature.rows:,} of {labelled_rows:,} labelled rows. The "
            "rest were too young or still open: check delay and horizon under [labels].",
        )

    figures: Figures = test
    where, mean, observed = "its test block", test.mean_score, test.base_rate
    # Enough matured rows say more than the test block, for better or worse.
    seen = live.latest.span.positives if live and live.latest else 0
    in_all = seen
    # All vintages count, so that a month with few defaults does not bring the test block back.
    if live and settings.traits.by_vintage:
        in_all = max(seen, sum(each.span.positives for each in live.periods))
    if live and live.latest and seen >= LEAST_POSITIVES and in_all >= test.positives / 2:
        rows = sum(band.rows for band in live.calibration)
        figures, where = live.latest.figures, "the latest matured rows"
        mean = sum(band.mean_score * band.rows for band in live.calibration) / rows
        observed = sum(band.positives for band in live.calibration) / rows

    auc, own = figures.intervals.get("roc_auc"), card.train.roc_auc
    overall = auc and _with_earlier(auc, card, None if figures is test else live)
    if auc and overall and _near_chance(auc) and _near_chance(overall):
        yield finding(
            "near_chance",
            f"{name} ranks little better than chance: ROC AUC {figure(auc.value)} on {where}. Do "
            "not rely on its scores; check the labels, and give it more rows or columns.",
        )
    elif auc and overall and own and max(auc.high, overall.high) - 0.5 < _KEPT_GINI * (own - 0.5):
        yield finding(
            "overfitted",
            f"{name} does far worse on later rows than on its own: ROC AUC {figure(auc.value)} on "
            f"{where}, against {figure(own)}. Look for columns whose meaning changes over time.",
        )

    if mean and observed and figures.positives:
        # A count is uncertain by its square root, here and in the block that calibrated the scores.
        # With a few positives, one card's spree can triple the rate.
        count = figures.positives * max(1, mean / observed)
        by_chance = _STANDARD_ERRORS * math.sqrt(2 / count)
        limit = max(math.log(settings.traits.calibration_factor), by_chance)
        if count >= LEAST_POSITIVES and abs(math.log(mean / observed)) > limit:
            yield finding(
                "miscalibrated",
                f"{name} is far from calibrated: its mean score is {percent(mean)} on {where}, and "
                f"the {rate} is {percent(observed)}. Do not read its scores as probabilities.",
            )


def _near_chance(auc: Estimate) -> bool:
    return auc.value < _NEAR_CHANCE or auc.low <= 0.5


def _with_earlier(auc: Estimate, card: ModelCard, live: Performance | None) -> Estimate:
    """Pool an AUC with the earlier out-of-time ones, where it has too few positives to stand alone.

    Each is weighted by its inverse variance. The folds were used to choose the model, so they are
    not pooled with a test block that does not beat chance.
    """
    if auc.high < _NEAR_CHANCE or (not live and auc.low <= 0.5):
        return auc
    earlier = [fold.figures for fold in card.folds]
    if live and live.latest:
        start = live.latest.span.start
        before = [p.figures for p in live.periods if start and p.span.end and p.span.end < start]
        earlier = [card.test, *before][-_EARLIER_PERIODS:]
    found = [auc, *filter(None, (each.intervals.get("roc_auc") for each in earlier))]
    weights = [1 / max(each.high - each.low, 1e-6) ** 2 for each in found]
    value = sum(w * each.value for w, each in zip(weights, found, strict=True)) / sum(weights)
    if value - auc.high > auc.high - auc.value:  # then it has fallen, and the past says nothing
        return auc
    half = 0.5 / math.sqrt(sum(weights))
    return Estimate(value=value, low=value - half, high=value + half)
