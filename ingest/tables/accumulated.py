"""Figures that count more than their own period: running totals, and a year's total dated on one of its months."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.periods import Days, Frequency
from forenote.core.records import Bools, Ints, Observations, Status
from forenote.ingest.reading import Reject
from forenote.ingest.tables import words
from forenote.ingest.tables.entries import REJECTED
from forenote.ingest.tables.table import listed
from forenote.ingest.tables.wide import MEASURE

_RESTART = 3
"""A running total that starts again falls to less than one part in this many."""
_FEWEST_STEPS = 8
_YEARLY = 4
"""A year's total is at least this many times an ordinary month."""
_SMALLEST_YEAR = 20
"""Rarer cases can all fall in December by chance."""


@dataclass(frozen=True, eq=False)
class _Steps:
    """Each figure that directly follows another of its series, beside that one."""

    at: Ints
    restarts: Days
    """The periods in which the table as a whole falls back."""
    falls: Bools
    rises: Bools
    steep: bool
    """It grows fast enough to have started from nothing within about a year."""

    @property
    def never_fall(self) -> bool:
        """But for restarts and the odd correction."""
        return bool(10 * self.falls.sum() < self.rises.sum())


def settle_running_totals(table: Observations, cumulative: bool | None, title: Sequence[str], name: str) -> list[str]:
    """Refuse running totals that are not declared as such, and the reverse. Gives a note where it is unclear."""
    if cumulative is False:
        return []
    measures = [dict(one.labels).get(MEASURE, "") for one in table.series]
    distinct = list(dict.fromkeys(measures))
    if not 1 < len(distinct) <= 20:  # So many columns are series of one measure.
        found = {"": _steps(table)}
    else:
        found = {measure: _steps(table.select([one == measure for one in measures])) for measure in distinct}
    frequency = table.series[0].frequency
    if cumulative:
        if falling := [key for key, steps in found.items() if steps.falls.sum() > max(1, 0.4 * steps.rises.sum())]:
            under = f" under {listed(falling)}" if any(falling) else ""
            raise InputError(
                f"{name}: the figures{under} often fall, so they are no running totals. Leave out --cumulative."
            )
        return []
    said = any(map(words.RUNNING.within, title))
    growing = [key for key, steps in found.items() if steps.never_fall]
    running = [key for key in growing if _restart_with_the_year(found[key], table) or (said and len(found[key].at) > 1)]
    if not running:
        long = growing and all(found[key].steep and len(found[key].at) >= _FEWEST_STEPS for key in growing)
        return (
            [f"The figures never fall, and are read as each {frequency}'s own count (see --cumulative)."]
            if long
            else []
        )
    restarts = found[running[0]].restarts
    months = {f"{periods.to_date(day):%B}" for day in _month_begun(frequency, restarts).tolist()}
    when = f" that restart each {months.pop() if len(months) == 1 else 'month'}" if months else ""
    if others := [key for key in found if key not in growing]:
        raise InputError(
            f"{name}: {listed(running)} holds running totals{when}, beside counts of each {frequency}. "
            f'Name the counts with --value "{",".join(others)}".'
        )
    raise InputError(
        f"{name}: the figures look like running totals{when}. Give --cumulative to read each {frequency}'s own count "
        "from them, or --no-cumulative if they are such counts already."
    )


def differences(table: Observations) -> tuple[Observations, list[Reject]]:
    """Each period's own count. It is unknown where the total before it is, unless the period starts a new run."""
    frequency, steps = table.series[0].frequency, _steps(table)
    starts = _starts(table, steps)
    before = np.full(len(table), np.nan)
    before[steps.at] = np.where(table.status[steps.at - 1] == Status.PARTIAL, np.nan, table.value[steps.at - 1])
    value = table.value - np.where(starts, 0, before)
    falling = np.flatnonzero(value < 0)
    rejects = []
    for at in falling.tolist():
        period = int(table.period[at])
        where = f"{table.series[table.row[at]].title}, {periods.label(frequency, period)}"
        rejects.append(
            Reject(where, f"the running total falls from {before[at]:,.0f} to {table.value[at]:,.0f}", period)
        )
    # The lower total may be the wrong one, and the next difference would then look like a surge.
    after = np.intersect1d(falling + 1, steps.at)
    value[after[~starts[after]]] = np.nan
    status = np.where(np.isnan(value) & ~np.isnan(table.value), np.int8(Status.MISSING), table.status)
    value[falling], status[falling] = np.nan, REJECTED
    return replace(table, value=value, status=status), rejects


