from datetime import date

import numpy as np
import pytest

from forenote.core.forecasts import Forecast, Step
from forenote.core.periods import Frequency, from_date
from forenote.core.records import Series
from forenote.reports.chart import Chart, Fan, date_ticks, svg, ticks

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize(
    ("highest", "levels"),
    [(1, [0, 1]), (3, [0, 1, 2, 3]), (900, [0, 200, 400, 600, 800, 1000]), (216_158, range(0, 250_001, 50_000))],
)
def test_the_levels_are_round_and_reach_the_highest_figure(highest, levels):
    assert ticks(highest) == list(levels)


@pytest.mark.parametrize("most", [4, 10])
def test_a_chart_of_any_length_gets_a_few_distinct_dates(most):
    first = from_date(date(2013, 2, 17))
    for days in (1, 2, 3, 6, 20, 59, 75, 89, 92, 120, 366, 730, 1090, 1100, 5000, 30_000):
        found = date_ticks(first, first + days, most)
        assert 2 <= len({text for _, text in found}) == len(found) <= most, (days, found)
        assert all(first <= day <= first + days for day, _ in found)


def test_among_days_a_weekly_forecast_is_its_mean_day_and_starts_from_the_last_week():
    forecast = Forecast("id", Frequency.WEEK, 700, 70, "naive", (Step(1, 707, 35, 140, 210, 35, 140, 210),))
    fan = Fan.of(forecast, Frequency.DAY)
    assert [list(column) for column in vars(fan).values()] == [[703, 710], [10, 5], [10, 20], [10, 30]]
    assert list(Fan.of(forecast, Frequency.WEEK).centre) == [70, 140]


@pytest.mark.parametrize(("high", "says"), [(190, False), (5000, True)])
def test_nothing_that_lies_above_a_chart_is_drawn_as_if_it_lay_at_its_top(high, says):
    days, level, none = np.arange(0, 70, 7), np.full(10, 100.0), np.zeros(10, bool)
    fan = Fan(np.array([63, 70]), level[:2], level[:2], np.array([100, high]))
    drawn = svg(Chart(Series("a", "beds", Frequency.WEEK), days, level, 90 * level, level, level, none, none, (), fan))
    assert '<path class="expected" d=""/>' in drawn
    assert ("range up to 5,000" in drawn) is says
