"""Totals, stories and shifts, from simulated figures and with no store."""

import numpy as np
import pytest

from forenote import situation
from forenote.core import periods, rollups
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Series
from forenote.detectors.rules import Rules
from forenote.reports import sentences
from forenote.reports.masking import Mask
from tests.support.judging import step

FIRST = periods.parse("2020-01-01")
LEVELS = {
    ("East", "Syria"): 4000,
    ("East", "Iraq"): 2000,
    ("East", "unspecified"): 100,
    ("West", "Syria"): 1000,
    ("West", "Mali"): 3000,
}


def judged(last, levels=LEVELS, frequency=Frequency.MONTH, count=48):
    """`last` has the final figures of some series. The others are steady."""
    parts, days = [], periods.shift(frequency, FIRST, np.arange(count))
    for at, (labels, level) in enumerate(levels.items()):
        values = np.round(level + np.sqrt(level) * np.sin(np.arange(count) * 2.4 + at) * 0.8)
        own = last.get(labels, [])
        values[count - len(own) :] = own
        one = Series("border", "detections", frequency, tuple(zip(("route", "origin"), labels, strict=False)))
        parts.append(Observations.of(one, days, values))
    figures = Observations.concat(parts)
    outcome = step({}, Observations.concat([figures, rollups.derive(figures)]), lambda _: Rules())
    return situation.of_events(outcome.verdicts, rollups.plan(figures.series), outcome.events)


def test_a_calm_panel_has_its_total_and_nothing_else():
    calm = judged({})
    (total,) = calm.totals
    assert (total.series.title, total.value) == ("Total", pytest.approx(10_100, rel=0.02))
    assert total.year_before == pytest.approx(10_100, rel=0.02)
    assert not (calm.stories or calm.falls or calm.shifts or calm.records)
    assert len(sentences.opening(calm)) == 1


def test_a_sum_is_told_with_its_parts_and_their_shares_of_the_excess():
    found = judged({("East", "Syria"): [16_000], ("East", "Iraq"): [10_000]})
    (east,) = [story for story in found.stories if story.alert.series.title != "Total"]
    assert east.alert.series.title == "East · total"
    assert [(part.series.title, round(part.share, 1)) for part in east.parts] == [
        ("East · Syria", 0.6),
        ("East · Iraq", 0.4),
    ]
    assert {one.series.title for one in east.members} >= {"East · Syria", "East · Iraq", "Syria · total"}
    assert "That is a record" in sentences.total(found.totals[0])


def test_a_sum_that_one_part_explains_is_that_parts_story():
    (story,) = judged({("West", "Mali"): [20_000]}).stories
    assert story.alert.series.title == "West · Mali"
    assert {one.series.title for one in story.members} == {"West · total", "Total"}


def test_rises_rank_by_people_in_excess_now_and_not_by_a_level_reached_earlier():
    found = judged({("East", "Iraq"): [18_000, 5000, 5000], ("West", "Mali"): [9000]})
    assert [one.series.title for one in found.rises] == ["West · Mali", "East · Iraq"]


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ({("East", "Iraq"): [20, 20], ("East", "unspecified"): [9000, 9000]}, "while unspecified went from"),
        ({("East", "Syria"): [500, 500], ("West", "Syria"): [4500, 4500]}, "while West went from"),
    ],
)
def test_a_fall_that_a_rise_offsets_is_a_shift_and_no_fall(last, words):
    found = judged(last)
    (shift,) = found.shifts
    assert words in sentences.shift(shift)
    assert found.falls == []


def test_a_fall_that_nothing_offsets_stays_a_fall():
    found = judged({("West", "Mali"): [200, 200], ("West", "Syria"): [1300, 1300]})
    assert (found.shifts, [story.alert.series.title for story in found.falls]) == ([], ["West · Mali"])


def test_a_daily_series_counts_with_its_last_week():
    found = judged({("Dover",): [400] * 7}, {("Dover",): 100}, Frequency.DAY, 500)
    assert "2,800 in the 7 days to 14 May 2021" in sentences.total(found.totals[0])


def test_a_week_with_days_missing_says_so_and_is_not_set_against_a_whole_one():
    (total,) = judged({("Dover",): [np.nan] * 5 + [100, 100]}, {("Dover",): 100}, Frequency.DAY, 500).totals
    assert "200 in the 7 days to 14 May 2021 (2 of them reported)" in sentences.total(total)
    assert "year before" not in sentences.total(total)


def test_no_ratio_or_share_gives_a_small_count_away():
    mask, one = Mask(5), Series("border", "detections", Frequency.MONTH)
    assert (sentences.times(300, 3, mask), sentences.times(3, 60, mask)) == ("", "")
    assert sentences.share(situation.Part(one, 3, 0, 0.03), mask) == "–"
    assert sentences.usual(2.2, mask) == "a usual level of fewer than 5"


def lone(values, left_out=(), frequency=Frequency.MONTH):
    """The situation of one series. `left_out` are the positions of the figures that an analyst left out."""
    series = Series("border", "detections", frequency, ())
    figures = Observations.of(series, periods.shift(frequency, FIRST, np.arange(len(values))), values)
    excluded = np.isin(np.arange(len(values)), np.array(left_out, int) % len(values))
    outcome = step({}, figures, lambda _: Rules(), excluded=excluded)
    return situation.of_events(outcome.verdicts, (), outcome.events)


@pytest.mark.parametrize(("latest", "is_easing"), [(700, True), (1100, True), (2500, False), (5000, False)])
def test_an_open_rise_is_easing_once_its_figure_is_back_near_the_usual_level(latest, is_easing):
    found = lone([1000, 1040, 970] * 12 + [5000, latest])
    assert len(found.open.rises) == 1
    assert ("1 is easing." in sentences.open_counts(found.open)) is is_easing


def test_a_rise_that_stays_is_not_easing_although_the_usual_level_catches_up():
    (story,) = lone([1000, 1040, 970] * 12 + [2500] * 11).stories
    assert story.latest.value < 1.25 * story.latest.usual
    assert not story.latest.is_easing


def test_a_record_for_the_time_of_year_never_reads_as_below_normal():
    year = [500, 500, 900, 1500, 2000, 2500, 3000, 3000, 2500, 2000, 1000, 600]
    (total,) = lone([*year * 3, *year[:3], *(6 * value for value in year[3:]), 2500, 2000, 1700]).totals
    assert total.value < total.usual
    assert sentences.total(total).startswith(
        "Detections (border): 1,700 in March 2024, against 900 a year before. "
        "It is a record for the time of year, in figures that go back to 2020."
    )
    assert sentences.against_usual(total) == "high for the season"
    crisis = [*year[:2], 5000, *year[3:]]
    (total,) = lone([*crisis, *year * 2, *year[:3], *(6 * value for value in year[3:]), 2500, 2000, 1700]).totals
    assert "against 900 a year before. It is the most for the time of year since 2020." in sentences.total(total)


def test_a_figure_that_an_analyst_left_out_is_no_record_and_hides_none():
    calm = [1000, 1040, 970] * 12
    (typo,) = lone([*calm, 9000], left_out=[-1]).totals
    assert "record" not in sentences.total(typo) and "an analyst left out" in sentences.total(typo)
    (later,) = lone([*calm, 9000, *calm[:11], 4000], left_out=[36]).totals
    assert "That is a record, in figures that go back to January 2020. This does not count" in sentences.total(later)
    assert "9,000" not in sentences.total(later)
