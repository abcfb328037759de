"""The commit rule, with each of its steps broken in turn. No broker is needed to hand over a batch."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC

import pytest
from sqlalchemy import insert

from forenote.detectors.rules import same_rules
from forenote.reports.reasons import reason
from forenote.store import dead_letters, offsets
from forenote.store.database import Store
from forenote.store.offsets import Partition, Position
from forenote.store.tables.kafka import kafka_offsets
from forenote.streams.kafka import encoding, inbox, publisher, transaction
from forenote.streams.kafka.cluster import Topics
from forenote.streams.kafka.partitions import Batch, Received, mismatch
from forenote.streams.kafka.settings import KafkaSettings
from forenote.streams.runner import Runner
from tests.support.deployment import CALM, START, decided, observation, rows, weekly

TOPICS = Topics(KafkaSettings(bootstrap="127.0.0.1:9092", partitions=1))
COUNTS = Partition("forenote.counts", 0)


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    location = tmp_path / "forenote.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    with Store(location) as opened:
        with opened.write() as connection:
            connection.execute(insert(kafka_offsets).values((*COUNTS, "id", 1, 0)))
        yield opened


def frame(table):
    return publisher.frames(TOPICS, "applications", START, table)[1][0].value


def relayed_in_version_1(*sent):
    stamped = [{"offset": at, "known_at": START.isoformat(), "observation": message} for at, message in sent]
    return json.dumps(
        {"version": 1, "type": "relayed", "inbox": "in", "partition": 0, "observations": stamped}
    ).encode()


def relayed(*sent):
    figures, _ = inbox.read([Received(at, json.dumps(message).encode(), None) for at, message in sent], START, UTC)
    return next(encoding.relayed("in", 0, figures))


def judge(store, start, *values, topic_id="id"):
    messages = [Received(start + at, value, None) for at, value in enumerate(values)]
    batch = Batch(COUNTS, topic_id, start, start + len(values), messages)
    return transaction.process(store, Runner(same_rules(), reason), [batch], TOPICS.inbox, START)


def offset(store):
    return rows(store, "kafka_offsets")[0]["position"]


def test_a_crash_before_the_commit_leaves_no_trace(store, monkeypatch):
    values = (b"broken", frame(weekly("SY", [*CALM, 900])))
    with monkeypatch.context() as patch:
        patch.setattr(offsets, "advance", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            judge(store, 0, *values)
    assert not any(decided(store).values())
    assert (offset(store), rows(store, "kafka_set_aside")) == (0, [])
    judge(store, 0, *values)
    assert (offset(store), len(rows(store, "events")), len(rows(store, "kafka_set_aside"))) == (2, 1, 1)


def test_a_frame_delivered_or_published_twice_changes_nothing(store):
    rise, correction = frame(weekly("SY", [*CALM, 900])), frame(weekly("SY", [104], first=len(CALM)))
    judge(store, 0, rise, correction)
    before = decided(store)
    assert sorted(one["kind"] for one in before["events"]) == ["opened", "retracted"]
    assert judge(store, 0, rise).frames == []
    judge(store, 1, correction, rise)
    assert (decided(store), offset(store)) == (before, 3)


def test_a_batch_beyond_the_stored_offset_or_of_another_topic_is_not_applied(store):
    judge(store, 0, frame(weekly("SY", CALM)))
    assert judge(store, 2, frame(weekly("AF", CALM))).gaps == {COUNTS: 1}
    assert judge(store, 1, frame(weekly("AF", CALM)), topic_id="deleted since").gaps == {COUNTS: 0}
    assert (offset(store), len(rows(store, "series"))) == (1, 1)


def test_batches_are_judged_together_and_a_gap_holds_up_only_its_own_partition(store):
    other = Partition(COUNTS.topic, 1)
    with store.write() as connection:
        offsets.add(connection, {other: Position("id", 1, 0)})
    given = [(COUNTS, 0, "SY"), (other, 0, "AF"), (other, 2, "IQ"), (COUNTS, 1, "VE"), (COUNTS, 1, "VE")]
    batches = [Batch(one, "id", at, at + 1, [Received(at, frame(weekly(name, CALM)), None)]) for one, at, name in given]
    done = transaction.process(store, Runner(same_rules(), reason), batches, TOPICS.inbox, START)
    assert (done.gaps, len(done.frames), len(rows(store, "series"))) == ({other: 1}, 3, 3)
    assert {one["partition"]: one["position"] for one in rows(store, "kafka_offsets")} == {0: 2, 1: 1}


def test_of_workers_that_all_believe_they_own_the_partition_one_does_the_work(store):
    value = relayed(*((week, observation(week=week)) for week in range(20)))
    with ThreadPoolExecutor(3) as pool:
        done = list(pool.map(lambda _: judge(store, 0, value), range(3)))
    assert sorted(len(one.frames) for one in done) == [0, 0, 1]


def test_inbox_messages_relayed_again_in_other_company_count_once(store):
    first, revised, later = observation(value=100), observation(value=120), observation(week=1)
    judge(store, 0, relayed_in_version_1((0, first), (1, revised)))
    judge(store, 1, relayed((0, first)), relayed((1, revised), (2, later)))
    assert [one["value"] for one in rows(store, "observations")] == [100, 120, 100]


def test_a_week_on_the_wrong_weekday_is_set_aside_under_its_inbox_offset(store):
    judge(store, 0, relayed((0, observation()), (1, observation(period="2020-01-15")), (2, observation(week=2))))
    with store.read() as connection:
        (refused,) = dead_letters.latest(connection)
    assert (refused.topic, refused.offset, len(rows(store, "observations"))) == (TOPICS.inbox, 1, 2)
    assert "another weekday" in refused.detail


@pytest.mark.parametrize(
    ("stored", "held", "said"),
    [
        (Position("id", 4, 5), range(9), None),
        (Position("id", 4, 9), range(9, 9), None),
        (Position("old", 4, 5), range(9), "deleted and created again"),
        (Position("id", 4, 5), range(8, 9), "deleted 3 messages"),
        (Position("id", 4, 12), range(9), "ends at 9, but was read up to 12"),
        (Position("id", 2, 5), range(9), "changed from 2 to 4"),
    ],
)
def test_each_way_in_which_kafka_and_the_store_can_disagree_is_named(stored, held, said):
    found = mismatch(COUNTS, stored, Position("id", 4, 0), held)
    assert found is None if said is None else said in found
