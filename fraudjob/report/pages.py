"""Render each page from its record alone."""

import json
import posixpath
from collections.abc import Mapping, Sequence
from email.message import EmailMessage
from typing import Any, NamedTuple

from fraudjob.privacy import LEAST_ROWS_TO_NAME, mask, mask_secrets
from fraudjob.report.curve_charts import chosen_cut, decision_charts, score_format
from fraudjob.report.headline import data_date, overview, title
from fraudjob.report.links import drift_anchors, drift_charts, run_anchors
from fraudjob.report.profile.page import DRAW
from fraudjob.report.rendering import render
from fraudjob.report.timeline import timeline
from fraudjob.report.trends import history_charts, results_charts, run_charts, vintage_charts
from fraudjob.store.records.card import Curves, Evaluation, ModelCard
from fraudjob.store.records.runs import RunEntry
from fraudjob.summary.evaluation import FileEvaluation
from fraudjob.summary.monitor import FileDrift
from fraudjob.summary.run import SignedCard, Summary
from fraudjob.terms import WORDS, Words


class Rendered(NamedTuple):
    """A run's HTML report and its mail."""

    report: str
    mail: EmailMessage


def render_run(summary: Summary, *, queue_csv: bytes | None = None) -> Rendered:
    """Render a run's report and mail. `queue_csv` is attached only if the settings ask for it."""
    from fraudjob.report.mail import compose  # slow to import, and no other page needs it

    words, performance = WORDS[summary.kind], summary.health.performance
    # With no champion, the model that was turned down is all there is to show.
    card = summary.model or summary.challenger
    context: dict[str, Any] = {
        "summary": summary,
        "title": title(summary),
        "overview": overview(summary),
        "words": words,
        "card": card,
        "by_hand": bool(summary.model and summary.model.outcome in ("rejected", "waiting")),
        "data_to": data_date(summary),
        "history": history_charts(summary),
        "book": vintage_charts(summary.health.vintages),
        "charts": {},
    }
    if card:
        live = performance.curves if performance else None
        context |= _evaluation_context(card.test, words, live) | {"timeline": timeline(card)}
    report = render(
        "report/run.html",
        trends=performance and results_charts(performance.periods, words, summary.model),
        settings=_settings(summary.settings),
        draw=DRAW,
        anchors=run_anchors(summary, context["history"]),
        drift_charts=drift_charts(summary.health.drift),
        deep_profile=_link(summary.deep_profile, posixpath.dirname(summary.report)),
        **context,
    )
    drawn = context["charts"] | context["history"]
    charts = {name: drawn[name] for name in ("ks", "pr", "roc", "psi") if drawn.get(name)}
    charts |= {name: chart for name, chart in context["book"].items() if chart and name != "one"}
    if summary.verdict == "failed":  # the model's charts would bury the cause
        charts = {}
    return Rendered(report, compose(summary, context, charts, report, queue_csv))


def render_index(
    name: str,
    runs: list[RunEntry],
    cards: Mapping[int, str] | None = None,
    studies: Sequence[str] = (),
) -> str:
    """Return the page that lists a job's runs, with links relative to its place in out/.

    `cards` has the link to each version's card, and `studies` the folders of backtests and
    comparisons.
    """
    runs = sorted(runs, key=lambda run: (run.started, run.run), reverse=True)
    return render(
        "report/index.html",
        name=mask(name),
        runs=[(run, _link(run.report, "out")) for run in runs],
        cards=cards or {},
        studies=studies,
        charts=run_charts(runs[::-1]),
    )


def render_card(card: ModelCard, name: str, kind: str, index: str | None = None) -> str:
    """Return the HTML model card of one version. `index` is the link to the list of runs."""
    card = SignedCard(**dict(card))
    promoted = card.standing == "champion" or bool(card.sign_offs)
    return render(
        "report/card.html",
        card=card,
        name=mask(name),
        timeline=timeline(card),
        by_hand=promoted and card.outcome in ("rejected", "waiting"),
        index=index,
        LEAST_ROWS=LEAST_ROWS_TO_NAME,
        **_evaluation_context(card.test, WORDS[kind]),
    )


def render_evaluation(evaluation: FileEvaluation) -> str:
    """Return the page of `fraudjob evaluate`."""
    return render("report/evaluation.html", **_evaluation_context(evaluation, WORDS[None]))


def render_drift(drift: FileDrift) -> str:
    """Return the page of `fraudjob drift`."""
    return render(
        "report/file_drift.html",
        drift=drift,
        drift_charts=drift_charts(drift),
        anchors=drift_anchors(drift.findings, drift),
    )


def _evaluation_context(
    result: Evaluation, words: Words, live: Curves | None = None
) -> dict[str, Any]:
    """Return what sections/decision.html needs to show an evaluation."""
    return {
        "result": result,
        "words": words,
        "charts": decision_charts(result, words, live),
        "cut": chosen_cut(result),
        "show_score": score_format(result),
    }


def _link(path: str | None, folder: str) -> str | None:
    """Return a path within the job as a link from `folder`."""
    return path and posixpath.relpath(f"/{path}", f"/{folder}")


def _settings(settings: dict[str, Any]) -> list[tuple[str, str]]:
    """Return one line of text for each table of fraudjob.toml, without the keys that are unset."""

    def given(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        inner = {key: given(each) for key, each in value.items()}
        return {key: each for key, each in inner.items() if each not in (None, [], {})}

    def line(table: dict[str, Any]) -> str:
        pairs = given(table).items()
        return mask_secrets(
            "; ".join(f"{key} = {json.dumps(v, ensure_ascii=False)}" for key, v in pairs)
        )

    tables = {f"[{name}]": table for name, table in settings.items() if isinstance(table, dict)}
    top = {key: value for key, value in settings.items() if not isinstance(value, dict)}
    return [(name, line(table)) for name, table in ({"Job": top} | tables).items()]
