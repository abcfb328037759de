"""Paths that know what has been reported of the period under way: some days of a week, or a partial figure.

The forecast of that period is then its nowcast, and later periods move with it as far as errors tend to run on.
"""

import math
from collections import defaultdict

import numpy as np

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats, Ints, Measure
from forenote.forecasting.calibration import CUSHION, HIGH, LEVELS, levels
from forenote.forecasting.panel import Panel
from forenote.forecasting.paths import Simulation, add_up, quantiles

FEWEST_CASES = 8
PAST_WEEKS = 104
PROFILE_WEEKS = 52
FORECAST_SAY = np.array([0.1, 0.4, 1.5, 6.0])
"""How many weeks of days the week's forecast counts as, against the days so far. The past picks one."""
MONTH_STEP = -1
WEEKS_A_MONTH = 6
"""The most that a month touches."""


def month_under_way(panel: Panel) -> tuple[int, int] | None:
    """For daily series, the first day of the month of their newest figure, and that of the next month."""
    reported = panel.reported
    if reported.frequency is not Frequency.DAY or panel.measure is not Measure.FLOW:
        return None
    newest = int(reported.calendar[np.isfinite(np.fmax(reported.final, reported.so_far)).any(axis=0)][-1])
    return periods.after(Frequency.MONTH, newest, 0), periods.after(Frequency.MONTH, newest)


def steps_needed(panel: Panel) -> int:
    """How far the paths must reach for the month under way."""
    month = month_under_way(panel)
    return min(max(math.ceil((month[1] - int(panel.periods[-1])) / 7) - 1, 1), WEEKS_A_MONTH) if month else 1


