"""Real workers on a real broker."""

import asyncio
import contextlib
import json
import re
import subprocess
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import jsonschema
import pytest
from aiokafka import AIOKafkaProducer
from kafka import KafkaProducer, TopicPartition
from kafka.admin import ConfigResource

from forenote.core.errors import SettingsError
from forenote.core.metrics import Metrics
from forenote.service.loop import Service
from forenote.store import dead_letters, marks
from forenote.store.offsets import Partition
from forenote.streams.kafka import partitions
from forenote.streams.kafka import worker as worker_module
from forenote.streams.kafka.broker import free_port
from forenote.streams.kafka.faust_driver import BatchThread
from forenote.streams.kafka.messages import SCHEMAS
from forenote.streams.kafka.partitions import TopicsChanged
from tests.support.deployment import CALM, Deployment, decided, observation, rows, weekly
from tests.support.kafka import wait_until
from tests.support.needs import ROOT


@pytest.fixture
def monitor(tmp_path, kafka_address, kafka_prefix):
    with Deployment(tmp_path, kafka_address, kafka_prefix) as deployment:
        yield deployment


def conforming(name, messages):
    schema = json.loads((SCHEMAS / f"{name}.v1.json").read_text("utf-8"))
    for one in messages:
        jsonschema.validate(one, schema)
    return messages


def fetched(port, path):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(urllib.error.URLError), opener.open(f"http://127.0.0.1:{port}{path}") as reply:
        return reply.read().decode()
    return ""


def test_outside_producers_reach_the_episodes_topic_and_bad_messages_are_set_aside(monitor, kafka_address):
    port, inbox = free_port(), monitor.topics.inbox
    monitor.workers.start("--metrics-port", str(port))
    monitor.publish(weekly("SY", CALM))
    monitor.settle()
    with monitor.admin() as admin:
        admin.alter_configs([ConfigResource("TOPIC", inbox, {"max.message.bytes": "4000000"})])
    monitor.send(b"\xff not JSON", observation(version=2), observation(value=-5))
    monitor.send(observation(), topic=monitor.topics.judged[0])
    producer = KafkaProducer(bootstrap_servers=kafka_address, max_request_size=4_000_000)
    producer.send(inbox, b" " * 3_000_000).get(60)  # Larger than a whole fetch.
    producer.send(inbox, None, key=b"a tombstone").get(60)
    producer.close()
    producer = KafkaProducer(bootstrap_servers=kafka_address, transactional_id=inbox, compression_type="gzip")
    producer.init_transactions()
    for value, end in ((5000, producer.abort_transaction), (900, producer.commit_transaction)):
        producer.begin_transaction()
        producer.send(inbox, json.dumps(observation(week=len(CALM), value=value)).encode(), key=b"any").get(60)
        end()
    producer.close()

    (episode,) = conforming("episode", wait_until(lambda: monitor.read(monitor.topics.episodes)))
    assert (episode["kind"], episode["observed"], episode["labels"]) == ("opened", 900, {"origin": "SY"})
    monitor.settle()
    assert monitor.count("observations") == len(CALM) + 1
    with monitor.store.read() as connection:
        assert dead_letters.tally(connection) == {"malformed": 2, "unknown_version": 1, "invalid": 2, "oversized": 1}
    wait_until(lambda: len(monitor.read(monitor.topics.rejected)) == 6, "the notices")
    notices = conforming("rejected", monitor.read(monitor.topics.rejected))
    assert sorted((one["offset"], one["reason"]) for one in notices if one["topic"] == inbox) == list(
        enumerate(["malformed", "unknown_version", "invalid", "oversized", "malformed"])
    )
    wait_until(lambda: f'lag_messages{{partition="0",topic="{inbox}"}} 0.0' in fetched(port, "/metrics"))
    assert 'forenote_rejected_messages_total{reason="malformed"} 2.0' in fetched(port, "/metrics")
    assert f"forenote_processed_observations_total {len(CALM) + 1}.0" in fetched(port, "/metrics")
    assert json.loads(fetched(port, "/health"))["healthy"]


