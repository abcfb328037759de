import numpy as np
from numpy.testing import assert_array_equal

from forenote.core import periods
from forenote.core.matrix import Layout, Matrix, by_calendar
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Series, Status

MONTHS = [periods.parse(f"2024-0{month}") for month in range(1, 5)]
NORTH, SOUTH = (Series("own", "people", Frequency.MONTH, (("office", name),)) for name in ("North", "South"))
TABLE = Observations.build(
    [NORTH, SOUTH], [0, 0, 1, 1], np.take(MONTHS, [0, 2, 1, 3]), [1, 3, 20, 40], [Status.OK] * 3 + [Status.PARTIAL]
)


def test_a_period_without_a_figure_is_missing():
    matrix = Matrix.of(TABLE)
    assert_array_equal(matrix.values, [[1, np.nan, 3, np.nan], [np.nan, 20, np.nan, 40]])
    assert_array_equal(matrix.status == Status.MISSING, np.isnan(matrix.values))
    assert (matrix.calendar.tolist(), np.argwhere(matrix.partial).tolist()) == (MONTHS, [[1, 3]])


def test_rows_may_come_in_any_order_and_start_at_their_own_periods():
    layout = Layout(TABLE, np.array([1, 0]), [MONTHS[1], MONTHS[0]])
    matrix = layout.matrix(excluded=TABLE.value == 3)
    assert (matrix.series, matrix.periods.tolist()) == ((SOUTH, NORTH), [MONTHS[1:], MONTHS[:3]])
    assert matrix.values[matrix.excluded].tolist() == [3]
    assert_array_equal(matrix.values[layout.cells], TABLE.value[layout.figures])


def test_figures_outside_a_given_span_are_left_out():
    assert_array_equal(Layout(TABLE, first=MONTHS[1], length=2).matrix().values, [[np.nan, 3], [20, np.nan]])


def test_weeks_that_start_on_different_days_share_no_calendar():
    weekly = [Observations.of(Series("own", str(day), Frequency.WEEK), [day], [5]) for day in (4, 3, 11)]
    parts = by_calendar(Observations.concat([TABLE, *weekly]))
    assert [[series.indicator for series in part.series] for part in parts] == [["3"], ["4", "11"], ["people"] * 2]
