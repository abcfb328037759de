"""What every detector must do. A new one joins by being named in Rules."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from forenote.core.periods import Frequency
from forenote.core.records import Observations, Status
from forenote.core.verdicts import Direction, Note
from forenote.detectors.rules import DETECTORS, NAMED_DETECTORS, Capacity, Rules, same_rules
from forenote.evaluation import simulation
from forenote.streams import engine
from tests.support.judging import UP_TO_MONTHS, figures, judge, steady, step

each_frequency = pytest.mark.parametrize("frequency", UP_TO_MONTHS)
each_trigger = pytest.mark.parametrize("trigger", [None, *NAMED_DETECTORS])


@cache
def panel(frequency):
    """Series of different sizes and lengths, with breaks, gaps, fractions, and withheld, partial and absurd cells."""
    random = np.random.default_rng(7)
    days, means, sizes = simulation.stable(random, frequency, max(2.5, 30 / frequency.per_year), [1, 8, 60, 400, 9000])
    length = len(days)
    means[2:4] *= simulation.factor(simulation.Shape.STEP, frequency, length, length * 2 // 3, 6)
    means[4] *= simulation.factor(simulation.Shape.STEP, frequency, length, length * 3 // 4, 0.1)
    counts = simulation.draw(random, means, sizes)
    counts[1] *= 1.37
    counts[3, length // 2] *= 500
    counts[2, length // 3 : length // 2] *= 300
    table = simulation.table(frequency, days, counts)
    odd = random.choice(
        [Status.OK, Status.MISSING, Status.WITHHELD, Status.PARTIAL], len(table), p=[0.91, 0.03, 0.03, 0.03]
    )
    value = np.where(np.isin(odd, [Status.MISSING, Status.WITHHELD]), np.nan, table.value)
    table = replace(table, value=value, status=odd.astype(np.int8))
    return table.take((random.random(len(table)) > 0.03) & (table.period >= days[table.row]))


def numbers(verdicts):
    """Each figure's verdict as bytes, so that the last bit counts."""
    table = verdicts.observations
    columns = np.column_stack(
        [verdicts.expected, verdicts.low, verdicts.high, verdicts.note, *verdicts.statistics.values()]
    )
    rows = np.where(np.isnan(columns), np.nan, columns + 0.0)
    return {
        (table.series[at].id, day): row.tobytes() for at, day, row in zip(table.row, table.period, rows, strict=True)
    }


def in_steps(parts, rules):
    states, verdicts, events = {}, {}, []
    for part in filter(len, parts):
        outcome = step(states, part, same_rules(rules))
        states |= outcome.states
        verdicts |= numbers(outcome.verdicts)
        for key in (key for key, still in outcome.doubts.items() if not still):
            row = np.frombuffer(verdicts[key]).copy()
            row[3] -= Note.SUSPECT
            verdicts[key] = row.tobytes()
        events += outcome.events
    return verdicts, sorted(events, key=lambda event: event.id), states


@each_frequency
@each_trigger
def test_any_cut_into_frames_gives_the_same_result(frequency, trigger):
    table, rules = panel(frequency), Rules(detector=trigger, capacity=Capacity(above=700))
    random = np.random.default_rng(1)
    cuts = np.sort(random.choice(table.period, (len(table.series), 5)), axis=1)
    frame = (table.period[:, None] > cuts[table.row]).sum(axis=1)
    parts = [table.take((frame == at) & (table.row % 2 == side)) for at in range(6) for side in (1, 0)]
    whole = in_steps([table], rules)
    assert whole[1]
    assert in_steps(parts, rules)[:2] == whole[:2]


@pytest.mark.parametrize("frequency", [Frequency.WEEK, Frequency.MONTH])
def test_saving_and_restoring_after_every_period_changes_nothing(frequency):
    table = panel(frequency)
    parts = [table.take(table.period == day) for day in np.unique(table.period)]
    assert in_steps(parts, Rules())[:2] == in_steps([table], Rules())[:2]


@each_frequency
@each_trigger
def test_later_figures_change_no_earlier_verdict(frequency, trigger):
    table, rules = panel(frequency), Rules(detector=trigger)
    cut = np.quantile(table.period, 0.8)
    altered = replace(table, value=np.where(table.period > cut, table.value * 7 + 3, table.value))

    def until_cut(given):
        verdicts, events, _ = in_steps([given], rules)
        return {key: row for key, row in verdicts.items() if key[1] <= cut}, [
            one for one in events if one.period <= cut
        ]

    assert until_cut(altered) == until_cut(table)


@each_frequency
def test_state_does_not_grow_with_history(frequency):
    short, long = (judge(figures(frequency, steady(50, length))).states for length in (3, 6 * frequency.per_year))
    assert [len(state.memory) for state in short.values()] == [len(state.memory) for state in long.values()]


@each_frequency
@pytest.mark.parametrize("name", DETECTORS)
@pytest.mark.parametrize(("direction", "level"), [(Direction.UP, 2500), (Direction.DOWN, 50)])
def test_each_detector_alone_gives_evidence_of_a_plain_break(frequency, name, direction, level):
    before = 2 * frequency.per_year
    table = figures(frequency, steady(500, before) + steady(level, frequency.per_year // 4))
    outcome = judge(table, detector=name)
    first = outcome.events[0]
    assert (first.direction, first.detectors[0]) == (direction, name)
    assert first.period >= table.period[before]
    assert direction.sign * outcome.verdicts.statistics[name][np.searchsorted(table.period, first.period)] > 1


def test_a_parameter_changes_its_detector():
    table = figures(Frequency.WEEK, steady(500, 104) + steady(2500, 8))
    assert judge(table, detector="momentum").events
    assert not judge(table, detector="momentum", momentum={"threshold": 9}).events


def test_cusum_can_be_redone_by_hand():
    assessment = engine.examine(figures(Frequency.MONTH, [*steady(500, 30), 640, 700, 660]), Rules())
    total, by_hand = 0.0, []
    for z in assessment.baseline.unit.z[0, 3:]:
        total = min(max(0, total + min(z, 4) - 0.5), 8)
        by_hand.append(total)
    assert assessment.evidence["cusum"].rise[0, 3:] == pytest.approx(by_hand)
    assert total > 4


@each_frequency
def test_resuming_from_an_earlier_state_gives_what_a_full_rebuild_does(frequency):
    year, policy = frequency.per_year, same_rules()
    table = figures(frequency, steady(500, 2 * year) + steady(4000, year // 4))
    recorded, revised = judge(table).events, replace(table, value=np.minimum(table.value, 550))
    changed, key = int(table.period[2 * year]), table.series[0].id
    whole = step({}, revised, policy, {key: engine.Rebuild(recorded, changed)})
    early = np.arange(len(table)) < year
    rebuilds = {key: engine.Rebuild(recorded, changed, resume=True)}
    resumed = step(judge(table.take(early)).states, revised.take(~early), policy, rebuilds)
    assert [one.kind for one in whole.events] == ["retracted"]
    assert (resumed.events, resumed.states) == (whole.events, whole.states)


def test_mixed_frequencies_in_one_step_are_judged_as_if_apart():
    tables = [panel(frequency) for frequency in Frequency]
    assert in_steps([Observations.concat(tables)], Rules())[:2] == in_steps(tables, Rules())[:2]


def test_a_figure_behind_its_state_is_refused():
    table = figures(Frequency.WEEK, steady(50, 20))
    with pytest.raises(ValueError, match="rebuild"):
        step(judge(table).states, table, same_rules())