def test_a_worker_follows_the_settings_and_outlasts_a_bad_edit(monitor):
    worker = monitor.workers.start()
    monitor.publish(weekly("SY", CALM))
    monitor.settle()
    monitor.path.write_text("[kafka", "utf-8")
    wait_until(lambda: "The earlier settings stay in force" in monitor.workers.log)
    with monitor.store.write() as connection:  # A service runs, and will refuse the next edit at first.
        marks.put(connection, marks.RAN, datetime.now(UTC))
    monitor.configure("[detection]\ncapacity = { above = 120 }\n")
    wait_until(lambda: "The earlier rules stay in force until `forenote run`" in monitor.workers.log)
    assert "anew" not in monitor.workers.log
    with Service(monitor.config, monitor.store) as service:
        service.tick()
    wait_until(lambda: "Judged 1 series anew" in monitor.workers.log)
    monitor.publish(weekly("SY", [121], first=len(CALM)))
    (episode,) = wait_until(lambda: monitor.read(monitor.topics.episodes))
    assert (episode["rule"], episode["observed"], worker.is_alive()) == ("capacity", 121, True)


def test_the_documented_example_and_every_compression_arrive_and_a_deleted_outlet_returns(monitor, kafka_address):
    async def send(week, codec):
        async with AIOKafkaProducer(bootstrap_servers=kafka_address, compression_type=codec) as producer:
            await producer.send_and_wait(monitor.topics.inbox, json.dumps(observation(week=week)).encode())

    monitor.workers.start()
    monitor.cluster.ensure_topics()
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "kafka.md").read_text("utf-8"), re.DOTALL)[1]
    exec(example.replace("127.0.0.1:9092", kafka_address).replace("forenote.inbox", monitor.topics.inbox), {})
    for week, codec in enumerate(("snappy", "lz4", "zstd")):
        asyncio.run(send(week, codec))
    monitor.settle()
    assert sorted(one["value"] for one in rows(monitor.store, "verdicts")) == [100, 100, 100, 310]
    with monitor.admin() as admin:
        admin.delete_topics([monitor.topics.rejected])
    monitor.send(b"broken")
    wait_until(lambda: [one for one in rows(monitor.store, "kafka_set_aside") if one["published"]], "the notice")


def test_a_restored_database_catches_up_from_kafka(
    tmp_path, kafka_address, kafka_prefix, postgres_server, postgres_url
):
    def restore():
        options = ("--clean", "--if-exists", "--single-transaction", "--dbname", postgres_url)
        # Its locks can deadlock with a running worker's reading, and PostgreSQL may then end either side.
        wait_until(lambda: not subprocess.call([postgres_server.bin / "pg_restore", *options, backup]), "the restore")

    backup = tmp_path / "forenote.dump"
    with Deployment(tmp_path, kafka_address, kafka_prefix, postgres_url) as monitor:
        worker = monitor.workers.start()
        monitor.publish(weekly("SY", CALM), weekly("AF", CALM))
        monitor.settle()
        subprocess.run([postgres_server.bin / "pg_dump", "-Fc", "-f", backup, postgres_url], check=True)
        monitor.publish(weekly("AF", [900], first=len(CALM)))
        for value in (800, 103):
            monitor.send(observation(week=len(CALM), value=value))
            monitor.settle()
        times = ("known_at", "opened_at", "changed_at")  # Figures that arrive together share one.
        before = decided(monitor.store, times)
        assert sorted(one["kind"] for one in before["events"]) == ["opened", "opened", "retracted"]
        wait_until(lambda: monitor.cluster.confirmed().get(Partition(monitor.topics.inbox, 0)) == 2)

        monitor.workers.stop(worker)
        restore()
        assert monitor.count("events") == 0
        monitor.workers.start()
        monitor.settle()
        assert decided(monitor.store, times) == before
        assert re.search(r"as after a restore. Reading \d messages again", monitor.workers.log)

        restore()  # This time under a running worker, with no new message to wake it.
        monitor.settle()
        assert decided(monitor.store, times) == before


