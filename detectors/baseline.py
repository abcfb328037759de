"""The baseline: all that the detectors and triggers know of a series' past, and its trailing windows."""

from dataclasses import dataclass, replace

import numpy as np

from forenote.core.calendar import Calendar
from forenote.core.matrix import Matrix
from forenote.core.records import Bools, Floats, Ints, Measure
from forenote.detectors.counts import Sums, as_means, count_windows
from forenote.detectors.expectation import expect
from forenote.detectors.memory import Memory
from forenote.detectors.outliers import SuspectedOutliers, suspect
from forenote.detectors.rates import expect_rate, rate_windows
from forenote.detectors.rolling import Rolling
from forenote.detectors.window import Window

HANDFUL = 2
"""What the baseline learns from a withheld small cell. It is never shown, stored or added to a sum."""
RECORD_YEARS = 3
"""How far back the last window as extreme as an alert's is looked for."""
_SMALL = 20


@dataclass(frozen=True)
class Baseline:
    """What every detector is given. All matrices are series × new periods."""

    scale: Calendar
    measure: Measure
    history: Rolling
    """Complete figures that were never suspected, reaching three years back."""
    reported: Rolling
    """All figures but those that an analyst left out, as far back."""
    year: Floats
    """The past year's mean."""
    level: Floats
    """The usual level without its season and weekday."""
    season: Floats
    point: Window
    """Each period alone."""
    windows: dict[int, Window]
    """By width: one period, the calendar's windows and the calm window."""
    surge_base: Floats
    """What the surge rule measures the latest month from."""
    outliers: SuspectedOutliers
    left_out: Rolling
    """1 where an analyst left a figure out."""
    partial: Bools
    whole: Bools
    """No figure of the last month, or of the calm window, is partial. Only then can a fall or a return be told."""
    learning: Bools
    young: Ints
    """While there is too little history for the full baseline: the figures that the usual level is the mean of."""

    @property
    def widths(self) -> tuple[int, ...]:
        """The windows that can trigger. A stock is judged on its latest figure, and a young flow on single days too."""
        if self.measure is Measure.FLOW:
            return tuple(sorted({1, *self.scale.windows}))
        return (1,) if self.measure is Measure.STOCK else self.scale.windows

    def monthly(self, width: int | Floats) -> float | Floats:
        """What turns a flow's sum over that many periods into people a month. A level stays as it is."""
        return 30 / (width * self.scale.monthly_days) if self.measure is Measure.FLOW else 1.0

    @property
    def unit(self) -> Window:
        """The shortest judged window: a month, a week, or the last seven days."""
        return self.windows[self.scale.unit]

    @property
    def month(self) -> Window:
        """The longest judged window: a month, or the last four weeks."""
        return self.windows[self.scale.month]

    @property
    def quarter(self) -> Floats:
        """The mean of the quarter before the latest month."""
        quarter, month = self.scale.quarter, self.scale.month
        return self.reported.recent(quarter + month).mean(quarter, month)

    @property
    def closable(self) -> Bools:
        """The calm window is complete enough to end an episode on."""
        return self.whole & (self.windows[self.scale.calm].count > self.scale.calm / 2)


def screen(grid: Matrix, memory: Memory) -> tuple[Rolling, SuspectedOutliers]:
    """The figures that no analyst left out, and the suspected outliers among them."""
    scale, given = grid.frequency.calendar, np.where(grid.excluded, np.nan, grid.values)
    reported = memory.rolling("reported", given, RECORD_YEARS * scale.baseline + scale.month)
    return reported, suspect(reported, grid.confirmed, scale, memory)


def baseline_of(grid: Matrix, memory: Memory) -> Baseline:
    scale, measure, partial = grid.frequency.calendar, grid.series[0].measure, grid.partial
    depth, widths = max(scale.month, scale.calm), sorted({*scale.windows, scale.calm})
    given = np.where(grid.excluded, np.nan, grid.values)
    reported, outliers = screen(grid, memory)
    learnable = np.where(partial | outliers.suspected, np.nan, given)
    if measure is Measure.RATE:
        bases = np.full(given.shape, np.nan) if grid.base is None else grid.base
        model = expect_rate(learnable, bases, scale, memory)
        windows = rate_windows(given, bases, model, sorted({1, *widths}), scale, memory)
        point = windows[1]
    else:
        handful = _handful(grid, scale, memory) & ~grid.excluded
        learnable, given = np.where(handful, HANDFUL, learnable), np.where(handful, 0, given)
        model = expect(learnable, scale, measure, memory)
        sums = Sums.of(given, model, learnable, depth, memory)
        point, windows = count_windows(grid, sums, model, widths, memory)
        windows.setdefault(1, replace(point, observed=given))
        if measure is Measure.STOCK:
            windows = {width: as_means(window) for width, window in windows.items()}
    year_old = model.history.count(2 * scale.baseline, scale.year) > 0
    learning = ~year_old | (model.history.count(3 * scale.baseline, 1) < scale.year / 2)
    # One partial day among 28 hides little, and some publishers never restate theirs.
    whole = ~partial & (memory.rolling("partial", partial.astype(np.float64), depth).sum(depth) <= depth // 14)
    left_out = memory.rolling("left out", grid.excluded.astype(np.float64), depth)
    base = memory.rolling("recent surge base", model.surge_base + 0 * given, depth).sum(scale.month)
    return Baseline(
        scale, measure, model.history, reported, model.year, model.level, model.season, point, windows, base, outliers,
        left_out, partial, whole, learning, model.young,
    )  # fmt: skip


def _handful(grid: Matrix, scale: Calendar, memory: Memory) -> Bools:
    """Withheld cells of a series that is often small or withheld. Left unknown, they would give it no baseline."""
    small = np.where(grid.withheld, 1, np.where(np.isnan(grid.values), np.nan, grid.values < _SMALL))
    return grid.withheld & (memory.rolling("small", small, scale.baseline).mean(scale.baseline, least=1) >= 0.25)
