"""Observations a second on a real broker, beside Faust and Quix Streams, and how soon one becomes an episode.

    python -m benchmarks.kafka [PYTHON THAT HAS QUIXSTREAMS]

The counts are simulated. Each contender is one process that works off a backlog, so publishing is not timed.
Forenote runs all its detectors, derives 211 sums, which are not counted as observations, and commits
to PostgreSQL with fsync on. Needs Java, Maven and PostgreSQL.
"""

import contextlib
import math
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import orjson
import psycopg
from kafka import KafkaAdminClient
from sqlalchemy import ColumnElement, Table, func, select

from benchmarks.live import labelled
from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Observations
from forenote.evaluation import simulation
from forenote.settings.config import load
from forenote.store.tables.decisions import episodes
from forenote.store.tables.monitor import progress, series
from forenote.store.tables.rollups import unsummed
from forenote.streams.kafka.broker import LocalBroker
from forenote.streams.kafka.cluster import Cluster, KafkaRecord
from forenote.streams.kafka.publisher import KafkaPublisher
from tests.support.kafka import Workers, wait_until
from tests.support.postgres import Postgres

SERIES, HISTORY, WEEKLY, ALONE, SINGLY = 2000, 260, 20, 6, 20
"""How many series, and how many of their weeks come as one release, as a release a week with and
without a backlog, and one by one."""
FAUST_MESSAGES, QUIX_MESSAGES, RISES = 40_000, 200_000, 300
SUMS = 211
FAUST, QUIX = "Faust with a Table, one a message", "Quix Streams with state, one a message"
_REACHED = "SELECT count(*) FROM progress WHERE period = %s"
ROUNDS = 5
"""Of each backlog, which takes about a second."""


class Monitor:
    """One worker on PostgreSQL."""

    def __init__(self, folder: Path, address: str, database: str) -> None:
        path = folder / "forenote.toml"
        path.write_text(f'[kafka]\nbootstrap="{address}"\nsession_timeout="5m"\n[database]\nurl="{database}"', "utf-8")
        config = load(path)
        assert config.kafka
        self.store, self.workers, self._database = config.open_store(), Workers(path), database
        self.publisher, self.cluster = KafkaPublisher(config.kafka, folder), Cluster(config.kafka, folder)

    def publish(self, figures: Observations) -> None:
        self.publisher.publish("simulated", datetime.now(UTC), figures)

    @contextlib.contextmanager
    def backlog(self, seconds: list[float], last: int, sums: bool) -> Iterator[None]:
        """Hold the worker while the block publishes, and then time it until every series has period `last`.

        With `sums`, so must every sum. The question is kept cheap, since the peers have nobody asking.
        """
        pid, wanted = self.workers.running[0].pid or 0, SERIES + SUMS * sums
        os.kill(pid, signal.SIGSTOP)
        yield
        with psycopg.connect(self._database, autocommit=True) as connection:
            began = time.perf_counter()
            os.kill(pid, signal.SIGCONT)
            while connection.execute(_REACHED, [int(last)]).fetchall()[0][0] < wanted:
                if time.perf_counter() - began > 900:
                    raise TimeoutError("the worker did not finish")
                time.sleep(0.01)
            seconds.append(time.perf_counter() - began)
        assert not self.count(
            series,
            ~series.c.derived,
            series.c.id.in_(select(progress.c.series_id).where(progress.c.period != int(last))),
        )

    def count(self, table: Table, *conditions: ColumnElement[bool]) -> int:
        with self.store.read() as connection:
            return connection.scalar(select(func.count()).select_from(table).where(*conditions)) or 0

    def delay(self, rise: Observations) -> float:
        """Seconds from sending one observation to the inbox until its episode can be read from the store."""
        opened = select(episodes.c.id).where(episodes.c.series_id == rise.series[0].id, episodes.c.state == "open")
        opened = opened.where(episodes.c.changed_at >= datetime.now(UTC).replace(microsecond=0))
        began = time.perf_counter()
        self.cluster.send(messages(rise, self.cluster.topics.inbox))
        while time.perf_counter() - began < 60:
            with self.store.read() as connection:
                if connection.scalar(opened):
                    return time.perf_counter() - began
            time.sleep(0.005)
        raise TimeoutError("a tenfold rise opened no episode")


