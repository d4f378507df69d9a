"""The result of `fraudjob check`."""

from fraudjob.findings import Masked
from fraudjob.record import Record


class StateCheck(Record):
    """What was verified, repaired and found damaged."""

    files: int = 0  # in the history
    models: int = 0
    repaired: list[Masked] = []
    damaged: list[Masked] = []  # what is still wrong, each with its way out
