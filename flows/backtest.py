"""`fraudjob backtest`: replay stored history through the real cycle, in a scratch job."""

import logging
from datetime import date
from pathlib import Path

from fraudjob.disk import copy_privately, write_whole
from fraudjob.job import replay
from fraudjob.job.context import open_job, start_run, wall_clock, write_result
from fraudjob.job.dataset import Dataset
from fraudjob.job.ingest.step import ingest
from fraudjob.job.pull.step import pull
from fraudjob.job.report.queue import CASES_PAGE
from fraudjob.job.report.step import write_index, write_pages
from fraudjob.monitor.results import results_by_period, versus_incumbent, whole_days
from fraudjob.monitor.rules import measure_rules
from fraudjob.parallel import local_map
from fraudjob.progress import track
from fraudjob.report.backtest_page import render_backtest
from fraudjob.settings import FILE_NAME, Settings
from fraudjob.summary.run import Backtest, Summary
from fraudjob.times import local_time

from .cycle import cycle
from .steps import task


def backtest(job: Path, start: date, end: date | None = None) -> Backtest:
    """Load everything before `start` at once, then run a day at a time, or a month for loans."""
    with open_job(job) as (store, settings):
        data = Dataset(store, settings)
        days = replay.replay_days(data, start, end)
        scratch_settings, feeds = replay.scratch_settings(data), replay.feeds_of(data, days)
        tables = store.related.get()
        clock = data.clock
        today = settings.local(clock or wall_clock()).date()
    folder = f"out/backtest-{settings.local(wall_clock()):%Y-%m-%d_%H%M%S}"

    with store.folder.scratch() as scratch:
        (scratch / FILE_NAME).write_text(scratch_settings, encoding="utf-8")
        replay.copy_tables(store.folder, tables, scratch)
        for day in track(days, "Replaying"):
            logging.getLogger("fraudjob").info("Replaying %s.", day)
            replay.deliver(scratch, feeds, day)
            task("replay day", cycle)(scratch, as_of=day)
        # The replayed rows are judged by all the labels that are known today.
        replay.deliver(scratch, feeds, None)
        with open_job(scratch) as replayed:
            data = Dataset(*replayed, today, known_to=clock)
            runs = [each.entry for each in reversed(data.store.runs.latest()) if each.entry]
            pull(run := start_run(*replayed, as_of=data.as_of), data.settings)
            ingest(run, data, local_map)
            scores = data.issued().filter(local_time(settings.timezone).dt.date() >= start)
            overall, periods = results_by_period(scores, data.settings)
            judged = whole_days(scores, (), data.settings)
            scorings = [each for f in data.store.files.history() for each in f.outputs.scorings]
            rules = measure_rules(scorings, judged, data.settings, data.settings.local(clock))
            incumbent = versus_incumbent(judged, data.settings)
        _keep_outputs(scratch, Path(job), folder, data.settings)

    names = {"name": settings.name, "kind": settings.kind, "report": f"{folder}/report.html"}
    result = Backtest(
        **names, runs=runs, overall=overall, periods=periods, incumbent=incumbent, rules=rules
    )
    write_result(Path(job, folder), result, render_backtest(result))
    with open_job(job) as (store, settings):
        write_index(store, settings)
    return result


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
