"""Logs and progress, on standard error: bars in a terminal, plain lines elsewhere."""

import logging
import os
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any

from fraudjob.job import progress
from fraudjob.privacy import mask

_LINE_EVERY_SECONDS = 10
# An escape sequence or a direction override in a file's name could rewrite the screen.
_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_SPELT_OUT = {code: repr(chr(code))[1:-1] for code in _CONTROLS if chr(code) != "\n"}

log = logging.getLogger("fraudjob")


def printable(text: str) -> str:
    return text.translate(_SPELT_OUT)


def debugging() -> bool:
    return bool(os.environ.get("FRAUDJOB_DEBUG"))


class SafeFormatter(logging.Formatter):
    """The message alone, on one line: an exception's text can quote a customer's row."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(mask(record.getMessage())).replace("\n", " ")


class _Lines(logging.Handler):
    def __init__(self, prefix: str) -> None:
        super().__init__()
        self.prefix = printable(mask(f"{prefix}: ")) if prefix else ""
        self.setFormatter(SafeFormatter())

    def emit(self, record: logging.LogRecord) -> None:
        stamp = time.strftime("%H:%M:%S" if sys.stderr.isatty() else "%Y-%m-%d %H:%M:%S")
        level = f"{record.levelname.title()}: " if record.levelno >= logging.WARNING else ""
        # Looked up each time, as a progress bar swaps the stream to print above itself.
        say(f"{stamp} {self.prefix}{level}{self.format(record)}")


def say(text: str) -> None:
    """A log on a full disk, or a closed pipe, must not stop the work."""
    try:
        print(text, file=sys.stderr, flush=True)
    except OSError:
        return


def set_up_logging(prefix: str = "") -> None:
    log.handlers = [_Lines(prefix)]
    log.propagate = False
    log.setLevel(logging.DEBUG if debugging() else logging.INFO)
    # Other libraries' logs and warnings are for their developers, and may quote cells.
    others = logging.StreamHandler() if debugging() else logging.NullHandler()
    others.setFormatter(logging.Formatter())  # Prefect replaces a root handler that has none
    logging.getLogger().handlers = [others]
    logging.raiseExceptions = debugging()
    logging.captureWarnings(not debugging())
    progress.show_with(_Bars() if sys.stderr.isatty() and not prefix else _counted_lines)


def _counted_lines(items: Iterable[Any], description: str, total: int) -> Iterator[Any]:
    last = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - last >= _LINE_EVERY_SECONDS:
            log.info("%s: %d of %d", description, done, total)
            last = time.monotonic()


class _Bars:
    """One display for all bars, as a backtest's loop has each cycle's loops inside it."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import (
            BarColumn,
            MofNCompleteColumn,
            Progress,
            TextColumn,
            TimeRemainingColumn,
        )

        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )

    def __call__(self, items: Iterable[Any], description: str, total: int) -> Iterator[Any]:
        self.bars.start()
        bar = self.bars.add_task(printable(mask(description)), total=total)
        try:
            for item in items:
                yield item
                self.bars.advance(bar)
        finally:
            self.bars.remove_task(bar)
            if not self.bars.tasks:
                self.bars.stop()
