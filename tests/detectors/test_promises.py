"""The promises of docs/methods.md, on seeded simulated series of every frequency."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from forenote.core import flows
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Status
from forenote.core.verdicts import Cause, Direction, Kind, Level, Note
from forenote.detectors.assessment import AssessedSeries
from forenote.detectors.rules import Rules, same_rules
from forenote.evaluation import simulation
from forenote.reports.no_alert import why_no_alert
from forenote.streams import engine
from forenote.streams.probing import Probe
from tests.support.judging import UP_TO_MONTHS, figures, judge, steady, step

pytestmark = pytest.mark.parametrize("frequency", UP_TO_MONTHS)

MONTH_WIDTH = {Frequency.DAY: 28, Frequency.WEEK: 4, Frequency.MONTH: 1}


@cache
def wild(frequency, count=40):
    """Seasonal series whose level wanders, leaps and collapses, with a slip of some digits now and then."""
    random = np.random.default_rng(2027)
    days, means, sizes = simulation.stable(random, frequency, 4, np.geomspace(30, 30_000, count) * frequency.days / 30)
    leaps = (random.random(means.shape) < 2 / frequency.per_year) * random.normal(0.1, 1, means.shape)
    drift = random.normal(0, 0.6 / frequency.per_year**0.5, means.shape)
    counts = simulation.draw(random, means * np.exp(np.clip((leaps + drift).cumsum(axis=1), -4, 4)), sizes / 2)
    counts *= np.where(random.random(counts.shape) < 0.1 / frequency.per_year, 100, 1)
    table = simulation.table(frequency, days, counts)
    return table, counts, judge(table)


def trend(frequency, row):
    """Each event of one series, with the column of its period."""
    table, counts, outcome = wild(frequency)
    days = table.period[: counts.shape[1]]
    return [(int(days.searchsorted(one.period)), one) for one in outcome.events if one.series == table.series[row]]


def test_a_large_month_is_always_told(frequency):
    _, counts, outcome = wild(frequency)
    width, year, checked = MONTH_WIDTH[frequency], frequency.per_year, 0
    notes = outcome.verdicts.note.reshape(counts.shape)
    for row, values in enumerate(counts):
        series, events = pd.Series(values), trend(frequency, row)
        month = series.rolling(width).mean()
        season = series.rolling(year // 4).mean().shift(year + width - year // 4)
        usual = np.maximum(series.rolling(year).mean().shift(width), season)
        for column in np.flatnonzero((month >= 2 * usual) & ((month - usual) * width >= 1000)):
            [*_, (at, last)] = [one for one in events if one[0] <= column]
            assert (last.is_alert, last.direction) == (True, Direction.UP)
            further = month[column] >= 1.5 * last.rate and (month[column] - last.rate) * width >= 10_000
            assert at == column or (2 * last.rate > month[column] and not further), (row, column, notes[row, column])
            checked += 1
    assert checked > 100


def test_raising_the_latest_figure_never_removes_an_alert_or_lowers_its_level(frequency):
    table, counts, _ = wild(frequency)
    random, policy, steps = np.random.default_rng(3), same_rules(), 0
    for column in random.integers(2, counts.shape[1], 12):
        day = table.period[column]
        states = judge(table.take(table.period < day)).states
        today, ranks = table.take(table.period == day), []
        for times in (0.5, 1, 1.1, 1.3, 1.6, 2, 3, 5, 9, 11, 30, 300, 10_000):
            events = step(states, replace(today, value=np.ceil(today.value * times)), policy).events
            told = {one.series: one.level.rank for one in events if one.is_alert and one.direction is Direction.UP}
            ranks.append([told.get(one, -1) for one in today.series])
        assert (np.diff(ranks, axis=0) >= 0).all()
        steps += (np.diff(ranks, axis=0) > 0).sum()
    assert steps > 300


def test_a_revision_upwards_retracts_nothing(frequency):
    table, _, outcome = wild(frequency)
    rises = [one for one in outcome.events if one.is_alert and one.direction is Direction.UP]
    for alert in rises[:: len(rises) // 15]:
        own = table.select([one == alert.series for one in table.series])
        own = own.take(own.period <= alert.period)
        rebuilds = {alert.series.id: engine.Rebuild(judge(own).events, alert.period)}
        for times in (1.2, 40):
            raised = replace(own, value=np.where(own.period == alert.period, own.value * times, own.value))
            assert all(one.is_alert for one in step({}, raised, same_rules(), rebuilds).events)


def test_an_analyst_can_confirm_a_doubted_figure(frequency):
    table = figures(frequency, [*steady(200, 2 * frequency.per_year), 90_000])
    [doubted] = judge(table).events
    rebuilds, last = {table.series[0].id: engine.Rebuild([doubted], doubted.period)}, table.period == doubted.period
    outcome = step({}, table, same_rules(), rebuilds, confirmed=last)
    assert (doubted.doubted, doubted.level) == (True, Level.SEVERE)
    assert [(one.doubted, one.cause) for one in outcome.events] == [(False, Cause.CONFIRMED)]
    assert not outcome.verdicts.note[-1] & Note.SUSPECT


def test_a_new_flow_is_told_in_its_first_period_and_late_history_is_not(frequency):
    old = figures(frequency, steady(50, 2 * frequency.per_year))
    large = figures(frequency, steady(10_000, 2 * frequency.per_year), name="newcomer")
    newcomer = large.take(large.period >= large.period[-2])
    first = judge(flows.marked(Observations.concat([old, newcomer]))).events[0]
    assert (first.period, first.level, first.doubted) == (newcomer.period[0], Level.SEVERE, False)
    assert "new flow" in first.reason
    small = replace(newcomer, value=newcomer.value * 0 + frequency.days * 5)
    assert not judge(flows.marked(Observations.concat([old, small]))).events
    for late in (large, large.take(large.period >= large.period[frequency.per_year])):
        assert not judge(flows.marked(late, flows.spans(old))).events


def test_every_sum_is_of_the_reported_figures_and_an_alert_expects_what_its_chart_does(frequency):
    table, _, _ = wild(frequency)
    random = np.random.default_rng(5)
    status = random.choice(
        [Status.OK, Status.MISSING, Status.WITHHELD, Status.PARTIAL], len(table), p=[0.94, *[0.02] * 3]
    )
    unknown = np.isin(status, [Status.MISSING, Status.WITHHELD])
    table = replace(table, value=np.where(unknown, np.nan, table.value), status=status.astype(np.int8))
    outcome, position = judge(table), {one: at for at, one in enumerate(table.series)}
    assert any(one.doubted for one in outcome.events)
    for event in outcome.events:
        [last] = np.flatnonzero((table.row == position[event.series]) & (table.period == event.period))
        window = slice(last + 1 - event.window, last + 1)
        assert event.observed == np.nansum(table.value[window])
        assert f"{event.observed:,.0f}" in event.reason
        if event.is_alert and not (table.status[window] == Status.WITHHELD).any():
            assert event.expected == pytest.approx(outcome.verdicts.expected[window][~unknown[window]].sum(), abs=0.01)


def test_ended_means_back_near_the_earlier_level(frequency):
    _, counts, _ = wild(frequency)
    year, causes = frequency.per_year, set()
    for row, values in enumerate(counts):
        for column, event in trend(frequency, row):
            if event.kind is Kind.OPENED:
                before = values[max(0, column + 1 - MONTH_WIDTH[frequency] - year) : column + 1 - event.window].mean()
                earlier = max(before, event.expected / event.window) if event.direction is Direction.UP else None
            causes.add(event.cause)
            assert ("closes the alert" in event.reason) == (event.cause is Cause.RETURNED)
            assert ("new level" in event.reason) == (event.cause is Cause.SETTLED)
            if event.cause is Cause.RETURNED and earlier is not None:
                assert event.rate <= 1.4 * earlier + frequency.days
            if event.cause is Cause.SETTLED:
                assert event.period - event.since >= 364
    assert {Cause.RETURNED, Cause.SETTLED} <= causes


def test_explain_says_why_and_names_the_figure_that_would_have_raised_an_alert(frequency):
    table, counts, outcome = wild(frequency)
    random, rules, said = np.random.default_rng(9), Rules(), set()
    for row, column in zip(random.integers(0, len(counts), 10), random.integers(0, counts.shape[1], 10), strict=True):
        own = table.take((table.row == row) & (table.period <= table.period[column]))
        day, none = int(own.period[-1]), np.zeros(len(own), bool)
        events = [one for one in outcome.events if one.series == own.series[0]]
        probe = Probe(own, day, rules, events, none, none)
        needed = {way: probe.needed(way) for way in Direction}

        def tells(value, way, own=own, day=day):
            tried = judge(replace(own, value=np.append(own.value[:-1], value))).events
            return any(one.is_alert and (one.period, one.direction) == (day, way) for one in tried)

        for way, least in needed.items():
            assert tells(least, way) if least is not None else not tells(0 if way is Direction.DOWN else 1e9, way)
            assert not least or not tells(least - way.sign, way)
        assessed = AssessedSeries(own.series[0], engine.examine(own, rules), 0, len(own), {})
        said.add(why_no_alert(assessed, day, probe.last, needed).rpartition(". ")[2][:12])
    assert len(said) > 1


def test_after_an_upgrade_a_large_rise_that_was_never_told_goes_out_once(frequency):
    table = figures(frequency, steady(2000, 2 * frequency.per_year) + steady(9000, frequency.per_year // 6))
    key = table.series[0].id
    [told] = step({}, table, same_rules(), {key: engine.Rebuild([], None)}).events
    assert (told.kind, told.period) == (Kind.OPENED, table.period[-1])
    for recorded in ([told], judge(table).events):
        assert not step({}, table, same_rules(), {key: engine.Rebuild(recorded, None)}).events
