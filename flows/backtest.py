"""`fraudjob backtest`: replay stored history through the real cycle, in a scratch job."""

import logging
import shutil
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path

import polars as pl

from fraudjob.columns import ID
from fraudjob.disk import copy_privately, write_whole
from fraudjob.errors import UsageError
from fraudjob.job import replay
from fraudjob.job.context import open_job, start_run, wall_clock, write_result
from fraudjob.job.dataset import Dataset
from fraudjob.job.ingest.step import ingest
from fraudjob.job.pull.step import pull
from fraudjob.job.report.queue import CASES_PAGE
from fraudjob.job.report.step import write_index, write_pages
from fraudjob.job.verdicts import analysts
from fraudjob.monitor.results import results_by_period, versus_incumbent, whole_days
from fraudjob.monitor.rules import measure_rules
from fraudjob.parallel import local_map
from fraudjob.progress import track
from fraudjob.report.backtest_page import render_backtest
from fraudjob.settings import FILE_NAME, Settings
from fraudjob.summary.run import Backtest, Summary, VerdictsWorth
from fraudjob.times import local_time

from .cycle import cycle
from .steps import task


@dataclass(frozen=True)
class _Replay:
    """What a scratch job is given, and when."""

    settings: Settings
    days: list[date]  # the first is that of the first load
    feeds: replay.Feeds
    verdicts: analysts.StoredVerdicts
    clock: datetime | None  # of the whole history


def backtest(
    job: Path, start: date, end: date | None = None, verdicts: int | None = None
) -> Backtest:
    """Load everything before `start` at once, then run a day at a time, or a month for loans.

    With `verdicts`, that many a day from the top of each queue take the place of the stored ones,
    and the same days are replayed with none too.
    """
    with open_job(job) as (store, settings):
        data = Dataset(store, settings)
        days = replay.replay_days(data, start, end)
        if verdicts is not None and (verdicts < 0 or not settings.columns.id):
            raise UsageError("--verdicts needs a number from 0 up, and a job with columns.id.")
        scratch_settings = replay.scratch_settings(data, played=bool(verdicts))
        feeds, stored = replay.feeds_of(data, days), analysts.stored_verdicts(data)
        played = analysts.Analysts.of(data, verdicts) if verdicts else None
        plan = _Replay(data.settings, days, feeds, stored, data.clock)
        tables = store.related.get()
    folder = f"out/backtest-{settings.local(wall_clock()):%Y-%m-%d_%H%M%S}"

    with store.folder.scratch() as scratch, store.folder.scratch() as unreviewed:
        (scratch / FILE_NAME).write_text(scratch_settings, encoding="utf-8")
        (scratch / analysts.FOLDER).mkdir()
        replay.copy_tables(store.folder, tables, scratch)
        first = _run_day(scratch, plan, 0)
        if verdicts is not None:
            plan = replace(plan, verdicts=[])
        if played:  # both replays go on from the same first model
            shutil.copytree(scratch, unreviewed, dirs_exist_ok=True)
        given = _run_days(scratch, plan, first, played)
        result, measured = _measure(scratch, plan, f"{folder}/report.html")
        if played:
            _run_days(unreviewed, plan, first, None)
            other, without = _measure(unreviewed, plan, "")
            versus = analysts.versus_no_verdicts(measured, without, plan.settings)
            worth = VerdictsWorth(
                per_day=verdicts, given=given, without=other.overall, versus=versus
            )
            result = result.replace(verdicts=worth)
        _keep_outputs(scratch, Path(job), folder, plan.settings)

    write_result(Path(job, folder), result, render_backtest(result))
    with open_job(job) as (store, settings):
        write_index(store, settings)
    return result


def _run_day(scratch: Path, plan: _Replay, turn: int) -> Summary:
    day = plan.days[turn]
    logging.getLogger("fraudjob").info("Replaying %s.", day)
    if plan.verdicts:
        before = replay.last_event(plan.feeds, plan.days[turn - 1], plan.settings) if turn else None
        until = replay.last_event(plan.feeds, day, plan.settings)
        analysts.copy_verdicts(scratch, plan.verdicts, before, until)
    replay.deliver(scratch, plan.feeds, day)
    return task("replay day", cycle)(scratch, as_of=day)


def _run_days(scratch: Path, plan: _Replay, last: Summary, played: analysts.Analysts | None) -> int:
    """Run the days after the first load. Return the number of verdicts that were played."""
    given = 0
    for turn in track(range(1, len(plan.days)), "Replaying"):
        if played:
            given += played.review(scratch, last, plan.days[turn - 1], plan.days[turn])
        last = _run_day(scratch, plan, turn)
    return given


def _measure(scratch: Path, plan: _Replay, report: str) -> tuple[Backtest, pl.DataFrame]:
    """Measure the replay's scores against today's labels. Return the results and their rows."""
    replay.deliver(scratch, plan.feeds, None)
    today, start = plan.settings.local(plan.clock or wall_clock()).date(), plan.days[0]
    with open_job(scratch) as replayed:
        data = Dataset(*replayed, today, known_to=plan.clock)
        runs = [each.entry for each in reversed(data.store.runs.latest()) if each.entry]
        pull(run := start_run(*replayed, as_of=data.as_of), data.settings)
        ingest(run, data, local_map)
        settings = data.settings
        scores = data.issued().filter(local_time(settings.timezone).dt.date() > start)
        overall, periods = results_by_period(scores, settings)
        measured = whole_days(scores, (), settings)
        scorings = [each for f in data.store.files.history() for each in f.outputs.scorings]
        result = Backtest(
            name=settings.name,
            kind=settings.kind,
            report=report,
            runs=runs,
            overall=overall,
            periods=periods,
            incumbent=versus_incumbent(measured, settings),
            rules=measure_rules(scorings, measured, settings, settings.local(plan.clock)),
        )
        return result, data.widen(measured, [ID]) if settings.source.verdicts else measured


def _keep_outputs(scratch: Path, job: Path, folder: str, settings: Settings) -> None:
    """Copy the replay's out/ into `folder`, with reports and mails that give their new places."""
    for path in (each for each in (scratch / "out").rglob("*") if each.is_file()):
        target = job / folder / path.relative_to(scratch)
        if path.suffix == ".html" and path.name != CASES_PAGE:
            write_whole(target, path.read_bytes())
        elif path.name not in ("summary.json", "email.eml"):
            copy_privately(path, target)
    for path in scratch.glob("out/*/summary.json"):
        # Every path in a summary starts with its run's folder.
        own = f"out/{path.parent.name}/"
        text = path.read_text(encoding="utf-8").replace(own, f"{folder}/{own}")
        write_whole(job / folder / own / path.name, text)
        write_pages(job, Summary.model_validate_json(text), settings)
