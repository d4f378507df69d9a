"""The deep profile, by fg-data-profiling, from a sample that is safe to show.

The library runs in a child process. That way a crash, a hang or a shortage of memory cannot end
the run, and its changes to matplotlib and to the warning filters do not reach the report.
"""

import io
import os
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import polars as pl

from fraudjob.columns import LABEL, TIME, ColumnType
from fraudjob.disk import write_whole
from fraudjob.levels import WITHOUT_ENTITIES, LevelNamer
from fraudjob.privacy import LEAST_ROWS_TO_NAME, mask
from fraudjob.profile.disclosure import safe_numbers, sample_of, users_columns

SAMPLE_ROWS = 10_000
MOST_COLUMNS = 40  # the library draws two figures for each, which is where its time goes
SECONDS_ALLOWED = 120
_DIGITS = 3
# The library escapes text in some places and not in others. So it gets private-use characters in
# place of markup, and those become entities in the finished page.
_PLACEHOLDERS = {ord(character): 0xF0000 + ord(character) for character in "<>&\"'`$\\[]"}
_WORKER = Path(__file__).with_name("deep_worker.py")
# The page has its own scripts and styles inline; this stops a browser from fetching anything.
_POLICY = (
    '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; '
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:; font-src data:\">"
)


class DeepWorker:
    """The library's process. Started early, it loads the library while other work goes on."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Start the process, unless it runs. A failure shows when a page is asked for."""
        with suppress(OSError):
            self._started()

    def page(self, sample: pl.DataFrame, **texts: str) -> tuple[int, bytes]:
        """Return the process's exit status and the page. `texts` are its title and "about"."""
        sample.write_parquet(table := io.BytesIO(), metadata=texts)
        with closing(self):
            output, _ = (process := self._started()).communicate(table.getvalue(), SECONDS_ALLOWED)
            return process.returncode, output

    def close(self) -> None:
        """End the process, if there is one."""
        if self._process:
            with self._process as process:
                self._process = None
                process.kill()

    def _started(self) -> subprocess.Popen[bytes]:
        self._process = self._process or subprocess.Popen(
            # -P keeps this folder off the child's path, where its modules would hide others.
            [sys.executable, "-P", str(_WORKER)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"YDATA_PROFILING_NO_ANALYTICS": "1", "MPLBACKEND": "agg"},
        )
        return self._process


def write_deep_profile(
    rows: pl.DataFrame,
    types: dict[str, ColumnType],
    path: Path,
    *,
    title: str,
    namer: LevelNamer = WITHOUT_ENTITIES,
    worker: DeepWorker | None = None,
) -> str | None:
    """Write the deep profile to `path`. Return None, or the reason for a failure; never raise."""
    try:
        sample = safe_sample(rows, types, namer)
        if sample.is_empty():
            return f"no column but identifiers has the {LEAST_ROWS_TO_NAME} values that it needs"
        about = (
            f"A sample of {sample.height:,} of {rows.height:,} rows, and at most {MOST_COLUMNS} "
            f"columns. Identifiers and rare levels are left out, numbers are rounded to "
            f"{_DIGITS} digits and times to the day."
        )
        title = _hide_markup(f"{mask(title)} (a rounded sample)")
        status, page = (worker or DeepWorker()).page(sample, title=title, about=about)
        if status or b"<head>" not in page:
            return f"fg-data-profiling stopped with status {status}"  # its message may quote a cell
        write_whole(path, _finish_page(page.decode()))
    except subprocess.TimeoutExpired:
        return f"fg-data-profiling took more than {SECONDS_ALLOWED} seconds"
    except OSError as error:
        return mask(f"{path.name} could not be written: {error.strerror}")
    except (Exception, pl.exceptions.PanicException) as error:
        return f"the sample could not be prepared ({type(error).__name__})"
    return None


def safe_sample(
    rows: pl.DataFrame, types: dict[str, ColumnType], namer: LevelNamer = WITHOUT_ENTITIES
) -> pl.DataFrame:
    """Return a sample that is safe to show: no text, rare level, exact number or time of day.

    The library lists single values, so they must be made safe before it sees them.
    """
    kinds: dict[str, ColumnType] = {LABEL: "category", TIME: "date"}
    kinds |= users_columns(rows, types)
    dates = [name for name, kind in kinds.items() if kind == "date" and name != TIME]
    if TIME in rows.columns and any(rows[TIME].equals(rows[name]) for name in dates):
        del kinds[TIME]
    chosen = sample_of(rows.height, SAMPLE_ROWS, seed=0)
    columns: dict[str, pl.Series] = {}
    for name, kind in kinds.items():
        if kind == "text" or name not in rows.columns:
            continue
        names = namer.names(rows[name], rows) if kind == "category" else {}
        cells = _safe_cells(rows[name].gather(chosen), kind, names)
        shown = _hide_markup(mask({LABEL: "(label)", TIME: "(time)"}.get(name, name)))
        if cells.count() >= LEAST_ROWS_TO_NAME:
            columns[f"{shown} ({len(columns)})" if shown in columns else shown] = cells
        if len(columns) == MOST_COLUMNS:
            break
    return pl.DataFrame(columns)


def _safe_cells(cells: pl.Series, kind: ColumnType, names: dict[str, str]) -> pl.Series:
    if kind == "number":
        return safe_numbers(cells).round_sig_figs(_DIGITS)
    if kind == "date":
        # The library takes every time for nanoseconds, which do not reach to the year 9999.
        days = pl.when(cells.dt.year().is_between(1700, 2200)).then(cells.dt.truncate("1d"))
        return pl.select(days.cast(pl.Datetime("ns"))).to_series()
    names = {level: _hide_markup(name) for level, name in names.items()}
    other = pl.when(cells.is_not_null()).then(pl.lit("(rare levels)"))
    text = pl.lit(cells).cast(pl.String)
    return pl.select(text.replace_strict(names, default=other, return_dtype=pl.String)).to_series()


def _hide_markup(text: str) -> str:
    """Replace the characters of markup with placeholders, which `_finish_page` turns back."""
    return text.translate(_PLACEHOLDERS).replace("\0", "")


def _finish_page(page: str) -> str:
    """Turn placeholders into HTML entities, and add the content security policy."""
    entities = {placeholder: f"&#{code};" for code, placeholder in _PLACEHOLDERS.items()}
    return page.translate(entities).replace("<head>", "<head>" + _POLICY, 1)
