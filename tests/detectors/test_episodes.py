"""Timelines on simulated series, each with what people should be told."""

import math
from pathlib import Path

import numpy as np
import pytest

from forenote.core import periods
from forenote.core.records import Role, Status
from forenote.core.verdicts import Cause, Kind, Level, Note, Rule
from forenote.evaluation import simulation
from forenote.ingest.files import read_file
from forenote.ingest.tables.options import TableOptions
from tests.support.judging import DAY, MONTH, UP_TO_MONTHS, WEEK, figures, judge, steady, story

each_frequency = pytest.mark.parametrize("frequency", UP_TO_MONTHS)
NAN = math.nan


def kinds(table, **rules):
    return [kind for _, kind, _ in story(table, **rules)]


def test_a_rise_is_one_episode_with_a_reason():
    outcome = judge(figures(WEEK, [*steady(120, 104), 310, 300, 320, 305, *steady(120, 8)]))
    opened, closed = outcome.events
    assert (opened.kind, opened.level, opened.observed, opened.window) == (Kind.OPENED, Level.WARNING, 310, 1)
    assert opened.low < 120 < opened.high < 160
    assert opened.reason == (
        f"310 in the week of 30 December 2019, 2.6 times the usual level of about {opened.expected:.0f}. "
        "It is the highest on record, in figures from January 2018."
    )
    assert opened.detectors[0] == "jump"
    assert (closed.episode, closed.cause) == (opened.episode, Cause.RETURNED)


def test_a_record_reaches_back_only_to_the_first_figure():
    (opened,) = judge(figures(MONTH, [*[NAN] * 12, *steady(100, 24), 700])).events
    assert opened.reason.endswith("It is the highest on record, in figures from January 2019.")


def test_a_rise_that_is_no_record_says_since_when_it_is_the_highest():
    values = [*steady(100, 30), 900, *steady(100, 14), 700]
    assert "It is the highest since July 2020." in judge(figures(MONTH, values)).events[-1].reason
    assert "highest in over 3 years" in judge(figures(MONTH, [*values[:31], *steady(100, 40), 700])).events[-1].reason


