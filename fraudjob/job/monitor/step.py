"""The monitor step. It reads a bounded stretch of the past, however long the job has run."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import chain

import polars as pl

from fraudjob.columns import ALERT, TIME
from fraudjob.findings import Finding, verdict_of, worst_first
from fraudjob.job.context import Run, wall_clock
from fraudjob.job.dataset import Dataset
from fraudjob.job.monitor.book import check_scrambled, new_applications, review_vintages
from fraudjob.job.monitor.label_coverage import review_labels
from fraudjob.job.monitor.matured import judge_results, results_start
from fraudjob.job.policy.in_force import cutoffs
from fraudjob.job.verdicts.precision import latest_reviews, stopped_verdicts
from fraudjob.labels.thinning import stands_for
from fraudjob.monitor.alerts import check_alerts, check_promised_alert_rate
from fraudjob.monitor.attacks.descriptions import attack_findings, merge_attacks
from fraudjob.monitor.drift import check_drift
from fraudjob.monitor.files.arrival import merge_tallies, sum_counts
from fraudjob.monitor.files.rhythm import check_silence
from fraudjob.monitor.files.volume import usual_rows
from fraudjob.monitor.lasting import retrain_reason, update_state
from fraudjob.monitor.reference import merge_counts
from fraudjob.monitor.rules import check_rule_hits, measure_rules
from fraudjob.settings import Settings
from fraudjob.store.ledger import Store
from fraudjob.store.records.files import FileRecord
from fraudjob.store.records.monitoring import Counts, MonitorState, Tally
from fraudjob.summary.monitor import Day, Drift, Health, Usual
from fraudjob.times import local_time
from fraudjob.wording import score

_RECENT_FILES, _FILES_FOR_ALERT_RATE, _MOST_DAYS = 60, 14, 60
_AFTER_A_GAP = timedelta(days=3)
_GAPS = {"cut_short": "{} was cut short", "gap": "rows are missing before {}"}


def monitor(run: Run, data: Dataset) -> Health:
    """Judge the new scores, the results that have matured, the labels and the feed's timing."""
    store, settings, files = data.store, data.settings, data.store.files.history("events")
    number = run.record.number
    before = store.monitor_states.get(store.monitor_states.last_number(number)) or MonitorState()
    drift, usual_alert_rate, findings = _judge_new_scores(data, files)
    performance, scores, judged_to = None, None, before.judged_to
    if store.champion.get() and any(file.outputs.scorings for file in files):
        scores = data.issued(results_start(data))
        performance, judged_to, outcomes = judge_results(data, scores, files, before.judged_to)
        findings += outcomes
    applications, vintages, warned = None, None, before.warned
    if settings.traits.by_vintage:
        applications = new_applications(data, files)
        vintages, warned, warnings = review_vintages(data, scores, before.warned)
        findings = [*check_scrambled(data, files), *warnings, *findings]
    scorings = [each for file in files[-_RECENT_FILES:] for each in file.outputs.scorings]
    fresh = [each for file in files for each in file.outputs.scorings if not each.reported]
    run.findings += check_rule_hits(settings.rules, fresh, [s for s in scorings if s.reported])
    unscored = [f.outputs for f in files if not (f.reported or f.outputs.scorings)]
    attacks = merge_attacks(chain(*(s.attacks for s in fresh), *(u.attacks for u in unscored)))
    now, findings = update_state(
        before, number, settings.local(data.clock), drift, findings, judged_to
    )
    store.monitor_states[number] = now.replace(warned=warned)
    store.monitor_states.drop_below(before.run)  # the last run's stays, in case this one is resumed
    run.findings += [*review_labels(data), *stopped_verdicts(data)]
    if verdict_of(run.findings) != "failed":
        run.findings += _silence(data)

    recent = [(file, store.arrivals[file.number].tally) for file in files[-_RECENT_FILES:]]
    new = merge_tallies(tally for file, tally in recent if not file.reported)
    earlier = [tally for file, tally in recent if file.reported]
    return Health(
        usual_rows=usual_rows(new, earlier) if new.rows and earlier else None,
        usual_alert_rate=usual_alert_rate,
        drift=drift,
        performance=performance,
        applications=applications,
        vintages=vintages,
        reviews=None if scores is None else latest_reviews(data, scores),
        rules=measure_rules(fresh, scores, settings, settings.local(data.clock)),
        attacks=attacks,
        history=_chart_points([tally for _, tally in recent], scores, now, settings),
        retrain_reason=retrain_reason(now, findings),
        findings=worst_first([*attack_findings(attacks), *findings]),
    )


