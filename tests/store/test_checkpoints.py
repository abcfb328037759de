"""Cached states, checkpoints and backlogs change no result. All counts are simulated."""

import random
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from forenote.core.periods import Frequency
from forenote.core.records import Frame, Observations, Release
from forenote.detectors.rules import same_rules
from forenote.evaluation import simulation
from forenote.reports.reasons import reason
from forenote.store.database import Store
from forenote.streams import engine
from forenote.streams.processor import Processor
from forenote.streams.runner import Runner
from tests.support.deployment import START, decided, rows
from tests.support.judging import step as worded_step

POLICY = same_rules()


def panel(frequency, length, series=6):
    """Each series has a surge or a spike near its end."""
    chance = np.random.default_rng(3)
    means = np.full((series, length), 200.0)
    for row in means:
        start = length - chance.integers(8, 30)
        row[start : start + chance.choice([1, 4, 20])] *= chance.choice([3, 6, 40])
    return simulation.table(frequency, simulation.calendar(frequency, length), simulation.draw(chance, means, 50))


def stream(frequency, length):
    """A history, and then a period a release. Most also revise or withdraw figures, a few periods back or many."""
    chance, table = random.Random(5), panel(frequency, length)
    days = np.unique(table.period)
    yield table.take(table.period < days[-32])
    for at in range(length - 32, length):
        back = chance.choice([0, 1, 2, 7, 7, 30])
        old = table.take((table.period == days[at - back]) & (table.row % 2 == at % 2))
        factor = chance.choice([0.3, 1.1, 4, np.nan])
        revised = Observations.build(old.series, old.row, old.period, np.round(old.value * factor))
        yield Observations.concat([table.take(table.period == days[at]), *([revised] if back else [])])


def from_whole_histories(releases):
    """Every release judges every series from its first figure, as the definition of what is right."""
    known, events = Observations.concat([]), []
    for release in releases:
        at = known.locate(release)
        before = np.append(known.value, np.nan)[at]
        changed = release.take((release.value != before) & ~(np.isnan(release.value) & np.isnan(before)))
        first = dict(zip((one.id for one in changed.series), changed.period[changed.bounds[:-1]].tolist(), strict=True))
        rebuilds = {
            one.id: engine.Rebuild([event for event in events if event.series.id == one.id], first.get(one.id))
            for one in known.series
        }
        known = Observations.concat([known, changed])
        outcome = worded_step({}, known, POLICY, rebuilds)
        events += outcome.events
    return sorted(events, key=lambda one: (one.series.id, one.number)), outcome.verdicts


def frames(releases):
    return [Frame(Release(f"r{at}", "test", START + timedelta(at), 1), 0, one) for at, one in enumerate(releases)]


@pytest.mark.parametrize(
    ("store", "frequency", "length"),
    [("sqlite", Frequency.DAY, 420), ("postgresql", Frequency.WEEK, 110), ("sqlite", Frequency.MONTH, 70)],
    indirect=["store"],
)
def test_warm_or_cold_the_results_are_those_of_whole_histories(feed, frequency, length):
    releases, chance = list(stream(frequency, length)), random.Random(0)
    workers = [Runner(POLICY, reason), Runner(POLICY, reason)]
    for frame in frames(releases):
        with feed.store.write() as connection:
            chance.choice([workers[0], workers[0], workers[1], Runner(POLICY, reason)]).apply(
                connection, [frame], START
            )
    events, verdicts = from_whole_histories(releases)
    assert len(events) > 4
    assert [one.plain() for one in feed.events()] == [one.plain() for one in events]
    stored = feed.verdicts(verdicts.observations)
    assert_array_equal(stored.observations.value, verdicts.observations.value)
    assert_allclose(stored.expected, verdicts.expected, atol=0.0051)
    assert_array_equal(stored.note, verdicts.note)
    assert len(rows(feed.store, "checkpoints")) <= 3 * len(stored.observations.series)


def test_a_backlog_in_one_step_keeps_each_figures_and_events_time(store, tmp_path):
    backlog = frames(stream(Frequency.WEEK, 110))
    with store.write() as connection:
        Runner(POLICY, reason).apply(connection, backlog, START)
    with Store(tmp_path / "one by one.db") as other:
        for frame in backlog:
            with other.write() as connection:
                Runner(POLICY, reason).apply_and_sum(connection, frame, START)
        assert decided(store) == decided(other)
        assert rows(store, "frames") == rows(other, "frames")


def test_a_revision_judges_no_more_than_the_latest_periods_though_an_alert_rests_on_them(feed, monkeypatch):
    table, sizes, step = panel(Frequency.DAY, 2000), [], engine.step
    last_week = table.period > table.period.max() - 7
    assert "opened" in feed.tells(replace(table, value=np.where(last_week, 1500.0, 200.0)))

    def counting(states, given, *more):
        sizes.append(len(given))
        return step(states, given, *more)

    monkeypatch.setattr(engine, "step", counting)
    applied = feed.publish(replace(table, value=np.full(len(table), 200.0)))
    assert (applied.revised, feed.states()) == (7 * 6, ["retracted"] * 6)
    assert sum(sizes) <= 24 * 6


def test_a_state_of_a_transaction_that_failed_is_not_used(feed):
    table, worker = panel(Frequency.WEEK, 110), Runner(POLICY, reason)
    history, last = table.take(table.period < table.period.max() - 7), table.take(table.period == table.period.max())
    one, lost, other = frames([history, replace(last, period=last.period - 7, value=last.value * 9), last])
    with feed.store.write() as connection:
        worker.apply(connection, [one], START)
    with pytest.raises(RuntimeError), feed.store.write() as connection:
        worker.apply(connection, [lost], START)
        raise RuntimeError("stopped before the commit")
    with feed.store.write() as connection:
        worker.apply(connection, [other], START)
    wanted = worded_step({}, Observations.concat([history, last]), POLICY).verdicts.expected
    assert_allclose(feed.verdicts(table).expected, wanted, atol=0.0051)


def test_the_cache_keeps_to_its_bound(feed):
    worker = Runner(POLICY, reason)
    worker.processor = Processor(POLICY, reason, cache_bytes=10_000)
    with feed.store.write() as connection:
        worker.apply(connection, frames([panel(Frequency.WEEK, 110, series=40)]), START)
    assert 0 < sum(len(one.state.memory) for one in worker.processor.cache.values()) <= 10_000
