"""The child process of the deep profile: Parquet on standard input, HTML on standard output."""

import contextlib
import gc
import io
import os
import sys
from typing import BinaryIO


def page(source: BinaryIO) -> str:
    """Load the library, then wait for a Parquet table, and return the library's report on it."""
    gc.disable()  # the imports make millions of objects, and the process is short-lived
    from data_profiling import ProfileReport
    from pyarrow import parquet

    table = parquet.ParquetFile(io.BytesIO(source.read()))
    title, about = (table.metadata.metadata[key].decode() for key in (b"title", b"about"))
    frame = table.read().to_pandas()
    report = ProfileReport(
        frame,
        minimal=True,
        title=title,
        dataset={"description": about},
        progress_bar=False,
        pool_size=1,
        plot={"histogram": {"bins": 24}},
        html={"minify_html": False},  # which would drop the <head> that the parent adds to
        # Left to itself, it would cut levels into words for a word cloud.
        type_schema=dict.fromkeys(frame.select_dtypes("object"), "categorical"),
    )
    return str(report.to_html())


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        text = page(sys.stdin.buffer)
    sys.stdout.buffer.write(text.encode())
    sys.stdout.flush()
    os._exit(0)  # unloading the libraries would take half a second
