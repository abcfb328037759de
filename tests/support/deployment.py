"""A monitor on Kafka as tests see it: its settings, store, topics and workers."""

import contextlib
import json
from datetime import UTC, datetime, timedelta

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from sqlalchemy import func, select

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Series
from forenote.settings import config
from forenote.store import offsets
from forenote.store.tables import monitor, schema
from forenote.streams.kafka.cluster import BrokerAway, Cluster, KafkaRecord
from forenote.streams.kafka.publisher import KafkaPublisher
from tests.support.kafka import Workers, wait_until

START = datetime(2026, 1, 5, tzinfo=UTC)
MONDAY = periods.parse("2020-01-06")
CALM = [100 + (7 * week) % 11 for week in range(110)]
DECIDED = ("series", "observations", "verdicts", "ledgers", "events", "episodes")


def weekly(origin, values, first=0, dataset="applications"):
    """Simulated figures of one series, from its week number `first` on."""
    series = Series(dataset, "applications", Frequency.WEEK, (("origin", origin),))
    return Observations.of(series, [MONDAY + 7 * (first + at) for at in range(len(values))], values)


def observation(origin="SY", week=0, value=100, **more):
    """An inbox message for the series of `weekly`."""
    return {
        "version": 1,
        "dataset": "applications",
        "indicator": "applications",
        "frequency": "week",
        "labels": {"origin": origin},
        "period": periods.label(Frequency.WEEK, MONDAY + 7 * week),
        "value": value,
    } | more


def rows(store, name, without=()):
    table = monitor.verdicts if name == "verdicts" else schema().tables[name]
    query = select(*(column for column in table.columns if column.name not in without))
    with store.read() as connection:
        return sorted((row._asdict() for row in connection.execute(query)), key=repr)


def decided(store, without=()):
    """All that was stored and decided, less what differs between any two runs."""
    return {name: rows(store, name, ("release_id", "published", *without)) for name in DECIDED}


def patiently(ask):
    """For some ten seconds after one of several brokers has died, the others still name it as a partition's leader."""

    def answer():
        with contextlib.suppress(BrokerAway):
            return [ask()]

    return wait_until(answer, "Kafka to answer")[0]


class Deployment:
    def __init__(self, folder, address, prefix, database=None, sums=False, **kafka):
        self.sums = sums
        folder.mkdir(exist_ok=True)
        self.path, self.database = folder / "forenote.toml", database
        self.section = {"bootstrap": address, "prefix": prefix, "partitions": 2, "session_timeout": "3s"}
        self.configure(**kafka)
        self.store = self.config.open_store()
        self.workers = Workers(self.path, 0, hurried=True)
        self.publisher = KafkaPublisher(self.config.kafka, folder)
        self.cluster = Cluster(self.config.kafka, folder)
        self.topics = self.cluster.topics
        self._releases = 0

    def configure(self, more="", **kafka):
        self.section |= kafka
        keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in self.section.items())
        database = f'[database]\nurl = "{self.database}"\n' if self.database else ""
        sums = f"[rollups]\nenabled = {json.dumps(self.sums)}\n"
        self.path.write_text(f"[kafka]\n{keys}{database}{sums}{more}", "utf-8")
        self.config = config.load(self.path)

    def publish(self, *parts):
        self._releases += 1
        return self.publisher.publish("applications", START + timedelta(self._releases), Observations.concat(parts))

    def send(self, *messages, topic=None, partition=0):
        """Bytes go as they are, and anything else as JSON."""
        patiently(self.cluster.ensure_topics)
        values = [one if isinstance(one, bytes) else json.dumps(one).encode() for one in messages]
        self.cluster.send([KafkaRecord(topic or self.topics.inbox, value, partition) for value in values])

    def lag(self):
        """Offsets are read first: once the inbox is done, all that it relays is on the other topics."""
        with self.store.read() as connection:
            stored = offsets.load(connection)
        extents = patiently(lambda: self.cluster.extents(self.cluster.describe(self.topics.consumed).values()))
        return sum(abs(held.stop - (stored[one].offset if one in stored else 0)) for one, held in extents.items())

    def settle(self):
        """Wait until the workers have handled everything that was sent."""
        wait_until(lambda: not self.lag() and not self.count("unsummed"), "the workers to catch up")

    def count(self, name):
        with self.store.read() as connection:
            return connection.scalar(select(func.count()).select_from(schema().tables[name]))

    def read(self, topic):
        """Every message of a topic with one partition."""
        consumer = KafkaConsumer(bootstrap_servers=list(self.config.kafka.bootstrap), fetch_max_wait_ms=50)
        with contextlib.closing(consumer):
            only = TopicPartition(topic, 0)
            consumer.assign([only])
            consumer.seek(only, 0)
            end, found = consumer.end_offsets([only])[only], []
            while len(found) < end:
                found += consumer.poll(200).get(only, [])
        return [json.loads(one.value) for one in found]

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.section["bootstrap"])

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.workers.__exit__(*failure)
        for one in (self.publisher, self.cluster, self.store):
            one.close()
