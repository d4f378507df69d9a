"""From where files are to typed rows: sources, formats, layout, types and rejects."""

from fraudjob.intake.rows import Batch, add_unreadable, read_frame, read_rows
from fraudjob.intake.schema import Field, Schema, find_name, name_key, respell, types_of
from fraudjob.intake.sources import Listing, SourceFile, fetch, list_files, publish
from fraudjob.intake.table import CUT_SHORT, first_reject
from fraudjob.intake.whole import AS_FOUND, read_table, read_whole
from fraudjob.intake.writing import write_csv

__all__ = [
    "AS_FOUND",
    "CUT_SHORT",
    "Batch",
    "Field",
    "Listing",
    "Schema",
    "SourceFile",
    "add_unreadable",
    "fetch",
    "find_name",
    "first_reject",
    "list_files",
    "name_key",
    "publish",
    "read_frame",
    "read_rows",
    "read_table",
    "read_whole",
    "respell",
    "types_of",
    "write_csv",
]
