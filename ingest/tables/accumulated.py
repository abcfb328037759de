"""Figures that count more than their own period: running totals, and a year's total dated on one of its months."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from forenote.core import periods, phrases
from forenote.core.country_labels import titled
from forenote.core.errors import InputError
from forenote.core.periods import Days, Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Bools, Floats, Ints, Observations, Status
from forenote.ingest.reading import Reject
from forenote.ingest.tables import words
from forenote.ingest.tables.entries import REJECTED
from forenote.ingest.tables.table import listed
from forenote.ingest.tables.wide import MEASURE

_RESTART = 3
"""A running total that starts again falls to less than one part in this many."""
_FEWEST_RISES = 8
_LATELY = 7
"""The periods for which a total may stay overstated before it is put right."""
_YEARLY = 4
"""A year's total is at least this many times an ordinary month."""
_SMALLEST_YEAR = 20
"""Rarer cases can all fall in December by chance."""


@dataclass(frozen=True, eq=False)
class _Runs:
    """A table as it would be if its figures were running totals."""

    follows: Bools
    """For each figure, whether it directly follows another of its series."""
    starts: Bools
    """For each figure, whether it begins a run."""
    each: str
    """When runs begin, in words."""
    falls: int
    rises: int
    """How many steps within runs go down, and how many go up."""
    restarting: bool
    """The table does fall back when runs begin, in a way that a wave of arrivals hardly would."""

    @property
    def never_fall(self) -> bool:
        """The figures only rise, apart from the odd correction."""
        return 10 * self.falls < self.rises


def settle_running_totals(table: Observations, cumulative: bool | None, title: Sequence[str], name: str) -> list[str]:
    """Refuse running totals that are not declared as such, and the reverse. Gives a note where it is unclear."""
    if cumulative is False or (table.series[0].frequency is Frequency.YEAR and not cumulative):
        return []
    measures = [dict(series.labels).get(MEASURE, "") for series in table.series]
    distinct = list(dict.fromkeys(measures))
    if not 1 < len(distinct) <= 20:  # More columns than this are series of a single measure.
        found = {"": _any_runs(table)}
    else:
        found = {measure: _any_runs(table.select([own == measure for own in measures])) for measure in distinct}
    frequency = table.series[0].frequency
    if cumulative:
        if falling := [key for key, runs in found.items() if runs.falls > max(1, 0.4 * runs.rises)]:
            figures = (
                gettext("the figures under %(names)s", names=listed(falling))
                if any(falling)
                else gettext("the figures")
            )
            raise InputError(
                gettext(
                    "%(figures)s often fall, so they are no running totals. Leave out --cumulative.", figures=figures
                ),
                name,
            )
        if _is_sparse(table):
            problem = gettext(
                "most running totals do not follow one of the %(unit)s before, so no %(unit)s's own count is known.",
                unit=phrases.unit(frequency),
            )
            if frequency.months:
                raise InputError(problem, name)
            remedy = gettext("If they include each month's last day, give --frequency month.")
            raise InputError(problem, name, remedy, [{"frequency": "month"}])
        return []
    said = any(map(words.RUNNING.within, title))
    growing = [key for key, runs in found.items() if runs.never_fall]
    running = [key for key in growing if found[key].restarting or (said and found[key].rises > 1)]
    if not running:
        unclear = [key for key in growing if found[key].rises >= _FEWEST_RISES]
        if not unclear or len(np.unique(table.period)) <= 4:
            return []
        figures = (
            gettext("The figures under %(names)s", names=listed(unclear))
            if len(unclear) < len(found)
            else gettext("The figures")
        )
        if any(found[key].falls for key in unclear):
            return [
                gettext(
                    "%(figures)s hardly ever fall, and are read as each %(unit)s's own count (see --cumulative "
                    "and --measure).",
                    figures=figures,
                    unit=phrases.unit(frequency),
                )
            ]
        return [
            gettext(
                "%(figures)s never fall, and are read as each %(unit)s's own count (see --cumulative and --measure).",
                figures=figures,
                unit=phrases.unit(frequency),
            )
        ]
    first = found[running[0]]
    totals = (
        gettext("running totals that restart each %(each)s", each=first.each)
        if first.restarting
        else gettext("running totals")
    )
    if others := ",".join(key for key in found if key not in growing):
        raise InputError(
            gettext(
                "%(names)s holds %(totals)s, beside counts of each %(unit)s.",
                names=listed(running),
                totals=totals,
                unit=phrases.unit(frequency),
            ),
            name,
            gettext('Name the counts with --value "%(others)s".', others=others),
            [{"value": others}],
        )
    option, span, answer = "--cumulative", frequency, dict[str, object](cumulative=True)
    if _is_sparse(table):
        option, span, answer = "--cumulative --frequency month", Frequency.MONTH, answer | {"frequency": "month"}
    raise InputError(
        gettext("the figures look like %(totals)s.", totals=totals),
        name,
        gettext(
            "Give %(option)s to read each %(unit)s's own count from them, or --no-cumulative if they are such "
            "counts already.",
            option=option,
            unit=phrases.unit(span),
        ),
        [answer, {"cumulative": False}],
    )


