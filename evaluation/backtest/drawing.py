"""The geometry of the evaluation's charts. The templates draw them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from markupsafe import Markup

from forenote.core.windows import trailing_mean
from forenote.evaluation.backtest.comparison import REACH, Comparison
from forenote.evaluation.backtest.methods import Family, Method
from forenote.evaluation.backtest.published import Published
from forenote.evaluation.backtest.results import Case
from forenote.evaluation.backtest.targets import Truth
from forenote.reports import chart


@dataclass(frozen=True)
class Plot:
    """Timeliness against alerts a series-year."""

    width: ClassVar[int] = 470
    height: ClassVar[int] = 290
    left: ClassVar[int] = 44
    right: ClassVar[int] = 456
    top: ClassVar[int] = 12
    bottom: ClassVar[int] = 248

    comparison: Comparison
    truth: Truth
    families: Sequence[Family]

    @property
    def rate(self) -> float:
        """Where all methods are compared."""
        return self.comparison.alerts / self.comparison.series_years

    def x(self, rate: float) -> float:
        return round(self.left + rate / (REACH * self.rate) * (self.right - self.left), 1)

    def y(self, share: float) -> float:
        return round(self.bottom - share * (self.bottom - self.top), 1)

    @property
    def ticks(self) -> list[float]:
        reach = REACH * self.rate
        return [tick for tick in chart.ticks(reach, 6, whole=False) if tick <= reach]

    @property
    def lines(self) -> list[tuple[Method, str]]:
        return [
            (
                curve.method,
                self._path((rate, estimate.value) for rate, estimate in self.comparison.points(curve, self.truth)),
            )
            for curve in self.comparison.curves
            if curve.method.family in self.families
        ]

    @property
    def band(self) -> str:
        """Forenote's interval."""
        points = self.comparison.points(self.comparison.curves[0], self.truth)
        upper = self._cut([(rate, estimate.high if rate else 0) for rate, estimate in points])
        return (
            self._path([*upper, *reversed(self._cut([(rate, estimate.low) for rate, estimate in points]))], cut=False)
            + "Z"
        )

    def _path(self, points: Iterable[tuple[float, float]], cut: bool = True) -> str:
        kept = self._cut(list(points)) if cut else points
        return "M" + " ".join(f"{self.x(rate):g},{self.y(share):g}" for rate, share in kept)

    def _cut(self, points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
        """End at the right edge."""
        edge, (rates, shares) = REACH * self.rate, zip(*points, strict=True)
        inside = [point for point in points if point[0] <= edge]
        return inside if len(inside) == len(points) else [*inside, (edge, float(np.interp(edge, rates, shares)))]


def sparkline(published: Published, case: Case) -> Markup:
    """From a year before a target to half a year after its start."""
    frequency, target = published.frequency, case.target
    first, last = target.onset - frequency.per_year, target.onset + 2 * frequency.calendar.quarter
    rows = [case.alert.row] if case.alert else list(target.rows)
    counts = published.final.counts[rows, max(first, 0) : last + 1]
    summed = np.where(np.isfinite(counts).any(axis=0), np.nansum(counts, axis=0), np.nan)
    values = trailing_mean(summed[None], frequency.calendar.unit)[0]
    columns = np.arange(first, last + 1)
    padded = np.pad(values, (max(-first, 0), len(columns) - len(values) - max(-first, 0)), constant_values=np.nan)
    alerts = [sent.column for sent in (case.before, case.alert) if sent and sent.column >= first]
    return chart.spark(columns, padded, start=target.onset, alerts=alerts)
