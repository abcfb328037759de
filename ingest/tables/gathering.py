"""Days or months that are taken together as longer periods. A flow adds them up, and a stock keeps the last."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from forenote.core import periods, phrases
from forenote.core.errors import InputError
from forenote.core.periods import Days, Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Bools, Measure, Series, Status
from forenote.ingest.tables import dates
from forenote.ingest.tables.dates import NO_DAY
from forenote.ingest.tables.entries import REJECTED, Entries
from forenote.ingest.tables.regularity import long_step, spacing


def share_periods(days: Days, frequency: Frequency) -> bool:
    return len(np.unique(periods.ordinal(frequency, days))) < len(np.unique(days))


def ends_of(day: Days, covers: NDArray[np.str_]) -> Days:
    """The day after what each cell covers. Dates that are a week or more apart each stand for such a period."""
    ends, dated = day + 1, (covers == Frequency.DAY) & (day != NO_DAY)
    shown = spacing(np.unique(day[dated]))
    shown = long_step(day[dated]) or shown if shown is Frequency.MONTH else shown
    for frequency in Frequency:
        own = (covers == frequency) | (dated & (shown is frequency))
        ends = np.where(own, periods.shift(frequency, day, 1), ends)
    return ends


def are_finer(days: Days, frequency: Frequency, of_cases: bool) -> bool:
    """The dates lie within the periods, and are not the names of whole ones."""
    distinct = np.unique(days)
    if frequency is Frequency.DAY or not len(distinct):
        return False
    several = share_periods(distinct, frequency) if frequency.months else bool(np.ptp(distinct % 7))
    shown = spacing(distinct)
    irregular = (long_step(distinct) if frequency in dates.LONG else shown) is not frequency
    return (several or irregular) if of_cases else (several and irregular)


def into_periods(
    day: Days, ends: Days, chosen: Bools, frequency: Frequency, week_start: str | None, today: int | None
) -> tuple[Days, tuple[int, ...]]:
    """The first day of each chosen date's period, and the periods at either end that the dates do not cover."""
    weekday = dates.WEEKDAYS[week_start or "monday"]
    start = day - (day - dates.first_week(2000, weekday)) % 7
    start = start if frequency is Frequency.WEEK else periods.shift(frequency, day, 0)
    # A mistyped date in the future must not make the latest true period look finished.
    begun = chosen & (day <= today) if today and (day[chosen] <= today).any() else chosen
    first, last = int(start[begun].min()), int(start[begun].max())
    # Months and quarters may be dated by their last day. The second one's end then shows how long the first was.
    own_ends = np.unique(ends[begun])
    months = np.diff(periods.ordinal(Frequency.MONTH, own_ends))
    by_month = len(months) and months.all() and (periods.shift(Frequency.MONTH, own_ends, 0) == own_ends).all()
    opening = periods.after(Frequency.MONTH, int(own_ends[0]), -int(months.min())) if by_month else day[begun].min()
    uncovered = {first: opening > first}
    uncovered[last] = uncovered.get(last, False) or own_ends[-1] < periods.after(frequency, last)
    return np.where(chosen, start, day), tuple(period for period, short in uncovered.items() if short)


def gathered_entries(
    entries: Entries, series: Sequence[Series], day: Days, adds_up: bool, name: str, notes: list[str]
) -> Entries:
    """A stock keeps the last of the dates that fall in one period. `day` is each of the table's entries' own date."""
    stocks, frequency = np.array([own.measure is Measure.STOCK for own in series]), series[0].frequency
    flows = entries.take(~stocks[entries.series] & ~np.isnan(entries.value))
    if len(flows.value) and not adds_up:
        if flows.cells()[1] < len(flows.value):
            raise InputError(
                gettext("a %(unit)s has several figures.", unit=phrases.unit(frequency)),
                name,
                gettext("Give --repeats sum to add them up, or --measure stock to take the last."),
                [{"repeats": "sum"}, {"measure": "stock"}],
            )
    elif len(flows.value):
        notes.append(
            gettext("Shorter periods are added up to %(units)s.", units=phrases.units(frequency))
            if frequency in dates.LONG
            else gettext("Days are added up to %(units)s.", units=phrases.units(frequency))
        )
    if not stocks.any():
        return entries
    notes.append(gettext("A stock has the last figure of each %(unit)s.", unit=phrases.unit(frequency)))
    return _last_of_each_period(entries, stocks, day[entries.source])


def _last_of_each_period(entries: Entries, stocks: Bools, day: Days) -> Entries:
    """Of `stocks`, only the rows of each period's last date with a figure. `day` is each entry's own."""
    cell, count = entries.cells()
    given = (entries.status != Status.MISSING) & (entries.status != REJECTED)
    rank = day - day.min() + given * (int(np.ptp(day)) + 1)
    best = np.zeros(count, np.int64)
    np.maximum.at(best, cell, rank)
    last = best % (int(np.ptp(day)) + 1) + day.min()
    return entries.take(~stocks[entries.series] | (day == last[cell]))