def messages(figures: Observations, topic: str) -> Iterator[KafkaRecord]:
    """One observation a message, week by week."""
    for at in np.argsort(figures.period, kind="stable").tolist():
        one = figures.series[figures.row[at]]
        message = {
            "version": 1,
            **{name: getattr(one, name) for name in ("dataset", "indicator", "frequency")},
            "labels": dict(one.labels),
            "period": periods.label(one.frequency, figures.period[at]),
            "value": float(figures.value[at]),
        }
        yield KafkaRecord(topic, orjson.dumps(message), key=one.id.encode())


def peer(python: str, name: str, cluster: Cluster, figures: Observations, folder: Path) -> float:
    address = cluster.settings.bootstrap[0]
    with KafkaAdminClient(bootstrap_servers=address) as admin:
        admin.create_topics({name: {"num_partitions": cluster.settings.partitions}}, wait_for_metadata=True)
    for part in figures.blocks(20_000):
        cluster.send(messages(part, name))
    command = [python, "-m", "benchmarks.kafka_peers", name, address, name, str(len(figures)), str(folder / name)]
    return len(figures) / float(subprocess.check_output(command, timeout=900).split()[-1])


def main(quix_python: str | None = None) -> None:
    chance, days = (
        np.random.default_rng(0),
        simulation.calendar(Frequency.WEEK, HISTORY + ALONE + ROUNDS * (WEEKLY + SINGLY) + 1),
    )
    means = np.repeat(np.geomspace(50, 5000, SERIES)[:, None], len(days), axis=1)
    means[:, -1] *= 10
    panel = simulation.table(Frequency.WEEK, days, simulation.draw(chance, means, 40), labelled(Frequency.WEEK, SERIES))

    def weeks(first: int, count: int) -> Observations:
        return panel.take(np.isin(panel.period, days[first : first + count]))

    rates: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as name, LocalBroker(Path(name)) as broker, Postgres(durable=True) as postgres:
        monitor = Monitor(Path(name), broker.address, postgres.new_database())
        for label, python, kind, count in (
            (FAUST, sys.executable, "faust", FAUST_MESSAGES),
            (QUIX, quix_python, "quix", QUIX_MESSAGES),
        ):
            if python:
                rates[label] = [peer(python, kind, monitor.cluster, weeks(0, count // SERIES), Path(name))]
        with monitor.workers, contextlib.closing(monitor.publisher), contextlib.closing(monitor.cluster):
            wait_until(lambda: "Working on" in monitor.workers.log, "the worker")
            at = 0
            for label, count, rounds in (
                (f"{HISTORY} weeks in one release", HISTORY, 1),
                (f"one week a release, {WEEKLY} waiting", WEEKLY, ROUNDS),
                ("one week a release, none waiting", 1, ALONE),
                ("one a message through the inbox", SINGLY, ROUNDS),
            ):
                for _ in range(rounds):
                    with monitor.backlog(seconds := [], days[at + count - 1], sums="inbox" not in label):
                        if "inbox" in label:
                            monitor.cluster.send(messages(weeks(at, count), monitor.cluster.topics.inbox))
                        else:
                            for first in range(at, at + count) if at else [0]:
                                monitor.publish(weeks(first, 1 if at else count))
                    rates.setdefault(f"Forenote, {label}", []).append(SERIES * count / seconds[0])
                    wait_until(lambda: not monitor.count(unsummed), "the inbox's sums")
                    at += count
            rises = weeks(len(days) - 1, 1)
            delays = [monitor.delay(rises.take(slice(at, at + 1))) for at in range(RISES)]
    faust, quix = rates[FAUST][0], rates.get(QUIX, [math.nan])[0]
    print(f"{SERIES:,} simulated weekly series{'Observations a second':>39}  Times Faust  Times Quix Streams")
    for label, own in rates.items():
        rate, spread = statistics.harmonic_mean(own), f"  ({min(own) / quix:.2f} to {max(own) / quix:.2f})"
        over_quix = f"{rate / quix:>20.2f}{spread * (len(own) > 1)}" if quix_python else ""
        print(f"{label:<45}{rate:>23,.0f}{rate / faust:>13.1f}{over_quix}")
    if not quix_python:
        print("Quix Streams was not run: name a Python that has it.")
    median, p99, most = np.percentile(delays, [50, 99, 100])
    print(
        f"Inbox to stored episode, {RISES} times: median {median:.3f} s, 99th percentile {p99:.3f} s, most {most:.3f} s"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
