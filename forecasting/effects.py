"""What would have come without a measure: the series' own forecast, corrected by a synthetic control.

Every series is forecast from the period before the measure. The controls then show what nobody could foresee, as the
errors of their forecasts, and a weighted mean of these errors corrects the forecast of the series that the measure
touched. The weights are those that best matched its errors before the measure (after Abadie 2021). The range comes
from placebo runs, which do the same for other dates and for the controls themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from scipy.optimize import nnls
from threadpoolctl import threadpool_limits

from forenote.core import countries, periods, rollups
from forenote.core.errors import InputError, SettingsError
from forenote.core.matrix import Layout
from forenote.core.periods import Days, Frequency
from forenote.core.records import Floats, Ints, Measure, Observations, Series
from forenote.core.rollups.summing import is_whole
from forenote.core.selection import Match
from forenote.core.windows import lag
from forenote.forecasting import calibration
from forenote.forecasting.choosing import chosen, whole_of
from forenote.forecasting.ensemble import ensemble
from forenote.forecasting.panel import FEWEST_FIGURES, Panel, by_period

LONGEST_MONTHS = 24
FEWEST_MONTHS = 6
"""Of figures before the measure."""
FIT_MONTHS, FEWEST_FITTED = 48, 12
PLACEBO_MONTHS, PLACEBO_RUNS = 48, 600
MOST_SERIES, MOST_CONTROLS = 200, 25
"""The forecasts learn from the first number of other series, and the second number of them can be controls."""
SMALL = 10.0
"""People a month. A series with fewer is mostly chance."""
RIDGE = 60.0
"""The penalty that draws a control's weight towards zero, counted in periods of evidence."""
TOGETHER = 1.3
"""Scales the weights up, since errors over several periods correlate more than those that they were fitted to."""
CUSHION = 0.3
"""The share of a forecast's cushion that is used here. A fall towards zero must count nearly in full as an effect."""
SAME_PEOPLE = 0.05
"""A nationality that made up this share of the series may have been diverted to its other places."""
MOST_ELSEWHERE = 6
IMAGINED_RUNS = 2
"""A prior for the range: this many independent placebo runs that missed by as much as a wandering series does."""
_FIVE, _NINETY_FIVE = 1, -2
"""Where 5% and 95% stand in calibration.LEVELS."""


class Conclusion(StrEnum):
    FEWER = "fewer"
    MORE = "more"
    CANNOT_TELL = "cannot tell"


@dataclass(frozen=True, eq=False)
class EffectEstimate:
    series: Series
    observed: float
    without: float
    low: float
    high: float
    """Sums over the periods from the measure on, the last three without it, as a 90% range.

    A stock or a rate is never summed over time, and has its figures for the last of these periods.
    """
    controls: tuple[tuple[Series, float], ...]
    before: Floats
    after: Floats
    """The counts up to the measure, and from it on."""
    path: Floats
    """Periods from the measure on × low, central and high without it."""
    placebos: Floats
    """The other runs' errors and last its own, each in the usual errors of its series."""

    @property
    def conclusion(self) -> Conclusion:
        if self.low <= self.observed <= self.high:
            return Conclusion.CANNOT_TELL
        return Conclusion.FEWER if self.observed < self.low else Conclusion.MORE

    @property
    def as_large(self) -> int:
        """The placebo runs that were as far off, in either direction."""
        return int((np.abs(self.placebos[:-1]) >= abs(self.placebos[-1])).sum())


@dataclass(frozen=True, eq=False)
class PolicyEffect:
    first: int
    last: int
    """The first and last period, at the series' own frequency."""
    frequency: Frequency
    periods: Days
    """Of an estimate's `before` and `after`. Days are summed to weeks that begin on the measure's weekday."""
    estimate: EffectEstimate
    elsewhere: tuple[EffectEstimate, ...]
    """The series that may have taken a diverted flow, summed by place."""
    lengths: Floats
    """The share that counts of each of these from the measure on. Only the last can be short."""


