"""The same releases give the same store in process and through Kafka, whatever is killed on the way.

Releases revise earlier ones, and the derived sums are compared too. CI runs this with a few kills. For the long run,
and for one on three brokers of which one is killed for good:

FORENOTE_KILLS=200 FORENOTE_SEED=1 python make.py test tests/streams/kafka/test_faults.py -k lose -s --timeout=5400
FORENOTE_BROKERS=3 python make.py test tests/streams/kafka/test_faults.py -k lose -s --timeout=900
"""

import json
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, timedelta

import numpy as np
import pytest

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Observations
from forenote.core.rollups import RollupSettings, derive
from forenote.detectors.rules import same_rules
from forenote.ingest.files import read_file
from forenote.ingest.tables.options import TableOptions
from forenote.reports.reasons import reason
from forenote.store import episodes, figures, series
from forenote.store.database import Store
from forenote.streams.kafka import inbox
from forenote.streams.kafka.partitions import Received
from forenote.streams.publishing import InProcess
from forenote.streams.runner import Runner
from tests.support.deployment import CALM, START, Deployment, decided, observation, rows, weekly
from tests.support.judging import step as worded_step
from tests.support.kafka import cluster, wait_until

KILLS = int(os.environ.get("FORENOTE_KILLS", "3"))
SEED = int(os.environ.get("FORENOTE_SEED", "0"))
BROKERS = int(os.environ.get("FORENOTE_BROKERS", "1"))
OTHER_FAULTS = ["rebalance", "broker restart", "database restart", *["freeze"] * (KILLS // 20)]
STEPS = KILLS + len(OTHER_FAULTS)


@pytest.fixture(scope="module")
def releases(shared):
    """The frontex panel in stretches of months, two releases a step. Every third also revises a month."""
    panel = read_file(shared / "yardstick" / "frontex.csv.gz", TableOptions()).observations
    span = len(np.unique(panel.period))
    # A long run needs more months than there are, so the panel is repeated before itself.
    earlier = (periods.shift(Frequency.MONTH, panel.period, -span * times) for times in range(2 * STEPS // span + 1))
    panel, parts = Observations.concat(replace(panel, period=days) for days in earlier), []
    for at, months in enumerate(np.array_split(np.unique(panel.period), 2 * STEPS)):
        revising = at % 3 == 2
        part = panel.take((panel.period >= months[0] - 31 * revising) & (panel.period <= months[-1]))
        doubled = (part.period < months[0]) & (part.row % 4 == 0)
        parts.append((START + timedelta(days=at), replace(part, value=np.where(doubled, 2 * part.value, part.value))))
    return parts


@pytest.fixture(scope="module")
def in_process(releases, tmp_path_factory):
    with Store(tmp_path_factory.mktemp("reference") / "forenote.db") as store:
        Runner(same_rules(), reason).refresh(store, START, RollupSettings())
        service = InProcess(store, Runner(same_rules(), reason), lambda: START)
        for known_at, part in releases:
            service.publish("frontex", known_at, part)
        expected = decided(store)
    assert len(expected["verdicts"]) > 36_000
    sums = {one["id"] for one in expected["series"] if one["derived"]}
    assert sum(one["series_id"] in sums for one in expected["episodes"]) > 50
    return expected


def inbox_messages(step):
    """A simulated rise that is taken back. If either were relayed twice, the episode would open once more."""
    origin = f"office {step}"
    rise, correction = observation(origin, 60, 700), observation(origin, 60, 104)
    return [*(observation(origin, week, CALM[week]) for week in range(60)), rise, correction]


def judged_one_by_one(store, messages):
    """Beyond the first few hundred, as few frames as may be, or a long run would take an hour more."""
    received = [Received(at, json.dumps(message).encode(), None) for at, message in enumerate(messages)]
    embedded = Runner(same_rules(), reason)
    for part in [*([message] for message in received[:130]), received[130:]]:
        for frame in inbox.read(part, START, UTC)[0].frames():
            with store.write() as connection:
                embedded.apply(connection, [frame], START)


def split(tables):
    """The panel's rows, and the inbox's without the times and serials that depend on when they arrived."""
    ids = {row["number"]: row["id"] for row in tables["series"]}
    inbox = {row["id"] for row in tables["series"] if row["dataset"] == "applications"}
    parts = inbox - {row["id"] for row in tables["series"] if row["derived"]}

    def series_of(row):
        return ids[row["series_number"]] if "series_number" in row else row.get("series_id", row.get("id"))

    panel, sent = {}, {}
    for name, found in tables.items():
        panel[name] = [row for row in found if series_of(row) not in inbox]
        own = [row for row in found if series_of(row) in parts]
        timeless = ({key: row[key] for key in row if key != "serial" and not key.endswith("_at")} for row in own)
        sent[name] = sorted(timeless, key=repr)
    return panel, sent


def assert_same(found, expected):
    for name in expected:
        assert len(found[name]) == len(expected[name]), name
        for row, wanted in zip(found[name], expected[name], strict=True):
            assert row == wanted, name


def test_one_worker_stores_what_the_embedded_service_does(releases, in_process, tmp_path, kafka_address, kafka_prefix):
    with Deployment(tmp_path, kafka_address, kafka_prefix, sums=True) as monitor:
        worker = monitor.workers.start()
        for known_at, part in releases:
            monitor.publisher.publish("frontex", known_at, part)
        monitor.settle()
        assert_same(decided(monitor.store), in_process)
        assert monitor.workers.stop(worker) == 0


def sums_of(store, dataset):
    """The stored figures of its parts and of its sums, and the sums' events."""
    with store.read() as connection:
        known = series.of_dataset(connection, dataset)
        parts, sums = (
            figures.as_of(connection, [one for one in known if one.derived is kind]) for kind in (False, True)
        )
        events = episodes.events_of(connection, [one.id for one in sums.series])
    return parts, sums, [told.event for one in sums.series for told in events[one.id]]


def test_through_the_inbox_and_a_kill_the_sums_have_the_events_of_a_replay(tmp_path, kafka_address, kafka_prefix):
    """Twenty small offices double, which shows in none of them."""
    counts = np.random.default_rng(0).poisson(np.repeat([8, 16], [70, 3]), (20, 73)).tolist()
    with Deployment(tmp_path, kafka_address, kafka_prefix, sums=True, partitions=4) as monitor:
        for week in range(73):
            monitor.send(*(observation(f"office {at}", week, own[week]) for at, own in enumerate(counts)))
        doomed, _ = monitor.workers.start(), monitor.workers.start()
        wait_until(lambda: monitor.count("frames"), "work to begin")
        monitor.workers.kill(doomed)
        monitor.settle()
        events = sums_of(monitor.store, "applications")[2]
        wait_until(lambda: all(one["published"] for one in rows(monitor.store, "events")), "events to go out")
        sent = {one["id"]: one.get("derived", False) for one in monitor.read(monitor.topics.episodes)}
    table = Observations.concat(weekly(f"office {at}", own) for at, own in enumerate(counts))
    assert [one.plain() for one in events] == [
        one.plain() for one in worded_step({}, derive(table), same_rules()).events
    ]
    assert {key for key, derived in sent.items() if derived} == {one.id for one in events} != set()


@pytest.fixture
def brokers(request, tmp_path):
    if BROKERS == 1:
        yield [request.getfixturevalue("kafka_server")]
    else:
        with cluster(tmp_path, BROKERS) as started:
            yield started


def test_two_workers_on_postgresql_lose_and_double_nothing(
    releases, in_process, tmp_path, brokers, kafka_prefix, postgres_server, postgres_url
):
    chance = random.Random(SEED)
    faults = ["kill"] * KILLS + OTHER_FAULTS
    chance.shuffle(faults)
    addresses = ",".join(one.address for one in brokers)
    with Deployment(tmp_path, addresses, kafka_prefix, postgres_url, sums=True, partitions=4) as monitor:
        workers = monitor.workers
        workers.hurried = KILLS < 10 and BROKERS == 1  # The long runs keep the shipped pauses.

        def publish(known_at, part):
            monitor.publisher.publish("frontex", known_at, part)

        workers.start()
        workers.start()
        for step, fault in enumerate(faults):
            wait_until(lambda: not monitor.lag(), "the workers to catch up")
            before = monitor.count("frames")
            monitor.send(*inbox_messages(step))
            publish(*releases[2 * step])
            wait_until(lambda before=before: monitor.count("frames") > before, "work to begin")
            with ThreadPoolExecutor(1) as pool:
                publishing = pool.submit(publish, *releases[2 * step + 1])
                time.sleep(chance.uniform(0, 0.15))
                if fault == "kill":
                    workers.kill(chance.choice(workers.running))
                    print(f"kill -9, with {monitor.lag()} messages waiting")
                    workers.start()
                elif fault == "rebalance":
                    workers.start()
                    assert workers.stop(workers.running[0]) == 0
                elif fault == "freeze":  # It loses its partitions, and wakes up believing that it has them.
                    frozen = chance.choice(workers.running).pid
                    os.kill(frozen, signal.SIGSTOP)
                    time.sleep(6)
                    os.kill(frozen, signal.SIGCONT)
                elif fault == "broker restart":
                    chance.choice(brokers).kill()
                    if BROKERS == 1:
                        brokers[0].properties["broker.session.timeout.ms"] = "4000"  # It waits out its former self.
                        brokers[0].start()
                    monitor.cluster.close()
                else:
                    postgres_server.stop()
                    time.sleep(1)
                    postgres_server.start()
                publishing.result()
        monitor.settle()
        wait_until(lambda: all(one["published"] for one in rows(monitor.store, "events")), "events to go out")
        assert all(worker.is_alive() for worker in workers.running)
        panel, sent = split(decided(monitor.store))
        assert_same(panel, in_process)
        with Store(tmp_path / "reference.db") as store:
            judged_one_by_one(store, [message for step in range(STEPS) for message in inbox_messages(step)])
            assert_same(sent, split(decided(store))[1])
        parts, sums, _ = sums_of(monitor.store, "applications")
        assert sums.value.tolist() == derive(parts).value.tolist()
        assert [one["kind"] for one in sent["events"]].count("retracted") == STEPS
        published = [one["id"] for one in monitor.read(monitor.topics.episodes)]
        assert set(published) == {one["id"] for one in rows(monitor.store, "events")}
        print(workers.log, f"{len(panel['verdicts'])} verdicts, {len(panel['events'])} events; {len(published)} sent")
