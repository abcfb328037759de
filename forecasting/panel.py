"""The inputs of a forecast: series of one frequency as a matrix, with days taken together by the week."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.matrix import Layout, Matrix, by_calendar
from forenote.core.periods import Days, Frequency
from forenote.core.records import Bools, Floats, Ints, Measure, Observations, Series, Status, digest
from forenote.core.windows import carry_forward, trailing_mean
from forenote.forecasting.reported import Reported, screened

MAX_CELLS = 10_000_000
FEWEST_FIGURES = 4
"""Nothing is forecast from a shorter history."""
EVEN_ODDS, ODDS_MARGIN = 10_000, 2.5
"""The models see a rate as odds, which cannot leave 0 to 100: 50% is a count of the first number. The second is the
points that are added at both ends, so that 0 and 100 themselves have odds."""


@dataclass(frozen=True, eq=False)
class Panel:
    """Its matrices are series × `periods`, with NaN where a figure is unknown, withheld or partial."""

    frequency: Frequency
    periods: Days
    """Consecutive."""
    reported: Reported

    @classmethod
    def of(cls, frequency: Frequency, series: Sequence[Series], starts: Days, counts: Floats) -> Self:
        """From complete weeks or months that are all to be believed."""
        matrix, none = Matrix.of_counts(frequency, series, starts[0], counts), np.zeros(counts.shape, bool)
        return cls(frequency, starts, Reported.screened(matrix, none, none))

    @property
    def series(self) -> tuple[Series, ...]:
        """As they were read: a daily series keeps its own frequency, and so its id, in a weekly panel."""
        return self.reported.series

    @cached_property
    def seeds(self) -> list[str]:
        """For each series, what its random numbers follow from: its labels, and no name of a file, source or column."""
        seen: Counter[tuple[str, ...]] = Counter()
        seeds = []
        for series in self.series:
            labels = tuple(text for _, text in series.labels)
            seen[labels] += 1
            seeds.append(digest(labels, seen[labels]))
        return seeds

    @property
    def measure(self) -> Measure:
        return self.series[0].measure

    @cached_property
    def counts(self) -> Floats:
        """What the models see, with stand-ins for suspected outliers."""
        return self.modelled(self._by_period(self.reported.final))

    @cached_property
    def published(self) -> Floats:
        """The figures as they are shown, without the stand-ins. Forecasts are scored against these."""
        return self._by_period(self.reported.complete)

    @cached_property
    def settled(self) -> Floats:
        """`counts` with hindsight: a suspected outlier counts once it is borne out."""
        return self._by_period(np.where(self.reported.borne_out, self.reported.complete, self.reported.final))

    @cached_property
    def days_on(self) -> int:
        """The days after the last complete week that some daily series has reported."""
        after = self.reported.final[:, self.reported.column(periods.after(self.frequency, int(self.periods[-1]))) :]
        return int(np.isfinite(after[:, : self._width - 1]).cumprod(axis=1).sum(axis=1).max(initial=0))

    @cached_property
    def newest(self) -> Floats:
        """`counts` for weeks that end `days_on` days later, in the series that have reported those days."""
        if not self.days_on:
            return self.counts
        moved = self.modelled(self._by_period(self.reported.final, self.days_on))
        return np.where(np.isfinite(moved[:, -1:] + self.counts[:, -1:]), moved, self.counts)

    @property
    def _width(self) -> int:
        return self.frequency.days // self.reported.frequency.days

    def _by_period(self, figures: Floats, later: int = 0) -> Floats:
        start = self.reported.column(int(self.periods[0])) + later
        return self._over(figures, slice(None), slice(start, start + self._width * len(self.periods)))

    def _over(self, figures: Floats, rows: slice, columns: slice) -> Floats:
        bases = None if self.reported.base is None else self.reported.base[rows, columns]
        return by_period(self.measure, self._width, figures[rows, columns], bases)

    def outcome(self, row: int, period: int) -> float:
        """The published figure of a period, or NaN. The weeks of a daily series may begin on any day."""
        if (column := self._columns.get(period)) is not None:
            return float(self.published[row, column])
        if self._width == 1 or not self.periods[0] < period < self.periods[-1]:
            return np.nan
        start = self.reported.column(period)
        return float(self._over(self.reported.complete, slice(row, row + 1), slice(start, start + self._width))[0, 0])

    @cached_property
    def _columns(self) -> dict[int, int]:
        return {period: column for column, period in enumerate(self.periods.tolist())}

    @cached_property
    def _ceilings(self) -> Floats:
        """Of rates. One that has passed 100, as the use of overfull centres does, is given room to go on."""
        highest = np.nan_to_num(self.reported.values).max(axis=1)
        return np.where(highest > 100, 4 * highest, 100)

    def modelled(self, figures: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """Figures of these series, which come first, as the models see them."""
        if self.measure is not Measure.RATE:
            return figures
        ceilings = self._ceilings[rows].reshape(-1, *[1] * (figures.ndim - 1))
        return np.asarray(EVEN_ODDS * (figures + ODDS_MARGIN) / ((ceilings - figures).clip(0) + ODDS_MARGIN))

    def shown(self, counts: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """The reverse of `modelled`, with rates to a tenth of a point."""
        if self.measure is not Measure.RATE:
            return counts
        ceilings = self._ceilings[rows].reshape(-1, *[1] * (counts.ndim - 1))
        points = (ceilings + 2 * ODDS_MARGIN) * counts / (counts + EVEN_ODDS) - ODDS_MARGIN
        return np.asarray(points.clip(0, ceilings).round(1))

    @property
    def dated(self) -> tuple[Frequency, int]:
        """What a period's figure is for, and how many days after the period's start. A daily stock has its last day."""
        return (self.reported.frequency, self._width - 1) if self.measure is Measure.STOCK else (self.frequency, 0)

    @cached_property
    def doubted(self) -> Bools:
        """The period holds a suspected outlier."""
        return np.asarray(self.modelled(self.published) > self.counts)

    @property
    def awaited(self) -> int:
        """For this many periods a silent series is late. After that it has stopped, and leaves its sums."""
        return self.reported.frequency.calendar.awaited_units

    def bridged(self, counts: Floats) -> Floats:
        """Counts as they enter a sum. A gap keeps the figure before it, but a withheld figure is small."""
        filled = np.nan_to_num(carry_forward(counts, self.awaited))
        if self.reported.frequency is self.frequency:
            first = self.reported.column(int(self.periods[0]))
            filled[self.reported.withheld[:, first : first + len(self.periods)]] = 0
        return filled

    @cached_property
    def logs(self) -> Floats:
        return np.log1p(self.counts)

    @cached_property
    def filled(self) -> Floats:
        """`logs`, with the figure before each gap in its place."""
        return carry_forward(self.logs)

    @cached_property
    def level(self) -> Floats:
        """The past year's mean count."""
        return trailing_mean(self.counts, self.frequency.per_year)

    @cached_property
    def age(self) -> Ints:
        """How many figures each series has had so far."""
        return np.asarray(np.isfinite(self.counts).cumsum(axis=1))

    @cached_property
    def last(self) -> Ints:
        """The column of each series' latest figure."""
        return np.asarray(self.age.argmax(axis=1))

    @cached_property
    def latest(self) -> Ints:
        """For each series and column, the column of its latest figure by then, or -1 if it has had none for a year."""
        columns = np.arange(len(self.periods))
        seen = np.maximum.accumulate(np.where(np.isfinite(self.counts), columns, -1), axis=1)
        return np.where(columns - seen <= self.frequency.per_year, seen, -1)

    @cached_property
    def current(self) -> Ints:
        """The series with enough figures to forecast, less those that have ended."""
        return np.flatnonzero((self.latest[:, -1] >= 0) & (self.age[:, -1] >= FEWEST_FIGURES))

    @cached_property
    def cells(self) -> Self:
        """Without the derived sums, which come last."""
        own = np.flatnonzero([not series.derived for series in self.series])
        return self if len(own) == len(self.series) else self.rows(own)

    def months(self, count: int) -> int:
        """About that many months, in periods."""
        return self.frequency.periods_in(count)

    def memory(self, months: int) -> int:
        """The periods to learn from. Years are so few that each counts as a quarter."""
        return max(self.months(months), months // 3)

    def refits(self, months: int) -> Ints:
        """For each column, the one at which a model refitted that often was last fitted.

        The dates follow the calendar, so they do not move when the file grows or is cut.
        """
        since = periods.ordinal(self.frequency, self.periods) % self.months(months)
        return np.asarray(np.maximum(np.arange(len(self.periods)) - since, 0))

    def since(self, column: int) -> Self:
        return replace(self, periods=self.periods[column:])

    def rows(self, which: Ints) -> Self:
        return replace(self, reported=self.reported.rows(which))


def by_period(measure: Measure, width: int, figures: Floats, bases: Floats | None) -> Floats:
    """Takes each `width` columns together: a flow's sum, a stock's last figure, or a rate's mean.

    A rate is weighed by its denominators, where the period has them all.
    """
    own = figures.reshape(len(figures), -1, width)
    if measure is Measure.FLOW or width == 1:
        return np.asarray(own.sum(axis=2))
    known = np.isfinite(own)
    if measure is Measure.STOCK:
        return np.take_along_axis(own, known.cumsum(axis=2).argmax(axis=2)[..., None], axis=2)[..., 0]
    weights = np.where(known, 1.0 if bases is None else bases.reshape(own.shape), 0)
    weights = np.where(weights.sum(axis=2, keepdims=True) > 0, weights, known)
    return np.asarray(np.nansum(own * weights, axis=2) / np.where(known.any(axis=2), weights.sum(axis=2), np.nan))


def final(observations: Observations) -> Observations:
    """The figures that are known and complete."""
    return observations.take(np.isfinite(observations.value) & (observations.status != Status.PARTIAL))


def panels(observations: Observations, confirmed: Observations | None = None) -> list[Panel]:
    """One panel for each measure and frequency, and for each weekday on which weeks start.

    `confirmed` are figures that an analyst vouched for, which are never suspected.
    """
    kinds = (observations.select([series.measure is measure for series in observations.series]) for measure in Measure)
    made = (_panel(table, confirmed) for kind in kinds for table in by_calendar(kind))
    return [panel for panel in made if panel is not None]


def _panel(given: Observations, confirmed: Observations | None) -> Panel | None:
    own, first = given.series[0].frequency, int(given.period.min())
    frequency, width = own.calendar.forecast.frequency, own.calendar.unit
    # A stock or a rate needs no complete weeks, so its weeks end with its newest day.
    known_days = given.period[np.isfinite(given.value) & (given.status != Status.PARTIAL)]
    weekday = periods.MONDAY if given.series[0].measure is Measure.FLOW else int(known_days.max(initial=first)) + 1
    first -= (first - weekday) % width
    length = (periods.number(own, int(given.period.max())) - periods.number(own, first)) // width + 1
    derived = np.array([series.derived for series in given.series])
    if (~derived).sum() * length > MAX_CELLS:
        raise InputError(
            f"{len(derived):,} series over {length:,} {frequency}s, from {periods.label(frequency, first)}, are "
            f"more than the {MAX_CELLS:,} figures that one forecast takes: check the dates, or keep fewer labels"
        )
    vouched = confirmed.locate(given) >= 0 if confirmed else None
    matrix = Layout(given, first=first, length=length * width).matrix(confirmed=vouched)
    if own is Frequency.DAY:
        # Some publishers never restate a day that was under way. As a gap it would cost its whole week.
        followed = np.logical_or.accumulate((np.isfinite(matrix.values) & ~matrix.partial)[:, ::-1], axis=1)[:, ::-1]
        matrix = replace(matrix, status=np.where(matrix.partial & followed, np.int8(Status.OK), matrix.status))
    panel = Panel(frequency, periods.shift(frequency, first, np.arange(length)), screened(matrix))
    known = np.isfinite(panel.counts)
    if not len(used := np.flatnonzero(known[~derived].any(axis=0))):
        return None
    span, order = slice(used[0], used[-1] + 1), np.argsort(derived, kind="stable")
    return replace(panel, periods=panel.periods[span]).rows(order[known[order, span].any(axis=1)])
