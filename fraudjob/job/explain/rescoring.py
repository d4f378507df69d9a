"""Score a stored row again with the model that scored it, and only the files known by then."""

from pathlib import PurePosixPath
from typing import Any

import numpy as np
import polars as pl

from fraudjob.columns import TIME
from fraudjob.errors import FraudjobError
from fraudjob.job.dataset import Dataset
from fraudjob.job.entity_history import scoring_history
from fraudjob.job.policy.rulebook import Rulebook
from fraudjob.job.score.scorer import Decided, Scorer
from fraudjob.model.credit.adverse_action import coded_effects
from fraudjob.model.reasons import factor_effects
from fraudjob.policy.decision import Policy
from fraudjob.store.records.files import FileRecord, Scoring
from fraudjob.summary.explanation import Reason
from fraudjob.wording import scores_apart

_TOLERANCE = 1e-6  # relative; the trees add up in single precision


def run_name(scoring: Scoring) -> str:
    """Return the name of the run that wrote a score file."""
    return PurePosixPath(scoring.path).parts[1]


def _run_number(scoring: Scoring) -> int:
    return int(run_name(scoring).rpartition("_")[2])


def reproduce(data: Dataset, row: pl.DataFrame, scoring: Scoring, issued: float) -> dict[str, Any]:
    """Return the fields of an `Explanation` that come from scoring the row again.

    There are reasons only if the new score equals the issued one, and otherwise there is a note.
    """
    if why := data.why_unusable(scoring.model):
        note = f"The score cannot be recomputed, since v{scoring.model} can no longer score: {why}."
        return {"reproduced": False, "note": note}
    try:
        made = _score_with_past_files(data, row, scoring)
    except FraudjobError as error:
        return {"reproduced": False, "note": f"The score cannot be recomputed. {error}"}
    score, model = made.score.item(), data.model(scoring.model)
    if not np.isclose(score, issued, rtol=_TOLERANCE, atol=0):
        show = scores_apart([score, issued])
        note = (
            f"Recomputed, the score is {show(score)} and not {show(issued)}. The rows or labels "
            "that it rested on have changed since, as when a file is discarded or read again."
        )
        return {"reproduced": False, "recomputed_score": score, "note": note}
    if model.spec.reason_codes is None:
        effects = factor_effects(model, made.values, made.x, data.settings.scores.wording)
    else:
        effects = coded_effects(model, made.values, made.x, data.settings)
    return {
        "reproduced": True,
        "recomputed_score": score,
        "base_score": model.base_score(made.x),
        "reasons": [Reason(**each) for each in effects.rename({"words": "text"}).to_dicts()],
    }


def _score_with_past_files(data: Dataset, row: pl.DataFrame, scoring: Scoring) -> Decided:
    store, model, run = data.store, data.model(scoring.model), _run_number(scoring)
    files, time = store.files.all(), row[TIME].item() if TIME in row else None
    known = _files_known_to(files, run)
    then = Dataset(store, data.settings_as_written)
    if (entry := store.runs.get(run).entry) and entry.clock:
        then.as_of = data.settings.utc(entry.clock)  # which --as-of may have set back
    if len(known) == len(files) and then.clock == data.clock:
        then = data  # to load the history only once
    with store.files.limited_to(known):
        history = scoring_history(then, model.spec, time, save=False)
    policy = Policy(model.spec.threshold, model.spec.bands, data.settings.traits)
    rest = (data.settings, policy, Rulebook(), history)
    return Scorer(model, scoring.model, *rest, tables=data.tables).decide(row)


def _files_known_to(files: list[FileRecord], run: int) -> list[int]:
    """Return the numbers of the files that a run had read, without those released after it."""
    later = (f.place.order for f in files if f.place.run > run and f.place.order)
    first_later = min(later, default=np.inf)
    return [
        file.number
        for file in files
        if file.place.run <= run
        and file.place.order < first_later
        and not _released_after(file, run)
    ]


def _released_after(file: FileRecord, run: int) -> bool:
    was_held = file.place.order != file.place.rank
    return was_held and any(_run_number(first) > run for first in file.outputs.scorings[:1])