@each_frequency
def test_a_lasting_tripling_is_not_called_over_and_a_further_doubling_escalates(frequency):
    year = frequency.per_year
    plateau = steady(100, 2 * year) + steady(300, year * 2 // 3)
    assert "closed" not in kinds(figures(frequency, plateau))
    later = [one for one in story(figures(frequency, plateau + steady(600, year // 4))) if one[0] >= len(plateau)]
    assert [kind for _, kind, _ in later] == ["escalated"]


@pytest.mark.parametrize("frequency", [WEEK, MONTH])
def test_a_large_doubling_right_after_an_alert_escalates_within_a_month(frequency):
    before = 2 * frequency.per_year
    table = figures(frequency, [*steady(120, before), 1200, *[2500] * (4 if frequency is WEEK else 1)])
    assert kinds(table) == ["opened", "escalated"]


def test_a_warning_that_grows_to_three_times_the_usual_level_becomes_severe():
    assert [one.level for one in judge(figures(MONTH, [*steady(1000, 36), 2800, 4500])).events] == ["warning", "severe"]


def test_a_surge_that_has_passed_does_not_hide_the_next():
    values = [*steady(2000, 36), 50_000, 200_000, 100_000, *steady(2000, 7), 25_000]
    assert story(figures(MONTH, values))[-1] == (len(values) - 1, "opened", "up")


def test_a_collapse_that_stops_short_of_the_earlier_level_is_a_fall_and_no_end():
    events = judge(figures(MONTH, [*steady(1000, 36), *np.geomspace(20_000, 90_000, 13).round(), 4000, 4000])).events
    assert [(one.kind, one.direction, one.cause) for one in events[-2:]] == [
        ("closed", "up", Cause.REVERSED),
        ("opened", "down", None),
    ]


def test_a_new_level_is_closed_as_lasting_not_as_a_return():
    closed = judge(figures(MONTH, steady(100, 30) + steady(300, 20))).events[-1]
    assert closed.cause is Cause.SETTLED
    assert "times the earlier level of about 20" in closed.reason
    assert "this is a new level" in closed.reason


def test_a_long_rise_that_has_passed_closes_as_a_return_and_is_no_fall():
    events = judge(figures(WEEK, steady(100, 130) + steady(500, 32) + steady(100, 40))).events
    assert [(one.kind, one.cause) for one in events] == [(Kind.OPENED, None), (Kind.CLOSED, Cause.RETURNED)]


@each_frequency
def test_steady_growth_that_the_baseline_follows_is_still_told(frequency):
    year, random = frequency.per_year, np.random.default_rng(5)
    means = np.full((20, 4 * year), 3000 * frequency.days / 30)
    means[:, 3 * year :] *= 4 ** (np.arange(year) / year)
    table = simulation.table(frequency, simulation.calendar(frequency, 4 * year), simulation.draw(random, means, 20))
    told = [
        one
        for one in judge(table).events
        if one.is_alert and one.direction == "up" and one.period >= table.period[3 * year]
    ]
    assert len({one.series for one in told}) == 20
    assert all(one.observed >= 1.25 * one.expected for one in told)


@pytest.mark.parametrize("pause", range(6, 20))
@pytest.mark.parametrize("pace", [1.25, 1.6])
def test_a_tenfold_climb_is_told_however_long_ago_the_last_rise_was(pause, pace):
    before = [*steady(1000, 36), *steady(4000, pause)]
    climb = np.round(4000 * pace ** np.arange(1, math.log(10, pace) + 1))
    told = [kind for at, kind, _ in story(figures(MONTH, [*before, *climb])) if at >= len(before)]
    assert {"opened", "escalated"} & set(told)


@pytest.mark.parametrize("seed", range(10))
def test_a_small_noisy_series_that_creeps_to_hundreds_is_told(seed):
    means = np.array([[*[10] * 36, 15, 25, 45, 80, 140, 250, 350, 350, 350]], float)
    counts = simulation.draw(np.random.default_rng(seed), means, 4)[0]
    assert [at for at, kind, way in story(figures(MONTH, counts)) if at >= 36 and way == "up" and kind != "closed"]


def test_twenty_periods_around_the_limit_make_one_episode():
    wobble = [920, 880] * 10
    assert kinds(figures(WEEK, [*steady(500, 60), 1000, *wobble])) == ["opened"]
    events = judge(figures(WEEK, wobble + [600] * 4), direction="none", capacity={"above": 900}).events
    assert [(one.rule, one.kind) for one in events] == [(Rule.CAPACITY, Kind.OPENED), (Rule.CAPACITY, Kind.CLOSED)]
    assert "above the limit of 900" in events[0].reason


def test_a_weekly_limit_on_a_daily_series_sums_seven_days():
    [event] = judge(figures(DAY, [100] * 20 + [200] * 3), capacity={"above": 900, "per": "week"}).events
    assert (event.window, event.observed, event.high) == (7, 1000, 900)


@each_frequency
@pytest.mark.parametrize(("level", "then", "told"), [(0, 0, []), (1, 3, []), (0, 300, ["opened"])])
def test_small_counts(frequency, level, then, told):
    assert kinds(figures(frequency, [level] * 2 * frequency.per_year + [then])) == told


def test_rounding_to_five_makes_a_small_step_less_surprising():
    exact, rounded = (
        judge(figures(MONTH, [level] * 40 + [15])).verdicts.statistics["ewma"][-1] for level in (4.999, 5)
    )
    assert 0 < rounded < 0.95 * exact


def test_the_minimum_excess_is_scaled_to_the_window():
    table = figures(WEEK, [2] * 104 + [22])
    assert kinds(table, min_excess=80) == ["opened"]
    assert kinds(table, min_excess=90) == []


def test_closed_weekends_stay_quiet_and_are_expected():
    table = figures(DAY, np.array(steady(200, 7 * 110)) * np.tile([1, 1, 1, 1, 1, 0, 0], 110))
    outcome = judge(table)
    assert not outcome.events
    assert outcome.verdicts.expected[-7:] == pytest.approx([200] * 5 + [0] * 2, abs=15)


@each_frequency
def test_usual_summer_peaks_stay_quiet_and_an_off_season_rise_fires(frequency):
    days = simulation.calendar(frequency, 4 * frequency.per_year + frequency.per_year // 4)
    month = days.astype("datetime64[D]").astype("datetime64[M]").astype(int) % 12 + 1
    values = np.array(steady(200, len(days))) * np.where(np.isin(month, [7, 8]), 3, 1)
    second_year = [one for one in story(figures(frequency, values)) if one[0] >= frequency.per_year]
    assert second_year == []
    values[-frequency.per_year // 12 :] *= 3
    assert next(one for one in story(figures(frequency, values)) if one[0] >= frequency.per_year)[1:] == (
        "opened",
        "up",
    )


def test_a_yearly_holiday_week_is_no_fall():
    values = np.array(steady(800, 52 * 5))
    values[[51, 103, 155, 207, 259]] *= 0.2
    assert [one for one in story(figures(WEEK, values)) if one[0] > 60] == []


def test_a_gap_leaves_the_episode_open():
    assert kinds(figures(WEEK, steady(100, 104) + [400] + [NAN] * 30 + [410, 390])) == ["opened"]


def test_a_partial_period_signals_no_fall_closes_nothing_and_trains_nothing():
    history = steady(1000, 36)
    assert kinds(figures(MONTH, [*history, 50])) == ["opened"]
    assert kinds(figures(MONTH, [*history, 50], {36: Status.PARTIAL})) == []
    assert kinds(figures(MONTH, [*history, 5000, 1000, 20], {38: Status.PARTIAL})) == ["opened"]
    partial, absent = figures(MONTH, [*history, 50, 1000], {36: Status.PARTIAL}), figures(MONTH, [*history, NAN, 1000])
    assert judge(partial).verdicts.expected[-1] == judge(absent).verdicts.expected[-1]


def test_a_partial_period_that_is_already_too_high_warns_as_partial():
    [event] = judge(figures(MONTH, [*steady(1000, 36), 4000], {36: Status.PARTIAL})).events
    assert "so far (partial period)" in event.reason


def test_a_series_that_was_always_withheld_still_warns():
    table = figures(MONTH, [NAN] * 24 + [300], dict.fromkeys(range(24), Status.WITHHELD))
    assert kinds(table) == ["opened"]


def test_a_withheld_cell_of_a_large_series_is_unknown_not_small():
    withheld = judge(figures(MONTH, [*steady(900, 30), NAN, 900], {30: Status.WITHHELD}))
    assert not withheld.events
    assert withheld.verdicts.expected[-1] == pytest.approx(900, rel=0.06)


@each_frequency
def test_an_absurd_figure_is_doubted_and_does_not_poison_the_baseline(frequency):
    before = 2 * frequency.per_year
    outcome = judge(figures(frequency, [*steady(500, before), 4_000_000, *steady(500, frequency.per_year // 2)]))
    opened, closed = outcome.events
    assert "possible data error" in opened.reason
    assert (opened.doubted, opened.level, closed.kind) == (True, Level.SEVERE, Kind.CLOSED)
    assert 4_000_000 <= opened.observed < 4_004_000
    assert outcome.verdicts.note[before] == Note.SUSPECT
    assert outcome.verdicts.high[before:].max() < 650


@each_frequency
def test_a_doubted_rise_that_lasts_is_confirmed_and_loses_its_note(frequency):
    before = 2 * frequency.per_year
    outcome = judge(figures(frequency, [*steady(200, before), *[9000] * max(2, frequency.per_year // 12)]))
    first, last = outcome.events[0], outcome.events[-1]
    assert (first.doubted, first.level) == (True, Level.SEVERE)
    assert (last.doubted, last.cause, last.level) == (False, Cause.CONFIRMED, Level.SEVERE)
    assert not (outcome.verdicts.note & Note.SUSPECT).any()


@pytest.mark.parametrize("frequency", [DAY, WEEK])
def test_one_error_does_not_vouch_for_the_next(frequency):
    slips = [4_000_000, *steady(500, 9 if frequency is DAY else 1), 2_000_000]
    outcome = judge(figures(frequency, [*steady(500, 2 * frequency.per_year), *slips, *steady(500, 30)]))
    assert (outcome.verdicts.note & Note.SUSPECT > 0).sum() == 2
    assert all(one.doubted for one in outcome.events if one.is_alert)


def test_a_real_rise_after_a_slip_is_told():
    events = judge(figures(MONTH, [*steady(200, 30), 90_000, 900])).events
    assert [(one.observed, one.doubted, one.cause) for one in events] == [(90_000, True, None), (900, False, None)]


def test_the_first_people_of_a_flow_are_no_data_error():
    events = judge(figures(WEEK, [0] * 60 + [9000, 15_000, 26_000])).events
    assert events[0].level is Level.SEVERE
    assert not any(one.doubted for one in events)


def test_the_first_year_says_that_it_is_learning_and_reports_only_large_breaks():
    assert kinds(figures(WEEK, steady(500, 30) + [850] * 3)) == []
    [event] = judge(figures(WEEK, [*steady(500, 30), 2000])).events
    assert "still learning" in event.reason
    notes = judge(figures(WEEK, steady(500, 60))).verdicts.note
    young = Note.LEARNING | Note.YOUNG
    assert notes.tolist() == [Note.LEARNING] * 2 + [young] * 5 + [Note.LEARNING] * 45 + [0] * 8


def test_context_raises_only_a_watch_and_needs_no_minimum_in_people():
    [event] = judge(figures(MONTH, [*steady(4, 30), 30], role=Role.SEARCH)).events
    assert event.level is Level.WATCH


def test_a_fall_gives_way_to_a_rise():
    events = judge(figures(WEEK, [*steady(400, 104), 60, 55, 2000])).events
    assert [(one.kind, one.direction, one.cause) for one in events] == [
        ("opened", "down", None),
        ("closed", "down", Cause.REVERSED),
        ("opened", "up", None),
    ]


def test_direction_and_sensitivity_are_heeded():
    fall = figures(WEEK, [*steady(400, 104), 60])
    assert (kinds(fall), kinds(fall, direction="up")) == (["opened"], [])
    days, means, sizes = simulation.stable(np.random.default_rng(3), WEEK, 4, [200] * 40)
    noise = simulation.table(WEEK, days, simulation.draw(np.random.default_rng(4), means, sizes))
    quiet, usual, keen = (len(judge(noise, sensitivity=level).events) for level in (1, 5, 9))
    assert quiet < usual < keen


def test_a_fall_ends_once_daily_figures_prove_to_be_booked_weekly():
    path = Path(__file__).parents[1] / "ingest/tables/cases/daily_turns_weekly.csv"
    events = judge(read_file(path, TableOptions()).observations).events
    assert [event.kind for event in events] == [Kind.OPENED, Kind.CLOSED]
    assert events[1].period <= periods.parse("2024-05-05")


def test_days_that_are_never_made_up_keep_a_fall_open_for_the_calm_window():
    opened, closed = judge(figures(DAY, [*steady(100, 500), *[0] * 6, *steady(100, 80)])).events[:2]
    assert closed.kind is Kind.CLOSED
    assert closed.period - opened.period >= 56
