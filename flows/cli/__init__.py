"""The `fraudjob` command: its subcommands, its two kinds of output and its exit statuses."""

import gc
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any, NoReturn

from cyclopts import App, CycloptsError, Group, Parameter

from fraudjob.errors import FraudjobError, UsageError, debugging, explain

from . import file_commands as files
from . import flow_commands as flows
from . import job_commands as jobs
from .options import Answer
from .terminal import printable, say, set_up_logging

_COMMANDS: dict[str, list[Any]] = {
    "Start": [flows.demo, files.init],
    "Work": [flows.run, flows.train, flows.backtest, flows.compare, flows.serve, flows.trigger],
    "See and steer": [
        jobs.status,
        jobs.explain,
        jobs.models,
        jobs.promote,
        jobs.rules,
        jobs.log,
        jobs.release,
        jobs.discard,
        jobs.check,
    ],
    "One file": [jobs.score, files.evaluate, files.drift, files.profile],
}
_INTERRUPTED = 130
_EXIT_SECONDS = 5


def _version() -> str:
    from importlib.metadata import version

    return version("fraudjob")


def _app() -> App:
    app = App(
        name="fraudjob",
        help="Check, score and report on transaction and loan files.",
        help_epilogue="Exit status: 0 done, 1 failed, 2 wrong usage or settings, 3 a file held.",
        help_format="plaintext",
        version=_version,
        default_parameter=Parameter(negative=()),
    )
    for place, (heading, commands) in enumerate(_COMMANDS.items()):
        group = Group(heading, sort_key=place)
        for order, command in enumerate(commands):
            app.command(command, group=group, sort_key=order)
    return app


def execute(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    as_json = "--json" in arguments
    try:
        answer = _answer(arguments)
        return _print(answer, as_json=as_json) if answer else 0
    except KeyboardInterrupt:
        answer = _refusal("Interrupted.", _INTERRUPTED)
    except Exception as error:
        if debugging():
            raise
        status = error.exit_status if isinstance(error, FraudjobError) else 1
        answer = _refusal(explain(error), status)
    return _print(answer, as_json=as_json)


def _answer(arguments: Sequence[str]) -> Answer | None:
    app = _app()
    try:
        command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        named = [word for word in arguments[:1] if word in app and not word.startswith("-")]
        raise UsageError(f"{error} See `{' '.join(['fraudjob', *named])} --help`.") from None
    if not any(command in commands for commands in _COMMANDS.values()):
        command(*bound.args, **bound.kwargs)  # --help or --version
        return None

    set_up_logging()
    with redirect_stdout(sys.stderr):  # whatever a library prints is no part of the result
        answer: Answer | None = command(*bound.args, **bound.kwargs)
    return answer


def _refusal(message: str, exit_status: int) -> Answer:
    say(f"fraudjob: {printable(message)}")
    return Answer({"error": message, "exit_status": exit_status}, "", exit_status)


def _print(answer: Answer, *, as_json: bool) -> int:
    from pydantic_core import to_json

    text = printable(answer.text)
    if as_json:
        text = to_json(answer.data, indent=2, ensure_ascii=True).decode()
    try:
        if text:
            print(text, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the exit tries again
        if not isinstance(error, BrokenPipeError):  # as after `| head`, which has all it wants
            say(f"fraudjob: The result could not be printed: {error.strerror}.")
            return answer.exit_status or 1
    return answer.exit_status


def main() -> NoReturn:
    """Run the command line, and exit with its status."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(20_000)  # at 700, walks over all objects take half of a long page's time
    status = execute(sys.argv[1:])
    # At exit Prefect waits for as long as it takes to tell a server that may be gone.
    deadline = threading.Timer(_EXIT_SECONDS, os._exit, [status])
    deadline.daemon = True
    deadline.start()
    gc.freeze()  # spares the interpreter a last walk over every object
    sys.exit(status)