def estimate_effect(
    figures: Observations, match: Match, start: int, count: int, affected: Match | None = None
) -> PolicyEffect:
    """The effect over `count` periods from `start`. `affected` takes other series that the measure may have touched."""
    derived = {rollup.series: rollup.addends for rollup in rollups.plan(figures.series) if rollup.series.derived}
    known = [*figures.series, *derived]
    whole, addends = whole_of(known, match)
    if affected:
        chosen(known, affected)
    addends = [part for addend in addends for part in derived.get(addend, [addend])]
    own = whole.frequency
    if count > (longest := own.periods_in(LONGEST_MONTHS)):
        raise SettingsError(f"An effect is estimated over at most {longest} {own}s, not {count}.")
    table = _Table(figures, whole, start, count)
    treated = table.rows_of(addends)
    others = [row for row, series in enumerate(table.series) if not (series.total or match(series) or row in treated)]
    diverted = table.diverted(treated, others, affected)
    touched = {row for rows in diverted.values() for row in rows}
    if whole.measure is Measure.RATE:  # Rates are not added up.
        diverted = {table.series[row]: [row] for row in sorted(touched)}
    sums = {whole: table.sum_of(treated)} | {series: table.sum_of(rows) for series, rows in diverted.items()}
    table.check(whole, sums[whole])
    usable = [series for series in sums if series is not whole and table.is_usable(sums[series])]
    targets = [whole, *sorted(usable, key=lambda target: -sums[target][table.first :].sum())[:MOST_ELSEWHERE]]
    controls = [row for row in others if row not in touched and table.is_usable(table.counts[row])]
    controls = sorted(controls, key=lambda row: -table.level(table.counts[row]))[:MOST_SERIES]
    counts = np.array([*(sums[target] for target in targets), *table.counts[controls]])
    with threadpool_limits(limits=1):
        synthetic = _Synthetic(table, [*targets, *(table.series[row] for row in controls)], counts, len(targets))
        main, *elsewhere = (synthetic.estimate(row) for row in range(len(targets)))
    last = periods.after(own, start, count - 1)
    return PolicyEffect(start, last, table.frequency, table.periods, main, tuple(elsewhere), table.lengths)


class _Table:
    """The series that count the same thing as `whole`, by week or month, up to the last period of the effect."""

    def __init__(self, figures: Observations, whole: Series, start: int, count: int) -> None:
        own, self._start = whole.frequency, start
        alike = [
            (series.dataset, series.indicator, series.frequency) == (whole.dataset, whole.indicator, own)
            for series in figures.series
        ]
        given = figures.select(alike)
        self.series, self.measure = given.series, whole.measure
        if start not in given.period:
            known = " to ".join(periods.labels(own, [given.period.min(), given.period.max()]))
            raise InputError(
                f"No {own} of the figures begins on {periods.label(Frequency.DAY, start)}. They run from {known}."
            )
        self.frequency, width = own.calendar.forecast.frequency, own.calendar.unit
        before = periods.number(own, start) - periods.number(own, int(given.period.min()))
        self.first, steps = before // width, -(-count // width)
        begins = periods.after(own, start, -self.first * width)
        matrix = Layout(given, first=begins, length=self.first * width + count).matrix()
        # A withheld cell is small. A day that was never restated still counts, but a partial week or month does not.
        partial = matrix.partial & ((own is not Frequency.DAY) | (matrix.calendar == given.period.max()))
        adds_up, missing = self.measure is Measure.FLOW, ((0, 0), (0, steps * width - count))
        small = matrix.withheld & (self.measure is not Measure.RATE)
        values = np.where(small, 0, np.where(partial, np.nan, matrix.values))
        values = np.pad(values, missing, constant_values=0 if adds_up else np.nan)
        self.counts = by_period(
            self.measure, width, values, None if matrix.base is None else np.pad(matrix.base, missing)
        )
        self.lengths = np.minimum(count / width - np.arange(steps), 1) if adds_up else np.ones(steps)
        self.periods = periods.shift(self.frequency, start, np.arange(-self.first, steps))

    def months(self, count: int) -> int:
        """Never fewer periods than a forecast needs."""
        return max(self.frequency.periods_in(count), FEWEST_FIGURES)

    def rows_of(self, series: Sequence[Series]) -> list[int]:
        wanted = set(series)
        return [row for row, own in enumerate(self.series) if own in wanted]

    def level(self, counts: Floats) -> float:
        """The mean over the year before the measure."""
        year = counts[max(self.first - self.months(12), 0) : self.first]
        return float(np.nansum(year) / max(np.isfinite(year).sum(), 1))

    def sum_of(self, rows: Sequence[int]) -> Floats:
        """Unknown where it is not whole, with each part weighed by its level before the measure."""
        levels = np.array([self.level(self.counts[row]) for row in rows]) + 1e-9
        begun = np.isfinite(self.counts[rows]).cumsum(axis=1) > 0
        late = levels @ (begun & np.isnan(self.counts[rows]))
        return np.where(
            ~is_whole(levels.sum() - late, late) | ~begun.any(axis=0), np.nan, np.nansum(self.counts[rows], axis=0)
        )

    def _is_known(self, counts: Floats) -> bool:
        before = np.isfinite(counts[: self.first]).sum() >= self.months(FEWEST_MONTHS)
        return bool(before and np.isfinite(counts[self.first - 1 :]).all())

    def is_usable(self, counts: Floats) -> bool:
        least = {Measure.FLOW: SMALL * self.frequency.days / 30, Measure.STOCK: SMALL, Measure.RATE: 0}[self.measure]
        return self._is_known(counts) and self.level(counts) >= least

    def check(self, series: Series, counts: Floats) -> None:
        if np.isfinite(counts[: self.first]).sum() < (fewest := self.months(FEWEST_MONTHS)):
            raise InputError(
                f"{series.title} needs {fewest} complete {self.frequency}s before the measure. "
                "If periods without a row had no arrivals, give --absent zero."
            )
        if not self._is_known(counts):
            gap = self.periods[self.first - 1 :][np.isnan(counts[self.first - 1 :])][0]
            raise InputError(
                f"{series.title} has no complete figure for {periods.in_words(self.frequency, gap)}. The last "
                f"{self.frequency} before the measure and all the periods after it are needed: give fewer periods, or "
                "--absent zero if periods without a row had no arrivals."
            )

    def diverted(
        self, treated: Sequence[int], others: Sequence[int], affected: Match | None
    ) -> dict[Series, list[int]]:
        """The other series of the same nationalities, and those that the user names, summed over nationalities."""
        people: dict[str | None, float] = {}
        for row in treated:
            people[self.series[row].origin] = people.get(self.series[row].origin, 0) + self.level(self.counts[row])
        same = {origin for origin, level in people.items() if origin and level >= SAME_PEOPLE * sum(people.values())}
        columns = {
            name
            for series in self.series
            for name, text in series.labels
            if series.origin and countries.resolve(text) == series.origin
        }
        places: dict[tuple[tuple[str, str], ...], list[int]] = {}
        for row in others:
            series = self.series[row]
            if series.origin in same or (affected and affected(series)):
                places.setdefault(tuple(label for label in series.labels if label[0] not in columns), []).append(row)
        found = {}
        for rows in places.values():
            labels = [dict(self.series[row].labels) for row in rows]
            texts = {name: sorted({own.get(name, "") for own in labels}) for name in labels[0]}
            named = tuple(
                (name, " + ".join(own) if len(own) <= 5 else f"{len(own)} of them") for name, own in texts.items()
            )
            first = self.series[rows[0]]
            found[first if len(rows) == 1 else replace(first, labels=named, origin=None)] = rows
        return found


