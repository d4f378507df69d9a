"""Train a model and write its card: guard, search, calibrate, set the threshold, test, refit."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from fraudjob import metrics
from fraudjob.columns import LABEL, ROW, SCORE, TIME, WEIGHT
from fraudjob.errors import CannotTrain
from fraudjob.features.encoding import encode
from fraudjob.features.family import feature_settings
from fraudjob.features.registry import source_columns
from fraudjob.metrics.arrays import Floats
from fraudjob.metrics.jit import thread_count, thread_map
from fraudjob.model.boosting import drop_easy_negatives, fixed_parameters, prepare
from fraudjob.model.calibration import calibrate, probability, shifted
from fraudjob.model.choice.choose import choose_features
from fraudjob.model.credit.points_table import points_table
from fraudjob.model.credit.reason_codes import with_reason_codes, worded_codes
from fraudjob.model.credit.scorecard import in_whole_points
from fraudjob.model.evaluation import evaluate, figures
from fraudjob.model.imbalance import row_limit
from fraudjob.model.model import Model
from fraudjob.model.search import final_trial, prepare_folds, search
from fraudjob.model.split import plan_split
from fraudjob.model.training_set import Positions, Sample, TrainingSet, joined
from fraudjob.model.xgboost_fit import boost, margins
from fraudjob.parallel import ParallelMap, local_map
from fraudjob.policy.curve import to_curve
from fraudjob.policy.profit import from_sample, priced, to_sample
from fraudjob.policy.thresholds import bands, cuts, profit_threshold, thresholds
from fraudjob.store.records.card import Driver, EntityPrecision, Fold, ModelCard, Trial
from fraudjob.store.records.policy import TrainedPolicy
from fraudjob.store.records.schema import Schema
from fraudjob.store.records.spec import ModelSpec
from fraudjob.times import local_time

_EXPLAINED_ROWS = 2_000
_NEGATIVES = 40_000  # in a final fit, after the easy ones are dropped
_MOST_THREADS = 8  # for one fit


class Fitted(NamedTuple):
    model: Model
    sample: Sample  # the rows that it was fitted on, before the easy negatives were dropped
    negatives: int  # that were kept


@dataclass(frozen=True)
class Recipe:
    """The features, parameters, calibration and threshold, ready to be fitted on any rows."""

    spec: ModelSpec  # its calibration is for margins with their offset, and it has no encodings yet
    trial: Trial

    def fit(self, table: TrainingSet, *blocks: Positions) -> list[Fitted]:
        """Fit a model on each of these sets of rows, side by side."""
        features, training = self.spec.features, table.settings.training
        limit = row_limit(training, training.max_rows)
        threads = int(np.clip(thread_count() // 2, 1, _MOST_THREADS))

        def fit_one(block: Sample) -> Fitted:
            prepared, trial = prepare(block, features, training), self.trial
            [examples] = drop_easy_negatives([prepared.examples], _NEGATIVES, training)
            booster = boost(examples, trial.parameters, training.seed, trial.trees, threads=threads)
            calibration = shifted(self.spec.calibration, prepared.offset)
            own = {"encodings": prepared.encodings, "calibration": calibration}
            model = Model(self.spec.replace(**own), bytes(booster.save_raw("json")))
            model.forest.check_against(booster, examples[0][:_EXPLAINED_ROWS])
            if training.model == "scorecard":
                rows = model.matrix(block.values)
                model = in_whole_points(model, table.settings.points, rows, block.weight)
            dropped = len(prepared.examples[1]) - len(examples[1])
            return Fitted(model, block, int((block.y == 0).sum()) - dropped)

        return thread_map(fit_one, table.blocks([(rows, limit) for rows in blocks], features))


@dataclass(frozen=True)
class Trained:
    """The result of a training: the model, its card, and how it was made."""

    model: Model
    tested: Model  # the same recipe before the refit
    recipe: Recipe
    card: ModelCard
    policy: TrainedPolicy
    test_scores: pl.DataFrame  # the test block's rows, with the tested model's SCORE
    train_block: Sample  # what the tested model was fitted on
    test_block: Sample


def train(
    table: TrainingSet,
    waiting: pl.DataFrame,
    schema: Schema,
    version: int,
    parallel_map: ParallelMap = local_map,
) -> Trained:
    """Train, calibrate and test a model, then refit it if `training.refit` is set.

    `waiting` holds rows as they look when they are scored, for the leak guard.
    """
    settings, training = table.settings, table.settings.training
    split = plan_split(table)
    choice = choose_features(table, split, waiting, schema)
    features, fixed = choice.features, fixed_parameters(choice.features, training)
    ready = prepare_folds(table, split, features)
    best, trials = search(ready, training.search, fixed, training.seed, parallel_map)

    # Calibration and thresholds come from scores that are out of time, and before the test block.
    held = table.blocks([(rows, training.max_rows // 2) for _, rows in split.folds], features)
    raw = [
        margins(booster, encode(block.values, features, fold.train.encodings)) + fold.train.offset
        for booster, block, fold in zip(best.boosters, held, ready, strict=True)
    ]
    folds = [
        Fold(
            train=table.span(fit),
            validation=table.span(rows),
            figures=figures(block.y, 1 / (1 + np.exp(-margin)), block.weight),
        )
        for (fit, rows), block, margin in zip(split.folds, held, raw, strict=True)
    ]
    pooled, margin = joined(held), np.concatenate(raw)
    calibration = calibrate(pooled.y, margin, pooled.weight)
    validated = pooled.scored(probability(calibration, margin))
    if split.kind == "stratified" and validated.days:
        validated = replace(validated, days=validated.days * len(split.train) / len(table.y))
    found, rule = thresholds(validated, settings.decision), settings.decision.rule
    loans = to_sample(pooled.rows, validated.score) if settings.traits.rated else None
    if loans and settings.decision.margin:
        try:
            prices = priced(from_sample(loans), settings, table.fetch, schema)
        except ValueError as error:
            raise CannotTrain(f"decision.margin, on the validation rows: {error}.") from None
        found |= profit_threshold(settings.decision, validated.base_rate, prices)
    del ready, held, pooled
    sources = source_columns(features)
    spec = ModelSpec(
        features=features,
        encodings={},
        calibration=calibration,
        threshold=found[rule].value,
        bands=bands(validated, found[rule].value),
        types={name: schema[name].type for name in sources if name in schema},
        table_types={
            n: k for t in table.tables.values() for n, k in t.types.items() if n in sources
        },
        settings=feature_settings(settings),
        first_model=choice.first_model,
    )
    recipe = Recipe(spec, final_trial(best, split, fixed))

    final = split.final if training.refit else split.train
    fits = recipe.fit(table, split.train, *[final] * training.refit)
    tested, fitted, _ = fits[0]
    on_train = figures(fitted.y, tested.score(fitted.values), fitted.weight)
    test = table.block(split.test, training.max_rows, features)
    score = tested.score(test.values)
    measured = evaluate(test.scored(score), found, rule, settings.traits.abnormal_ks).replace(
        entity_precision=_entity_precision(table, test, score)
    )
    model = _with_importance(fits[-1].model, fits[-1].sample)
    if settings.traits.adverse_action:
        model = replace(model, spec=with_reason_codes(model, fits[-1].sample, schema))

    card = ModelCard(
        version=version,
        threshold=spec.threshold,
        rule=rule,
        inputs=sources,
        test=measured,
        train=on_train,
        created=None,
        trained_to=table.rows[TIME][int(final.max())],
        mature=table.span(table.everything),
        fitted=table.span(final),
        train_span=table.span(split.train),
        test_span=table.span(split.test),
        split=split.kind,
        gap_days=split.gap / timedelta(days=1),
        folds=folds,
        search=trials,
        imbalance=training.imbalance,
        negatives_kept=fits[-1].negatives / table.count(final[table.y[final] == 0]),
        refitted=training.refit,
        seed=training.seed,
        alert_rate=cuts(validated, {rule: found[rule]}, rule)[0].alert_rate,
        bands=spec.bands,
        drivers=_drivers(model.spec),
        left_out=choice.left_out,
        features_tried=choice.tried,
        reason_codes=worded_codes(model.spec, settings.scores.wording),
        scorecard=points_table(model, fits[-1].sample),
    )
    policy = TrainedPolicy(
        decision=settings.decision.model_dump(),
        validation=to_curve(validated, (each.value for each in found.values())),
        loans=loans,
    )
    test_scores = test.rows.select(ROW, LABEL, WEIGHT, pl.Series(SCORE, score))
    return Trained(model, tested, recipe, card, policy, test_scores, fitted, test)


def _entity_precision(table: TrainingSet, test: Sample, score: Floats) -> list[EntityPrecision]:
    """Return the daily precision at k for each entity.

    A thinned test block gives none, since dropped rows would have competed for the top places.
    """
    settings, k = table.settings, table.settings.decision.budget
    if not settings.columns.time or (test.rows[WEIGHT] != 1).any():
        return []
    result = []
    for entity in settings.columns.entities:
        day = local_time(settings.timezone).dt.date().to_physical()
        rows = test.rows.select(
            LABEL, pl.Series("score", score), code=pl.col(entity).rank("dense"), day=day
        ).drop_nulls()
        if rows.height:
            y, scores, codes, days = (column.to_numpy() for column in rows)
            precision = metrics.precision_at_k(y, scores, codes, days, k)
            result.append(EntityPrecision(entity=entity, k=k, precision=precision))
    return result


def _with_importance(model: Model, block: Sample) -> Model:
    """Add each feature's share of the mean absolute SHAP value, weighting both classes equally."""
    effects = np.zeros(len(model.spec.features))
    for label in (0, 1):
        rows = np.flatnonzero(block.y == label)
        x = model.matrix(block.values[rows[:: 1 + 2 * len(rows) // _EXPLAINED_ROWS]])
        effects += np.abs(model.contributions(x)).mean(axis=0)
    shares = (effects / (effects.sum() or 1)).tolist()
    return replace(model, spec=model.spec.replace(importance=shares))


def _drivers(spec: ModelSpec) -> list[Driver]:
    ranked = sorted(zip(spec.importance, spec.features, strict=True), key=lambda pair: -pair[0])
    return [
        Driver(
            name=each.title,
            column=each.columns[0],
            share=share,
            direction=each.order if each.encoding else each.direction,
            is_category=bool(each.encoding),
        )
        for share, each in ranked
    ]
