"""Read files and frames into typed rows, and list the rows that had to be rejected."""

from fraudjob.intake.read_file import AS_FOUND, read_table, read_whole
from fraudjob.intake.rows import Batch, Role, add_unreadable, join_batches, read_frame, read_rows
from fraudjob.intake.schema import find_name, name_key, reads_alike, respell, types_of
from fraudjob.intake.table import first_reject
from fraudjob.intake.writing import write_csv
from fraudjob.store.records.schema import Field, Schema

__all__ = [
    "AS_FOUND",
    "Batch",
    "Field",
    "Role",
    "Schema",
    "add_unreadable",
    "find_name",
    "first_reject",
    "join_batches",
    "name_key",
    "read_frame",
    "read_rows",
    "read_table",
    "read_whole",
    "reads_alike",
    "respell",
    "types_of",
    "write_csv",
]