def test_a_recreated_topic_stops_the_worker_until_someone_accepts_it(monitor):
    worker, counts = monitor.workers.start(), monitor.topics.judged[0]
    monitor.send(observation("SY"))
    monitor.settle()
    with monitor.admin() as admin:
        admin.create_partitions({counts: 5, monitor.topics.inbox: 2})
        wait_until(lambda: "counts has more partitions" in monitor.workers.log, "the added partitions to be noticed")
        admin.delete_topics([counts])
    assert monitor.workers.exit_code(worker) == 1
    assert f"Error: The topic {counts} was deleted and created again" in monitor.workers.log
    assert "Traceback" not in monitor.workers.log

    monitor.cluster.close()  # It still knows the inbox with one partition.
    monitor.publish(weekly("AF", [7]))  # At offset 0, where the old topic was read already.
    monitor.send(observation("IQ"), partition=1)
    monitor.workers.start("--accept-changes")
    wait_until(lambda: "Accepted" in monitor.workers.log)
    monitor.settle()
    assert sorted(one["title"] for one in rows(monitor.store, "series")) == ["Afghanistan", "Iraq", "Syria"]
    assert monitor.count("observations") == 3


def test_messages_that_expired_unread_are_never_skipped_silently(monitor):
    inbox = Partition(monitor.topics.inbox, 0)
    monitor.send(*(observation(week=week) for week in range(5)))
    with monitor.admin() as admin:
        admin.delete_records({TopicPartition(*inbox): 3})
    with pytest.raises(TopicsChanged, match=r"deleted 3 messages .* --accept-changes"):
        partitions.read_positions(monitor.store, monitor.cluster)
    positions = partitions.read_positions(monitor.store, monitor.cluster, accept_changes=True)
    assert (positions.offsets[inbox], positions.lag[inbox]) == (3, 2)


def test_another_number_of_partitions_is_refused_until_accepted(monitor):
    partitions.read_positions(monitor.store, monitor.cluster)
    with Deployment(monitor.path.parent, monitor.section["bootstrap"], monitor.section["prefix"], partitions=3) as more:
        with pytest.raises(SettingsError, match=r"partitions is 3, but .* has 2"):
            more.publish(weekly("SY", CALM))
        worker = more.workers.start("--accept-changes")
        wait_until(lambda: "Working on 10 of 10 partitions" in more.workers.log)
        more.publish(*(weekly(str(number), CALM) for number in range(9)))
        more.settle()
        assert (more.count("series"), more.count("frames"), more.workers.stop(worker)) == (9, 3, 0)
    with pytest.raises(TopicsChanged, match="changed from 3 to 2"):
        partitions.read_positions(monitor.store, monitor.cluster)


def test_a_stalled_worker_is_unhealthy_and_a_fault_stops_it_with_nothing_skipped(monitor, monkeypatch):
    released, metrics, raised = threading.Event(), Metrics(), []

    def stall(*_, **__):
        released.wait(120)
        raise ZeroDivisionError

    def run():
        with pytest.raises(ZeroDivisionError) as error:
            worker.run()
        raised.append(error)

    monkeypatch.setattr(worker_module, "process", stall)
    monkeypatch.setattr(worker_module, "UNHEALTHY_AFTER", timedelta(seconds=0.2))
    config = monitor.config
    worker = worker_module.Worker(config.kafka, config.folder, config.open_store, config.runner(), metrics)
    monitor.publish(weekly("SY", CALM))
    threading.Thread(target=run, daemon=True).start()
    try:
        wait_until(lambda: "batch" in metrics.watchdog.stalled(), "the stall to show")
        released.set()
        wait_until(lambda: raised, "the worker to stop")
    finally:
        released.set()
        worker.stop()
    assert monitor.lag() == 1


def test_a_batch_that_faust_drops_or_crashes_on_is_fetched_again(monitor, monkeypatch, caplog):
    fetch, mishaps = BatchThread.fetch, ["drop", "crash"]

    async def unreliable(*given, **options):
        batches = await fetch(*given, **options)
        if batches and mishaps:
            if mishaps.pop(0) == "crash":
                raise RuntimeError("a crash inside Faust")
            return {}
        return batches

    monkeypatch.setattr(BatchThread, "fetch", unreliable)
    config = monitor.config
    worker = worker_module.Worker(config.kafka, config.folder, config.open_store, config.runner(), Metrics())
    monitor.publish(weekly("SY", CALM))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(worker.run)
        try:
            monitor.settle()
        finally:
            worker.stop()
        running.result()
    assert (mishaps, monitor.count("observations")) == ([], len(CALM))
    assert "Joining the group again" in caplog.text
