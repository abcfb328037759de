"""What the entry form asks back about, on simulated series."""

import numpy as np
import pytest

from forenote.actions.questions import questions
from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Measure, Observations, Series, Status
from forenote.detectors.rules import Rules, same_rules

MONDAY = periods.parse("2022-01-03")
STEADY = np.random.default_rng(1).poisson(160, 120).tolist()


def asked(values, frequency=Frequency.WEEK, measure=Measure.FLOW, partial=False):
    """About the last of the values."""
    series = Series("posts", "arrivals", frequency, measure=measure)
    days = MONDAY + frequency.days * np.arange(len(values))
    status = [Status.OK] * (len(values) - 1) + [Status.PARTIAL if partial else Status.OK]
    whole = Observations.of(series, days, values, status)
    return questions(whole.take(days == days[-1]), whole, same_rules(Rules()))[0]


@pytest.mark.parametrize("frequency", [Frequency.DAY, Frequency.WEEK])
@pytest.mark.parametrize("earlier", [1, 3, 10, 120])
def test_a_slip_of_a_zero_is_asked_about_from_the_second_figure_on(frequency, earlier):
    said = [asked([*STEADY[:earlier], last], frequency)[:8] for last in (149, 1490, 14)]
    assert said == ["", "Very hig", "Very low"]


def test_an_ordinary_zero_and_a_handful_are_not_asked_about():
    assert not asked([*STEADY[:5], 0, 0] * 20, Frequency.DAY)
    assert not asked([0, 300, 0, 0, 80, 0, 510] * 9 + [0])
    assert not asked([0] * 30 + [6]) and asked([0] * 30 + [60])


def test_a_surge_is_asked_about_when_it_starts_and_not_every_week():
    assert [bool(asked(STEADY + rise)) for rise in ([290], [600, 650], [600, 6500])] == [True, False, True]


def test_a_figure_so_far_is_never_too_low():
    assert not asked([*STEADY, 5], partial=True) and asked([*STEADY, 1490], partial=True)


def test_a_stock_or_a_rate_is_held_against_the_figure_before():
    stock = [asked([5000, 5100, last], measure=Measure.STOCK) for last in (5400, 51000, 510)]
    assert stock == ["", "Very high: the figure before was 5,100", "Very low: the figure before was 5,100"]
    rates = ([68, 75], [68, 7], [68, 0.7], [6, 60], [0.4, 0.9], [700], [98, 104, 107])
    assert [bool(asked(own, measure=Measure.RATE)) for own in rates] == [False, True, True, True, False, True, False]
