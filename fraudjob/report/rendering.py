"""The template environment that every page and mail shares."""

from contextlib import suppress
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from jinja2.bccache import Bucket, FileSystemBytecodeCache
from markupsafe import Markup

from fraudjob import wording
from fraudjob.privacy import mask
from fraudjob.report import plot
from fraudjob.terms import OUTCOMES, RULES

_FILTERS = (
    *(wording.count, wording.plural, wording.number, wording.score, wording.figure),
    *(wording.percent, wording.p_value, wording.interval),
    *(wording.day, wording.moment, wording.period, wording.sentence, wording.clip),
)


class _Compiled(FileSystemBytecodeCache):
    """Compiling the templates takes longer than filling them in. A full disk only costs that."""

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
    environment.filters.update({show.__name__: show for show in _FILTERS}, svg=svg, mask=mask)
    environment.globals.update(MISSING=wording.MISSING, OUTCOMES=OUTCOMES, RULES=RULES, zip=zip)
    return environment


def render(template: str, /, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def svg(chart: plot.Chart) -> Markup:
    drawing = render(
        "shared/chart.html",
        chart=chart,
        at=plot.frame(chart),
        width=plot.WIDTH,
        tones=plot.TONES,
        text_width=plot.text_width,
    )
    return Markup(drawing)
