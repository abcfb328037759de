"""Where a period that is partly reported will end: a week or month under way, or a total with countries missing."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from forenote.core import countries, periods
from forenote.core.forecasts import Nowcast
from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats, Ints, Observations, Series, Status
from forenote.core.windows import lag, trailing_mean
from forenote.forecasting.calibration import HIGH, LEVELS, LOW, MIDDLE
from forenote.forecasting.ensemble import RECORD_MONTHS, Outlook
from forenote.forecasting.panel import MONDAY, final

RANGE = LEVELS[[LOW, MIDDLE, HIGH]]
FEWEST_CASES = 8
PAST_WEEKS = 104
LATEST_PERIODS = 3
"""Totals are completed for this many periods."""
ALL = "(all)"


Nowcasts = Iterator[tuple[Series, Nowcast]]
"""A total has ALL in the labels that are summed over."""


def _nowcast(frequency: Frequency, period: int, reported: float, whole: Floats, basis: str) -> Nowcast:
    low, middle, high = np.rint(whole).clip(reported).tolist()
    return Nowcast(frequency, period, float(reported), low, middle, high, basis)


def from_days(observations: Observations) -> Nowcasts:
    """The week and the month under way of each daily series that is up to date."""
    daily = final(observations.select([one.frequency is Frequency.DAY for one in observations.series]))
    newest = int(daily.period.max(initial=0))
    for at, series in enumerate(daily.series):
        days, values = (column[daily.bounds[at] : daily.bounds[at + 1]] for column in (daily.period, daily.value))
        today = int(days[-1])
        if today < newest - Frequency.MONTH.days:
            continue
        counts = np.full(today - days[0] + 1, np.nan)
        counts[days - days[0]] = values
        starts = {
            Frequency.WEEK: today - (today - MONDAY) % 7,
            Frequency.MONTH: periods.after(Frequency.MONTH, today, 0),
        }
        for frequency, start in starts.items():
            length, known = periods.after(frequency, start) - start, values[days >= start]
            to_come = start + length - 1 - today
            rest = _rest(counts[-7 * (PAST_WEEKS + 8) :], to_come) if to_come else None
            if rest is not None:
                whole = known.sum() + rest * (length - len(known)) / to_come
                yield series, _nowcast(frequency, start, known.sum(), whole, f"{len(known)} of {length} days")


def _rest(counts: Floats, days: int) -> Floats | None:
    """The next `days`, from how such stretches compared with the recent pace on the same weekday in the past."""
    daily = counts[None]
    pace = np.log1p(days * (trailing_mean(daily, 7, 4) + 2 * trailing_mean(daily, 28, 14)) / 3)[0]
    followed = np.log1p(days * lag(trailing_mean(daily, days, days), -days))[0]
    errors = (followed - pace)[::-7]
    errors = errors[np.isfinite(errors)]
    if len(errors) < FEWEST_CASES or np.isnan(pace[-1]):
        return None
    return np.asarray(np.expm1(np.maximum(pace[-1] + np.quantile(errors, RANGE, method="weibull"), 0)))


def from_partial(outlook: Outlook, observations: Observations) -> Nowcasts:
    """A week or month marked as partial: its forecast, given that it will not end below what is reported."""
    panel = outlook.panel
    rows = {panel.series[row].id: row for row in outlook.current.tolist()}
    for at in np.flatnonzero((observations.status == Status.PARTIAL) & np.isfinite(observations.value)).tolist():
        series, period = observations.series[observations.row[at]], int(observations.period[at])
        if series.id not in rows or series.frequency is not panel.frequency:
            continue
        row = np.array([rows[series.id]])
        step = int(np.diff(periods.ordinal(panel.frequency, [panel.periods[panel.last[row[0]]], period]))[0])
        if 1 <= step <= outlook.horizon:
            quantiles, reported = outlook.quantiles(row, panel.last[row])[0, step - 1], float(observations.value[at])
            # Past the 90th percentile the forecast was plainly low, so its upper tail moves up to the figure.
            passed = min(float(np.interp(reported, quantiles, LEVELS, left=0)), LEVELS[HIGH])
            stretch = max((reported + 1) / (quantiles[HIGH] + 1), 1)
            whole = (np.interp(passed + (1 - passed) * RANGE, LEVELS, quantiles) + 1) * stretch - 1
            yield series, _nowcast(panel.frequency, period, reported, whole, "a partial figure")


def late_totals(outlook: Outlook, observations: Observations) -> Nowcasts:
    """Totals over the reporting places, for each origin and for all, in the periods that some have not reported."""
    panel = outlook.panel
    # A withheld cell has been reported, and is small: the forecast from the figure before it must not stand in.
    hidden = observations.take(observations.status == Status.WITHHELD)
    withheld = {(hidden.series[row].id, period) for row, period in zip(hidden.row, hidden.period.tolist(), strict=True)}
    tables: dict[tuple[str, str], list[int]] = defaultdict(list)
    for row in outlook.current.tolist():
        if not panel.series[row].total:
            tables[panel.series[row].dataset, panel.series[row].indicator].append(row)
    for rows in tables.values():
        newest = int(panel.last[rows].max())
        members = [panel.series[row] for row in rows]
        place = _column_of(members, [one.place for one in members]) or _late_column(members, panel.last[rows] < newest)
        if place is None:
            continue
        origin = _column_of(members, [one.origin for one in members])
        for summed in dict.fromkeys([(place, origin or place), (place, place)]):
            groups: dict[Series, list[int]] = defaultdict(list)
            for row, one in zip(rows, members, strict=True):
                labels = tuple((name, ALL if name in summed else text) for name, text in one.labels)
                groups[replace(one, labels=labels, total=True)].append(row)
            for total, parts in groups.items():
                for column in range(max(newest - LATEST_PERIODS + 1, 0), newest + 1):
                    shown = [(panel.series[row].id, panel.periods[column]) not in withheld for row in parts]
                    yield from _total(outlook, total, np.array(parts), np.array(shown), column)


def _column_of(series: Sequence[Series], codes: Sequence[str | None]) -> str | None:
    """The label column that names these countries."""
    pairs = {(label, code) for one, code in zip(series, codes, strict=True) if code for label in one.labels}
    votes = Counter(name for (name, text), code in sorted(pairs) if countries.resolve(text) == code)
    return votes.most_common(1)[0][0] if votes else None


def _late_column(series: Sequence[Series], late: Bools) -> str | None:
    """Where places are offices or routes: the first label column whose value decides whether a series is late."""
    for name, _ in series[0].labels:
        states = {(dict(one.labels).get(name), bool(state)) for one, state in zip(series, late, strict=True)}
        if len(states) == len({text for text, _ in states}):
            return name
    return None


def _total(outlook: Outlook, total: Series, parts: Ints, shown: Bools, column: int) -> Nowcasts:
    panel = outlook.panel
    steps, reported = column - panel.last[parts], panel.counts[parts, column]
    late = (steps >= 1) & shown
    if not late.any() or np.isnan(reported).all():
        return
    # A place that is later than the horizon keeps its farthest forecast: leaving it out would look like a fall.
    fans = np.minimum(steps[late], outlook.horizon) - 1
    # The same places, as late as now, in earlier periods: their errors move together, so they are summed first.
    ahead = zip(parts[late].tolist(), steps[late].tolist(), fans.tolist(), strict=True)
    expected = np.expm1(np.vstack([lag(outlook.periods[at].centre[[row]], step) for row, step, at in ahead]))
    both = np.isfinite(expected + panel.counts[parts[late]])
    said, came = (np.where(both, values, 0).sum(axis=0) for values in (expected, panel.counts[parts[late]]))
    errors = (np.log1p(came) - np.log1p(said))[both.any(axis=0)][-panel.months(RECORD_MONTHS) :]
    given = outlook.quantiles(parts[late], panel.last[parts[late]])[np.arange(late.sum()), fans]
    rest = given[:, [LOW, MIDDLE, HIGH]].sum(axis=0)
    if len(errors) >= FEWEST_CASES:
        low, _, high = np.quantile(errors, RANGE, method="weibull")
        rest = np.expm1(np.maximum(np.log1p(rest[1]) + np.array([min(low, 0), 0, max(high, 0)]), 0))
    known, left_out = int(np.isfinite(reported).sum()), int((np.isnan(reported) & ~late).sum())
    basis = f"{known} of {known + late.sum()} series" + (
        f", leaving out {left_out} withheld or missing" if left_out else ""
    )
    so_far = float(np.nansum(reported))
    yield total, _nowcast(panel.frequency, int(panel.periods[column]), so_far, so_far + rest, basis)
