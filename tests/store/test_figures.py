"""Revisions are kept, repeats are not, and any past state of knowledge can be read."""

import math
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from forenote.core.records import Frame, Observations, Release, Status
from forenote.reports.reasons import reason
from forenote.store import releases
from forenote.streams.runner import Runner
from tests.support.judging import MONTH, WEEK, figures, judge, steady


def test_publish_revise_withdraw_gives_three_answers(feed):
    table, times = figures(MONTH, [10, 20]), []
    for last in (20, 25, math.nan):
        feed.publish(figures(MONTH, [10, last]))
        times.append(feed.now)
    assert_array_equal([feed.known(table, when).value[1] for when in times], [20, 25, math.nan])
    assert not len(feed.known(table, times[0] - timedelta(seconds=1)))


def test_only_what_changed_is_stored(feed):
    values = steady(100, 30)
    counts = [
        feed.publish(figures(WEEK, one)) for one in (values, values, [*values, 7], [1, *values[1:], 7], values[:9])
    ]
    assert [(one.added, one.revised) for one in counts] == [(30, 0), (0, 0), (1, 0), (0, 1), (0, 1)]
    assert len(feed.known(figures(WEEK, values))) == 31


def test_a_changed_flag_is_a_revision(feed):
    table = figures(MONTH, [10, 20])
    feed.publish(replace(table, flag=np.array(["", "provisional"], object)))
    assert feed.known(table).flag.tolist() == ["", "provisional"]
    assert feed.publish(table).revised == 1


def test_an_implied_zero_erases_no_figure(feed):
    feed.publish(figures(MONTH, [10, 20]))
    feed.publish(figures(MONTH, [0, 0, 0], dict.fromkeys(range(3), Status.IMPLIED)))
    assert feed.known(figures(MONTH, [0])).value.tolist() == [10, 20, 0]


def test_blank_coming_periods_are_filled_in_as_new(feed):
    assert feed.publish(figures(MONTH, [10, math.nan, math.nan])).added == 1
    applied = feed.publish(figures(MONTH, [10, 12, math.nan]))
    assert (applied.added, applied.revised) == (1, 0)


def test_an_older_release_that_arrives_late_is_recorded_but_does_not_win(feed):
    table = figures(MONTH, [10, 20])
    feed.publish(table)
    between = feed.now + timedelta(hours=1)
    feed.publish(table)
    feed.publish(figures(MONTH, [10, 99, 30]), at=between)
    assert feed.known(table, between).value.tolist() == [10, 99, 30]
    assert feed.known(table).value.tolist() == feed.verdicts(table).observations.value.tolist() == [10, 20, 30]


def test_of_two_releases_at_one_instant_the_second_wins(feed):
    instant = feed.now
    for value in (1, 2):
        feed.publish(figures(MONTH, [value]), at=instant)
    assert feed.known(figures(MONTH, [0]), instant).value.tolist() == [2]


def test_weeks_that_start_on_another_day_are_refused(feed):
    table = figures(WEEK, steady(100, 10))
    feed.publish(table)
    assert feed.publish(replace(table, period=table.period + 6)).refused == 10
    assert_array_equal(feed.known(table).period, table.period)


@pytest.mark.parametrize("wrong", [0, 1, 2])
def test_one_week_on_the_wrong_day_blocks_no_series_and_costs_no_other_figure(feed, wrong):
    table = figures(WEEK, steady(100, 5))
    for at in range(5):
        week = table.take(slice(at, at + 1))
        feed.publish(replace(week, period=week.period + 2 * (at == wrong)))
    assert feed.verdicts(table).observations.period.tolist() == np.delete(table.period, wrong).tolist()


def test_a_series_moves_to_another_weekday_when_its_weeks_are_withdrawn(feed):
    table = figures(WEEK, [*steady(100, 80), 900])
    feed.publish(table)
    moved = replace(table, period=table.period - 1)
    assert feed.publish(Observations.concat([figures(WEEK, [math.nan] * 81), moved])).refused == 0
    assert_array_equal(feed.verdicts(table).observations.period, moved.period)


def test_a_clock_that_was_ahead_holds_no_later_revision_back(feed):
    feed.publish(figures(MONTH, [10, 20]), at=feed.now + timedelta(days=365))
    feed.publish(figures(MONTH, [10, 25]))
    assert feed.known(figures(MONTH, [0])).value.tolist() == [10, 25]


def test_a_late_release_takes_its_place_among_several(feed):
    start = feed.now
    for value, day in ((1, 0), (3, 0.5), (4, 0.75), (2, 0.25)):
        feed.publish(figures(MONTH, [value]), at=start + timedelta(day))
    known = [feed.known(figures(MONTH, [0]), start + timedelta(day / 4)).value[0] for day in range(4)]
    assert known == [1, 2, 3, 4]


def test_a_withdrawn_stray_figure_leaves_the_series_where_it_was(feed):
    values = steady(100, 80)
    table, stray = figures(WEEK, [*values, 900]), figures(WEEK, [*[math.nan] * 90, 900]).take(slice(90, 91))
    feed.publish(figures(WEEK, values))
    assert feed.tells(stray) == ["opened"]
    assert feed.tells(Observations.of(stray.series[0], stray.period, [math.nan])) == ["retracted"]
    with feed.store.read() as connection:
        assert releases.reach(connection)["test"][0].period == table.period[-2]
    assert feed.tells(table) == ["opened"]
    assert_array_equal(feed.verdicts(table).observations.period, table.period)


def test_a_series_without_a_figure_left_is_not_counted_and_can_begin_again(feed):
    feed.publish(figures(MONTH, [10, 20]))
    feed.publish(figures(MONTH, [math.nan] * 2))
    with feed.store.read() as connection:
        assert releases.reach(connection) == {}
    feed.publish(figures(MONTH, [11, 21]))
    assert feed.verdicts(figures(MONTH, [0])).observations.value.tolist() == [11, 21]


def test_a_frame_counts_once_and_wholly_or_not_at_all(feed):
    table = figures(WEEK, [*steady(100, 80), 900])
    frame = Frame(Release("one", "test", feed.now, 1), 0, table)
    with pytest.raises(RuntimeError), feed.store.write() as connection:
        Runner(feed.policy, reason).apply_and_sum(connection, frame, feed.now)
        raise RuntimeError("stopped before the commit")
    assert (len(feed.known(table)), feed.events()) == (0, [])
    for added in (81, 0):
        with feed.store.write() as connection:
            assert Runner(feed.policy, reason).apply_and_sum(connection, frame, feed.now).added == added
    assert len(feed.events()) == 1


def test_a_release_for_every_period_gives_the_verdicts_of_a_replay(feed):
    table = figures(MONTH, [*steady(100, 20), 400, 900, 2900, 100, 100, 100, 5, 5])
    for last in table.period:
        feed.publish(table.take(table.period <= last))
    replayed, stored = judge(table), feed.verdicts(table)
    assert len(replayed.events) >= 4
    assert feed.events() == replayed.events
    assert_allclose(stored.expected, replayed.verdicts.expected, atol=0.005)
    assert_allclose(stored.statistics["regression"], replayed.verdicts.statistics["regression"], atol=0.0005)


def test_after_a_revision_the_verdicts_are_those_of_the_revised_history(feed):
    values = steady(100, 40)
    feed.publish(figures(MONTH, values))
    revised = figures(MONTH, [*values[:30], 160, *values[31:]])
    feed.publish(revised.take(slice(30, 31)))
    assert_allclose(feed.verdicts(revised).expected, judge(revised).verdicts.expected, atol=0.005)
