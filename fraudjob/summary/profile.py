"""What a table looks like."""

from fraudjob.summary.base import Record


class Brief(Record):
    """The profile of one new file."""


class Profile(Record):
    """The full profile, of training rows or of any file."""
