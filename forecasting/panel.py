"""The inputs of a forecast: series of one frequency as a matrix, with days summed to complete weeks."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.matrix import Layout, Matrix, by_calendar
from forenote.core.periods import Days, Frequency
from forenote.core.records import Bools, Floats, Ints, Observations, Series, Status
from forenote.core.windows import carry_forward, lag, trailing_mean
from forenote.detectors.baseline import screen
from forenote.detectors.memory import Memory
from forenote.detectors.thresholds import THRESHOLDS

MAX_CELLS = 10_000_000
FEWEST_FIGURES = 4
"""Nothing is forecast from a shorter history."""
_SCREENED_ROWS = 500
"""Series that are screened for outliers at a time, which bounds the memory."""


@dataclass(frozen=True, eq=False)
class Reported(Matrix):
    """A panel's figures at the series' own frequency. They may reach past its last complete period."""

    suspected: Bools
    """The figures that the detectors suspected when they came."""
    borne_out: Bools
    """Those of them that later figures bore out."""

    @classmethod
    def screened(cls, matrix: Matrix, suspected: Bools, borne_out: Bools) -> Self:
        own = {field.name: getattr(matrix, field.name) for field in fields(matrix)}
        return cls(**own, suspected=suspected, borne_out=borne_out)

    @property
    def complete(self) -> Floats:
        return np.where(self.partial, np.nan, self.values)

    @cached_property
    def final(self) -> Floats:
        """The complete figures. For a suspected outlier, the figure before it stands in."""
        final, rows = self.complete, np.flatnonzero(self.suspected.any(axis=1))
        before = carry_forward(np.where(self.suspected[rows], np.nan, final[rows]))
        final[rows] = np.where(np.isnan(final[rows]), np.nan, before)
        return final

    @cached_property
    def so_far(self) -> Floats:
        """The partial figures, but for suspected outliers."""
        return np.where(self.partial & ~self.suspected, self.values, np.nan)

    def outliers_from(self, rows: Sequence[int], column: int) -> float:
        """The sum of these series' suspected outliers from that column on."""
        return float(self.values[rows, column:][self.suspected[rows, column:]].sum())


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
    def counts(self) -> Floats:
        """What the models see, with stand-ins for suspected outliers."""
        return self._summed(self.reported.final)

    @cached_property
    def published(self) -> Floats:
        """The same without the stand-ins. Forecasts are scored against these."""
        return self._summed(self.reported.complete)

    @cached_property
    def settled(self) -> Floats:
        """`counts` with hindsight: a suspected outlier counts once it is borne out."""
        return self._summed(np.where(self.reported.borne_out, self.reported.complete, self.reported.final))

    def _summed(self, figures: Floats) -> Floats:
        width, start = self.frequency.days // self.reported.frequency.days, self.reported.column(int(self.periods[0]))
        own = figures[:, start : start + width * len(self.periods)]
        return np.asarray(own.reshape(len(own), len(self.periods), width).sum(axis=2))

    @cached_property
    def doubted(self) -> Bools:
        """The period holds a suspected outlier."""
        return np.asarray(self.published > self.counts)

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


def final(observations: Observations) -> Observations:
    """The figures that are known and complete."""
    return observations.take(np.isfinite(observations.value) & (observations.status != Status.PARTIAL))


def panels(observations: Observations, confirmed: Observations | None = None) -> list[Panel]:
    """One panel for days, one for months, and one for each weekday on which weeks start.

    `confirmed` are figures that an analyst vouched for, which are never suspected.
    """
    made = (_panel(table, confirmed) for table in by_calendar(observations))
    return [panel for panel in made if panel is not None]


def _panel(given: Observations, confirmed: Observations | None) -> Panel | None:
    own, first = given.series[0].frequency, int(given.period.min())
    frequency, width = own.calendar.forecast.frequency, own.calendar.unit
    first -= (first - periods.MONDAY) % width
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
    panel = Panel(frequency, periods.shift(frequency, first, np.arange(length)), _screened(matrix))
    known = np.isfinite(panel.counts)
    if not len(used := np.flatnonzero(known[~derived].any(axis=0))):
        return None
    span, order = slice(used[0], used[-1] + 1), np.argsort(derived, kind="stable")
    return replace(panel, periods=panel.periods[span]).rows(order[known[order, span].any(axis=1)])


def _screened(matrix: Matrix) -> Reported:
    suspected, borne_out = np.zeros((2, *matrix.values.shape), bool)
    large = np.flatnonzero((matrix.values >= THRESHOLDS.large_people).any(axis=1))
    for start in range(0, len(large), _SCREENED_ROWS):
        rows = large[start : start + _SCREENED_ROWS]
        _, outliers = screen(matrix.rows(rows), Memory(np.full(len(rows), matrix.values.shape[1])))
        suspected[rows], borne_out[rows] = outliers.suspected, lag(outliers.lifted.at(0), -outliers.unit) > 0
    return Reported.screened(matrix, suspected, borne_out)
