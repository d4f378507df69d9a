"""The job's cron line, read without Prefect so that `status` stays quick."""

from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from fraudjob.errors import UsageError
from fraudjob.settings import FILE_NAME, Settings


def next_run(settings: Settings, after: datetime | None = None) -> datetime:
    """The first scheduled time after `after` (default: now), in the job's time zone."""
    zone = ZoneInfo(settings.timezone)
    start = after.astimezone(zone) if after else datetime.now(zone)
    try:
        # With six fields, Prefect reads the last as seconds and cronsim the first.
        if len(settings.schedule.cron.split()) == 5:
            return next(CronSim(settings.schedule.cron, start))
    except (CronSimError, StopIteration):
        pass
    raise UsageError(
        f'{FILE_NAME}, schedule.cron: "{settings.schedule.cron}" names no time. Write five '
        'fields (minute, hour, day, month, weekday), such as "0 6 * * *" for 06:00 each day.'
    )
