"""A new job's settings while `init` is still filling them in."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from fraudjob.errors import UsageError
from fraudjob.privacy import mask
from fraudjob.settings import Columns, Settings
from fraudjob.settings.base import first_cause


@dataclass
class Draft:
    """The settings so far, and what the user is to be told of them."""

    source: dict[str, Any]
    columns: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, Any] = field(default_factory=dict)
    decision: dict[str, Any] = field(default_factory=dict)
    top: dict[str, Any] = field(default_factory=dict)
    tables: list[dict[str, Any]] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    export_date: str | None = None  # the column that says when a book of loans was exported
    overrides: Columns = field(default_factory=Columns)  # from the options

    def settings(self) -> Settings:
        """Return the draft as checked settings."""
        labels = {"delay": "0d" if self.columns.get("time") else None} | self.labels
        columns = self.columns | self.overrides.model_dump(exclude_defaults=True)
        columns["types"] = self.columns.get("types", {}) | self.overrides.types
        try:
            return Settings(
                **self.top,
                source=self.source,
                columns=columns,
                labels=labels,
                decision=self.decision,
                tables=self.tables,
            )
        except ValidationError as error:
            raise UsageError(
                mask(f"The options do not fit together: {first_cause(error)}.")
            ) from None
