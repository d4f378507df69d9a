"""The [labels] table: what label values mean, when they count, and the definition of bad."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from fraudjob.settings.base import Section
from fraudjob.settings.values import Duration, Names, Statuses


class Labels(Section):
    delay: Duration | None = None
    positive: Statuses = []
    negative: Statuses = []
    open: Statuses = []
    reported: str | None = None
    horizon: Duration | None = None
    ended: Names = []
    indeterminate: Statuses = []
    ever: bool | None = None
    days_past_due: str | None = None
    bad_days: Annotated[int, Field(ge=1, le=3650)] | None = None
    indeterminate_days: Annotated[int, Field(ge=1)] | None = None

    @model_validator(mode="after")
    def _one_meaning_each(self) -> Self:
        listed = [*{*self.positive}, *{*self.negative}, *{*self.open}, *{*self.indeterminate}]
        if twice := [status for status in listed if listed.count(status) > 1]:
            raise ValueError(f'"{twice[0]}" is in two of the lists; give it one meaning')
        if self.indeterminate_days and self.indeterminate_days >= (self.bad_from or 0):
            raise ValueError("indeterminate_days must be below bad_days, such as 30 and 90")
        return self

    @property
    def bad_from(self) -> int | None:
        """The days past due from which a loan is bad, if lateness counts at all."""
        return self.bad_days or (90 if self.days_past_due else None)

    @property
    def stays_bad(self) -> bool:
        """Whether a loan that was once bad is bad for good."""
        return bool(self.bad_from) if self.ever is None else self.ever
