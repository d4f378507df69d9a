"""Gather what a run did into its summary."""

from collections.abc import Iterable, Iterator, Sequence

from fraudjob.findings import Finding, FindingKind, news_first, verdict_of
from fraudjob.job.admin.status import account_of
from fraudjob.job.context import Run, wall_clock
from fraudjob.job.dataset import Dataset
from fraudjob.job.policy.in_force import card_in_force
from fraudjob.job.report.audit import libraries, shown_settings
from fraudjob.job.report.queue import write_queue
from fraudjob.job.train.due import next_retrain
from fraudjob.monitor.booked import check_unlike
from fraudjob.policy.incumbent import order_findings
from fraudjob.settings import Settings
from fraudjob.store import lifecycle
from fraudjob.store.ledger import Store
from fraudjob.store.records.files import FileRecord
from fraudjob.summary.monitor import Health
from fraudjob.summary.policy import Shadow
from fraudjob.summary.run import ReportedCard, Summary

# A model that is unfit explains odd alerts, so these come before the findings on scores.
_UNFIT: set[FindingKind] = {"few_training_rows", "near_chance", "overfitted", "miscalibrated"}
_LASTING: set[FindingKind] = {
    *_UNFIT, "settings_not_in_force", "no_file", "labels_late", "labels_unread", "labels_missing",
    "absent_column", "cannot_train", "damaged", "incumbent_order", "awaits_sign_off",
    "declines_most",
    "few_defaults", "scrambled",
}  # fmt: skip


def lasting_cause(finding: Finding) -> str | None:
    """Return what identifies a cause that later runs will find again, or None for any other."""
    lasting = finding.kind in _LASTING and finding.level == "attention"
    return f"{finding.kind}:{finding.column or finding.file or ''}" if lasting else None


def _mark_standing(run: Run, findings: Iterable[Finding]) -> Iterator[Finding]:
    told = {cause for earlier in run.store.runs.latest(2)[1:] for cause in earlier.lasting}
    return (
        each.replace(standing=True) if lasting_cause(each) in told else each for each in findings
    )


def files_to_report(store: Store) -> list[FileRecord]:
    """Return the files with news, and those that are still held, in the order of acceptance."""
    files = {f.number: f for f in store.files.unreported() + store.files.in_state(*lifecycle.HELD)}
    told = (file for file in files.values() if file.state != "new")
    return sorted(told, key=lambda file: (not file.place.order, file.place.order, file.number))


def bare_summary(run: Run, data: Dataset, findings: Sequence[Finding]) -> Summary:
    """Return a summary with only the verdict and the findings."""
    settings, record = data.settings, run.record
    if any(each.kind == "challenger" for each in findings):  # which says that the model waits
        findings = [f for f in findings if (f.kind, f.level) != ("awaits_sign_off", "info")]
    return Summary(
        run=record.name,
        verdict=verdict_of(findings),
        report=run.out("report.html"),
        email=run.out("email.eml"),
        name=settings.name,
        kind=settings.kind,
        command=run.command,
        started=settings.local(record.started),
        seconds=round((wall_clock() - record.started).total_seconds(), 1),
        clock=settings.local(data.as_of or data.clock),
        findings=news_first(_mark_standing(run, dict.fromkeys(findings))),
        settings=shown_settings(settings),
        libraries=libraries(),
    )


def summarise(run: Run, data: Dataset, health: Health, shadow: Shadow | None) -> Summary:
    """Return the whole summary: files, queue, labels, models and health."""
    store, settings, record, files = (
        data.store,
        data.settings,
        run.record,
        files_to_report(data.store),
    )
    # A new model is the first of the notes; trouble with one comes after trouble with the data.
    findings = [finding for finding in record.findings if finding.level == "info"]
    findings += [finding for finding in health.findings if finding.kind == "attack"]
    findings += [finding for file in files for finding in _findings_of(file, settings)]
    findings += [finding for finding in run.findings if finding.kind in _UNFIT]
    findings += [*health.findings, *run.findings, *_still_refused(store), *record.findings]

    def card(version: int | None) -> ReportedCard | None:
        if not version:
            return None
        return ReportedCard(**dict(card_in_force(data, version)), trained=version == record.trained)

    if model := card(champion := store.champion.get()):
        model = model.replace(waiting=data.waiting(), rolled_back=store.rolled_back.get())
        findings += order_findings(model.test.incumbent, "columns.incumbent_order")
    scorings = [each for file in files for each in file.outputs.scorings if not each.reported]
    findings += check_unlike(scorings)
    return bare_summary(run, data, findings).replace(
        files=[account_of(f, settings).replace(profile=store.briefs.get(f.number)) for f in files],
        queue=write_queue(run, data, files) if scorings else None,
        labels=store.label_coverage.get(),
        model=model,
        scored_with=scorings[-1].model if scorings else None,
        challenger=card(record.trained) if record.trained != champion else None,
        shadow=shadow,
        next_retrain=next_retrain(store, settings),
        health=health,
    )


def _findings_of(file: FileRecord, settings: Settings) -> list[Finding]:
    if not file.reported:
        return file.findings if file.news == "all" else []
    since = f"{file.name} is still held, since {settings.local(file.received):%Y-%m-%d}."
    holds = (finding for finding in file.findings if finding.level == "held")
    # No command: `release` is right only if the file is, and a glance cannot tell that.
    told = {"standing": True, "command": None}
    return [Finding(**dict(f) | told | {"message": f"{since} {f.message}"}) for f in holds]


def _still_refused(store: Store) -> list[Finding]:
    if not (files := [file for file in store.files.in_state("refused") if file.reported]):
        return []
    names, command = ", ".join(file.name for file in files[-5:]), files[-1].findings[0].command
    message = f"Refused by an earlier run, and not yet discarded: {names}."
    return [Finding(level="info", kind="refused_earlier", message=message, command=command)]
