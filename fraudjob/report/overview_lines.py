"""The labelled lines under a run's verdict: on its data, queue, results and model."""

from collections import Counter
from datetime import date

from fraudjob.summary.run import FileAccount, Summary
from fraudjob.terms import WORDS
from fraudjob.wording import count, day, figure, month, opening, percent, period, plural, score


def overview_lines(summary: Summary) -> list[tuple[str, str]]:
    """Return each line's label and text, without the lines that have nothing to say."""
    described = {"Data": _data, "Queue": _queue, "Results": _results, "Model": _model}
    if WORDS[summary.kind].approves:
        lead_with = {"Approved": _approvals, "Mean PD": _mean_pd, "Vintages": _vintages}
        described = lead_with | {
            "Bad": _definition_of_bad,
            "Results": _loan_results,
            "Data": _data,
            "Model": _model,
        }
    return [(name, text) for name, describe in described.items() if (text := describe(summary))]


def _other_year(summary: Summary, when: date | None) -> bool:
    return bool(when and summary.clock and when.year != summary.clock.year)


def _volume(summary: Summary, events: list[FileAccount]) -> str:
    """Say how many files and rows came, against the usual number."""
    text = f"{plural(len(events), 'file')}, {plural(sum(file.rows for file in events), 'row')}"
    usual = summary.health.usual_rows
    # The range is for the hours that came, so it would pass a file that was cut short as usual.
    if usual is None or any(found.kind == "cut_short" for found in summary.findings):
        return text
    # It is also of new rows, and an export may bring the whole book again.
    if any(file.repeated or file.status == "held" for file in events):
        new = sum(file.accepted for file in events if file.status != "held")
        text += f", {count(new)} new"
    return f"{text} (usual {usual.name}: {count(usual.low)} to {count(usual.high)})"


def _data(summary: Summary) -> str:
    """Say what came, and what was rejected, repeated or held."""
    new = [file for file in summary.files if not file.earlier and file.status != "repeat"]
    parts = []
    if events := [file for file in new if file.role == "events"]:
        parts.append(_volume(summary, events))
    for role, noun in (("labels", "label"), ("verdicts", "verdict")):
        if files := [file for file in new if file.role == role]:
            parts.append(plural(sum(file.rows for file in files), noun))
    if rejected := sum(file.rejected for file in new):
        parts.append(f"{plural(rejected, 'row')} rejected")
    if repeated := sum(file.repeated for file in new):
        parts.append(f"{plural(repeated, 'row')} seen before")
    statuses = Counter("earlier" if file.earlier else file.status for file in summary.files)
    told = {"held": "held", "refused": "refused", "repeat": "seen before", "earlier": "still held"}
    parts += [
        f"{plural(statuses[status], 'file')} {text}"
        for status, text in told.items()
        if statuses[status]
    ]
    if not new and summary.command == "run" and summary.verdict != "failed":
        parts.insert(0, "No new file")
    return "; ".join(parts)


def _queue(summary: Summary) -> str:
    """Say how many rows were flagged, and by what."""
    queue = summary.queue
    if queue is None or not queue.scored:
        if any(file.anomalies for file in summary.files):
            return "None without a model; rows are ranked by how unusual they are"
        if summary.model and {f.status for f in summary.files if f.role == "events"} == {"stored"}:
            return "Nothing to score: these rows are labelled history"
        return "Nothing scored" if summary.files and summary.command == "run" else ""
    cut = f"; the cap cut {count(queue.capped)}" * bool(queue.capped)
    if not queue.flagged:
        return f"Nothing to review among {plural(queue.scored, 'scored row')}{cut}"
    worth = "" if queue.value is None else f", worth {count(queue.value)}"
    share = percent(queue.flagged / queue.scored)
    text = f"{count(queue.flagged - queue.blocked)} to review"
    text += f" and {count(queue.blocked)} blocked" * bool(queue.blocked)
    by = f"; {count(queue.flagged - queue.by_rules - queue.by_attacks)} by the model"
    others = f", {count(queue.by_rules)} by rules" * bool(summary.health.rules)
    others += f", {count(queue.by_attacks)} in attacks" * bool(queue.by_attacks)
    return f"{text}{worth} ({share} of rows){(by + others) * bool(others)}{cut}"


