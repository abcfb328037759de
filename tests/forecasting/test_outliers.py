"""Forecasts suspect the same figures as alerts do. All counts are simulated."""

import numpy as np
import pytest

from forenote.core.periods import Frequency
from forenote.core.records import Status
from forenote.detectors.rules import Rules
from forenote.forecasting.panel import panels
from forenote.streams import engine
from tests.support.judging import MONTH, figures, steady


@pytest.mark.parametrize("frequency", Frequency)
def test_a_forecast_suspects_what_the_detectors_do(frequency):
    year = frequency.per_year
    counts = [0] * year + [2000] + steady(200, 2 * year) + [90_000] + steady(200, year) + steady(3_000_000, 14)
    table = figures(frequency, counts)
    [panel] = panels(table)
    by_detectors = table.period[engine.examine(table, Rules()).baseline.outliers.suspected[0]]
    assert panel.reported.calendar[panel.reported.suspected[0]].tolist() == by_detectors.tolist()
    assert table.value[np.isin(table.period, by_detectors)][0] == 90_000


@pytest.mark.parametrize(("following", "settled"), [(2500, 10_000), (2400, 200)])
def test_the_figure_before_stands_in_until_the_next_bears_it_out(following, settled):
    [panel] = panels(figures(MONTH, [200] * 20 + [10_000, following]))
    assert (panel.published[0, 20], panel.counts[0, 20], panel.settled[0, 20]) == (10_000, 200, settled)


def test_a_slip_that_stands_does_not_vouch_for_the_next_ones():
    [panel] = panels(figures(MONTH, [120] * 20 + [4e6, 120, 120, 3e6, 120, 120, 2e6]))
    assert np.flatnonzero(panel.doubted[0]).tolist() == [20, 23, 26]


def test_a_jump_that_was_borne_out_does():
    [panel] = panels(figures(MONTH, [120] * 20 + [40_000, 35_000, 120, 120, 30_000]))
    assert not panel.doubted[0, -1]


def test_a_suspected_partial_figure_is_no_floor_for_its_period():
    [panel] = panels(figures(MONTH, [200] * 20 + [90_000], {20: Status.PARTIAL}))
    assert np.isnan(panel.reported.so_far).all()
    assert panel.reported.outliers_from([0], 19) == 90_000
