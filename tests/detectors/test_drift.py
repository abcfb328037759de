"""river's drift detectors as the trigger. The conformance suite covers them too. All counts are simulated."""

import inspect

import numpy as np
import pytest
from river import base, drift

import forenote
from forenote.core.errors import SettingsError
from forenote.core.selection import Match
from forenote.core.sizes import SourceSizes
from forenote.core.verdicts import Direction
from forenote.detectors.drift import LONGEST_RUN
from forenote.detectors.river_detectors import RIVER_DETECTORS
from forenote.detectors.rules import Rules, same_rules
from forenote.evaluation import kafka_replay, simulation
from forenote.settings.policy import LayeredPolicy
from forenote.store import episodes
from forenote.streams import engine
from tests.support.judging import MONTH, WEEK, figures, judge, steady, step
from tests.support.monitor import Monitor

each_detector = pytest.mark.parametrize("name", [detector.name for detector in RIVER_DETECTORS])


def test_every_detector_of_rivers_can_be_named():
    kinds = {kind for module in (drift, drift.binary) for _, kind in inspect.getmembers(module, inspect.isclass)}
    offered = {kind for kind in kinds if issubclass(kind, base.DriftDetector | base.BinaryDriftDetector)}
    placeholders = {drift.NoDrift, drift.DummyDriftDetector}
    assert {type(detector.start()) for detector in RIVER_DETECTORS} == offered - placeholders


@each_detector
@pytest.mark.parametrize(("direction", "level"), [(Direction.UP, 2500), (Direction.DOWN, 50)])
def test_each_tells_a_plain_break_and_nothing_before_it(name, direction, level):
    table = figures(WEEK, steady(500, 104) + steady(level, 13))
    first = judge(table, detector=name).events[0]
    assert (first.direction, first.detectors[0]) == (direction, name)
    assert first.period >= table.period[104]


def test_the_drifts_are_those_of_one_river_detector_that_sees_every_figure():
    counts = np.random.default_rng(0).poisson(300 * 1.03 ** np.arange(120)).astype(float)
    detector, wanted = drift.PageHinkley(min_instances=3, threshold=1, mode="up"), []
    for count in counts:
        detector.update(np.log1p(count))
        wanted.append(detector.drift_detected)
    found = engine.examine(figures(MONTH, counts), Rules(detector="page_hinkley")).drift["page_hinkley"].rise[0] > 1
    assert found.tolist() == wanted
    assert sum(wanted) > 5


@each_detector
def test_a_run_longer_than_the_memory_is_the_same_in_any_steps(name):
    table = figures(WEEK, [500] * (LONGEST_RUN + 30) + steady(2500, 13))
    policy, states, events = same_rules(Rules(detector=name)), {}, []
    for part in np.split(np.arange(len(table)), [LONGEST_RUN - 1, LONGEST_RUN, LONGEST_RUN + 1, LONGEST_RUN + 31]):
        outcome = step(states, table.take(part), policy)
        states, events = outcome.states, events + outcome.events
    whole = step({}, table, policy)
    assert events
    assert (events, states) == (whole.events, whole.states)


def test_a_rule_keeps_the_parameters_that_it_does_not_set():
    defaults = {"detector": "page_hinkley", "page_hinkley": {"delta": 0.1}}
    rules = LayeredPolicy(defaults, [(Match(), {"page_hinkley": {"threshold": 90}})])(figures(WEEK, [1]).series[0])
    assert (rules.page_hinkley.delta, rules.page_hinkley.threshold) == (0.1, 90)
    assert not judge(figures(WEEK, steady(500, 104) + steady(2500, 13)), **rules.model_dump()).events


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"detector": "hinkley"}, "choose one of cusum, .*page_hinkley"),
        ({"adwin": {"clock": 0}}, "adwin.clock"),
        ({"kswin": {"stat_size": 7}}, "twice stat_size"),
    ],
)
def test_settings_that_river_would_fail_on_are_refused(options, said):
    with pytest.raises(SettingsError, match=said):
        forenote.replay("never read.csv", **options)


def test_the_service_tells_what_a_replay_does_across_restarts_and_a_revision(tmp_path):
    monitor = Monitor(tmp_path, '[detection]\ndetector = "page_hinkley"\n')
    monitor.run()
    monitor.week(Syria=140)
    monitor.revise("Syria", 90, back=9)
    for count in (165, 190, 230, 280):
        monitor.week(Syria=count)
    told = [recorded.event for recorded in monitor.read(episodes.find_events)]
    replayed = forenote.replay(tmp_path / "applications.csv", detector="page_hinkley").events
    assert [event.detectors[0] for event in replayed] == ["page_hinkley"]
    assert [(event.period, event.reason) for event in told if not event.series.derived] == [
        (event.period, event.reason) for event in replayed
    ]
    assert "triggers: page_hinkley" in monitor.command("explain", "Syria")


def test_kafkas_workers_tell_what_a_replay_does(kafka_address):
    chance = np.random.default_rng(3)
    counts = chance.poisson(200, (8, 30)) * np.where(np.arange(30) >= chance.integers(14, 28, (8, 1)), 4.0, 1.0)
    table = simulation.table(MONTH, simulation.calendar(MONTH, 30), counts)
    ((_, told),) = kafka_replay.replay(table, Rules(detector="adwin"), kafka_address, pace=0.01)
    assert len(told) >= 8
    replayed = step({}, table, same_rules(Rules(detector="adwin")), sizes=SourceSizes.of(table)).events
    assert [event.plain() for event in told] == [event.plain() for event in replayed]
