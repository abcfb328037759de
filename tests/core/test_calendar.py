import numpy as np
import pytest

from forenote.core import periods
from forenote.core.calendar import Frequency


@pytest.mark.parametrize("frequency", Frequency)
def test_each_row_agrees_with_the_periods_that_it_describes(frequency):
    calendar, first = frequency.calendar, periods.parse("2024-01-01")
    year = periods.shift(frequency, first, np.arange(calendar.year + 1))
    assert 364 <= year[-1] - first <= 366
    assert np.abs(np.diff(year) - calendar.days).max() <= calendar.months
    assert [periods.parse(text) for text in periods.labels(frequency, year)] == year.tolist()
    assert calendar.month == max(calendar.windows) <= calendar.calm
    assert calendar.forecast.frequency.days == calendar.unit * calendar.days


def test_quarters_follow_from_the_row():
    starts = periods.shift(Frequency.QUARTER, periods.parse("2024-08-15"), [-1, 0, 1, 2])
    assert [str(periods.to_date(day)) for day in starts] == ["2024-04-01", "2024-07-01", "2024-10-01", "2025-01-01"]
    assert np.diff(periods.ordinal(Frequency.QUARTER, starts)).tolist() == [1, 1, 1]
    assert periods.labels(Frequency.QUARTER, starts).tolist() == ["2024-Q2", "2024-Q3", "2024-Q4", "2025-Q1"]
