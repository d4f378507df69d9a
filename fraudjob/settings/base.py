"""The base of each table of fraudjob.toml, which refuses keys that it does not know."""

from typing import Any

from pydantic import ConfigDict, ValidationError, model_validator

from fraudjob.errors import did_you_mean
from fraudjob.record import Record


def first_cause(error: ValidationError) -> str:
    """Return the first mistake in some settings, in the words of the check that found it."""
    return error.errors()[0]["msg"].removeprefix("Value error, ")


class Section(Record):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f'unknown key "{key}".{_nearest(key, cls)}')
        return given


def _nearest(key: str, section: type[Section]) -> str:
    """Suggest the table that has this key or, failing that, the nearest key of this table."""
    from fraudjob.settings.sections import Settings  # which imports this module

    for table, field in Settings.model_fields.items():
        if key in getattr(field.annotation, "model_fields", ()):
            return f" It belongs under [{table}]"
    return did_you_mean(key, section.model_fields, cutoff=0)
