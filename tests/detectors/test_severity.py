"""Which rises are severe, and when one continues the story of the last."""

import numpy as np

from forenote.core.records import Observations
from forenote.core.sizes import SourceSizes
from forenote.core.verdicts import Cause, Direction
from forenote.detectors.rules import Rules, same_rules
from forenote.streams.engine import examine
from tests.support.judging import DAY, MONTH, figures, judge, steady, step


def levels(values, rest):
    """Of the alerts on a series, in a source whose other series has `rest` people a month."""
    own = figures(MONTH, values)
    sizes = SourceSizes.of(Observations.concat([own, figures(MONTH, [rest] * len(values), name="rest")]))
    return [event.level for event in step({}, own, same_rules(), sizes=sizes).events if event.is_alert]


def test_the_same_rise_is_severe_in_a_small_source_and_a_warning_in_a_large_one():
    values = [*steady(50, 24), 552]
    assert (levels(values, 300), levels(values, 11_000)) == (["severe"], ["warning"])


def test_a_new_crowd_of_very_many_people_is_severe_in_any_source():
    assert [levels([*steady(400, 24), people], 190_000) for people in (9_000, 19_000)] == [["warning"], ["severe"]]


def test_a_doubling_is_severe_at_a_record_of_very_many_people():
    assert levels([*steady(25_000, 24), 54_000], 0) == ["severe"]
    assert levels([*steady(25_000, 10), 70_000, *steady(25_000, 18), 54_000], 0)[-1] == "warning"


def test_a_rise_stays_severe_while_it_climbs_and_a_smaller_second_wave_does_not():
    climbing = [*steady(20_000, 24), 70_000, 75_000, 80_000, 90_000, 100_000, 110_000]
    assert levels(climbing, 0) == ["severe", "severe"]
    assert levels([*steady(1000, 24), 9000, *[1600] * 6, 4200], 0) == ["severe", "warning"]


def test_a_rise_that_is_back_soon_after_its_end_continues_the_story():
    first = [*steady(100, 500), *steady(500, 30)]
    for lull, resumed in ((70, True), (200, False)):
        table = figures(DAY, [*first, *steady(100, lull), *steady(900, 10)])
        events = judge(table).events
        ended = next(at for at, event in enumerate(events) if event.kind == "closed")
        again = events[ended + 1]
        assert (again.kind, again.cause is Cause.RESUMED, again.since == events[0].since) == (
            "opened",
            resumed,
            resumed,
        )
        assert (again.usual == events[0].usual) == resumed
        assert again.episode != events[0].episode


def test_a_ramp_climbs_before_it_makes_a_step_unless_the_series_always_leaps_about():
    def triggers(pattern):
        table = figures(MONTH, [*(3000 * np.resize(pattern, 40)).round(), 3500, 5250])
        met = examine(table, Rules()).decisions[Direction.UP].met
        return {name for (name, _), where in met.items() if where[0, -1]} & {"climb", "step"}

    assert triggers([0.9, 0.95, 1.05, 1.1, 1.1, 1.0, 0.9]) == {"climb"}
    assert triggers([0.8, 1.25, 0.9, 1.2, 0.8, 1.3, 0.9]) == set()


def test_one_day_of_a_few_people_in_a_young_series_is_not_severe():
    assert [judge(figures(DAY, [*steady(level, 10), 10 * level])).events[0].level for level in (3, 30)] == [
        "warning",
        "severe",
    ]
