from datetime import date

import pytest

from forenote.core.forecasts import Forecast, Step
from forenote.core.periods import Frequency, from_date
from forenote.reports.chart import Fan, date_ticks, ticks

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
