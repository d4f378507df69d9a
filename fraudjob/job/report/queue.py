"""Write what analysts work from: queue.csv, and the same rows as cases in cases.html."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from fraudjob.columns import ATTACK, ATTACK_RULE, CAP, CASE, ID, OWN_PREFIX, ROW, TIME
from fraudjob.disk import replacing_privately
from fraudjob.intake.writing import table_writer
from fraudjob.job.context import Run
from fraudjob.job.dataset import Dataset
from fraudjob.job.recent_rows import RECENT, recent_rows
from fraudjob.job.score.scorer import added_columns
from fraudjob.metrics.jit import thread_map
from fraudjob.monitor.attacks.descriptions import merge_attacks
from fraudjob.policy.cases import group_into_cases, one_case_a_row
from fraudjob.policy.decision import PRIORITY
from fraudjob.privacy import mask
from fraudjob.report.cases_page import render_cases
from fraudjob.settings import Settings
from fraudjob.store import parts
from fraudjob.store.records.files import FileRecord
from fraudjob.summary.run import Queue

CASES_PAGE = "cases.html"
_FOR_ANALYSTS = ["case", "verdict"]
_ROWS_OF_A_VALUE = 200  # more than a timeline shows, or a busy holder needs to be known as one


def write_queue(run: Run, data: Dataset, files: Sequence[FileRecord]) -> Queue:
    """Write the flagged rows of this run's files, highest score first, and the page of cases."""
    settings, roles = data.settings, data.settings.columns
    sheet = _flagged_rows(run, files)
    names = [ID, TIME, *roles.entities, *filter(None, [roles.amount])]
    rows = data.widen(sheet.select(ROW), names).with_columns(pl.col(roles.entities).cast(pl.String))
    priority = "expected_loss" if "expected_loss" in sheet else "score"
    rows = rows.with_columns(sheet[ATTACK], sheet[priority].fill_null(0).alias(PRIORITY))
    recent = None
    if roles.entities and rows.height:
        last = rows.select(pl.max(TIME)).item()
        recent = recent_rows(data, rows, last and last + timedelta(days=1), _ROWS_OF_A_VALUE)
    if recent is not None and settings.traits.groups_cases:
        rows = group_into_cases(rows, recent, roles.entities)
    else:
        rows = one_case_a_row(rows)

    with table_writer(run.job_dir / run.out("queue.csv"), settings.scores.group) as write:
        write(_for_analysts(sheet, rows, settings))
    scorings = [each for file in files for each in file.outputs.scorings if not each.reported]
    attacks = merge_attacks(attack for scoring in scorings for attack in scoring.attacks)
    page = render_cases(run.record.name, settings, sheet, rows, recent, RECENT, attacks)
    with replacing_privately(run.job_dir / run.out(CASES_PAGE), settings.scores.group) as partial:
        partial.write_bytes(page.encode())

    ruled = sheet["rule"].cast(pl.String) if "rule" in sheet else pl.Series(dtype=pl.String)
    by_attacks = int(ruled.str.starts_with(ATTACK_RULE).sum())
    reasons, priced = sum((Counter(s.reasons) for s in scorings), Counter[str]()), roles.amount
    return Queue(
        scored=sum(scoring.rows for scoring in scorings),
        flagged=sheet.height,
        value=sum(scoring.value or 0 for scoring in scorings) if priced else None,
        expected_loss=sum(scoring.expected_loss or 0 for scoring in scorings) if priced else None,
        path=run.out("queue.csv"),
        cases=rows[CASE].n_unique(),
        cases_path=run.out(CASES_PAGE),
        reasons=dict(reasons.most_common(10)),
        by_rules=int((ruled != CAP).sum()) - by_attacks,
        by_attacks=by_attacks,
        blocked=sum(scoring.blocked for scoring in scorings),
        unlike_booked=sum(scoring.unlike_booked for scoring in scorings),
        capped=sum(scoring.capped for scoring in scorings),
    )


def _flagged_rows(run: Run, files: Sequence[FileRecord]) -> pl.DataFrame:
    """Return the score files' flagged rows that no run has reported, with ROW and ATTACK."""

    def read(file: FileRecord, turn: int) -> pl.DataFrame:
        sheet = parts.read_flagged(run.store.folder, file, turn)
        rows = sheet["source_row"] + file.number * parts.LINES_PER_FILE
        return sheet.hstack(
            [rows.alias(ROW), pl.Series("source_file", [file.name] * len(sheet), pl.String)]
        )

    new = [(f, turn) for f in files for turn, s in enumerate(f.outputs.scorings) if not s.reported]
    sheets = thread_map(lambda each: read(*each), new)
    if any(sheet.schema != sheets[0].schema for sheet in sheets):
        sheets = [sheet.cast({pl.Datetime: pl.String, pl.Date: pl.String}) for sheet in sheets]
    rows = pl.concat([*sheets, pl.DataFrame(schema={ATTACK: pl.Int64})], how="diagonal_relaxed")
    return rows.sort("score", descending=True, maintain_order=True)


def _for_analysts(sheet: pl.DataFrame, rows: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Return the queue's columns: the score file's, the entities, the amount, case and verdict."""
    roles, added = (
        settings.columns,
        pl.selectors.by_name(added_columns(settings), require_all=False),
    )
    sheet = sheet.select(~added, added).drop(pl.selectors.starts_with(OWN_PREFIX))
    sheet = sheet.rename({name: f"input_{name}" for name in _FOR_ANALYSTS}, strict=False)
    if settings.email.attach_queue:  # no card number or address goes by mail unless it is in `keep`
        rows = rows.with_columns(pl.col(roles.entities).map_elements(mask, pl.String))
    taken = {*sheet.columns, *_FOR_ANALYSTS}
    more = [name for name in (*roles.entities, roles.amount) if name and name not in roles.keep]
    return sheet.with_columns(
        *(rows[name].alias(f"input_{name}" if name in taken else name) for name in more),
        case=rows[CASE],
        verdict=pl.lit(None, pl.String),
    )
