"""A job from Python, as `fraudjob.Job`."""

from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, cast

import polars as pl

from fraudjob.job.explain.explanation import explain_row
from fraudjob.job.score.standalone import score_frame
from fraudjob.settings import load_settings
from fraudjob.summary.explanation import Explanation
from fraudjob.summary.run import Summary

Frame = TypeVar("Frame")


class Job:
    """A job's folder."""

    def __init__(self, directory: str | PathLike[str] = ".") -> None:
        self.directory = Path(directory).resolve()
        load_settings(self.directory)

    def score(self, frame: Frame, *, model: int | str | None = None) -> Frame:
        """Return the score file's columns for a pandas or polars frame: a row each, in its order.

        Entity features see the job's stored history and the frame's own earlier rows. A row that
        cannot be placed, or a damaged column that the model relies on, raises `FileRefused`.
        """
        sheet: Any = score_frame(self.directory, frame, model)
        if not isinstance(frame, pl.DataFrame):
            sheet = sheet.to_pandas().set_axis(cast(Any, frame).index)
        return cast(Frame, sheet)

    def explain(self, row_id: str | int, *, file: str | None = None) -> Explanation:
        """Return a stored row's score as it was issued, its reasons and its entities' recent rows.

        With `file`, the row is found by its source_file and source_row in place of its id. A row
        that the job does not have raises `UsageError`.
        """
        return explain_row(self.directory, str(row_id), file)

    def run(self, *, as_of: date | None = None) -> Summary:
        """Run one cycle in this process, without Prefect."""
        from .cycle import cycle

        return cycle(self.directory, as_of=as_of)
