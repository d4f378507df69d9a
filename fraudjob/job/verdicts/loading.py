"""Load the stored verdicts."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl

from fraudjob.columns import ARRIVED, ID, QUEUED_ROW, ROW, STATUS, TIME, VERDICT
from fraudjob.labels.verdicts import CODES, verdict_meaning
from fraudjob.settings import Settings
from fraudjob.store import parts
from fraudjob.store.ledger import Store
from fraudjob.store.records.files import FileRecord
from fraudjob.times import STAMP

_NAME = "__name"


def load_verdicts(
    store: Store, settings: Settings, since: datetime | None, events: Sequence[FileRecord]
) -> pl.DataFrame | None:
    """Return ROW, VERDICT and ARRIVED of the verdicts on `events` from `since` on, oldest first."""
    if not (files := [f for f in store.files.history("verdicts") if f.overlaps(since)]):
        return None
    about = pl.DataFrame(
        [(file.number, file.name, file.place.arrived) for file in files],
        schema={"file": pl.Int64, _NAME: pl.String, ARRIVED: STAMP},
        orient="row",
    )
    rows = parts.scan(store.folder, files, [ROW, QUEUED_ROW, ID, TIME, STATUS])
    given = rows.filter(pl.col(TIME) >= since) if since else rows
    given = given.select(ID, STATUS, pl.col(QUEUED_ROW).alias(ROW), file=parts.FILE_NUMBER)
    found = with_meaning(given.collect(), settings).join(about, "file", maintain_order="left")
    # A row whose file was discarded, and sent again, is found by its id.
    in_place = parts.FILE_NUMBER.is_in([file.number for file in events]).fill_null(False)
    if len(moved := found.filter(~in_place)[ID]):
        again = parts.scan(store.folder, events, [ID, ROW]).filter(
            pl.col(ID).is_in(moved.implode())
        )
        found = found.with_columns(pl.when(in_place).then(ROW))
        found = found.update(again.collect(), on=ID, maintain_order="left").drop_nulls(ROW)
    # A file that is saved again repeats its answers, which must not undo another file's correction.
    news = pl.col(VERDICT).fill_null(-1).diff().ne_missing(0).over(ROW, _NAME)
    return found.filter(news).select(ROW, VERDICT, ARRIVED)


def with_meaning(answers: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Return the answers whose STATUS is a known word, each with its VERDICT."""
    own = settings.source.verdict_words
    meanings = {word: verdict_meaning(word, own) for word in answers[STATUS].unique()}
    codes = pl.DataFrame(
        [(word, CODES[meaning]) for word, meaning in meanings.items() if meaning],
        schema={STATUS: pl.String, VERDICT: pl.Int8},
        orient="row",
    )
    return answers.join(codes, STATUS, maintain_order="left")
