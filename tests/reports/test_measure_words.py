"""Stocks, rates, quarters, years and young series in words, as the engine judges them. All figures are simulated."""

from dataclasses import replace

import numpy as np
import pytest

from forenote import situation
from forenote.core.periods import Frequency
from forenote.core.records import Measure
from forenote.detectors.rules import Rules
from forenote.reports import sentences
from forenote.reports.chart import Chart, svg
from forenote.reports.masking import Mask
from forenote.reports.reasons import reason
from forenote.reports.replay_report import ReplayReport
from tests.support.judging import DAY, MONTH, WEEK, figures, judge, steady


def told(table):
    """The last reason, the total's sentence and the replay's report."""
    outcome = judge(table)
    found = situation.of_events(outcome.verdicts, (), outcome.events)
    report = ReplayReport.of(outcome.verdicts, outcome.events).html(found, ReplayReport(), "test", [], Rules(), True)
    return outcome.events[-1].reason if outcome.events else "", sentences.total(found.totals[0]), report


def rates(frequency, values, bases):
    return replace(figures(frequency, values, measure=Measure.RATE), base=np.array(bases, float))


def test_a_daily_stock_is_a_level_with_its_change_and_is_never_summed():
    said, total, report = told(figures(DAY, [3100] * 400 + [4000] * 8 + [4200], measure=Measure.STOCK))
    assert said.startswith("A level of 4,000 on ") and "900 (29%) above the usual level of about 3,100" in said
    assert "a level of 4,200 on " in total and "It is up 200 from 4,000 on " in total
    assert "+1,100 at most" in report and "summed" not in report


def test_a_rate_is_in_percent_and_points_with_its_numerator_and_denominator():
    table = rates(MONTH, [70, 71, 69] * 12 + [95], [1000] * 37)
    said, total, report = told(table)
    assert said.startswith("95% (950 of 1,000) in January 2021, 25 points above the usual level of about 70%.")
    assert "95% (950 of 1,000) in January 2021, against a usual level of 70%, and 70% a year before." in total
    assert "+25 points at most" in report
    assert ">100%</text>" in svg(Chart.of(judge(table).verdicts))


def test_the_days_of_a_rate_are_pooled_by_their_denominators():
    _, total, _ = told(rates(DAY, [50] * 99 + [100], [100] * 99 + [400]))
    assert "70% (700 of 1,000) in the 7 days to" in total


def test_a_rate_gives_no_small_count_away():
    (event,) = judge(rates(MONTH, [70, 71, 69] * 12 + [99], [200] * 37)).events
    mask = Mask(5).of(event.series)
    assert "(198 of 200)" in event.reason
    assert reason(mask.event(event), mask.show).startswith("99% in January 2021, 29 points above")


@pytest.mark.parametrize(
    ("frequency", "count", "when", "first"),
    [(Frequency.QUARTER, 30, "2025-Q3", "2018-Q1"), (Frequency.YEAR, 15, "2033", "2018")],
)
def test_quarters_and_years_are_named_as_such(frequency, count, when, first):
    said, total, report = told(figures(frequency, [*steady(3000, count), 9000]))
    assert said.startswith(f"9,000 in {when}, ") and f"in figures from {first}." in said
    assert f"9,000 in {when}, " in total and f"go back to {first}." in total
    assert f"by {frequency}" in report


def test_an_alert_on_a_young_series_says_how_little_it_rests_on():
    said, _, _ = told(figures(WEEK, [52, 60, 900]))
    assert "rests on only 2 earlier figures" in said


def test_a_report_gives_no_all_clear_for_a_series_that_could_not_be_judged():
    _, _, report = told(figures(DAY, [20, 25, 22]))
    assert "1 series could not be judged yet" in report
    assert "No series left its usual level" not in report and "No rise or fall is open" not in report
