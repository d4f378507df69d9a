"""A job's settings, as fraudjob.toml gives them."""

from fraudjob.settings.base import Section
from fraudjob.settings.load import FILE_NAME, load_settings
from fraudjob.settings.notify import Email, Notify
from fraudjob.settings.policy import Decision, Points, Rule
from fraudjob.settings.sections import (
    Boosting,
    Columns,
    Features,
    FileOptions,
    Labels,
    Profiling,
    Settings,
    Table,
    Training,
)
from fraudjob.settings.source import Source
from fraudjob.settings.values import Imbalance, format_duration, parse_duration, status_text

__all__ = [
    "FILE_NAME",
    "Boosting",
    "Columns",
    "Decision",
    "Email",
    "Features",
    "FileOptions",
    "Imbalance",
    "Labels",
    "Notify",
    "Points",
    "Profiling",
    "Rule",
    "Section",
    "Settings",
    "Source",
    "Table",
    "Training",
    "format_duration",
    "load_settings",
    "parse_duration",
    "status_text",
]
