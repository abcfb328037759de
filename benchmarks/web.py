"""How quickly the pages and /metrics answer on a large store, idle and while frames are being ingested.

As in `forenote run`, one process both serves and ingests. The requests come from another. All data is simulated,
and its sums are derived and judged as they are by default.
"""

import itertools
import statistics
import tempfile
import threading
import time
import urllib.request
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from multiprocessing import get_context
from pathlib import Path

import click
import numpy as np
import pycountry
from sqlalchemy import func, select

from forenote.core import periods
from forenote.core.metrics import Metrics
from forenote.core.periods import Frequency
from forenote.core.records import Floats, Series
from forenote.evaluation import simulation
from forenote.settings.config import load
from forenote.store import current
from forenote.store.tables import monitor
from forenote.streams.publishing import InProcess
from forenote.web.server import Server

ORIGINS = 200
RISING = 0.03
"""The share of series that quadruple in the last weeks of their history."""
TARGETS = {"overview": 0.5, "series page": 0.5, "scrape": 1.0}


def now() -> datetime:
    return datetime.now(UTC)


@dataclass
class Feed:
    """Weekly series that can be published week after week."""

    publisher: InProcess
    series: list[Series]
    week: int = 0
    figures: int = 0

    def publish(self, weeks: int, rise_at: int) -> None:
        levels: Floats = np.exp(np.random.default_rng(1).uniform(1, 6, (len(self.series), 1)))
        steps = np.arange(self.week, self.week + weeks)
        means = levels * np.ones(weeks)
        means[: round(RISING * len(self.series)), steps >= rise_at] *= 4
        counts = simulation.draw(np.random.default_rng(self.week), means, 20)
        days = simulation.calendar(Frequency.WEEK, self.week + weeks)[self.week :]
        self.publisher.publish("simulated", now(), simulation.table(Frequency.WEEK, days, counts, self.series))
        self.week += weeks
        self.figures += counts.size


def make_series(count: int) -> list[Series]:
    codes = sorted(country.alpha_2 for country in pycountry.countries)[:ORIGINS]
    pairs = itertools.islice(((office, code) for office in itertools.count(1) for code in codes), count)
    return [
        Series("simulated", "applications", Frequency.WEEK, (("origin", code), ("office", f"Office {at}")), origin=code)
        for at, code in pairs
    ]


def fetch(url: str) -> float:
    """Seconds to the last byte. An error status raises."""
    began = time.perf_counter()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        response.read()
    return time.perf_counter() - began


def measure(client: Executor, urls: dict[str, str], rounds: int) -> dict[str, list[float]]:
    seconds: dict[str, list[float]] = {name: [] for name in urls}
    for _, (name, url) in itertools.product(range(rounds), urls.items()):
        seconds[name].append(client.submit(fetch, url).result())
    return seconds


def processor_time(client: Executor, urls: dict[str, str]) -> dict[str, float]:
    """What one request costs the server. Unlike its wait, this hardly depends on what else the machine does."""
    seconds = {}
    for name, url in urls.items():
        began = time.process_time()
        client.submit(fetch, url).result()
        seconds[name] = time.process_time() - began
    return seconds


def measure_under_load(
    client: Executor, urls: dict[str, str], rounds: int, feed: Feed, rise_at: int
) -> dict[str, list[float]]:
    stop = threading.Event()

    def ingest() -> None:
        while not stop.is_set():
            feed.publish(1, rise_at)

    thread = threading.Thread(target=ingest)
    thread.start()
    try:
        seconds = measure(client, urls, rounds)
        if not thread.is_alive():
            raise click.ClickException("Ingestion failed, so these times would be those of an idle store.")
    finally:
        stop.set()
        thread.join()
    return seconds


@click.command()
@click.option("--series", "count", default=10_000, show_default=True)
@click.option("--weeks", default=200, show_default=True)
@click.option("--rounds", default=20, show_default=True)
@click.option("--folder", type=click.Path(path_type=Path), help="Keep the store here, and reuse it next time.")
def main(count: int, weeks: int, rounds: int, folder: Path | None) -> None:
    """A forenote.toml that is already in the folder is used, so its [database] can name PostgreSQL."""
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1, get_context("spawn")) as client:
        settings = (folder or Path(scratch)) / "forenote.toml"
        if not settings.exists():
            settings.parent.mkdir(parents=True, exist_ok=True)
            settings.write_text("[web]\nport = 0\n", "utf-8")
        config = load(settings)
        with config.open_store() as store:
            config.runner().refresh(store, now(), config.rollups)
            feed = Feed(InProcess(store, config.runner(), now), make_series(count))
            with store.read() as connection:
                last = connection.scalar(select(func.max(monitor.progress.c.period)))
            if last is None:
                feed.publish(weeks, weeks - 4)
            else:
                feed.week = (last - periods.from_date(simulation.START)) // 7 + 1
            with store.read() as connection:
                opened = current.open_episodes(connection)
            print(f"{count:,} series, {count * feed.week:,} observations, {len(opened):,} open episodes")
            server = Server(config, store, Metrics(), now)
            paths = {"overview": "/", "series page": f"/series/{opened[0].alert.series.id}", "scrape": "/metrics"}
            paths |= {"episodes": "/episodes", "series": "/series", "search": "/series?q=an", "hotspots": "/hotspots"}
            urls = {name: server.address + path for name, path in paths.items()}
            first, later = processor_time(client, urls), processor_time(client, urls)
            feed.publish(1, weeks - 4)
            released = processor_time(client, urls)
            idle = measure(client, urls, rounds)
            began, feed.figures = time.perf_counter(), 0
            busy = measure_under_load(client, urls, rounds, feed, weeks - 4)
            print(f"Ingested meanwhile: {feed.figures:,} observations in {time.perf_counter() - began:.0f} s\n")
            server.stop()
    heads = ["CPU, after the start", "CPU, after a release", "CPU, later", "Idle, median"]
    heads += ["Ingesting, median", "Ingesting, worst", "Ingesting ÷ idle"]
    print(f"| Seconds | {' | '.join(heads)} | Target |\n{'|---' * 9}|")
    for name in urls:
        calm, loaded = statistics.median(idle[name]), statistics.median(busy[name])
        seconds = (first[name], released[name], later[name], calm, loaded, max(busy[name]))
        times = " | ".join(f"{one:.3f}" for one in seconds)
        print(f"| {name} | {times} | {loaded / calm:.1f} | {TARGETS.get(name, '')} |")


if __name__ == "__main__":
    main()
