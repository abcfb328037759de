"""Young series, stocks, rates, quarters and years, under the default rules."""

from dataclasses import replace

import numpy as np
import pytest

from forenote.core import flows
from forenote.core.periods import Frequency
from forenote.core.records import Measure, Observations, Status
from forenote.core.verdicts import Cause, Note
from forenote.detectors.rules import Capacity, same_rules
from forenote.evaluation import simulation
from forenote.streams import engine
from tests.support.judging import DAY, MONTH, WEEK, figures, judge, steady, step, story

QUARTER, YEAR = Frequency.QUARTER, Frequency.YEAR


def stock(frequency, values):
    return figures(frequency, np.round(values), measure=Measure.STOCK)


def rate(frequency, values, bases=None):
    table = figures(frequency, values, measure=Measure.RATE)
    return table if bases is None else replace(table, base=np.broadcast_to(bases, len(table)) * 1.0)


def wandering(level, length, spread=0.01):
    """A level that strays and comes back."""
    random, now = np.random.default_rng(3), 0
    return [level * np.exp(now := 0.9 * now + random.normal(0, spread)) for _ in range(length)]


@pytest.mark.parametrize(
    ("frequency", "values", "told_at", "history"),
    [
        (DAY, [*steady(20, 19), *steady(600, 11)], 19, 13),
        (DAY, [*steady(20, 7), 200], 7, 7),
        (DAY, [*steady(3, 10), 30], 10, 10),
        (WEEK, [52, 180, 450], 2, 2),
        (MONTH, [40, 500], 1, 1),
        (MONTH, [2000, 2200, 4500], 2, 2),
        (MONTH, [4600, 5300, 7800, 9800], 3, 3),
    ],
)
def test_a_young_series_tells_a_rise_and_how_little_it_rests_on(frequency, values, told_at, history):
    table = figures(frequency, values)
    first = judge(table).events[0]
    assert (first.period, first.history, first.direction) == (table.period[told_at], history, "up")


@pytest.mark.parametrize("week", [[1.4] * 5 + [0, 0], [0] * 6 + [7], [7] + [0] * 6], ids=["closed", "sunday", "monday"])
@pytest.mark.parametrize("level", [4, 40, 4000])
def test_a_calm_young_series_stays_quiet_whatever_its_week(week, level):
    for start in range(7):
        means = level * np.resize(np.roll(week, start), (10, 55))
        counts = simulation.draw(np.random.default_rng(start), means + 1e-9, [30] * 10)
        assert not judge(simulation.table(DAY, simulation.calendar(DAY, 55), counts)).events


@pytest.mark.parametrize("level", [10, 40, 2000])
def test_a_tenfold_day_is_told_at_once_at_every_age(level):
    ages = range(7, 200, 4)
    table = Observations.concat(figures(DAY, [*steady(level, age), 10 * level], name=str(age)) for age in ages)
    assert sorted(int(event.series.title) for event in judge(table).events) == list(ages)


def test_the_bar_of_a_young_series_narrows_as_its_history_grows():
    assert [bool(story(figures(WEEK, [*[1000] * weeks, 2300]))) for weeks in (2, 3, 4, 6)] == [False, False, True, True]


@pytest.mark.parametrize("frequency", Frequency)
def test_the_first_figures_are_not_judged_and_the_next_are_marked_young(frequency):
    verdicts, young = judge(figures(frequency, steady(100, 60))).verdicts, frequency.calendar.young
    assert np.isnan(verdicts.expected[:young]).all()
    assert np.isfinite(verdicts.expected[young:]).all()
    assert verdicts.note[young] & Note.YOUNG
    assert not verdicts.note[-1] & Note.YOUNG


def test_a_vast_flow_is_told_without_any_history():
    table = figures(DAY, steady(100_000, 35))
    event = judge(table).events[0]
    assert (event.detectors[0], event.level, event.since) == ("new_flow", "severe", table.period[0])
    assert event.period <= table.period[1]
    assert not story(figures(DAY, steady(8_000, 35)))
    assert not story(figures(YEAR, steady(1_000_000, 3)))


def test_a_new_flow_that_grows_large_began_with_its_first_figure():
    old, new = figures(DAY, steady(50, 200)), figures(DAY, [0] * 180 + [25] * 12 + [45] * 8, name="new")
    new = new.take(new.period >= new.period[180])
    [event] = judge(flows.marked(Observations.concat([old, new]))).events
    assert (event.detectors[0], event.since) == ("new_flow", new.period[0])


@pytest.mark.parametrize(("frequency", "calm"), [(QUARTER, 30), (YEAR, 15)])
@pytest.mark.parametrize("level", [100, 5_000, 200_000])
def test_a_tripling_of_quarters_or_years_gives_one_alert(frequency, calm, level):
    table = figures(frequency, [*steady(level, calm), *steady(3 * level, 2)])
    assert story(table) == [(calm, "opened", "up")]
    assert "still learning" not in judge(table).events[0].flags


def test_quarters_have_a_season():
    values = np.array(steady(1000, 24)) * np.resize([1, 1, 2.5, 1], 24)
    assert not [event for event in story(figures(QUARTER, values)) if event[0] >= 4]
    values[-1] *= 2.5
    assert story(figures(QUARTER, values))[-1] == (23, "opened", "up")


