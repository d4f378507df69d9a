"""A book of loans: this run's applications, and the vintages by months on book."""

from datetime import date

from fraudjob.record import Record


class Vintage(Record):
    """The loans booked in one month. The curves are shares of them, from month 0 to `months`."""

    month: date
    loans: int
    months: int  # on book, of its youngest loan, and at most the horizon
    bad: int  # by then
    observed: list[float | None]  # none where some of its defaults have no date
    predicted: list[float] = []  # empty without scores, or without a past to time them by
    mean_pd: float | None = None  # as issued
    expected: float | None = None  # the number of bad loans that the scores predict by `months`
    warned: bool = False  # part of an early warning


class Vintages(Record):
    """The book's loans, by the month in which they were booked."""

    horizon: int  # in months on book; without one, the month by which nearly all defaults came
    vintages: list[Vintage]  # oldest first

    @property
    def young(self) -> list[Vintage]:
        """The vintages that have a prediction and have yet to reach the horizon."""
        return [each for each in self.vintages if each.predicted and each.months < self.horizon]


class Applications(Record):
    """What was decided on the rows that this run scored."""

    rows: int
    approved: int
    referred: int
    booked: int = 0  # those that came in an export of the book, so were granted already
    mean_pd: float
    mean_pd_approved: float | None
