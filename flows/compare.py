"""`fraudjob compare`: learners, treatments and splits side by side. The champion is left alone."""

from contextlib import ExitStack
from pathlib import Path

from fraudjob.errors import CannotTrain
from fraudjob.job.context import open_job, wall_clock, write_result
from fraudjob.job.dataset import Dataset
from fraudjob.job.train.training_rows import training_set, waiting_rows
from fraudjob.model import search
from fraudjob.model.boosting import fixed_parameters
from fraudjob.model.choice.choose import choose_features
from fraudjob.model.comparison import candidates
from fraudjob.model.split import plan_split
from fraudjob.parallel import local_map
from fraudjob.progress import track
from fraudjob.report.comparison_page import render_comparison
from fraudjob.store.snapshot import snapshot
from fraudjob.summary.compare import Candidate, Comparison

from .steps import task


def compare(job: Path, everything: bool = False) -> Comparison:
    """Run every candidate on the job's own folds, and write the report. Runs go on meanwhile."""
    with ExitStack() as stack:
        with open_job(job) as (store, settings):
            frozen = stack.enter_context(snapshot(store))
        experiment = task("set up folds", _set_up_folds)(Dataset(frozen, settings))
        found = task("run candidates", _run_candidates)(experiment, everything)
    folder = f"out/compare-{settings.local(wall_clock()):%Y-%m-%d_%H%M%S}"
    result = Comparison(
        name=settings.name,
        report=f"{folder}/report.html",
        conclusion=candidates.conclusion(found),
        rows=experiment.table.span(experiment.split.before_test),
        split=experiment.split.kind,
        folds=len(experiment.split.folds),
        trees=experiment.trees,
        candidates=found,
    )
    write_result(Path(job, folder), result, render_comparison(result))
    return result


def _run_candidates(experiment: candidates.Experiment, everything: bool) -> list[Candidate]:
    work = list(candidates.entries(experiment, everything=everything))
    return list(candidates.measure(track(work, "Comparing")))


def _set_up_folds(data: Dataset) -> candidates.Experiment:
    """Prepare the folds, with the champion's parameters or, without one, the search's first."""
    if not data.store.files.history(last=1):
        raise CannotTrain("The job has no stored rows to compare on. `fraudjob run` stores them.")
    rows, training = training_set(data), data.settings.training
    split = plan_split(rows)
    features = choose_features(rows, split, waiting_rows(data), data.store.schema.get()).features
    fixed = fixed_parameters(features, training)
    card = data.store.cards.get(data.store.champion.get())
    if card and data.champion():
        trial = next(each for each in card.search if each.chosen)
    else:
        folds = search.prepare_folds(rows, split, features)
        trial = search.search(folds, 1, fixed, training.seed, local_map)[0].trial
    # The champion's constraints are by position among its own features.
    own = {key: value for key, value in trial.parameters.items() if key != "monotone_constraints"}
    return candidates.Experiment(rows, split, features, own | fixed, trial.trees)