@pytest.mark.parametrize("frequency", [DAY, WEEK, MONTH, QUARTER])
def test_a_stock_is_judged_and_limited_by_its_level(frequency):
    calm = wandering(3100, 3 * frequency.per_year)
    limit = Capacity(above=4000, per=WEEK)
    assert not story(stock(frequency, calm), capacity=limit)
    trend, over = judge(stock(frequency, [*calm, 4200]), capacity=limit).events
    assert (trend.window, trend.observed, trend.detectors[0]) == (1, 4200, "level")
    assert trend.expected == pytest.approx(3100, rel=0.04)
    assert trend.excess == 4200 - trend.expected
    assert (over.observed, over.high) == (4200, 4000)


@pytest.mark.parametrize(("frequency", "age"), [(DAY, 10), (DAY, 70), (WEEK, 4), (WEEK, 12), (MONTH, 3), (MONTH, 6)])
def test_a_young_stock_tells_half_as_much_again(frequency, age):
    assert story(stock(frequency, [*wandering(3100, age), 4700])) == [(age, "opened", "up")]


def test_a_sudden_change_of_a_smooth_stock_is_told_also_after_it_has_come_down():
    values = [*np.linspace(4500, 3100, 500), *wandering(3100, 120, 0.003)]
    events = judge(stock(DAY, [*values, 3200, 3400, 3650, 3900, 4200, 4300])).events
    assert [(event.detectors[0], event.observed) for event in events[-2:]] == [("change", 3650), ("level", 4200)]


def test_a_growing_backlog_is_told_step_by_step_and_its_return_ends_it():
    growing = 20_000 * 1.06 ** np.arange(1, 10)
    events = judge(stock(MONTH, [*wandering(20_000, 30), *growing, *wandering(20_000, 4)])).events
    assert [event.kind for event in events] == ["opened", "escalated", "closed"]
    assert events[-1].observed == pytest.approx(20_000, rel=0.05)


@pytest.mark.parametrize("bases", [None, 200])
@pytest.mark.parametrize("frequency", Frequency)
def test_a_rate_is_judged_in_points(frequency, bases):
    calm = np.random.default_rng(1).normal(70, 2, max(12, 2 * frequency.per_year)).round()
    assert not story(rate(frequency, calm, bases))
    first = judge(rate(frequency, [*calm, *[95] * frequency.calendar.unit], bases)).events[0]
    assert 80 <= first.observed <= 95
    assert first.expected == pytest.approx(70, abs=2.5)
    assert first.base == (bases and bases * first.window)
    assert first.level == "warning"


def test_a_rate_on_few_cases_raises_nothing():
    calm = [20.0] * 24
    assert not story(rate(MONTH, [*calm, 200 / 3], [*[200] * 24, 3]))
    assert not story(rate(MONTH, [*calm, 100], [*[200] * 24, 5]))
    assert story(rate(MONTH, [*calm, 200 / 3], [*[200] * 24, 60])) == [(24, "opened", "up")]


def test_a_rate_is_pooled_by_its_denominators_and_may_pass_a_hundred():
    expected = judge(rate(MONTH, [10, 90] * 7, [900, 100] * 7)).verdicts.expected
    assert expected[-1] == pytest.approx(18)
    assert story(rate(MONTH, [*[104] * 24, 130])) == [(24, "opened", "up")]


def test_a_partial_rate_is_not_judged():
    table = figures(MONTH, [*[70] * 24, 95], {24: Status.PARTIAL}, measure=Measure.RATE)
    assert not story(table)


@pytest.mark.parametrize("measure", Measure)
@pytest.mark.parametrize("frequency", [DAY, QUARTER, YEAR])
def test_one_period_at_a_time_gives_what_the_whole_history_does(frequency, measure):
    values = np.array([*steady(40, 40), *steady(95, 20), *steady(40, 10)]) * (1 if measure is Measure.RATE else 50)
    table = figures(frequency, values, measure=measure)
    table = replace(table, base=np.arange(70.0) + 100) if measure is Measure.RATE else table
    states, events, expected = {}, [], []
    for at in range(len(table)):
        outcome = step(states, table.take(slice(at, at + 1)), same_rules())
        states, events = outcome.states, events + outcome.events
        expected.append(outcome.verdicts.expected[0])
    whole = judge(table)
    assert events == whole.events != []
    np.testing.assert_array_equal(expected, whole.verdicts.expected)


@pytest.mark.parametrize(("build", "calm", "told"), [(stock, 3100, 4500), (rate, 70, 95)])
def test_a_revised_level_withdraws_its_alert_and_a_slight_revision_does_not(build, calm, told):
    [alert] = judge(build(MONTH, [*[calm] * 24, told])).events

    def revised(value):
        rebuilds = {alert.series.id: engine.Rebuild([alert], alert.period)}
        return step({}, build(MONTH, [*[calm] * 24, value]), same_rules(), rebuilds).events

    assert [(event.kind, event.observed) for event in revised(calm + 1)] == [("retracted", calm + 1)]
    assert not revised(told - 1)


def test_an_alert_on_a_flow_ends_when_the_series_turns_out_to_be_a_stock():
    values = [*steady(100, 100), *steady(400, 7)]
    told, table = judge(figures(DAY, values)).events, stock(DAY, values)
    rebuilds = {
        table.ids[0]: engine.Rebuild([event.replace(series=table.series[0]) for event in told], table.period[-1])
    }
    closing, opening = step({}, table, same_rules(), rebuilds).events
    assert (closing.cause, opening.kind, opening.observed) == (Cause.UNWATCHED, "opened", values[-1])
