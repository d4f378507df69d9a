"""From where files are to typed rows: sources, formats, layout, types and rejects."""

from fraudjob.intake.rows import Batch, read_frame, read_rows
from fraudjob.intake.schema import Field, Schema, name_key, respell
from fraudjob.intake.sources import Listing, SourceFile, fetch, list_files, publish
from fraudjob.intake.table import CUT_SHORT
from fraudjob.intake.whole import read_table, read_whole
from fraudjob.intake.writing import write_csv

__all__ = [
    "CUT_SHORT",
    "Batch",
    "Field",
    "Listing",
    "Schema",
    "SourceFile",
    "fetch",
    "list_files",
    "name_key",
    "publish",
    "read_frame",
    "read_rows",
    "read_table",
    "read_whole",
    "respell",
    "write_csv",
]