def _range(misses: Floats, steps: int) -> Floats:
    """The 5% and 95% points of the placebo runs' misses.

    A small table has too few runs to show their tails, which therefore come mostly from a default. That default suits a
    series that wanders, whose errors add up. In a calm one they cancel, and the mean miss shows that soon.
    """
    total, number = np.abs(misses).sum() / calibration.UNSEEN_MEAN / steps, len(misses) / steps
    width = min((total + IMAGINED_RUNS) / (number + IMAGINED_RUNS), 1)
    return calibration.spread_of(misses, steps, width * calibration.UNSEEN)[[_FIVE, _NINETY_FIVE]]


class _Synthetic:
    """The first `targets` rows are estimated, and the others are the controls."""

    def __init__(self, table: _Table, series: Sequence[Series], counts: Floats, targets: int) -> None:
        self._table, self._series, self._counts, self._targets = table, series, counts, targets
        self._now, steps = table.first - 1, len(table.lengths)
        # The models see nothing from the measure on.
        self._panel = panel = Panel.of(table.frequency, series, table.periods[: table.first], counts[:, : table.first])
        past = panel.counts
        marginals = ensemble(panel, steps, model="pooled", backtest=True).marginals
        self._central = np.expm1([marginal.centre for marginal in marginals]) * table.lengths[:, None, None]
        self._cushion = np.array([marginal.cushion for marginal in marginals]) * table.lengths[:, None, None]
        self._scale = np.array([marginal.scale for marginal in marginals])
        self._usual_scale = np.nanmedian(self._scale[..., -table.months(PLACEBO_MONTHS) :], axis=(1, 2))
        # Each of these is steps × series × periods of issue. Before the measure, no outcome after it is known.
        self._came = np.array([lag(past, -step) * length for step, length in enumerate(table.lengths, start=1)])
        self._came[..., self._now] = panel.modelled(counts[:, table.first :]).T
        self._errors = np.log((self._came + self._cushion) / (self._central + self._cushion))
        self._surprises = marginals[0].surprise.clip(-3, 3)
        self._level = np.log(np.nan_to_num(panel.level[:, -1]) + 1)

    def _nearest(self, row: int, by_label: bool) -> Ints:
        """The controls most like a series in size, or first those that share a label with it."""
        others = np.setdiff1d(np.arange(self._targets, len(self._series)), [row])
        labels = set(self._series[row].labels)
        shared = [by_label * len(labels.intersection(self._series[other].labels)) for other in others]
        return others[np.lexsort((np.abs(self._level[others] - self._level[row]), np.negative(shared)))[:MOST_CONTROLS]]

    def _weights(self, row: int, pool: Ints, column: int) -> Floats:
        """Of the controls in `pool`, from the errors one period ahead up to `column`. They add up to at most 1."""
        window = slice(max(column + 1 - self._table.months(FIT_MONTHS), 0), column + 1)
        known = np.isfinite(self._surprises[row, window])
        if known.sum() < FEWEST_FITTED or not len(pool):
            return np.zeros(len(pool))
        inputs = np.vstack(
            [np.nan_to_num(self._surprises[pool, window][:, known]).T, np.sqrt(RIDGE) * np.eye(len(pool))]
        )
        weights = TOGETHER * nnls(inputs, np.append(self._surprises[row, window][known], np.zeros(len(pool))))[0]
        return np.asarray(weights / max(weights.sum(), 1))

    def _without(self, row: int, pool: Ints, column: int) -> tuple[Floats, Floats]:
        """The central figure at each step, and the controls' weights."""
        weights, cushion = self._weights(row, pool, column), self._cushion[:, row, column]
        surprise = np.nan_to_num(self._errors[:, pool, column] / self._scale[:, pool, column]).clip(-3, 3) @ weights
        central = (self._central[:, row, column] + cushion) * np.exp(self._scale[:, row, column] * surprise) - cushion
        return central.clip(0), weights

    def _miss(self, row: int, column: int, central: Floats) -> Floats:
        """The errors at each step and last of the whole, in the series' usual errors."""
        without, came, cushion, scale = self._with_whole(row, column, central)
        return np.asarray(np.log((came + cushion) / (without + cushion)) / scale)

    def _with_whole(self, row: int, column: int, central: Floats) -> Floats:
        """The central figure, what came, the cushion and the scale: at each step, and then for a flow's sum, or else
        for the last step again."""
        parts = np.array([central, *(matrix[:, row, column] for matrix in (self._came, self._cushion, self._scale))])
        # A series that has been calm is only partly safer than the others.
        parts[2:] = 1 + CUSHION * parts[2], np.sqrt(parts[3] * self._usual_scale)
        adds_up = self._table.measure is Measure.FLOW
        return np.column_stack([parts, parts.sum(axis=1) / [1, 1, 1, len(central)] if adds_up else parts[:, -1]])

    def estimate(self, row: int) -> EffectEstimate:
        table, now = self._table, self._now
        alike = self._nearest(row, by_label=False).tolist()
        pools = {target: self._nearest(target, by_label=True) for target in (row, *alike)}
        pool = pools[row]
        earlier = range(now - len(table.lengths), max(now - len(table.lengths) - table.months(PLACEBO_MONTHS), -1), -1)
        sparse = [now, *earlier[:: len(earlier) * len(alike) // PLACEBO_RUNS + 1]]
        runs = [(row, column) for column in earlier] + [(other, column) for other in alike for column in sparse]
        runs = [(other, column) for other, column in runs if np.isfinite(self._errors[:, other, column]).all()]
        misses = [self._miss(other, column, self._without(other, pools[other], column)[0]) for other, column in runs]
        central, weights = self._without(row, pool, now)
        placebos = np.array([*misses, self._miss(row, now, central)])
        without, came, cushion, scale = self._with_whole(row, now, central)
        spreads = np.array([_range(placebo, len(central)) for placebo in placebos[:-1].T])
        low, high = np.rint(((without + cushion) * np.exp(scale * spreads.T) - cushion).clip(0))
        without, came, low, high = self._panel.shown(np.array([[np.rint(without), came, low, high]]), np.array([row]))[
            0
        ]
        used = [(self._series[pool[at]], float(weights[at])) for at in np.argsort(-weights) if weights[at] >= 0.0005]
        counts = self._counts[row]
        return EffectEstimate(
            self._series[row],
            float(came[-1]),
            float(without[-1]),
            float(low[-1]),
            float(high[-1]),
            tuple(used),
            counts[: table.first],
            counts[table.first :] / table.lengths,
            np.column_stack([low, without, high])[:-1] / table.lengths[:, None],
            placebos[:, -1],
        )
