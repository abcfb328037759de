"""Dates with a time of day. Databases store a day as its local midnight, and export that in UTC as the day before."""

from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from forenote.core import periods
from forenote.core.periods import Days, Frequency
from forenote.core.phrases import gettext
from forenote.ingest.tables import dates
from forenote.ingest.tables.counts import quoted
from forenote.ingest.tables.dates import NO_DAY
from forenote.ingest.tables.table import Column

NEAREST_MIDNIGHT = "Etc/GMT-12"
"""Twelve hours ahead of UTC. It gives the right day for the midnight of any zone up to there, in every season."""
_NOON, _LATE_EVENING = 12 * 3600, 21 * 3600
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def local_days(day: Days, column: Column, zone: str | None, name: str) -> tuple[Days, str | None]:
    """Each distinct cell's day in the given zone or in the one that the times show, and that zone."""
    found = {at: dates.clock(column.cells[at]) for at in np.flatnonzero(day != NO_DAY).tolist()}
    clocks = {at: clock for at, clock in found.items() if clock}
    if not clocks or not (zone or _may_be_midnights(list(clocks.values()))):
        return day, zone
    moments = {
        at: _EPOCH + timedelta(days=int(day[at]), seconds=clock.seconds - (clock.offset or 0))
        for at, clock in clocks.items()
    }
    if zone is None:
        if not any(_are_midnights(list(moments.values()), ZoneInfo(key)) for key in available_timezones()):
            return day, None
        # It is surely midnight if it shifts with summer time, or if the next day is always the first of a month.
        next_days = day[list(clocks)] + 1
        open_months = len(clocks) > 1 and (periods.shift(Frequency.MONTH, next_days, 0) == next_days).all()
        if len({clock.seconds for clock in clocks.values()}) == 1 and not open_months:
            at, clock = next(iter(clocks.items()))
            if clock.offset is None:
                return day, None
            raise dates.TooFewDates(
                gettext("%(cell)s may be midnight of the next day in local time.", cell=quoted(column.cells[at])),
                name,
                gettext(
                    "Give --time-zone with the place's zone, such as Europe/Rome, or --time-zone UTC to read the "
                    "dates as they are written."
                ),
                [{"time_zone": "UTC"}],
            )
        zone = NEAREST_MIDNIGHT
    local, place = day.copy(), ZoneInfo(zone)
    local[list(moments)] = [periods.from_date(moment.astimezone(place).date()) for moment in moments.values()]
    return local, zone


def _may_be_midnights(clocks: list[dates.Clock]) -> bool:
    """Whether these times could be local midnight, written in another zone.

    A time without a zone is more often the hour of a daily report, so it counts only late in the evening. A constant
    time with an offset other than zero is such an hour too.
    """
    times = {clock.seconds for clock in clocks}
    offsets = {clock.offset for clock in clocks}
    if len(times) == 1 and not offsets <= {0, None}:
        return False
    earliest = _LATE_EVENING if None in offsets else _NOON + 1
    return len(times) <= 3 and max(times) >= earliest and not any(seconds % 900 for seconds in times)


def _are_midnights(moments: list[datetime], zone: ZoneInfo) -> bool:
    return all(moment.astimezone(zone).time() == time() for moment in moments)