def _results(summary: Summary) -> str:
    """Say how the latest matured rows turned out or, with none, the test block."""
    performance, words = summary.health.performance, WORDS[summary.kind]
    latest = performance.latest if performance else None
    if latest is None:
        model = summary.model
        if model is None or summary.verdict == "failed":
            return ""
        test = model.test
        if not model.trained or test.ks is None:
            return "None yet: no scored rows have matured"
        return (
            f"None matured yet; on its test block v{model.version} had ROC AUC "
            f"{figure(test.roc_auc)}, average precision {figure(test.average_precision)}, "
            f"KS {figure(test.ks)}"
        )
    span, parts = latest.span, []
    if latest.recall:
        caught = f"caught {percent(latest.recall.value)} of "
        caught += plural(span.positives, words.positive)
        value = f", {percent(latest.value_caught.value)} of value" if latest.value_caught else ""
        parts.append(caught + value)
    else:
        parts.append(f"no {words.positives} among {plural(span.rows, 'row')}")
    right = latest.precision
    parts.append(f"{percent(right.value)} of alerts were right" if right else "no alerts")
    when = period(span.start, span.end, _other_year(summary, span.end)) or latest.name
    return f"{when}{', by weight' * latest.weighted}: {'; '.join(parts)}"


def _approvals(summary: Summary) -> str:
    """Say how many applications were approved, referred and declined."""
    if not (new := summary.health.applications):
        return _queue(summary)
    text = f"{count(new.approved)} of {count(new.rows)} ({percent(new.approved / new.rows)}); "
    text += f"{count(new.referred)} referred, " * bool(new.referred)
    text += f"{count(new.rows - new.approved - new.referred)} declined"
    by_rules = summary.queue.by_rules if summary.queue else 0
    text += f"; rules stopped {count(by_rules)}" * bool(by_rules)
    booked = "all" if new.booked == new.rows else count(new.booked)
    return text + f"; {booked} of the {count(new.rows)} had been booked already" * bool(new.booked)


def _mean_pd(summary: Summary) -> str:
    if not (new := summary.health.applications):
        return ""
    approved = new.mean_pd_approved
    of_approved = "" if approved is None else f", and {percent(approved)} of those approved"
    return f"{percent(new.mean_pd)} of all applicants{of_approved}"


def _vintages(summary: Summary) -> str:
    """Compare the young vintages' bad loans with their prediction."""
    curves = summary.health.vintages
    if not (young := [each for each in curves.young if each.months] if curves else []):
        return ""
    first, last = month(young[0].month), month(young[-1].month)
    bad, due = sum(each.bad for each in young), sum(each.expected or 0 for each in young)
    warned = sum(each.warned for each in young)
    return (
        f"{first}{f' to {last}' * (last != first)}: {plural(bad, 'bad loan')} so far, against "
        f"{count(due)} predicted{f'; {count(warned)} under an early warning' * bool(warned)}"
    )


def _definition_of_bad(summary: Summary) -> str:
    """Return the first sentence of the definition of a bad loan."""
    definition = summary.labels.definition if summary.labels else ""
    return opening(definition, len(definition))


def _loan_results(summary: Summary) -> str:
    """Compare the latest matured loans' bad rate with their mean PD."""
    performance, model = summary.health.performance, summary.model
    if not (performance and (latest := performance.latest) and performance.calibration):
        if not (model and model.trained) or model.test.roc_auc is None:
            return _results(summary)
        return (
            f"None matured yet; on its test block v{model.version} had a bad rate of "
            f"{percent(model.test.base_rate)} against a mean PD of "
            f"{percent(model.test.mean_score)}, and ROC AUC {figure(model.test.roc_auc)}"
        )
    span, bands, auc = latest.span, performance.calibration, latest.figures.roc_auc
    rate = sum(band.rate.value * band.rows for band in bands) / span.rows
    mean_pd = sum(band.mean_score * band.rows for band in bands) / span.rows
    when = " to ".join(dict.fromkeys(month(end) for end in (span.start, span.end) if end))
    return (
        f"{when or 'Loans'}, matured: bad rate {percent(rate)} against a mean PD of "
        f"{percent(mean_pd)}{f'; ROC AUC {figure(auc)}' * (auc is not None)}"
    )


def _model(summary: Summary) -> str:
    """Say which model is in use, which one waits, and when the next is due."""
    model, parts = summary.model, []
    if model:
        end = model.fitted.end
        reach = f"to {day(end, _other_year(summary, end))}" if end else ""
        parts.append(
            f"v{model.version}{' (new)' * model.trained}"
            f"{' (promoted by hand)' * (model.outcome == 'rejected')}"
            f"{' (signed off)' * (model.outcome == 'waiting')}, "
            f"trained {reach or 'on ' + plural(model.fitted.rows, 'row')}, "
            f"threshold {score(model.threshold)}"
        )
        if summary.scored_with not in (None, model.version):
            parts.append(f"this run scored with v{summary.scored_with}")
        parts += [f"rolled back from v{model.rolled_back}"] * bool(model.rolled_back)
        parts += [f"v{model.waiting} awaits sign-off"] * bool(model.waiting)
    elif summary.verdict != "failed":
        parts.append("None yet")
    if summary.challenger and summary.challenger.outcome == "rejected":
        parts.append(f"v{summary.challenger.version} was trained and not promoted")
    if model and (due := summary.next_retrain):
        parts.append(f"next retrain {day(due, _other_year(summary, due))}")
    return "; ".join(parts)
