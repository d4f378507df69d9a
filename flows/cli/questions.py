"""Ask `init`'s questions in a terminal, and try again with each answer as an option."""

import csv
import shlex
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from fraudjob.commands.init_options import InitOptions
from fraudjob.errors import FraudjobError, Question, UsageError, explain

from .options import Answer, Reading, option_for
from .terminal import printable, say

_FORMS = {
    "kind": "cards or loans",
    "positive": "VALUE, VALUE",
    "entity": "COLUMN, COLUMN",
    "date_order": "dmy, mdy or ymd",
    "type": "COLUMN=TYPE",
    "format": "COLUMN=FORMAT",
    "missing": "COLUMN=CODE",
    "rate": "CURRENCY=RATE, CURRENCY=RATE",
}
_SEVERAL = ("positive", "entity", "rate")
_BY_COLUMN = ("type", "format", "missing")  # an answer adds to those for other columns
_Options = dict[str, Any]


def can_ask() -> bool:
    """Return whether a person can see a question and type its answer."""
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))


def with_answers(
    attempt: Callable[[InitOptions, Reading], Answer], options: InitOptions, reading: Reading
) -> Answer:
    """Call `attempt` until it has no question left. One that gets no answer is raised."""
    given = asdict(options) | asdict(reading)
    answers: list[tuple[FraudjobError, _Options]] = []
    while True:
        now = given.copy()
        for _, answer in answers:
            now |= {
                key: now[key] + new if key in _BY_COLUMN else new for key, new in answer.items()
            }
        try:
            result = attempt(_updated(options, now), _updated(reading, now))
        except FraudjobError as error:
            question = error
            if not _options_of(error):
                if not (answers and isinstance(error, UsageError)):
                    raise
                question = answers.pop()[0]  # the last answer was not a valid one
            say(printable(explain(error)))
            answers.append((question, _ask(question)))
        else:
            if words := _as_arguments({key: now[key] for key in now if now[key] != given[key]}):
                say(printable(f"Your answers as options: {shlex.join(words)}"))
            return result


def _updated(record: Any, values: _Options) -> Any:
    return replace(record, **{key: values[key] for key in asdict(record)})


def _options_of(error: FraudjobError) -> list[str]:
    if isinstance(error, Question):
        return list(error.options)
    return [option_for(name).replace("-", "_") for name in error.settings]


def _ask(question: FraudjobError) -> _Options:
    """Prompt for each option that answers a question, until one is given."""
    default = question.default if isinstance(question, Question) else None
    options, answer = _options_of(question), dict[str, Any]()
    for option in options:
        skip = "Enter to skip" if option != options[-1] else "Enter to stop"
        hints = [_FORMS.get(option), f"Enter for {default}" if default else skip]
        print(f"{_flag(option)} ({'; '.join(filter(None, hints))}): ", end="", file=sys.stderr)
        sys.stderr.flush()
        if not (line := sys.stdin.readline()):  # Ctrl-D
            say("")
            break
        if text := line.strip() or default:
            parts = (
                next(csv.reader([text], skipinitialspace=True)) if option in _SEVERAL else [text]
            )
            answer[option] = tuple(parts) if option in (*_SEVERAL, *_BY_COLUMN) else text
            if option != "currency" or text == "none":  # a currency column needs its rates too
                return answer
    flags = " or ".join(map(_flag, options))
    stopped = UsageError(f"Nothing was written. Run the command again, or pass {flags}.")
    stopped.exit_status = question.exit_status
    raise stopped


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _as_arguments(options: _Options) -> list[str]:
    return [
        word
        for option, values in options.items()
        for value in (values if isinstance(values, tuple) else [values])
        for word in (_flag(option), value)
    ]
