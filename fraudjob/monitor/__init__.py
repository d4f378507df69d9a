"""Data checks, drift and results on matured rows, as findings. Nothing here touches a file."""

from fraudjob.monitor.anomaly import anomaly_rank
from fraudjob.monitor.arrival import Arrival, Tally, merge_tallies, tally
from fraudjob.monitor.checks import check_file, check_lateness
from fraudjob.monitor.drift import judge
from fraudjob.monitor.reference import Counts, Reference, Watched, count, freeze, merge_counts
from fraudjob.monitor.results import results_by_period

__all__ = [
    "Arrival",
    "Counts",
    "Reference",
    "Tally",
    "Watched",
    "anomaly_rank",
    "check_file",
    "check_lateness",
    "count",
    "freeze",
    "judge",
    "merge_counts",
    "merge_tallies",
    "results_by_period",
    "tally",
]
