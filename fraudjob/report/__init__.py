"""Records as pages and mail. Nothing is computed here that is not in the record."""

from fraudjob.report.pages import (
    Rendered,
    render_backtest,
    render_card,
    render_drift,
    render_evaluation,
    render_index,
    render_run,
)
from fraudjob.report.screen import first_screen, headline

__all__ = [
    "Rendered",
    "first_screen",
    "headline",
    "render_backtest",
    "render_card",
    "render_drift",
    "render_evaluation",
    "render_index",
    "render_run",
]
