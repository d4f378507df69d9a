"""The work behind each flow, callable with or without Prefect."""

from collections.abc import Callable
from importlib import import_module
from typing import Literal, get_type_hints

from fraudjob.findings import EXIT_STATUS
from fraudjob.summary.base import Record
from fraudjob.summary.run import Summary

FlowName = Literal["run", "train", "backtest", "compare", "demo"]

_PLACES = {
    "run": ("cycle", "cycle"),
    "train": ("cycle", "train_now"),
    "backtest": ("backtest", "backtest"),
    "compare": ("compare", "compare"),
    "demo": ("demo", "demo"),
}


def work_of(name: FlowName) -> Callable[..., Record]:
    """Imported on demand, so that a scoring run does not load what only `compare` needs."""
    module, function = _PLACES[name]
    work: Callable[..., Record] = getattr(import_module(f"fraudjob.job.{module}"), function)
    return work


def record_of(name: FlowName) -> type[Record]:
    shape: type[Record] = get_type_hints(work_of(name))["return"]
    return shape


def exit_status(result: Record) -> int:
    return EXIT_STATUS[result.verdict] if isinstance(result, Summary) else 0
