"""`fraudjob explain`: a row's score and decision as issued, its reasons, label and entities."""

from pathlib import Path
from typing import Any

import polars as pl

from fraudjob.columns import (
    ALERT,
    FLAG,
    ID,
    KNOWN_POSITIVE,
    LABEL,
    LAST_VERDICT,
    LINE,
    POINTS,
    RATING,
    REVIEWED,
    ROW,
    RULE,
    SCORE,
    TIME,
)
from fraudjob.job.context import open_job
from fraudjob.job.dataset import Dataset, with_own_decisions
from fraudjob.job.explain.lookup import find_row
from fraudjob.job.explain.rescoring import reproduce, run_name
from fraudjob.job.recent_rows import RECENT, recent_rows
from fraudjob.model.reasons import REASON_CODES, REASONS
from fraudjob.policy.decision import decision_word
from fraudjob.store import parts
from fraudjob.store.records.files import FileRecord
from fraudjob.summary.explanation import EntityRows, Explanation, Reason, RecentRow, RowStatus
from fraudjob.times import local_time

_MOST_RECENT = 10
_NO_SCORE: dict[RowStatus, str] = {
    "history": "It was never scored: it is labelled history from before the first model.",
    "waiting": "It has not been scored yet. The next run that has a model scores it.",
    "held": "It has not been scored, since its file is held. See `fraudjob status`.",
    "discarded": "Its file was discarded, so it has no score.",
    "lost": "Its stored score was damaged, and could not be rebuilt.",
}
_LABEL = pl.coalesce(
    pl.when(KNOWN_POSITIVE).then(pl.lit("positive")),
    pl.when(pl.col(LABEL) == 0).then(pl.lit("negative")),
)


def explain_row(job_dir: Path, row_id: str, file_name: str | None = None) -> Explanation:
    """Explain the row with this id or, given a file's name, on this line of that file."""
    with open_job(job_dir, write=False) as job:
        data = Dataset(*job)
        file, row = find_row(data, row_id, file_name)
        cells, settings = row.row(0, named=True), data.settings
        issued = _as_issued(data, file, row) if file.in_history else None
        around = recent_rows(data, row, cells.get(TIME))
        own = around.filter(pl.col(ROW) == cells[ROW])
        return Explanation(
            id=cells.get(ID),
            source_file=file.name,
            source_row=cells[LINE],
            time=settings.local(cells.get(TIME)),
            amount=cells.get(settings.columns.amount or ""),
            **issued or _unscored(file),
            label=own.select(_LABEL.first()).item(),
            verdict=own[LAST_VERDICT].first(),
            entities=[_entity(data, row, around, name) for name in settings.columns.entities],
        )


def _unscored(file: FileRecord) -> dict[str, Any]:
    status: RowStatus = "lost" if any(each.lost for each in file.outputs.scorings) else "history"
    if file.state != "done":
        status = "waiting" if file.in_history else "held" if file.state == "held" else "discarded"
    return {"status": status, "note": _NO_SCORE[status]}


def _as_issued(data: Dataset, file: FileRecord, row: pl.DataFrame) -> dict[str, Any] | None:
    """Return the fields on the row's issued score, or None if it has none."""
    folder, traits = data.store.folder, data.settings.traits
    for turn, scoring in enumerate(file.outputs.scorings):
        stored = parts.scan_scores(folder, [file], turn).filter(pl.col(ROW) == row[ROW].item())
        if (issued := with_own_decisions(stored.collect(), traits)).is_empty():
            continue
        found = reproduce(data, row, scoring, issued[SCORE].item())
        if not found["reproduced"]:
            queued = parts.read_flagged(folder, file, turn).filter(source_row=row[LINE].item())
            found["reasons"] = [
                Reason(text=cells[text], code=cells.get(code))
                for cells in queued.to_dicts()
                for text, code in zip(REASONS, REASON_CODES, strict=True)
                if cells[text]
            ]
        return found | {
            "status": "scored",
            "score": issued[SCORE].item(),
            "decision": decision_word(traits, issued.select(FLAG, REVIEWED)).item(),
            "rule": issued[RULE].item() if RULE in issued else None,
            "points": issued[POINTS].item() if POINTS in issued else None,
            "rating": issued[RATING].item() if RATING in issued else None,
            "alert": issued[ALERT].item(),
            "model": scoring.model,
            "run": run_name(scoring),
        }
    return None


def _entity(data: Dataset, row: pl.DataFrame, around: pl.DataFrame, name: str) -> EntityRows:
    """Return the rows of one of the row's entities that came before it."""
    settings, roles = data.settings, data.settings.columns
    value = row[name].cast(pl.String).item() if name in row else None
    entity = EntityRows(name=name, value=value, days=RECENT.days if roles.time else None)
    if value is None:
        return entity
    own = around.filter(pl.col(name) == value, pl.col(ROW) != row[ROW].item())
    latest = data.widen(own.sort(TIME, ROW, descending=True).head(_MOST_RECENT), [ID])
    numbers = set(latest.select(parts.FILE_NUMBER).to_series())
    scores = parts.scan_scores(data.store.folder, [data.store.files.get(n) for n in numbers])
    scores = scores.select(ROW, SCORE).filter(pl.col(ROW).is_in(latest[ROW].implode()))
    recent = latest.join(scores.collect(), ROW, "left", maintain_order="left").select(
        id=ID,
        time=local_time(settings.timezone),
        amount=roles.amount,
        score=SCORE,
        flag=FLAG,
        label=_LABEL,
        verdict=LAST_VERDICT,
    )
    return entity.replace(
        rows=own.height,
        positives=int(own[KNOWN_POSITIVE].sum()),
        confirmed=own.filter(pl.col(LAST_VERDICT) == "fraud", _LABEL.is_null()).height,
        recent=[RecentRow(**each) for each in recent.to_dicts()],
    )