def differences(table: Observations) -> tuple[Observations, list[Reject]]:
    """Each period's own count. It is unknown where the total before it is, unless the period starts a new run."""
    runs = _runs(table)
    starts, follows = runs.starts, np.flatnonzero(runs.follows)
    before = np.full(len(table), np.nan)
    before[follows] = np.where(table.status[follows - 1] == Status.PARTIAL, np.nan, table.value[follows - 1])
    value = table.value - np.where(starts, 0, before)
    unknown, falling, rejects = [], [], []
    for at in np.flatnonzero(value < 0).tolist():
        if (jump := _overstated(table, value, at)) is not None:
            # It is missing and not merely rejected, since that withdraws what an earlier release gave for the period.
            unknown += [jump, at]
            reason = gettext(
                "the running total leaps to %(value)s, and falls back to %(other_value)s",
                value=phrases.number(table.value[jump]),
                other_value=phrases.number(table.value[at]),
            )
            rejects.append(_reject(table, jump, reason))
            continue
        falling.append(at)
        rejects.append(
            _reject(
                table,
                at,
                gettext(
                    "the running total falls from %(before)s to %(value)s",
                    before=phrases.number(before[at]),
                    value=phrases.number(table.value[at]),
                ),
            )
        )
        # The lower total may be the wrong one, and the next difference would then look like a surge.
        if at + 1 < len(table) and not starts[at + 1] and not np.isnan(before[at + 1]):
            unknown.append(at + 1)
    value[unknown] = np.nan
    status = np.where(np.isnan(value) & ~np.isnan(table.value), np.int8(Status.MISSING), table.status)
    value[falling], status[falling] = np.nan, REJECTED
    return replace(table, value=value, status=status), rejects


def _overstated(table: Observations, counts: Floats, fall: int) -> int | None:
    """The leap that this fall takes back, if there was one just before. The higher total is then the wrong one."""
    first = int(table.bounds[table.row[fall]])
    start = max(first, fall - _LATELY)
    if np.isnan(counts[start:fall]).all():
        return None
    leap = start + int(np.nanargmax(counts[start:fall]))
    earlier = counts[max(first, leap - 2 * _LATELY) : leap]
    usual = float(np.median(earlier[earlier >= 0])) if (earlier >= 0).any() else 0.0
    excess, taken_back = counts[leap] - usual, usual - counts[fall]
    # Had the lower total been the slip, the next count would make up for it.
    made_up = fall + 1 < table.bounds[table.row[fall] + 1] and counts[fall + 1] > counts[leap]
    return leap if excess / 2 < taken_back < 2 * excess and not made_up else None


def without_years(table: Observations, name: str) -> tuple[Observations, list[Reject]]:
    """A monthly series may have, or begin with, one figure a year, dated December. Those would pass for surges."""
    if table.series[0].frequency is not Frequency.MONTH:
        return table, []
    known = np.flatnonzero(table.value > 0)
    month = periods.ordinal(Frequency.MONTH, table.period[known])
    for frequency, fewest, problem in (
        (Frequency.YEAR, 2, gettext("the figures are yearly, dated December.")),
        (Frequency.QUARTER, 4, gettext("the figures are quarterly, dated their last month.")),
    ):
        if ((month + 1) % frequency.months == 0).all():
            if len(np.unique(month)) >= fewest and np.median(table.value[known]) >= _SMALLEST_YEAR:
                raise InputError(
                    problem,
                    name,
                    gettext(
                        "Give --frequency %(frequency)s, with --repeats sum if the other months have zeros.",
                        frequency=frequency,
                    ),
                    [{"frequency": frequency.value}, {"frequency": frequency.value, "repeats": "sum"}],
                )
            if frequency is Frequency.YEAR:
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
            monthly = table.value[own[count:][:12]]
            limit = max(_YEARLY * (np.median(monthly) if count > 1 else monthly.max()), _SMALLEST_YEAR)
            steady = monthly.max() <= 2 * np.median(monthly)  # Otherwise one December may be a wave's peak.
            if np.median(table.value[own[:count]]) >= limit and (count > 1 or steady):
                yearly += [at for at in own[:count].tolist() if count > 2 or table.value[at] >= limit]
    rejects = [
        _reject(
            table,
            at,
            gettext(
                "%(value)s is the only figure of its year, and looks like the year's total",
                value=phrases.number(table.value[at]),
            ),
        )
        for at in yearly
    ]
    # They go altogether, so that no zeros are implied for the months between them.
    return (table.take(~np.isin(np.arange(len(table)), yearly)) if yearly else table), rejects


def _reject(table: Observations, at: int, reason: str) -> Reject:
    series, period = table.series[table.row[at]], int(table.period[at])
    return Reject(phrases.join(", ", [titled(series), periods.label(series.frequency, period)]), reason, period)


