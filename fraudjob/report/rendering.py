"""The template environment that every page and mail shares."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from jinja2.bccache import Bucket, FileSystemBytecodeCache
from markupsafe import Markup

from fraudjob import wording
from fraudjob.privacy import mask
from fraudjob.report import plot, sentences
from fraudjob.report.profile.charts import in_column
from fraudjob.terms import OUTCOMES, RULES


def grouped(items: Iterable[Any], attribute: str) -> dict[Any, list[Any]]:
    """Group items by an attribute. Unlike Jinja's `groupby`, this keeps their order."""
    groups: dict[Any, list[Any]] = {}
    for item in items:
        groups.setdefault(getattr(item, attribute), []).append(item)
    return groups


# The names that templates use are spelt out, so that renaming a function cannot break one.
_FILTERS: dict[str, Callable[..., object]] = {
    "clip": wording.clip,
    "count": wording.count,
    "day": wording.day,
    "exact": wording.exact,
    "exact_period": wording.exact_period,
    "figure": wording.figure,
    "interval": wording.interval,
    "moment": wording.moment,
    "month": wording.month,
    "number": wording.number,
    "opening": wording.opening,
    "p_value": wording.p_value,
    "percent": wording.percent,
    "period": wording.period,
    "plural": wording.plural,
    "score": wording.score,
    "sentence": wording.sentence,
    "in_column": in_column,
    "grouped": grouped,
    "mask": mask,
    "money": sentences.money,
    "points": sentences.points,
    "points_range": sentences.points_range,
    "rate": sentences.rate,
    "shadow_results": sentences.shadow_results,
    "versus": sentences.versus,
    "would_change": sentences.would_change,
    "in_cases": sentences.in_cases,
    "missed": sentences.missed,
    "patterns": sentences.patterns,
    "reviewed": sentences.reviewed,
}


class _Compiled(FileSystemBytecodeCache):
    """A cache of compiled templates that ignores a failure to write, as on a full disk."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fraudjob.templates", "."),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    with suppress(OSError, RuntimeError):  # no private temporary folder
        environment.bytecode_cache = _Compiled(pattern="fraudjob-%s.cache")
    environment.filters.update(_FILTERS, svg=svg)
    environment.globals.update(MISSING=wording.MISSING, OUTCOMES=OUTCOMES, RULES=RULES, zip=zip)
    environment.globals["ui"] = environment.get_template("shared/macros.html").module
    return environment


def render(template: str, /, **context: Any) -> str:
    """Render a template of the `templates` package. Values are escaped in HTML templates."""
    return _environment().get_template(template).render(context)


def svg(chart: plot.Chart) -> Markup:
    """Draw a chart as inline SVG."""
    style = {"width": plot.WIDTH, "tones": plot.TONES, "text_width": plot.text_width}
    return Markup(render("shared/chart.html", chart=chart, at=plot.frame(chart), **style))
