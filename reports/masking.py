"""Small counts could point to a person, so what leaves the monitor shows them as `<5`.

`Mask` looks at one figure at a time. `sum_masking.SumMask` also knows which sums would give a small count away.
"""

import math
import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Self

import numpy as np

from forenote.core import phrases
from forenote.core.forecasts import Forecast
from forenote.core.periods import Days
from forenote.core.records import Floats, Measure, Role, Series
from forenote.core.verdicts import Event
from forenote.reports import words
from forenote.reports.chart import Chart
from forenote.reports.words import CountRange
from forenote.situation import Judged

BLURRED_FROM = 1000
"""Under this, two digits of a forecast would still show a few people."""
_QUANTILES = ("q10", "q50", "q90", "total_q10", "total_q50", "total_q90")
_NO_FIGURE = (
    r"https?://\S+",
    r"\d{4}(?:-Q\d|(?:-\d\d){0,2})\b",  # A figure of four digits has a comma.
    r"\d\d? (?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)",
    r"\d+ (?:day|week|month|quarter|year)",
    r"<\d+",
    r"\d*[^\W\d]\w*",  # Words and ids.
)
_FIGURES = re.compile(rf"({'|'.join(_NO_FIGURE)})|\d+(?:[,.]\d+)*")


@dataclass(frozen=True)
class Mask:
    below: int
    rate_parts_below: int | None = field(default=None, kw_only=True)
    """Set in a rate's mask. A percentage is no count, but its numerator and the rest of its denominator are."""

    def of(self, series: Series) -> Self:
        """For the figures of this series. Indices of news and searches count no people."""
        if series.measure is Measure.RATE:
            return self if self.is_of_rate else replace(self, below=0, rate_parts_below=self.below)
        return self if series.role is Role.COUNT else replace(self, below=0)

    @property
    def is_of_rate(self) -> bool:
        return self.rate_parts_below is not None

    def base(self, rate: float, base: float | None) -> float | None:
        """A rate's denominator, unless it is unknown or would give a small count away."""
        if not base or math.isnan(base * rate):
            return None
        parts = round(base * rate / 100), round(base * (1 - rate / 100))
        return None if any(0 < part < (self.rate_parts_below or 0) for part in parts) else base

    def hides(self, value: float | None) -> bool:
        return value is not None and 0 < value < self.below

    def show(self, value: float | None) -> str:
        if self.is_of_rate:
            return words.rate(value)
        if isinstance(value, CountRange):
            return f"{words.number(value.low)}–{words.number(value.high)}"
        return f"<{self.below}" if self.hides(value) else words.number(value)

    def cell(self, value: float | None) -> float | str | None:
        """For a spreadsheet or JSON: a number wherever it may be one."""
        if value is None or math.isnan(value):
            return None
        if isinstance(value, CountRange):
            return f"{value.low:.0f}–{value.high:.0f}"
        return self.show(value) if self.hides(value) else round(value, 2)

    def count(self, series: Series, period: int, window: int, value: float, at: datetime | None = None) -> float:
        """What may be shown of a figure for the `window` periods that end at `period`, as it stands or stood `at`."""
        return value

    def prefer(self, series: Series, period: int, window: int) -> None:
        """Have this figure exact if it can be, at the cost of those that are asked for later."""

    def event(self, event: Event) -> Event:
        """With what may be shown of its figures."""
        return event.replace(base=self.base(event.observed, event.base)) if event.base else event

    def remark(self, source: str, text: str) -> str:
        """What may be shown of a remark on a release, which can quote the source's totals."""
        return text

    def levelled(self, series: Series, days: Days, values: Floats) -> Floats:
        """The figures of these periods, as they would be if every small count were the same."""
        return self.same_height(values)

    def chart(self, chart: Chart) -> Chart:
        """Every small count is drawn at the same height."""
        same = self.same_height
        fan = chart.fan and replace(
            chart.fan, low=same(chart.fan.low), centre=same(chart.fan.centre), high=same(chart.fan.high)
        )
        return replace(chart, value=same(chart.value), expected=same(chart.expected), fan=fan)

    def same_height(self, values: Floats) -> Floats:
        return np.where((values > 0) & (values < self.below), self.below / 2, values)


def blurred(forecast: Forecast) -> Forecast:
    """To two digits. A forecast may repeat its last figure, and so give away what that sum's range hides."""

    def rounded(figure: float) -> Any:
        return float(f"{figure:.2g}")

    steps = (replace(step, **{name: rounded(getattr(step, name)) for name in _QUANTILES}) for step in forecast.steps)
    return replace(forecast, last=rounded(forecast.last), steps=tuple(steps))


def struck_out(text: str) -> str:
    """For text that was worded earlier: `#` in place of each figure. Dates, ids and links stay."""
    facts = phrases.facts_of(text)
    return phrases.of(_FIGURES.sub(lambda found: found[1] or "#", text), facts and _struck_facts(facts))


def _struck_facts(facts: phrases.Facts) -> phrases.Facts:
    match facts:
        case str():
            return struck_out(facts)
        case ["text" | "plural", *_, places]:
            return [*facts[:-1], {name: _struck_facts(own) for name, own in places.items()}]
        case ["join", between, parts]:
            return ["join", between, [_struck_facts(part) for part in parts]]
        case ["title", title, *countries]:
            return ["title", struck_out(title), *countries]
        case ["period" | "month" | "window" | "weekday" | "moment", *_]:
            return facts
        case _:
            return "#"


def levelled_figures(judged: Judged, mask: Mask, source: str, first: int, last: int) -> Judged:
    """With a source's figures from `first` to `last` as they would be if every small count were the same."""
    value = judged.value.copy()
    own = np.array([series.dataset == source for series in judged.series], bool)[judged.row]
    own &= (judged.period >= first) & (judged.period <= last)
    is_sum = np.array([series.total for series in judged.series], bool)[judged.row]
    value[own & ~is_sum] = mask.same_height(value[own & ~is_sum])
    at = np.flatnonzero(own & is_sum)
    for cells in np.split(at, np.flatnonzero(np.diff(judged.row[at])) + 1) if len(at) else ():
        value[cells] = mask.levelled(judged.series[judged.row[cells[0]]], judged.period[cells], value[cells])
    return replace(judged, value=value)
