"""A scorecard as its card prints it. An applicant has the base, plus one bin's points from each."""

from typing import Any, Literal

from fraudjob.findings import Masked
from fraudjob.record import Record


class PointsBin(Record):
    kind: Literal["range", "level", "other", "blank"]  # "other" takes any level that is not listed
    points: int
    low: float | None = None  # of a range: low <= value < high
    high: float | None = None
    levels: list[str] = []
    share: float = 0  # of the training rows
    bad_rate: float | None = None  # None if they are too few to show


class Scorecard(Record):
    base: int  # the points of an applicant who is in the worst bin of everything
    scale: dict[str, float]  # base, odds and double, as in [points]
    characteristics: dict[Masked, list[PointsBin]]  # those that can add the most points first

    def rows(self) -> list[dict[str, Any]]:
        """Return the table for a CSV file: the base, then a row for each range and each level."""
        cells: list[tuple[object, ...]] = [(None, "base", None, None, None, self.base)]
        for name, bins in self.characteristics.items():
            for one in bins:
                levels = one.levels or (None,)
                cells += [(name, one.kind, one.low, one.high, each, one.points) for each in levels]
        names = "characteristic", "kind", "from", "below", "level", "points"
        return [dict(zip(names, row, strict=True)) for row in cells]