class UnderWay:
    """Brings the latest paths in line with the figures after each series' last complete period."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation, self._panel = simulation, simulation.panel
        self._column = len(self._panel.periods) - 1
        self._correlations = simulation.correlations(self._column)
        self.month = month_under_way(self._panel)
        self.reported: dict[int, dict[int, tuple[float, str]]] = defaultdict(dict)
        """By row and step, counted from 0: the people so far, and what has been reported."""

    def update(self, rows: Ints, paths: Floats) -> Floats:
        """From series × steps × paths. For daily series, the month under way is added as one more step."""
        if self._panel.measure is not Measure.FLOW:
            return paths  # Only a flow builds up over its period.
        if self.month:
            return np.array(
                [self._with_days(row, own, *self.month) for row, own in zip(rows.tolist(), paths, strict=True)]
            )
        reported = self._panel.reported
        first = reported.column(int(self._panel.periods[0])) + self._panel.last[rows] + 1
        for at, column in np.argwhere(np.isfinite(reported.so_far[rows])).tolist():
            if 0 <= (step := int(column - first[at])) < paths.shape[1]:
                self._with_partial(int(rows[at]), step, paths[at], float(reported.so_far[rows[at], column]))
        return paths

    def _with_partial(self, row: int, step: int, paths: Floats, so_far: float) -> None:
        """The forecast, given that the period will not end below what is reported."""
        outcomes, level = np.sort(paths[step]), levels(paths.shape[1])
        # Past the 90th percentile the forecast was plainly low, so its upper tail moves up to the figure.
        passed = min(float((outcomes < so_far).mean()), LEVELS[HIGH])
        stretch = max((so_far + 1) / (quantiles(outcomes)[HIGH] + 1), 1)
        whole = (np.interp(passed + (1 - passed) * level, level, outcomes) + 1) * stretch - 1
        self._replace(row, step, paths, whole.clip(so_far))
        self.reported[row][step] = so_far, "a partial figure"

    def _replace(self, row: int, step: int, paths: Floats, outcomes: Floats) -> None:
        """Give one step other outcomes, each path keeping its rank, and carry the change on to the later steps."""
        marginals, cell = self._simulation.ensemble.marginals, (row, self._panel.last[row])
        new, cushion = np.rint(outcomes)[self._simulation.ranks(self._column)[row, step]], marginals[step].cushion[cell]
        change = (new + cushion) / (paths[step] + cushion)
        paths[step] = new
        for later in range(step + 1, len(paths)):
            lasting = self._correlations[step, later] * marginals[later].scale[cell] / marginals[step].scale[cell]
            paths[later] = np.rint((paths[later] + cushion) * change ** min(lasting, 1) - cushion).clip(0)

    def _days(self, figures: Floats, first: int, number: int) -> Floats:
        """That many of one series' days from the day `first` on."""
        columns = self._panel.reported.column(first) + np.arange(number)
        return np.where((columns >= 0) & (columns < len(figures)), figures.take(columns, mode="clip"), np.nan)

    def _with_days(self, row: int, paths: Floats, month: int, next_month: int) -> Floats:
        final, partial = self._panel.reported.final[row], self._panel.reported.so_far[row]
        origin, steps = int(self._panel.last[row]), len(paths)
        start, weeks = int(self._panel.periods[origin]) + 7, min(origin + 1, PAST_WEEKS)
        past = self._days(final, start - 7 * weeks, 7 * weeks).reshape(weeks, 7)
        profile = past[np.isfinite(past).all(axis=1)][-PROFILE_WEEKS:].sum(axis=0) + 1e-6
        profile /= profile.sum()
        days, floors = (self._days(figures, start, 7 * steps).reshape(steps, 7) for figures in (final, partial))
        for step in np.flatnonzero((np.isfinite(days) | (floors > 0)).any(axis=1)).tolist():
            known, floor = np.isfinite(days[step]), float(np.nansum(floors[step]))
            so_far = float(days[step, known].sum())
            rest = self._rest(row, past, known, float(profile[known].sum()), so_far, np.sort(paths[step]))
            self._replace(row, step, paths, so_far + rest.clip(floor))
            self.reported[row][step] = so_far + floor, f"{known.sum()} of 7 days"
        # Each day of the month that is not known takes its usual share of what is not known of its week.
        own, unfinished = (self._days(figures, month, next_month - month) for figures in (final, partial))
        week, weekday = np.divmod(np.flatnonzero(np.isnan(own)) + month - start, 7)
        within = week.clip(0, steps - 1)
        unknown = np.where(week == within, (np.isnan(days) @ profile)[within], 1)
        shares = np.bincount(within, profile[weekday] / unknown, steps)
        seen_shares = np.bincount(within, np.where(week == within, profile[weekday] / unknown, 0), steps)
        seen = seen_shares @ np.nansum(days, axis=1)
        rest, _ = add_up((shares @ paths - seen).clip(0), (shares @ quantiles(paths) - seen).clip(0))
        if len(week) and np.isfinite(np.fmax(own, unfinished)).any():
            so_far = float(np.nansum([own, unfinished]))
            self.reported[row][MONTH_STEP] = so_far, f"{np.isfinite(own).sum()} of {len(own)} days"
        return np.vstack([paths, np.rint(np.nansum(own) + rest.clip(np.nansum(unfinished)))])

    def _rest(self, row: int, past: Floats, known: Bools, share: float, so_far: float, week: Floats) -> Floats:
        """The outcomes of a week's other days, from how these compared with the pace of the same days in the past."""
        marginal, origin = self._simulation.ensemble.marginals[0], int(self._panel.last[row])
        # The week under way comes last in each of these.
        issued = np.arange(origin - len(past) + 1, origin + 1)
        forecast = np.append(np.expm1(marginal.centre[row, issued[:-1]]), week[len(week) // 2])
        came, rest = np.append(past[1:, known].sum(axis=1), so_far), past[1:, ~known].sum(axis=1)
        cases = np.isfinite(forecast[:-1] + came[:-1] + rest)
        if cases.sum() < FEWEST_CASES or not known.any():
            return (1 - share) * week * float((so_far + forecast[-1] + 1) / ((1 + share) * forecast[-1] + 1))
        used = np.append(cases, True)
        forecast, came, rest, scale = forecast[used], came[used], rest[cases], marginal.scale[row, issued[used]]
        cushion = 1 + CUSHION * np.fmax(forecast, came) * (1 - share)
        # Days far off the forecast are a break. The forecast then has less say, and the range is wider.
        off = np.abs(np.log((came + 1 + CUSHION * share * forecast) / (1 + (1 + CUSHION) * share * forecast)))
        say = FORECAST_SAY[:, None] / (1 + (off / (3 * off[:-1].mean() + 0.01)) ** 4)
        expected = (1 - share) * (came + say * forecast) / (share + say + 1e-9) + cushion
        errors = np.log((rest + cushion[:-1]) / expected[:, :-1])
        best, scale = int(np.abs(errors).sum(axis=1).argmin()), np.hypot(scale, 0.5 * off)
        spread = np.quantile(errors[best] / scale[:-1], levels(len(week)).clip(*LEVELS[[0, -1]]), method="weibull")
        return np.asarray((expected[best, -1] * np.exp(scale[-1] * spread) - cushion[-1]).clip(0))
