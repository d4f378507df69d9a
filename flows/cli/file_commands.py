"""Commands that read files and need no job."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from fraudjob.commands.init_options import NO_OPTIONS, InitOptions
from fraudjob.errors import FraudjobError, UsageError

from .options import AS_FOUND, HERE, Answer, Job, Json, Out, Positive, Reading, option_for
from .questions import can_ask, with_answers

if TYPE_CHECKING:
    from fraudjob.settings import Source


@Parameter(name="*")
@dataclass(frozen=True)
class Common:
    """The options of every command that reports on files."""

    out: Out = None
    json: Json = False
    reading: Reading = AS_FOUND

    @contextmanager
    def source(self, *files: Path) -> Iterator["Source"]:
        """Check the paths, and yield the settings to read the files with."""
        check_paths(*files, out=self.out)
        with _read_with(self.reading) as source:
            yield source


_DEFAULTS = Common()


def check_paths(*files: Path, out: Path | None = None) -> None:
    """Refuse a missing file, or an `out` that would replace one, before any long work."""
    for file in files:
        if not file.is_file():
            raise UsageError(f"{file} is {'not a file' if file.exists() else 'not there'}.")
        if out and out.exists() and out.samefile(file):
            raise UsageError(f"--out would overwrite {file}. Name another file.")
    if out and out.is_dir():
        raise UsageError(f"--out {out} is a folder. Name a file.")


@contextmanager
def _read_with(reading: Reading) -> Iterator["Source"]:
    try:
        yield reading.source()
    except FraudjobError as error:
        if not error.settings:
            raise
        options = " or ".join(f"--{option_for(name)}" for name in error.settings)
        message = f"{error} With this command, use {options} instead."
        raise type(error)(message, settings=error.settings) from None


def init(
    *files: Annotated[str, Parameter(required=True)],
    query: str | None = None,
    cursor: str | None = None,
    options: Annotated[InitOptions, Parameter(name="*", show_default=False)] = NO_OPTIONS,
    job: Job = HERE,
    json: Json = False,
    reading: Reading = AS_FOUND,
) -> Answer:
    """Write a fraudjob.toml from what the files show, and copy them into inbox/.

    Parameters
    ----------
    files
        Your export: CSV, Parquet, JSON Lines, workbooks, or a folder of them; or a database's
        URL. Then any label lists, and related tables such as customers.
    query
        With a database: the select that gives the rows.
    cursor
        With a database: a column that only grows, by which a run finds the new rows.
    """
    from fraudjob.settings.source import is_database

    pulled = is_database(files[0])
    if (query or cursor) and not pulled:
        raise UsageError("--query and --cursor need a database's URL, such as sqlite:///shop.db.")
    paths = [Path(file) for file in files[pulled:]]
    check_paths(*(path for path in paths if not path.is_dir()))
    from fraudjob.commands.init import init_job
    from fraudjob.commands.init.database import downloaded

    asking = can_ask() and not json

    def attempt(options: InitOptions, reading: Reading) -> Answer:
        with _read_with(reading) as source:
            result = init_job(job, paths, options, source, confirm=asking, download=download)
        return Answer(result, str(result))

    with downloaded(files[0], query, cursor) if pulled else nullcontext() as download:
        return with_answers(attempt, options, reading) if asking else attempt(options, reading)


def evaluate(
    file: Path,
    /,
    *,
    label: str,
    score: str,
    positive: Positive = (),
    weight: str | None = None,
    amount: str | None = None,
    incumbent: str | None = None,
    incumbent_order: str = "",
    threshold: float | None = None,
    lower_is_riskier: bool = False,
    common: Common = _DEFAULTS,
) -> Answer:
    """Measure any model's scores against their labels.

    Parameters
    ----------
    file
        A table with a label and a score in each row.
    label
        The label's column.
    score
        The score's column; higher means riskier.
    weight
        A column of row weights.
    amount
        A column of amounts, for results in money.
    incumbent
        Another system's score, grade or decision, to compare with at equal volume.
    incumbent_order
        Its levels, safest first, with commas between them.
    threshold
        Also show what flagging rows with score >= this would do.
    lower_is_riskier
        For a score that runs the other way, as a credit score does.
    """
    if threshold is not None and not math.isfinite(threshold):
        raise UsageError("--threshold must be a finite number.")
    from fraudjob.commands.evaluate import evaluate_file

    from . import show

    with common.source(file) as source:
        result = evaluate_file(
            file,
            label=label,
            score=score,
            positive=positive,
            weight=weight,
            amount=amount,
            incumbent=incumbent,
            incumbent_order=[*filter(None, incumbent_order.split(","))],
            threshold=threshold,
            lower_is_riskier=lower_is_riskier,
            out=common.out,
            source=source,
        )
    return Answer(result, show.evaluation(result, common.out))


def drift(reference: Path, current: Path, /, *, common: Common = _DEFAULTS) -> Answer:
    """Show which columns differ between two files.

    Parameters
    ----------
    reference
        The file that shows what is usual.
    current
        The file to compare with it.
    """
    from fraudjob.commands.drift import drift_files

    from . import show

    with common.source(reference, current) as source:
        result = drift_files(reference, current, out=common.out, source=source)
    return Answer(result, show.drift(result, common.out))


def profile(
    file: Path,
    /,
    *,
    label: str | None = None,
    positive: Positive = (),
    time: str | None = None,
    amount: str | None = None,
    iqr_k: float = 1.5,
    tsne: bool = False,
    deep: bool = False,
    common: Common = _DEFAULTS,
) -> Answer:
    """Describe a file's columns, blanks, outliers and correlations.

    Parameters
    ----------
    file
        The table to describe.
    label
        A label's column, to show each class apart.
    time
        The column that dates each row.
    amount
        The column that holds the amount.
    iqr_k
        An outlier lies this many interquartile ranges beyond the quartiles.
    tsne
        Draw the two-dimensional view by t-SNE, not PCA.
    deep
        Also write fg-data-profiling's report, which is slow.
    """
    if not 0 < iqr_k < math.inf:
        raise UsageError("--iqr-k must be a number above 0.")
    from fraudjob.commands.profile import profile_file
    from fraudjob.settings import Profiling

    from . import show

    with common.source(file) as source:
        result = profile_file(
            file,
            label=label,
            positive=positive,
            time=time,
            amount=amount,
            deep=deep,
            out=common.out,
            source=source,
            options=Profiling(iqr_k=iqr_k, projection="tsne" if tsne else "pca"),
        )
    return Answer(result, show.profile(result))
