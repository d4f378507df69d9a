"""Commands that read files and need no job."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from fraudjob.errors import FraudjobError, UsageError
from fraudjob.kinds import KindName

from .options import AS_FOUND, HERE, Answer, Job, Json, Out, Positive, Reading, option_for

if TYPE_CHECKING:
    from fraudjob.settings import Source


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
        raise type(error)(f"{error} With this command, use {options} instead.") from None


def init(
    *files: Annotated[Path, Parameter(required=True)],
    kind: KindName | None = None,
    label: str | None = None,
    positive: Positive = (),
    time: str | None = None,
    id: str | None = None,
    amount: str | None = None,
    entity: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    label_delay: str | None = None,
    job: Job = HERE,
    json: Json = False,
    reading: Reading = AS_FOUND,
) -> Answer:
    """Write a fraudjob.toml from what the files show, and copy them into inbox/.

    Parameters
    ----------
    files
        Your export: CSV, Parquet, JSON Lines, workbooks, or a folder of them. Then any label
        lists, and related tables such as customers.
    kind
        Card transactions or loans.
    label
        The column that says how each row turned out.
    time
        The column that dates each row, or "none".
    id
        The column that identifies each row, or "none".
    amount
        The column that holds the amount, or "none".
    entity
        A column that names a customer, card or terminal. Repeatable.
    label_delay
        How long a label takes to arrive, such as 7d; 0d for a finished extract.
    """
    check_paths(*(file for file in files if not file.is_dir()))
    from fraudjob.commands.init import init_job

    with _read_with(reading) as source:
        result = init_job(
            job,
            list(files),
            kind=kind,
            label=label,
            positive=positive,
            time=time,
            id=id,
            amount=amount,
            entities=entity,
            label_delay=label_delay,
            source=source,
        )
    return Answer(result, str(result))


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
    out: Out = None,
    json: Json = False,
    reading: Reading = AS_FOUND,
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
    check_paths(file, out=out)
    if threshold is not None and not math.isfinite(threshold):
        raise UsageError("--threshold must be a finite number.")
    from fraudjob.commands.evaluate import evaluate_file

    from . import show

    with _read_with(reading) as source:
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
            out=out,
            source=source,
        )
    return Answer(result, show.evaluation(result, out))


def drift(
    reference: Path,
    current: Path,
    /,
    *,
    out: Out = None,
    json: Json = False,
    reading: Reading = AS_FOUND,
) -> Answer:
    """Show which columns differ between two files.

    Parameters
    ----------
    reference
        The file that shows what is usual.
    current
        The file to hold against it.
    """
    check_paths(reference, current, out=out)
    from fraudjob.commands.drift import drift_files

    from . import show

    with _read_with(reading) as source:
        result = drift_files(reference, current, out=out, source=source)
    return Answer(result, show.drift(result, out))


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
    out: Out = None,
    json: Json = False,
    reading: Reading = AS_FOUND,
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
    check_paths(file, out=out)
    if not 0 < iqr_k < math.inf:
        raise UsageError("--iqr-k must be a number above 0.")
    from fraudjob.commands.profile import profile_file
    from fraudjob.settings import Profiling

    from . import show

    with _read_with(reading) as source:
        result = profile_file(
            file,
            label=label,
            positive=positive,
            time=time,
            amount=amount,
            deep=deep,
            out=out,
            source=source,
            options=Profiling(iqr_k=iqr_k, projection="tsne" if tsne else "pca"),
        )
    return Answer(result, show.profile(result))
