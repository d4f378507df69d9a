"""The report step, which ends the run and queues its mail and chat message."""

from pathlib import Path

from fraudjob.disk import replacing, replacing_privately, write_whole
from fraudjob.job.admin.log import THE_JOB, record
from fraudjob.job.context import Run
from fraudjob.job.dataset import Dataset
from fraudjob.job.pack.pages import write_cards
from fraudjob.job.profile.step import TrainingProfile
from fraudjob.job.report.summarise import bare_summary, files_to_report, lasting_cause, summarise
from fraudjob.report.headline import data_date, headline, title, verdict_line
from fraudjob.report.pages import render_index, render_run
from fraudjob.settings import Settings
from fraudjob.store import lifecycle
from fraudjob.store.ledger import Store
from fraudjob.store.outbox import ChatMessage, QueuedMail
from fraudjob.store.records.runs import RunEntry
from fraudjob.summary.monitor import Health
from fraudjob.summary.policy import Shadow
from fraudjob.summary.run import Summary

_RUNS_LISTED = 400


def report(
    run: Run,
    data: Dataset,
    health: Health | None,
    training: TrainingProfile | None,
    shadow: Shadow | None,
) -> Summary:
    """Write the run's summary, queue, report and mail."""
    summary = summarise(run, data, health or Health(), shadow)
    if training:
        summary = summary.replace(profile=training.full, deep_profile=training.deep_path)
    return _finish(run, summary, data.settings)


def report_failure(run: Run, data: Dataset) -> Summary:
    """Write a report of the findings alone, when the whole one could not be made."""
    return _finish(run, bare_summary(run, data, run.findings), data.settings)


def write_pages(job_dir: Path, summary: Summary, settings: Settings) -> bytes:
    """Write a run's report and mail where its summary says, and return the mail."""
    queue = summary.queue if settings.email.attach_queue else None
    attached = (job_dir / queue.path).read_bytes() if queue else None
    rendered = render_run(summary, queue_csv=attached)
    write_whole(job_dir / summary.report, rendered.report)
    mail, message = job_dir / summary.email, rendered.mail.as_bytes()
    with replacing_privately(mail, settings.scores.group) if queue else replacing(mail) as partial:
        partial.write_bytes(message)
    return message


def _finish(run: Run, summary: Summary, settings: Settings) -> Summary:
    store, queue, drift, email = run.store, summary.queue, summary.health.drift, settings.email
    message = write_pages(run.job_dir, summary, settings)
    write_summary(run, summary)
    entry = RunEntry(
        **summary.model_dump(include={"run", "verdict", "started", "clock", "report"}),
        data_to=data_date(summary),
        headline=headline(summary),
        scored=queue.scored if queue else 0,
        flagged=queue.flagged if queue else 0,
        psi=drift.score.psi if drift and drift.score else None,
        model=store.champion.get(),
    )
    # One transaction ends the run and queues its mail, so neither happens without the other.
    with store.transaction():
        for file in files_to_report(store) if summary.files else ():
            store.files.save(lifecycle.mark_reported(file))
        _log_holds(store, summary)
        run.save(entry=entry, lasting=[*filter(None, map(lasting_cause, summary.findings))])
        if email.host:
            store.outbox.save(QueuedMail(summary.run, message, email.recipients(summary.verdict)))
        if settings.notify.chat:
            text, link = verdict_line(summary), settings.notify.link_to(summary.report)
            store.outbox.save_chat(
                ChatMessage(summary.run, summary.verdict, title(summary), text, link)
            )
    return summary


def _log_holds(store: Store, summary: Summary) -> None:
    """Log the files that this run held or refused, and the holds that it lifted."""
    causes = {
        each.file: each.message for each in reversed(summary.findings) if each.level == "held"
    }
    for file in summary.files:
        if file.status in ("held", "refused") and not file.earlier:
            record(
                store, "hold", f"{file.name} is {file.status}", THE_JOB, causes.get(file.name, "")
            )
    for finding in (each for each in summary.findings if each.kind == "hold_lifted"):
        record(store, "hold", "A hold is lifted", THE_JOB, finding.message)


def write_summary(run: Run, summary: Summary) -> None:
    """Write the run's summary.json."""
    write_whole(run.job_dir / run.out("summary.json"), summary.model_dump_json(indent=1))


def write_index(store: Store, settings: Settings) -> None:
    """Write out/index.html, the list of runs, and the model cards that it links to."""
    out = store.folder.job_dir / "out"
    entries = [each.entry for each in store.runs.latest(_RUNS_LISTED) if each.entry]
    cards = write_cards(Dataset(store, settings))
    pages = [*out.glob("backtest-*/report.html"), *out.glob("compare-*/report.html")]
    studies = sorted((page.parent.name for page in pages), reverse=True)
    write_whole(out / "index.html", render_index(settings.name, entries, cards, studies))