def without_years(table: Observations, name: str) -> tuple[Observations, list[Reject]]:
    """A monthly series may have, or begin with, one figure a year, dated December. Those would pass for surges."""
    if table.series[0].frequency is not Frequency.MONTH:
        return table, []
    known = np.flatnonzero(table.value > 0)
    month = periods.ordinal(Frequency.MONTH, table.period[known])
    if (month % 12 == 11).all():
        if len(np.unique(month)) > 1 and np.median(table.value[known]) >= _SMALLEST_YEAR:
            raise InputError(f"{name}: the figures are yearly, dated December. Forenote needs days, weeks or months.")
        return table, []
    monthly_from = int(month[month % 12 != 11].min(initial=2**31)) // 12
    bounds = np.searchsorted(table.row[known], np.arange(len(table.series) + 1))
    given = np.flatnonzero(np.diff(bounds))
    yearly: list[int] = []
    for row in given[month[bounds[given]] % 12 == 11].tolist():
        own, months = known[bounds[row] : bounds[row + 1]], month[bounds[row] : bounds[row + 1]]
        count = int(np.argmin(np.append(months % 12 == 11, False)))
        # One December alone can as well be where the series begins.
        alone = count > 1 or (months[0] // 12 < monthly_from and len(own) > 6)
        if count == len(own) > 2 and np.median(table.value[own]) >= _SMALLEST_YEAR:
            yearly += own.tolist()
        elif alone and count < len(own):
            limit = max(_YEARLY * np.median(table.value[own[count:][:12]]), _SMALLEST_YEAR)
            if np.median(table.value[own[:count]]) >= (limit if count > 1 else 2 * limit):
                yearly += [at for at in own[:count].tolist() if count > 2 or table.value[at] >= limit]
    rejects = [
        Reject(
            f"{table.series[table.row[at]].title}, {periods.label(Frequency.MONTH, int(table.period[at]))}",
            f"{table.value[at]:,.0f} is the only figure of its year, and looks like the year's total",
            int(table.period[at]),
        )
        for at in yearly
    ]
    # They go altogether, so that no zeros are implied for the months between them.
    return (table.take(~np.isin(np.arange(len(table)), yearly)) if yearly else table), rejects


def _steps(table: Observations) -> _Steps:
    frequency, value = table.series[0].frequency, table.value
    follows = (np.diff(table.row) == 0) & (np.diff(periods.ordinal(frequency, table.period)) == 1)
    at = 1 + np.flatnonzero(follows & ~np.isnan(value[1:]) & ~np.isnan(value[:-1]))
    first = int(table.period.min())
    day, now, before = table.period[at] - first, value[at], value[at - 1]
    sums, earlier = np.bincount(day, now), np.bincount(day, before)
    restarts = np.flatnonzero(_RESTART * sums < earlier)
    # After a slip of the pen, the total is back where it was.
    following = np.minimum(periods.shift(frequency, restarts + first, 1) - first, len(sums) - 1)
    january = periods.ordinal(Frequency.MONTH, _month_begun(frequency, restarts + first)) % 12 == 0
    restarts = restarts[january | (sums[following] < earlier[restarts])]
    restarts = restarts[_month_begun(frequency, restarts + first) > restarts + first - _slack(frequency)]
    within = ~np.isin(day, restarts)
    growth = (sums - earlier)[earlier > 0]
    steep = bool(len(growth) and _RESTART * frequency.per_year * np.median(growth) >= sums.max())
    return _Steps(at, restarts + first, (now < before)[within], (now > before)[within], steep)


def _slack(frequency: Frequency) -> int:
    """A year's first week may begin some days before or after its first day."""
    return 7 if frequency is Frequency.WEEK else 1


def _month_begun(frequency: Frequency, period: Days) -> Days:
    """The first day of the month in which the period ends."""
    return periods.shift(Frequency.MONTH, period + _slack(frequency) - 1, 0)


def _restart_with_the_year(steps: _Steps, table: Observations) -> bool:
    """A wave also grows and collapses, but not at New Year, or at equal intervals, or after just twelve months."""
    if not len(steps.restarts) or len(steps.falls) < _FEWEST_STEPS or not steps.steep:
        return False
    frequency = table.series[0].frequency
    begun = _month_begun(frequency, np.array([table.period.min(), *steps.restarts]))
    months = periods.ordinal(Frequency.MONTH, begun)
    if len(steps.restarts) > 1:
        return set(np.diff(months[1:]).tolist()) in ({1}, {12})
    before, after = (len(np.unique(table.period[side])) for side in (table.period < begun[1], table.period > begun[1]))
    return bool(before > 3 if months[1] % 12 == 0 else months[1] - months[0] == 12 and after > 2)


def _starts(table: Observations, steps: _Steps) -> Bools:
    """The figures that begin a run. Unless the table shows another month, or none, that is in January."""
    frequency = table.series[0].frequency
    months = periods.ordinal(Frequency.MONTH, _month_begun(frequency, table.period)) % 12
    opens_month = _month_begun(frequency, table.period) > table.period - _slack(frequency)
    restarting = np.unique(periods.ordinal(Frequency.MONTH, _month_begun(frequency, steps.restarts)) % 12)
    if not len(restarting):
        passes_new_year = ((months[steps.at] == 0) & (months[steps.at - 1] == 11)).any()
        restarting = restarting if passes_new_year else np.zeros(1, np.int64)
    elif len(restarting) > 1 and frequency is Frequency.DAY:
        restarting = np.arange(12)
    elif len(restarting) > 1:  # A collapse in another month is a fault in the figures.
        seen = periods.ordinal(Frequency.MONTH, _month_begun(frequency, steps.restarts)) % 12
        restarting = np.array([np.bincount(seen).argmax()])
    starts: Bools = opens_month & np.isin(months, restarting)
    if frequency is Frequency.WEEK:  # Two weeks lie near the month's first day, and only the figures tell which it is.
        starts &= np.isin(table.period, [*steps.restarts, table.period.min()])
    return starts
