from datetime import date, timedelta

import numpy as np
import pytest

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.detectors.rules import same_rules
from forenote.evaluation import simulation
from forenote.evaluation.backtest import injection, intervals, targets
from forenote.evaluation.backtest.comparison import Curve, Setting, sweep
from forenote.evaluation.backtest.methods import CHANCE
from forenote.evaluation.backtest.published import Published
from forenote.evaluation.backtest.scoring import Score, by_chance, lead_days, score
from forenote.evaluation.history import History, Vintage
from tests.support.evaluation import steady
from tests.support.judging import UP_TO_MONTHS

ONSET = 30


def publish(counts, frequency=Frequency.MONTH, delay=10):
    table = simulation.table(frequency, simulation.calendar(frequency, counts.shape[1]), counts)
    return Published.of(table, History.of("simulated", [Vintage(None, table)]), timedelta(days=delay))


@pytest.fixture(scope="module")
def surge():
    counts = np.full((1, 60), 40.0)
    counts[0, ONSET : ONSET + 4] = 100
    return publish(counts)


def alerted(published, *columns):
    marks = np.isin(np.arange(published.day.shape[1]), columns)[None]
    return score(np.where(marks, published.day, np.inf), targets.by_rule(published))


@pytest.mark.parametrize(
    ("months_after", "in_time", "caught", "false"),
    [(-4, 0, 0, 1), (-3, 1, 1, 0), (0, 1, 1, 0), (1, 0, 1, 0), (2, 0, 1, 0), (3, 0, 0, 0), (6, 0, 0, 0), (7, 0, 0, 1)],
)
def test_the_windows_round_a_surge(surge, months_after, in_time, caught, false):
    found = alerted(surge, ONSET + months_after)
    assert (found.in_time.tolist(), found.caught.tolist(), found.false) == ([in_time], [caught], false)


@pytest.mark.parametrize(("months_after", "worth"), [(-4, 0), (-3, 1), (-1, 1), (0, 0.75), (1, 0.5), (2, 0.25), (3, 0)])
def test_an_alert_is_worth_less_the_later_it_comes(surge, months_after, worth):
    assert alerted(surge, ONSET + months_after).timeliness == pytest.approx([worth], abs=0.01)


def test_lead_runs_from_the_day_of_publication_to_the_first_day_of_the_surge(surge):
    # May 2020's figure comes out on 10 June, and the surge starts on 1 July.
    assert lead_days(alerted(surge, ONSET - 2, ONSET), targets.by_rule(surge)).tolist() == [21]
    assert periods.to_date(surge.day[0, ONSET]) == date(2020, 8, 10)


def test_an_alert_is_not_called_false_while_a_surge_may_yet_show_or_in_the_warm_up(surge):
    assert alerted(surge, 11, 55, 59).false == 0
    assert alerted(surge, 12, 54).false == 2


def test_an_alert_that_only_a_later_revision_brought_about_is_late(surge):
    sent = np.full(surge.day.shape, np.inf)
    sent[0, ONSET] = surge.day[0, ONSET] + 200
    found = score(sent, targets.by_rule(surge))
    assert (found.in_time.tolist(), found.caught.tolist()) == ([0], [1])


def test_chance_is_the_mean_of_random_alerts(surge):
    random, truth = np.random.default_rng(0), targets.by_rule(surge)
    drawn = [alerted(surge, *np.flatnonzero(surge.scored[0] & (random.random(60) < 0.1))) for _ in range(600)]
    expected = by_chance(0.1, surge.scored, truth)
    assert expected.in_time[0] == pytest.approx(np.mean([one.in_time for one in drawn]), abs=0.05)
    assert expected.timeliness[0] == pytest.approx(np.mean([one.timeliness for one in drawn]), abs=0.05)
    assert expected.false == pytest.approx(np.mean([one.false for one in drawn]), rel=0.1)


def test_a_curve_mixes_the_settings_round_a_number_of_alerts_and_stops_at_its_keenest():
    def setting(alerts, hit):
        return Setting(
            alerts, {"surges": Score(np.array([hit]), np.array([hit]), np.array([np.nan]), alerts / 2, np.array([hit]))}
        )

    curve = Curve(CHANCE, [setting(0, 0.0), setting(10, 0.0), setting(20, 1.0)])
    assert curve.at(12).scores["surges"].in_time == pytest.approx([0.2])
    assert curve.at(12).scores["surges"].false == 6
    assert curve.at(50).alerts == 20


@pytest.mark.parametrize("usual", [1, 100, 5000])
def test_a_sweep_closes_in_on_the_equal_number_from_any_start(usual):
    found = sweep(lambda turn: np.arange(20_000) < usual * 3**turn, 130, 6)
    counts = [marks.sum() for _, marks in found]
    assert counts == sorted(set(counts))
    assert min(count for count in counts if count >= 130) - max(count for count in counts if count <= 130) <= 33


def test_intervals_are_wilsons_for_lone_targets_and_wider_for_clustered_ones():
    outcomes, ones = np.repeat([1.0, 0.0], 50), np.ones(100)
    alone, grouped = (intervals.share(outcomes, ones, np.arange(100) // size) for size in (1, 10))
    assert (alone.low, alone.high) == pytest.approx((0.404, 0.596), abs=0.002)
    assert grouped.low < 0.25
    assert intervals.share(ones[:3], ones[:3], np.arange(3)).low == pytest.approx(0.439, abs=0.001)


def test_two_wins_are_no_clear_difference_but_twenty_are():
    assert intervals.difference(np.ones(2), np.ones(2), np.arange(2)).low < 0
    assert intervals.difference(np.ones(20), np.ones(20), np.arange(20)).low > 0


@pytest.mark.parametrize("frequency", UP_TO_MONTHS)
def test_breaks_go_into_calm_stretches_that_are_large_enough(frequency):
    year = frequency.per_year
    counts = steady(5 * year, [0.2, 400])
    counts[1, 3 * year :] *= 4
    made = injection.inject(publish(counts, frequency), same_rules(), 3)
    assert set(made.sources) == {1}
    days = simulation.calendar(frequency, 5 * year)
    for step, ramp, spike in zip(*(truth.targets for truth in made.truths), strict=True):
        at = np.searchsorted(days, step.start)
        assert not 3 * year - year // 6 <= at <= 3 * year + year // 3
        real = counts[1, at - 1 : at + year // 4]
        step, ramp, spike = (made.panel.counts[one.rows[0], one.onset - 1 :] / real for one in (step, ramp, spike))
        assert (step[0], step[1], step[-1]) == (1, 3, 3)
        assert (ramp[0], ramp[1] < 1.5, ramp[-1]) == (1, True, 3)
        assert (spike[0], spike[1], spike[-1]) == (1, 3, 1)
