"""Small counts could point to a person, so what leaves the monitor shows them as `<5`."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from forenote.core.records import Floats, Role, Series
from forenote.reports import words
from forenote.reports.chart import Chart


@dataclass(frozen=True)
class Mask:
    below: int

    def of(self, series: Series) -> Self:
        """Indices of news and searches count no people."""
        return self if series.role is Role.COUNT else replace(self, below=0)

    def hides(self, value: float | None) -> bool:
        return value is not None and 0 < value < self.below

    def show(self, value: float | None) -> str:
        return f"<{self.below}" if self.hides(value) else words.number(value)

    def cell(self, value: float | None) -> float | str | None:
        """For a spreadsheet or JSON: a number wherever it may be one."""
        if value is None or math.isnan(value):
            return None
        return self.show(value) if self.hides(value) else round(value, 2)

    def chart(self, chart: Chart) -> Chart:
        """Every small count is drawn at the same height."""

        def levelled(values: Floats) -> Floats:
            return np.where((values > 0) & (values < self.below), self.below / 2, values)

        fan = chart.fan and replace(
            chart.fan, low=levelled(chart.fan.low), centre=levelled(chart.fan.centre), high=levelled(chart.fan.high)
        )
        return replace(chart, value=levelled(chart.value), expected=levelled(chart.expected), fan=fan)