def _is_sparse(table: Observations) -> bool:
    """Hardly any figure directly follows another, as in reports that come when they come."""
    frequency, known = table.series[0].frequency, ~np.isnan(table.value)
    longest = 31 * frequency.months or frequency.days
    adjacent = (np.diff(table.period) <= longest) & known[1:] & known[:-1]
    adjacent[table.bounds[1:-1] - 1] = False
    return bool(4 * adjacent.sum() < known.sum() - len(table.series))


def _any_runs(table: Observations) -> _Runs:
    return _sparse_runs(table) if _is_sparse(table) else _runs(table)


def _sparse_runs(table: Observations) -> _Runs:
    """Each figure is set against its series' last report, however long ago. A year may begin in any month."""
    known = np.flatnonzero(~np.isnan(table.value))
    same = np.diff(table.row[known]) == 0
    later, earlier = known[1:][same], known[:-1][same]
    now, before = table.value[later], table.value[earlier]
    months = periods.ordinal(Frequency.MONTH, table.period)

    def turns(first_month: int) -> Bools:
        year = (months - first_month) // 12
        return np.asarray(year[later] != year[earlier])

    collapses = _RESTART * now < before
    month = max(range(12), key=lambda month: int(collapses[turns(month)].sum()))
    turning, starts = turns(month), np.zeros(len(table), bool)
    starts[later[turning]] = True
    falls, rises = int((now < before)[~turning].sum()), int((now > before)[~turning].sum())
    # One collapse, outside January, can be the end of a wave.
    restarts = len(np.unique((months[later[turning & collapses]] - month) // 12))
    restarting = 2 * collapses[turning].sum() > turning.sum() and (month == 0 or restarts > 1)
    each = phrases.month_name(month + 1)
    follows = np.zeros(len(table), bool)
    follows[later] = True
    return _Runs(follows, starts, each, falls, rises, bool(restarting) and rises >= _FEWEST_RISES)


def _runs(table: Observations) -> _Runs:
    """Runs begin in the month in which the table falls back. If it never does, in January, unless it passes one."""
    frequency, value = table.series[0].frequency, table.value
    follows, known = np.zeros(len(table), bool), ~np.isnan(value)
    follows[1:] = (np.diff(periods.ordinal(frequency, table.period)) == 1) & known[1:] & known[:-1]
    follows[table.bounds[:-1]] = False
    first, now, before = int(table.period.min()), value[1:], value[:-1]
    days, day = np.arange(first, table.period.max() + 1), table.period - first
    day[~follows] = len(days)  # Those that follow none are summed apart, and left out.
    sums, earlier = (np.bincount(day[1:], side, len(days))[: len(days)] for side in (now, before))
    del day
    collapses = _RESTART * sums < earlier

    # A week belongs to the month of its fourth, first or last day, as the publisher has it.
    calendars = [_months_opened(frequency, days, day) for day in ((3, 0, 6) if frequency is Frequency.WEEK else (0,))]
    opened = max(calendars, key=lambda months: int((months[collapses] >= 0).sum()))
    # After a slip of the pen, the total is back where it was.
    following = sums[np.minimum(periods.shift(frequency, days, 1) - first, len(days) - 1)]
    collapses &= (opened == 0) | ((opened > 0) & (following < earlier))
    seen = np.bincount(opened[collapses], minlength=12)
    month = int(seen.argmax())
    monthly = not frequency.months and 2 * seen.max() <= seen.sum() > 1
    begins = opened >= 0 if monthly else opened == month
    if not seen.any() and (sums >= earlier)[begins & (earlier > 0)].any():
        begins[:] = False

    begins &= frequency is not Frequency.YEAR
    starts = begins[table.period - first]
    within = (follows & ~starts)[1:]
    restarts = np.flatnonzero(collapses & begins)
    restarting = len(restarts) > 1
    if len(restarts) == 1:
        # One collapse shows a restart only after a run that could have grown from nothing, and in another month than
        # January only after just twelve months.
        grown = (sums - earlier)[: restarts[0]][earlier[: restarts[0]] > 0]
        steep = len(grown) > 2 and _RESTART * frequency.per_year * grown.mean() >= earlier[restarts[0]]
        restarting = steep and (month == 0 or bool(begins[0] and np.count_nonzero(sums[restarts[0] :]) > 3))
    falls, rises = (int(np.count_nonzero(moves & within)) for moves in (now < before, now > before))
    each = phrases.unit(Frequency.MONTH) if monthly else phrases.month_name(month + 1)
    return _Runs(follows, starts, each, falls, rises, restarting and rises >= _FEWEST_RISES)


def _months_opened(frequency: Frequency, starts: Days, day: int) -> Ints:
    """For a period with each of these starts, the month that it opens, from 0 for January. Otherwise -1."""
    month, before = (
        periods.ordinal(Frequency.MONTH, start + day) for start in (starts, periods.shift(frequency, starts, -1))
    )
    return np.where(month != before, month % 12, -1)