def _judge_new_scores(
    data: Dataset, files: Sequence[FileRecord]
) -> tuple[Drift | None, Usual | None, list[Finding]]:
    store, settings = data.store, data.settings
    scored = [file for file in files if file.outputs.scorings]
    if not (fresh := [file for file in scored if not file.reported]):
        return None, None, []
    version = fresh[-1].outputs.scorings[-1].model
    same = [file for file in scored if file.outputs.scorings[-1].model == version]

    def counted(files: list[FileRecord]) -> list[Counts]:
        return [found for file in files if (found := store.drift_counts.get(file.number))]

    earlier = counted([file for file in same if file.reported][-_FILES_FOR_ALERT_RATE:])
    if not (new := counted([file for file in same if not file.reported])):
        return None, None, []
    reference, counts, gap = store.drift_references[version], merge_counts(new), _gap(store, fresh)
    drift, findings = check_drift(
        reference,
        counts,
        before=earlier[-1] if earlier else None,
        gap=gap,
        maturity=settings.maturity,
    )
    usual, alerts = check_alerts(reference, counts, earlier, settings)
    if not alerts and len(new) > 1:
        # In a run that catches up on many files, a surge in the last would be watered down.
        _, alerts = check_alerts(reference, new[-1], [*earlier, *new[:-1]], settings)
        alerts = [Finding(**dict(each) | {"file": fresh[-1].name}) for each in alerts]
    # The promise is of weighted rows where there are weights, and the counts are not.
    if not alerts and not settings.columns.weight:
        promised = store.cards[version].alert_rate + settings.traits.least_alert_shift
        if (counts.flagged or 0) > promised * counts.rows:
            alerts = check_promised_alert_rate(reference, counts, store.cards[version].alert_rate)
    own = store.cards[version].threshold
    if cutoffs(data, version).in_force(settings.decision).threshold != own:
        note = f" Alerts are counted here at the model's own threshold, {score(own)}."
        usual, alerts = None, [each.replace(message=each.message + note) for each in alerts]
    # A moved feature explains a surge, and a surge explains moved scores.
    causes = [finding for finding in findings if finding.kind != "score_drift"]
    return drift, usual, [*causes, *alerts, *(f for f in findings if f not in causes)]


def _gap(store: Store, fresh: Sequence[FileRecord]) -> str | None:
    """Return why the history lacks rows from just before these files, if it does."""
    times = [*filter(None, (at for f in fresh for at in (f.contents.start, f.contents.end)))]
    for file in store.files.in_state("held", "pending", "done") if times else ():
        if file.contents.end and file.overlaps(min(times) - _AFTER_A_GAP, max(times)):
            if file.state == "held":
                return f"{file.name} is held"
            if kind := next((each.kind for each in file.findings if each.kind in _GAPS), None):
                return _GAPS[kind].format(file.name)
    return None


def _silence(data: Dataset) -> list[Finding]:
    files = data.store.files.received("events", last=_RECENT_FILES * 4)
    if any(not file.reported for file in files):
        return []
    # The dates of a file that is not in the history are not to be trusted.
    files = [file if file.in_history else file.replace(contents={"clock": None}) for file in files]
    return check_silence(files, data.as_of, wall_clock(), data.settings)


def _chart_points(
    tallies: Sequence[Tally], scores: pl.DataFrame | None, state: MonitorState, settings: Settings
) -> list[Day]:
    """Return rows, alert rate and PSI by day for cards, and by month for loans."""

    def point(day: date) -> date:
        return day.replace(day=1) if settings.traits.by_vintage else day

    days = sum_counts(tally.days for tally in tallies)
    rows = sum_counts({point(date(1970, 1, 1) + timedelta(day)): n} for day, n in days.items())
    rates, psi = {}, {point(day): value for day, value in state.psi.items()}
    if scores is not None and TIME in scores:
        when = local_time(settings.timezone).dt.truncate(settings.traits.step).dt.date()
        counted = scores.select(when, ALERT, size=stands_for(scores)).group_by(TIME).sum()
        for day, alerts, size in counted.iter_rows():
            rows[day], rates[day] = max(rows.get(day, 0), size), alerts / size
    shown = sorted(rows)[-_MOST_DAYS:]
    return [Day(day=at, rows=rows[at], alert_rate=rates.get(at), psi=psi.get(at)) for at in shown]
