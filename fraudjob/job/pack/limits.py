"""List what a model's figures do not show, and where they should not be relied on."""

from collections.abc import Iterator
from datetime import timedelta

from fraudjob.job.dataset import Dataset
from fraudjob.job.pack.fairness import age_columns
from fraudjob.monitor.fitness import check_fitness
from fraudjob.monitor.protected import ELDERLY, NOT_ELDERLY
from fraudjob.settings import format_duration
from fraudjob.store.records.card import ModelCard
from fraudjob.terms import WORDS
from fraudjob.wording import exact_period, interval, percent, plural, quoted

_FEW_POSITIVES, _LEANS_ON, _PROXY_AUC = 200, 0.4, 0.7
_OVERFIT, _BY_CHANCE = 0.1, 0.05  # of the AUC; a probability, for all score groups together


def limits(card: ModelCard, data: Dataset) -> list[str]:
    """Return the model's limits as sentences, those that its own figures show first."""
    unfit = check_fitness(card, 0, None, data.settings)
    found = [each.message for each in unfit if each.kind != "overfitted"]  # which is told below
    found += _test_limits(card, data)
    found += _column_limits(card, data)
    return [*found, *(_lending_limits(card, data) if data.settings.traits.by_vintage else ())]


def _test_limits(card: ModelCard, data: Dataset) -> Iterator[str]:
    test, words, maturity = card.test, WORDS[data.settings.kind], data.settings.maturity
    if card.split == "stratified":
        yield "The test rows were drawn at random, so nothing shows that the model holds over time."
    elif timedelta(days=card.gap_days) < maturity:
        yield (
            f"Training and test rows are {card.gap_days:g} days apart, though an outcome takes "
            f"{format_duration(maturity)}. In use the model is staler than in its test."
        )
    auc = test.intervals.get("roc_auc")
    if auc and test.positives < _FEW_POSITIVES:
        yield (
            f"The test block has only {plural(test.positives, words.positive)}, so its figures are "
            f"loose: the ROC AUC may be anywhere from {interval(auc)}."
        )
    own = card.train.roc_auc or 0
    if auc and own - auc.high > _OVERFIT:
        yield (
            f"It ranks its own training rows far better than the test rows: ROC AUC {own:.3f} "
            f"against {auc.value:.3f}. Expect the second."
        )
    for group in test.calibration:
        p_value = 0.5 if group.p_value is None else group.p_value
        if 2 * min(p_value, 1 - p_value) < _BY_CHANCE / len(test.calibration):
            yield (
                f"Scores of {group.name} {'under' if p_value < 0.5 else 'over'}state the "
                f"{words.rate}: their mean is {percent(group.mean_score)}, and it was "
                f"{percent(group.rate.value)}."
            )
    if card.refitted:
        yield (
            f"The figures are those of a fit on {card.train_span.rows:,} rows. The stored model is "
            f"the same recipe fitted again on {card.fitted.rows:,}, test rows included, so only "
            "live results test it."
        )


def _column_limits(card: ModelCard, data: Dataset) -> Iterator[str]:
    if blind := [each.column for each in card.left_out if "later rows have" in each.reason]:
        yield (
            f"The model is blind to {quoted(blind)}, which varied only after the rows that it "
            "learnt from. Any risk that the new values bring is missing from the scores."
        )
    if shifted := [each.name for each in card.characteristics if each.shifted]:
        yield f"The population shifted between training and test in {quoted(shifted)}."
    for column, share in card.column_importance.items():
        if share > _LEANS_ON:
            yield f'"{column}" carries {percent(share)} of the importance: confirm its source.'
    yield (
        "The leak guard cannot see a column that was updated after the event and still looks like "
        "an honest one. The owner of the data must confirm that each column used is as it was then."
    )


def _lending_limits(card: ModelCard, data: Dataset) -> Iterator[str]:
    span = card.fitted
    when = f" of {exact_period(span.start, span.end)}" if span.start else ""
    yield (
        f"It learnt from booked loans{when} alone, with no reject inference. Scores of applicants "
        "whom the lender used to decline, or in another economy, are extrapolations."
    )
    groups, proxies = (card.fairness.groups, card.fairness.proxies) if card.fairness else ({}, {})
    for column, proxy in proxies.items():
        if proxy.roc_auc.value >= _PROXY_AUC and proxy.features:
            yield (
                f'The features stand in for "{column}" (ROC AUC {proxy.roc_auc.value:.2f}), above '
                f"all {quoted(proxy.features)}. Each needs a business reason."
            )
    names = {group.name for each in groups.values() for group in each}
    if ELDERLY not in names:
        why = "no stored column is named as an age or a birth date"
        if ages := age_columns(data):
            why = f"no age could be read from {quoted(ages)}, or no time to count it to"
        why = "too few of the applicants are that old" if NOT_ELDERLY in names else why
        yield f"The impact on applicants of 62 and over is untested: {why}."
    if not data.settings.columns.protected:
        yield "The impact by sex, race or the like is untested: columns.protected lists nothing."
